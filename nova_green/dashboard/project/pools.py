"""Project > Energy > Pools: groups of servers of which only as many run as are worth their power."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from horizon import forms, messages

from nova_green.client import Client, Json
from nova_green.dashboard import api, blocks, text
from nova_green.dashboard.pages import DurationField, Form, FormPage, Page, Panel, form_route, given
from nova_green.dashboard.tables import OpenForm, Table, TableMeta, column
from nova_green.errors import GreenError

PANEL = "horizon:project:green_pools"
PURPOSE = "A pool is a group of servers, of which those that are not needed are shelved."


class Pools(Panel):
    name = "Pools"
    slug = "green_pools"
    urls = __name__


class Create(OpenForm):
    name, verbose_name, url, icon = "create", "Create Pool", f"{PANEL}:create", "plus"


class Edit(OpenForm):
    name, verbose_name, url = "edit", "Edit Pool", f"{PANEL}:edit"


class Delete(OpenForm):
    name, verbose_name, url = "delete", "Delete Pool", f"{PANEL}:delete"


class PoolsTable(Table):
    key = "id"
    empty = f"This project has no pools. {PURPOSE}"

    pool = column("name", "Name", link=f"{PANEL}:detail", classes=["green-long"])
    members = column("members", "Members", len)
    serving = column("serving", "Serving")
    target = column("target", "Target")
    minimum = column("minimum", "Minimum")
    maximum = column("maximum", "Maximum")
    reason = column("reason", "Why", text.sentence)

    class Meta(TableMeta):
        name = "pools"
        hidden_title = True
        table_actions = (Create,)
        row_actions = (Edit, Delete)


class MembersTable(Table):
    key = "id"
    empty = "This pool has no members. Edit it to add some."

    server = column("name", "Server", link="horizon:project:instances:detail", classes=["green-long"])
    state = column("state", "State", text.label)
    problem = column("problem", "Problem", text.sentence)

    class Meta(TableMeta):
        name = "members"
        verbose_name = "Members"


def arbiter_notices(reply: Json) -> list[blocks.Block]:
    why = "No pool is resized at present, because the cloud's controller is not running."
    return [] if reply["arbitrating"] else [blocks.notice(why, "warning")]


class Index(Page):
    page_title = "Pools"

    def content(self) -> Iterator[blocks.Block | Table]:
        reply = self.client.pools()
        yield from arbiter_notices(reply)
        yield PoolsTable.paged(self.request, reply["pools"])


class Detail(Page):
    page_title = "Pool"

    def content(self) -> Iterator[blocks.Block | Table]:
        reply = self.client.pool(self.kwargs["pool"])
        pool, names = reply["pool"], api.server_names(self.request)
        yield from arbiter_notices(reply)
        yield blocks.heading(pool["name"])
        yield blocks.buttons(
            {one.verbose_name: reverse(one.url, args=[pool["id"]]) for one in (Edit, Delete)}
        )
        yield blocks.facts(
            {
                "ID": pool["id"],
                "Serving": pool["serving"],
                "Target": pool["target"],
                "Why": text.sentence(pool["reason"]),
                "Mode": pool["mode"],
                "Minimum": pool["minimum"],
                "Maximum": pool["maximum"],
                "Startup time": text.duration(pool["startup_s"]),
                "Demand": text.amount(pool["demand_per_s"], "requests a second"),
                "Response time": text.amount(pool["response_ms"], "ms"),
            }
        )
        members = (member | {"name": names.get(member["id"], member["id"])} for member in pool["members"])
        yield MembersTable.paged(self.request, members)


class PoolForm(Form):
    name = forms.CharField(label="Name", max_length=255)
    members = forms.MultipleChoiceField(label="Members", required=False)
    minimum = forms.IntegerField(label="Least number of servers that run", min_value=0, required=False)
    maximum = forms.IntegerField(label="Greatest number of servers that run", min_value=0, required=False)
    startup_s = DurationField(
        label="Startup time",
        help_text="How long a member needs before it serves, such as 2m.",
        required=False,
    )

    def __init__(self, request: HttpRequest, *args: Any, **more: Any) -> None:
        super().__init__(request, *args, **more)
        # A member that Nova does not list must be offered too, or saving the form would remove it.
        names = {member: member for member in self.initial.get("members", ())} | api.server_names(request)
        self.fields["members"].choices = sorted(names.items(), key=lambda choice: choice[1])

    def send(self, client: Client, data: Json) -> str:
        if "pool" in self.initial:
            # The API looks up each server that is named, and would refuse a member that Nova does not list.
            before, after = set(self.initial["members"]), set(data["members"])
            changes = {"add_members": sorted(after - before), "remove_members": sorted(before - after)}
            settings = given(data | {"members": None}) | {"maximum": data["maximum"]}
            client.update_pool(self.initial["pool"], settings | changes)
        else:
            client.create_pool(given(data))
        return f"The pool {data['name']} is saved."


class EditPage(FormPage):
    form_class, page_title, description = PoolForm, Edit.verbose_name, PURPOSE

    def dispatch(self, request: HttpRequest, *args: Any, **names: str) -> HttpResponse:
        try:
            self._pool = api.connect(request).pool(names["pool"])["pool"]
        except GreenError as error:
            messages.error(request, api.explain(error))
            return redirect(self.get_cancel_url())
        return super().dispatch(request, *args, **names)

    def get_initial(self) -> dict[str, Any]:
        pool = self._pool
        members = [member["id"] for member in pool["members"]]
        return dict(pool, pool=pool["id"], members=members, startup_s=f"{pool['startup_s']:g}s")


class DeleteForm(Form):
    def send(self, client: Client, data: Json) -> str:
        return f"The pool {client.delete_pool(self.initial['pool'])['name']} is deleted."


urlpatterns = [
    path("", Index.as_view(), name="index"),
    form_route("create/", PoolForm, Create.verbose_name, PURPOSE),
    path("<pool>/", Detail.as_view(), name="detail"),
    path("<pool>/edit/", EditPage.as_view(), name="edit"),
    form_route(
        "<pool>/delete/",
        DeleteForm,
        Delete.verbose_name,
        "The pool's servers are kept. Those that nova-green has shelved are unshelved.",
    ),
]
