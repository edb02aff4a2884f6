"""Project > Energy > Server Moves: whether each server may be moved, and the owner's say in that."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from django.http import HttpRequest
from django.urls import path
from horizon.utils.functions import get_page_size
from keystoneauth1.exceptions import ConnectionError as NoAnswer
from openstack_dashboard import exceptions
from openstack_dashboard.api import nova

from nova_green.client import ApiError, Client, Json
from nova_green.core.flavors import MOVABLE_KEY
from nova_green.dashboard import api, blocks, text
from nova_green.dashboard.pages import Form, Page, Panel, form_route
from nova_green.dashboard.tables import OpenForm, Table, TableMeta, column

PANEL = "horizon:project:green_moves"
PARALLEL_CALLS = 4
NOVA_ERRORS = (*exceptions.RECOVERABLE, *exceptions.NOT_FOUND, *exceptions.UNAUTHORIZED)
ANSWERS = {True: "Yes", False: "No", None: "Not known yet"}


class Moves(Panel):
    name = "Server Moves"
    slug = "green_moves"
    urls = __name__


class Forbid(OpenForm):
    name, verbose_name, url = "forbid", "Forbid Moves", f"{PANEL}:forbid"

    def allowed(self, request: HttpRequest, datum: Json) -> bool:
        return not datum["opted_out"]


class Allow(OpenForm):
    name, verbose_name, url = "allow", "Allow Moves", f"{PANEL}:allow"

    def allowed(self, request: HttpRequest, datum: Json) -> bool:
        return bool(datum["opted_out"])


class ServersTable(Table):
    key = "server"
    empty = "This project has no servers."

    server = column("name", "Server", link="horizon:project:instances:detail", classes=["green-long"])
    movable = column("movable", "May be moved", ANSWERS.get)
    reason = column("reason", "Why not", text.sentence)
    window = column("cold_move_window", "Your window for a restart", classes=["green-long"])

    class Meta(TableMeta):
        name = "servers"
        hidden_title = True
        row_actions = (Forbid, Allow)


class Index(Page):
    page_title = "Server Moves"

    def content(self) -> Iterator[blocks.Block | Table]:
        self.client.version()  # so that an outage shows in a project without servers too
        size = get_page_size(self.request)
        marker = self.request.GET.get("marker")
        servers = self.client.nova("/servers", limit=size + 1, marker=marker)["servers"]
        with ThreadPoolExecutor(PARALLEL_CALLS) as pool:
            rows = [row for row in pool.map(self._row, servers[:size]) if row]
        yield blocks.paragraph(
            "The cloud can move servers together, so that it needs less power. "
            "A server keeps running while it moves, unless a window allows its restart."
        )
        if rows and not rows[0]["cloud_moves_servers"]:
            yield blocks.notice("At present, this cloud moves no servers to save energy.")
        table = ServersTable(self.request, rows)
        if len(servers) > size:
            table.next = {"marker": servers[size - 1]["id"]}
        yield table

    def _row(self, server: Json) -> Json | None:
        try:
            return self.client.server_movability(server["id"]) | {"name": server["name"]}
        except ApiError as error:
            if error.code == "server_not_found":  # it was deleted a moment ago
                return None
            raise


class MetadataForm(Form):
    def handle(self, request: HttpRequest, data: Json) -> bool:
        try:
            return super().handle(request, data)
        except NoAnswer as error:
            self.add_error(None, api.explain(ApiError(str(error))))
            return False
        except NOVA_ERRORS as error:
            self.add_error(None, f"Nova refused the change: {error}")
            return False


class ForbidForm(MetadataForm):
    def send(self, client: Client, data: Json) -> str:
        nova.server_metadata_update(self.request, self.initial["server"], {MOVABLE_KEY: "false"})
        return "You have forbidden moves of this server."


class AllowForm(MetadataForm):
    def send(self, client: Client, data: Json) -> str:
        server = self.initial["server"]
        keys = [key for key in nova.server_get(self.request, server).metadata if key.lower() == MOVABLE_KEY]
        nova.server_metadata_delete(self.request, server, keys)
        return "You have allowed moves of this server."


urlpatterns = [
    path("", Index.as_view(), name="index"),
    form_route(
        "<server>/forbid/",
        ForbidForm,
        Forbid.verbose_name,
        f"This sets {MOVABLE_KEY}=false in the server's metadata. It is then not moved to "
        "save energy, except in a window that you have set.",
    ),
    form_route(
        "<server>/allow/",
        AllowForm,
        Allow.verbose_name,
        f"This removes {MOVABLE_KEY} from the server's metadata.",
    ),
]
