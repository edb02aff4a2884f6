"""What every panel, page and form has in common, above all how it shows that the API has failed."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import horizon
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse
from horizon import forms, messages, views

from nova_green.client import SERVICE_TYPE, Client, Json
from nova_green.dashboard import api, blocks
from nova_green.dashboard.tables import Table
from nova_green.errors import GreenError
from nova_green.workflows import values


class Panel(horizon.Panel):
    """It is hidden in a region that has no endpoint of ours."""

    permissions = (f"openstack.services.{SERVICE_TYPE}",)


class AdminPanel(Panel):
    """Horizon only hides the Admin dashboard from others. Each of its panels must refuse them itself."""

    policy_rules = (("compute", "context_is_admin"),)


class Page(views.HorizonTemplateView):
    template_name = "nova_green/page.html"
    live_table: type[Table] | None = None  # Horizon's script asks this page again for its unfinished rows

    @cached_property
    def client(self) -> Client:
        return api.connect(self.request)

    def content(self) -> Iterable[blocks.Block | Table]:
        raise NotImplementedError

    def get(self, request: HttpRequest, *args: Any, **names: str) -> HttpResponse:
        try:
            row = self.live_table and self.live_table(request).maybe_preempt()
        except GreenError as error:
            return HttpResponse(api.explain(error), "text/plain", status=503)
        return row or super().get(request, *args, **names)

    def get_context_data(self, **names: Any) -> dict[str, Any]:
        content: list[blocks.Block | Table] = []
        try:
            for block in self.content():
                content.append(block)
        except GreenError as error:
            content.append(blocks.notice(api.explain(error), "danger"))
        return dict(super().get_context_data(content=content, **names))


class Form(forms.SelfHandlingForm):
    """`initial` has the names in the URL. A refusal is shown in the form, which keeps what was typed."""

    def send(self, client: Client, data: Json) -> str:
        """Make the change, and say what was done."""
        raise NotImplementedError

    def handle(self, request: HttpRequest, data: Json) -> bool:
        try:
            messages.success(request, self.send(api.connect(request), data))
        except GreenError as error:
            self.add_error(None, api.explain(error))
            return False
        return True


class FormPage(forms.ModalFormView):
    """It returns to the first page of its panel."""

    template_name = "nova_green/form.html"
    description = ""
    cancel_label = "Back"

    def get_initial(self) -> dict[str, Any]:
        return dict(self.kwargs)

    def get_success_url(self) -> str:
        return str(reverse(f"{self.request.resolver_match.namespace}:index"))

    def get_cancel_url(self) -> str:
        return self.get_success_url()

    def get_context_data(self, **names: Any) -> dict[str, Any]:
        shown = {
            "submit_url": self.request.path,
            "description": self.description.format(**self.kwargs),
            "submit_label": self.page_title,
        }
        return dict(super().get_context_data(**names)) | shown

    def form_invalid(self, form: Form) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=form))


def form_route(route: str, form: type[Form], title: str, description: str) -> URLPattern:
    """The last part of `route` is also the URL's name. `description` may use the route's names in braces."""
    page = FormPage.as_view(form_class=form, page_title=title, description=description)
    return path(route, page, name=route.split("/")[-2])


class DurationField(forms.CharField):
    """Typed as on the command line, such as `90m`. Its value is in seconds."""

    def clean(self, value: Any) -> float | None:
        try:
            return values.duration_s(typed) if (typed := super().clean(value)) else None
        except ValueError as error:
            raise ValidationError(f"{error}.") from None


def moment_field(label: str, help_text: str) -> Any:
    picker = forms.DateTimeInput({"type": "datetime-local"})
    help_text += " The time zone is that of your settings."
    return forms.DateTimeField(label=label, help_text=help_text, required=False, widget=picker)


def given(data: Json) -> Json:
    """Without the fields that were left empty, for which the API has defaults."""
    return {name: value for name, value in data.items() if value not in (None, "")}
