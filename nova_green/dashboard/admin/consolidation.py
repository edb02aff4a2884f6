"""Admin > Energy > Consolidation: the plan, and the servers that keep hosts awake."""

from collections.abc import Iterator

from django.urls import path, reverse

from nova_green.client import Json
from nova_green.dashboard import api, blocks, text
from nova_green.dashboard.pages import AdminPanel, Page
from nova_green.dashboard.tables import Table, TableMeta, column
from nova_green.report import words


class Consolidation(AdminPanel):
    name = "Consolidation"
    slug = "green_consolidation"
    urls = __name__


def host_url(row: Json) -> str:
    return str(reverse("horizon:admin:green_hosts:detail", args=[row["host"]]))


def server_url(row: Json) -> str:
    return str(reverse("horizon:admin:instances:detail", args=[row["server"]]))


def purpose(drain: Json) -> str:
    if drain["relief"]:
        return "Relieve an overload"
    return "Move load to cheaper watts" if drain["rebalance"] else "Empty the host"


class DrainsTable(Table):
    empty = "No host is to be emptied, relieved or rebalanced."

    host = column("host", "Host", link=host_url)
    aim = column(purpose, "Purpose")
    moves = column("moves", "Moves", len)
    saving = column("saving_w", "Saving", text.in_unit("W"))
    gain = column("gain_kwh", "Expected gain", text.in_unit("kWh"))

    class Meta(TableMeta):
        name = "drains"
        verbose_name = "Plan"


class MovesTable(Table):
    server = column("name", "Server", link=server_url, classes=["green-long"])
    host = column("host", "From", link=host_url)
    target = column("target", "To")
    cold = column("cold", "Cold migration", text.yes_no)

    class Meta(TableMeta):
        name = "moves"
        verbose_name = "Planned moves"


class BlockersTable(Table):
    empty = "No server keeps a host awake by being unmovable."

    host = column("host", "Host", link=host_url)
    saving = column("kwh_per_year", "Saving if it slept", text.in_unit("kWh a year"))
    count = column("count", "Its unmovable servers")
    server = column("name", "Server", link=server_url, classes=["green-long"])
    reason = column("reason", "Why it cannot move", text.sentence)
    others = column("other_reasons", "Also awake because", text.joined, text.sentence)

    class Meta(TableMeta):
        name = "blockers"
        verbose_name = "Servers that keep hosts awake"


def summary(plan: Json | None) -> str:
    if not plan:
        return "No plan has been made yet."
    if plan["suspended"]:
        return f"Nothing is planned, for these reasons: {text.joined(plan['suspended'])}."
    shown = sum(len(drain["moves"]) for drain in plan["drains"])
    return (
        f"The plan of {text.moment(plan['time'])} has {words.count(plan['moves'], 'move')}, "
        f"and saves {plan['saving_w']:,.0f} W."
        + ("" if plan["mode"] == "act" else " It is only advice, and no server is moved.")
        + (f" The first {shown} moves are shown." if shown < plan["moves"] else "")
    )


class Index(Page):
    page_title = "Consolidation"

    def content(self) -> Iterator[blocks.Block | Table]:
        reply, blocked = self.client.plan(), self.client.blockers()
        drains = reply["plan"]["drains"] if reply["plan"] else []
        moves = [{"host": drain["host"]} | move for drain in drains for move in drain["moves"]]
        blockers = [host | server for host in blocked["hosts"] for server in host["servers"]]
        names = api.server_names(self.request, all_projects=True) if moves or blockers else {}
        for row in (*moves, *blockers):
            row["name"] = names.get(row["server"], row["server"])
        yield from blocks.controller_notices(reply["controller"])
        yield from (blocks.notice(move["remedy"], "warning") for move in reply["failed_moves"])
        yield blocks.paragraph(summary(reply["plan"]))
        yield DrainsTable.paged(self.request, drains)
        if moves:
            yield MovesTable.paged(self.request, moves)
        table = BlockersTable.paged(self.request, blockers)
        if blocked["time"] is None:
            table.empty = "The servers have not been looked at yet."
        yield table
        if (shown := len(blocked["hosts"])) < blocked["blocked_hosts"]:
            yield blocks.paragraph(f"These are the first {shown} of {blocked['blocked_hosts']} such hosts.")


urlpatterns = [path("", Index.as_view(), name="index")]
