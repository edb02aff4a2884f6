"""The forms that submit a job or a workflow."""

import tempfile
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from horizon import forms
from openstack_dashboard.api import base, glance, neutron

from nova_green.client import Client, Json
from nova_green.dashboard import api
from nova_green.dashboard.pages import DurationField, Form, given
from nova_green.errors import InputError
from nova_green.workflows import values
from nova_green.workflows.wfformat_dax import MAX_FILE_BYTES
from nova_green.workflows.yaml_format import read_request

WITHIN_HELP = "How long the work may wait for green energy, such as 90m or 12h. With 0, it does not wait."


class ServerForm(Form):
    flavor = forms.ChoiceField(label="Flavor")
    image = forms.ChoiceField(label="Image")
    networks = forms.ChoiceField(label="Network", required=False)

    def __init__(self, request: HttpRequest, *args: Any, **more: Any) -> None:
        super().__init__(request, *args, **more)
        images = api.optional(request, "images", lambda: glance.image_list_detailed(request)[0])
        networks = []
        if base.is_service_enabled(request, "network"):
            project_id = request.user.tenant_id
            networks = api.optional(
                request, "networks", lambda: neutron.network_list_for_tenant(request, project_id)
            )
        for name, choices in {
            "flavor": api.flavor_choices(request),
            "image": [(one.id, one.name or one.id) for one in images if one.status == "active"],
            "networks": [("none", "No network"), *((one.id, one.name or one.id) for one in networks)],
        }.items():
            blank = "Choose one" if self.fields[name].required else "Not set"
            self.fields[name].choices = [("", blank), *choices]

    def clean_networks(self) -> str | list[str]:
        chosen: str = self.cleaned_data["networks"]
        return chosen if chosen in ("", "none") else [chosen]


class JobForm(ServerForm):
    name = forms.CharField(label="Name", max_length=255)
    start_within_s = DurationField(label="Start within", initial="12h", help_text=WITHIN_HELP)
    duration_s = DurationField(label="Expected run time", help_text="Such as 2h.", required=False)
    user_data = forms.CharField(
        label="User data",
        help_text="It should do the work, and then power the server off.",
        widget=forms.Textarea({"rows": 4}),
        required=False,
        strip=False,
    )
    key_name = forms.CharField(label="Key pair", required=False)
    retries = forms.IntegerField(label="Retries", min_value=0, initial=0)
    on_end = forms.ChoiceField(
        label="When the server has stopped", choices=[("delete", "Delete it"), ("shelve", "Shelve it")]
    )
    field_order = ("name",)

    def clean_user_data(self) -> str:
        # A browser ends lines with CR LF, and a shell would take the CR for a part of each command.
        try:
            return values.encoded(self.cleaned_data["user_data"].replace("\r\n", "\n").encode())
        except ValueError as error:
            raise ValidationError(f"The {error}.") from None

    def send(self, client: Client, data: Json) -> str:
        return f"The job {client.submit_job(given(data))['job']['name']} is submitted."


class WorkflowForm(ServerForm):
    file = forms.FileField(label="Workflow file", help_text="In nova-green's YAML, WfFormat or Pegasus DAX.")
    mapping = forms.FileField(
        label="Mapping file", help_text="Settings for each kind of task in WfFormat or DAX.", required=False
    )
    name = forms.CharField(label="Name", max_length=255, required=False)
    start_within_s = DurationField(label="Start within", help_text=WITHIN_HELP, required=False)
    field_order = ("file", "mapping", "name", "start_within_s")

    def __init__(self, request: HttpRequest, *args: Any, **more: Any) -> None:
        super().__init__(request, *args, **more)
        for name in ("flavor", "image"):
            self.fields[name].required = False
            self.fields[name].choices = [("", "Not set"), *self.fields[name].choices[1:]]

    def send(self, client: Client, data: Json) -> str:
        defaults = given({name: data[name] for name in ("flavor", "image", "networks")})
        chosen = given({name: data[name] for name in ("name", "start_within_s")})
        body = {"start_within_s": 0} | read_uploads(data["file"], data["mapping"], defaults) | chosen
        return f"The workflow {client.submit_workflow(body)['workflow']['name']} is submitted."


def read_uploads(file: Any, mapping: Any, defaults: Json) -> Json:
    """The body of `POST /v1/workflows`, as the command would make it of the same files."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            path = _saved(file, Path(folder))
            mapping_path = mapping and _saved(mapping, Path(folder, "mapping"))
            return read_request(path, defaults, mapping_path, uploaded=True)
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", "")) from None


def _saved(upload: Any, folder: Path) -> Path:
    path = folder / Path(upload.name).name
    if upload.size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        folder.mkdir(exist_ok=True)
        path.write_bytes(upload.read())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return path
