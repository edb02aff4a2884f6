"""Admin > Energy > Hosts: the list of hosts, and each host with its curve."""

from collections.abc import Iterator

from django.urls import path, reverse
from horizon import forms

from nova_green.client import Json
from nova_green.core.records import MAX_SHOWN_AGE_S, Phase
from nova_green.dashboard import blocks, charts, text
from nova_green.dashboard.admin import orders
from nova_green.dashboard.admin.actions import ActionsTable
from nova_green.dashboard.pages import AdminPanel, Page
from nova_green.dashboard.tables import Table, TableMeta, column


class Hosts(AdminPanel):
    name = "Hosts"
    slug = "green_hosts"
    urls = __name__


def why(host: Json) -> str | None:
    """Why it is in its state, and what it waits for."""
    reasons = host["awake_because"] if host["phase"] == Phase.AWAKE else [host["phase_reason"]]
    order = host["order"] and f"it has an order to {host['order']}"
    hold = host["hold_until"] and f"held until {text.moment(host['hold_until'])}"
    return text.sentence(text.joined([host["cannot_wake"], order, hold, *reasons]))


def cpu_load(host: Json) -> str | None:
    """The API keeps the last load of a host that is off, or whose sampler is silent."""
    is_on = host["load_pct"] is not None and host["state"] not in (Phase.ASLEEP, Phase.WAKING)
    return f"{host['load_pct']:.0f}%" if is_on and host["report_age_s"] <= MAX_SHOWN_AGE_S else None


class HostsTable(Table):
    key = "host"
    empty = "nova-green knows no hosts yet. They appear when the controller has started."

    host = column("host", "Host", link=f"{orders.PANEL}:detail")
    zone = column("zone", "Zone")
    state = column("state", "State", text.label)
    power = column("power_w", "Power", text.in_unit("W"))
    load = column(cpu_load, "Load")
    reason = column(why, "Why it is awake, or asleep")

    class Meta(TableMeta):
        name = "hosts"
        hidden_title = True
        row_actions = orders.BUTTONS


class Search(forms.Form):
    q = forms.CharField(label="Name, zone or state", required=False)


class Index(Page):
    page_title = "Hosts"

    def content(self) -> Iterator[blocks.Block | Table]:
        reply = self.client.hosts()
        wanted = self.request.GET.get("q", "").lower().split()

        def matches(host: Json) -> bool:
            return all(
                word in f"{host['host']} {host['zone'] or ''} {host['state']}".lower() for word in wanted
            )

        table = HostsTable.paged(self.request, filter(matches, reply["hosts"]))
        if reply["hosts"]:
            table.empty = "No host matches your search."
        yield from blocks.controller_notices(reply["controller"])
        yield blocks.query_form(Search(self.request.GET))
        yield table


class Detail(Page):
    page_title = "Host {{ host }}"

    def content(self) -> Iterator[blocks.Block | Table]:
        name = self.kwargs["host"]
        reply = self.client.host(name)
        host = reply["host"]
        yield from blocks.controller_notices(reply["controller"])
        offered = [button for button in orders.BUTTONS if button.applies(host)]
        yield blocks.buttons({one.verbose_name: reverse(one.url, args=[name]) for one in offered})
        yield blocks.facts(
            {
                "State": text.label(host["state"]),
                "Since": text.moment(host["phase_since"]),
                "Why": why(host),
                "Reason for the hold": host["hold_reason"],
                "Quarantine": host["quarantine"],
                "Managed": text.yes_no(host["managed"]),
                "Zone": host["zone"],
                "Model": host["model"],
                "Power": text.amount(host["power_w"], f"W ({host['power_scope']}, {host['power_source']})"),
                "Load": cpu_load(host),
                "Inlet temperature": text.amount(host["inlet_c"], "°C"),
                "Problem with its sensors": host["sensor_problem"],
                "Time to wake": text.duration(host["wake_s"]),
                "Saved by sleep": text.amount(host["saved_kwh"], "kWh"),
                "Status of its curve": host["curve_status"],
            }
        )
        yield blocks.heading("Power curve")
        samples = self.client.host_samples(name)["samples"]
        if host["curve_w"] or samples:
            yield charts.curve(host["curve_w"] or [], samples)
        else:
            yield blocks.paragraph("This host has no curve and no samples yet.")
        yield ActionsTable(self.request, host["actions"])


urlpatterns = [
    path("", Index.as_view(), name="index"),
    path("<host>/", Detail.as_view(), name="detail"),
    *orders.urlpatterns,
]
