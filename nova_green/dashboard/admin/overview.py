"""Admin > Energy > Overview: the power now, the saving over time, and the checks that fail."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from django.urls import path
from django.utils.safestring import mark_safe

from nova_green.cli.status_checks import check_cloud
from nova_green.client import Json
from nova_green.core.records import Phase
from nova_green.core.scopes import WALL
from nova_green.dashboard import blocks, text
from nova_green.dashboard.pages import AdminPanel, Page
from nova_green.dashboard.tables import Table, TableMeta, column
from nova_green.report import words
from nova_green.report.chart import chart_html
from nova_green.report.opening import Figure
from nova_green.report.savings import chart_of, opening_of

DAYS = 30


class Overview(AdminPanel):
    name = "Overview"
    slug = "green_overview"
    urls = __name__


class ChecksTable(Table):
    check = column("name", "Check")
    result = column("result", "Result", text.label)
    details = column("text", "Details")

    class Meta(TableMeta):
        name = "checks"
        verbose_name = "Checks that need attention"
        footer = False


class DaysTable(Table):
    day = column("day", "Day")
    hours = column("hours", "Hours with accounts", text.amount)
    baseline = column("baseline_kwh", "Baseline", text.in_unit("kWh"))
    used = column("used_kwh", "Used", text.in_unit("kWh"))
    saved = column("saved_kwh", "Saved", text.in_unit("kWh"))

    class Meta(TableMeta):
        name = "days"
        hidden_title = True


def present_figures(hosts: Sequence[Json]) -> list[Figure]:
    read = [host for host in hosts if host["power_w"] is not None]
    coverage = f"Read from {len(read):,} of {words.count(len(hosts), 'host')}."
    if partial := sum(host["power_scope"] != WALL for host in read):
        coverage += f" The meters of {partial:,} cover only a part of the host."
    power_w = sum(host["power_w"] for host in read)
    power = text.amount(power_w / 1000, "kW") if power_w >= 10_000 else text.amount(power_w, "W")
    states = Counter(host["state"] for host in hosts)
    awake, asleep = states.pop(Phase.AWAKE, 0), states.pop(Phase.ASLEEP, 0)
    others = words.listed([f"{count:,} {state}" for state, count in sorted(states.items())])
    saving_w = sum(host["saving_w"] or 0 for host in hosts if host["state"] == Phase.ASLEEP)
    return [
        Figure("Power now", str(power) if read else "Unknown", coverage),
        Figure("Hosts awake", f"{awake:,}", f"Other hosts: {others}." if others else ""),
        Figure("Hosts asleep", f"{asleep:,}", f"This saves about {saving_w:,.0f} W." if saving_w else ""),
    ]


class Index(Page):
    page_title = "Energy Overview"

    def content(self) -> Iterator[blocks.Block | Table]:
        reply = self.client.hosts()
        since = datetime.now(UTC).date() - timedelta(days=DAYS - 1)
        savings = self.client.savings(by="day", since=since.isoformat())
        opening = opening_of(savings) if savings["total"] else None
        yield from blocks.controller_notices(reply["controller"])
        if not reply["hosts"]:
            yield blocks.notice("nova-green knows no hosts yet. They appear when the controller has started.")
        else:
            saved = [one for one in opening.figures if one.label == "Saving"] if opening else []
            saved = [one._replace(label=f"Saving in the last {DAYS} days") for one in saved]
            yield blocks.figures(*present_figures(reply["hosts"]), *saved)
        yield from self._checks()
        if opening and (chart := chart_of("day", savings["savings"])):
            table = DaysTable(self.request, savings["savings"])
            yield blocks.Block("saving", chart=mark_safe(chart_html(chart)), table=table)
            yield blocks.paragraph(" ".join((opening.sentence, *opening.cautions)))
        else:
            yield blocks.heading("Baseline against use")
        yield from map(blocks.paragraph, savings["notes"])

    def _checks(self) -> Iterator[blocks.Block | Table]:
        checks = check_cloud(self.client)
        failing = [check._asdict() for check in checks if check.result != "success"]
        if failing:
            yield ChecksTable(self.request, sorted(failing, key=lambda check: check["result"] != "failure"))
        else:
            yield blocks.paragraph(f"All {len(checks)} checks of the installation pass.")


urlpatterns = [path("", Index.as_view(), name="index")]
