"""Admin > Energy > Maintenance: waking every host, and stopping all other action."""

from collections.abc import Iterator

from django.urls import path, reverse
from horizon import forms

from nova_green.client import Client, Json
from nova_green.dashboard import blocks, text
from nova_green.dashboard.pages import AdminPanel, Form, Page, form_route
from nova_green.dashboard.tables import Table, TableMeta, column

PANEL = "horizon:admin:green_maintenance"
EFFECT = "In maintenance, the controller wakes every host and takes no other action."


class Maintenance(AdminPanel):
    name = "Maintenance"
    slug = "green_maintenance"
    urls = __name__


class NotAwakeTable(Table):
    key = "host"
    empty = "Every host is awake."

    host = column("host", "Host", link="horizon:admin:green_hosts:detail")
    phase = column("phase", "Phase", text.label)
    problem = column("problem", "Needs your help because", text.sentence)

    class Meta(TableMeta):
        name = "not_awake"
        verbose_name = "Hosts that are not awake"


class Index(Page):
    page_title = "Maintenance"

    def content(self) -> Iterator[blocks.Block | Table]:
        reply = self.client.maintenance()
        yield from blocks.controller_notices(reply["controller"])
        yield blocks.paragraph(f"Maintenance is {'on' if reply['on'] else 'off'}. {EFFECT}")
        if reply["on"]:
            yield blocks.facts({"Since": text.moment(reply["since"]), "Reason": reply["reason"]})
            yield blocks.buttons({"End Maintenance": reverse(f"{PANEL}:end")})
        else:
            yield blocks.buttons({"Begin Maintenance": reverse(f"{PANEL}:begin")})
        rows = (
            {"host": host, "phase": phase, "problem": reply["cannot_wake"].get(host)}
            for host, phase in sorted(reply["not_awake"].items())
        )
        yield NotAwakeTable.paged(self.request, rows)


class BeginForm(Form):
    reason = forms.CharField(label="Reason", max_length=255, required=False)

    def send(self, client: Client, data: Json) -> str:
        client.set_maintenance(True, reason=data["reason"])
        return "Maintenance has begun."


class EndForm(Form):
    def send(self, client: Client, data: Json) -> str:
        client.set_maintenance(False)
        return "Maintenance has ended."


urlpatterns = [
    path("", Index.as_view(), name="index"),
    form_route("begin/", BeginForm, "Begin Maintenance", EFFECT),
    form_route(
        "end/",
        EndForm,
        "End Maintenance",
        "The controller returns to its usual work, and may put hosts to sleep again.",
    ),
]
