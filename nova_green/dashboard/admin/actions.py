"""Admin > Energy > Actions: what was done or advised."""

from collections.abc import Iterator

from django.urls import path
from horizon import forms

from nova_green.dashboard import blocks, text
from nova_green.dashboard.pages import AdminPanel, Page
from nova_green.dashboard.tables import PAGE_SIZE, Table, TableMeta, column


class Actions(AdminPanel):
    name = "Actions"
    slug = "green_actions"
    urls = __name__


class ActionsTable(Table):
    empty = "No actions are recorded."

    time = column("time", "Time", text.moment)
    host = column("host", "Host")
    action = column("action", "Action", text.label)
    advised = column("advised", "Only advised", text.yes_no)
    saving = column("saving_w", "Saving", text.in_unit("W"))
    reason = column("reason", "Reason", classes=["green-long"])

    class Meta(TableMeta):
        name = "history"  # Horizon's style sheet makes `#actions` narrow
        verbose_name = "Latest actions"


class Search(forms.Form):
    host = forms.CharField(label="Host", required=False)
    server = forms.CharField(label="Server ID", required=False)


class Index(Page):
    page_title = "Actions"

    def content(self) -> Iterator[blocks.Block | Table]:
        yield blocks.query_form(Search(self.request.GET))
        query = {
            name: self.request.GET.get(name, "").strip() or None for name in ("host", "server", "marker")
        }
        page = next(self.client.pages("actions", limit=PAGE_SIZE, **query))
        table = ActionsTable(self.request, page["actions"])
        if query["host"] or query["server"]:
            table.empty = "No action matches your search."
        if page["next_marker"]:
            table.next = {"marker": page["next_marker"]}
        yield table


urlpatterns = [path("", Index.as_view(), name="index")]
