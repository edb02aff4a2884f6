"""Project > Energy > Usage: the project's energy, carbon and cost, by month and by server."""

import csv
from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from horizon import forms

from nova_green.client import Json
from nova_green.dashboard import api, blocks, text
from nova_green.dashboard.pages import Page, Panel
from nova_green.dashboard.tables import Table, TableMeta, column
from nova_green.errors import GreenError
from nova_green.formats.text import csv_cell
from nova_green.report import words

PANEL = "horizon:project:green_usage"
ALMOST_ALL = 0.999
CSV_COLUMNS = (
    *("period", "server", "name", "energy_kwh", "metered_kwh", "shared_kwh"),
    *("co2_kg", "rated_kwh", "cost", "currency", "priced_kwh"),
)


class Usage(Panel):
    name = "Usage"
    slug = "green_usage"
    urls = __name__


def _in_part(shown: str | None, known_kwh: float, row: Json) -> str | None:
    if shown is None or known_kwh >= ALMOST_ALL * row["energy_kwh"]:
        return shown
    return f"{shown}, for {words.number(known_kwh)} kWh of the energy"


def carbon(row: Json) -> str | None:
    return _in_part(text.amount(row["co2_kg"], "kg"), row["rated_kwh"], row)


def cost(row: Json) -> str | None:
    shown = None if row["cost"] is None else words.money(row["cost"], row["currency"])
    return _in_part(shown, row["priced_kwh"], row)


def metered(row: Json) -> str | None:
    return f"{row['metered_kwh'] / row['energy_kwh']:.0%}" if row["energy_kwh"] else None


class MonthsTable(Table):
    empty = "No energy is recorded for this project in these days."

    month = column("period", "Month")
    energy = column("energy_kwh", "Energy", text.in_unit("kWh"))
    co2 = column(carbon, "CO₂", empty_value="Unknown")
    money = column(cost, "Cost", empty_value="Unknown")
    share = column(metered, "Metered")

    class Meta(TableMeta):
        name = "months"
        verbose_name = "By month"


class ServersTable(MonthsTable):
    empty = "No energy is recorded for any server in these days."

    server_name = column("name", "Server", empty_value="Not listed by Nova", classes=["green-long"])
    server = column("server", "ID")

    class Meta(TableMeta):
        name = "servers"
        verbose_name = "By server and month"
        columns = ("month", "server_name", "server", "energy", "co2", "money", "share")


class Query(forms.Form):
    since = forms.DateField(label="From", widget=forms.TextInput({"type": "date"}))
    until = forms.DateField(label="To", widget=forms.TextInput({"type": "date"}))
    share = forms.ChoiceField(
        label="Empty hosts",
        choices=[("none", "Left out"), ("reserved", "Shared by vCPUs"), ("use", "Shared by use")],
    )


class Index(Page):
    page_title = "Energy Usage"

    @cached_property
    def query(self) -> Query:
        today = datetime.now(UTC).date()
        usual = {"since": date(today.year, 1, 1).isoformat(), "until": today.isoformat(), "share": "none"}
        return Query(usual | self.request.GET.dict())

    def usage(self, by: Any) -> Json:
        """The latest month comes first, and within it the most energy."""
        asked = {name: str(value) for name, value in self.query.cleaned_data.items()}
        reply = self.client.usage(by=by, period="month", **asked)  # type: ignore[arg-type]
        names = api.server_names(self.request) if by == "server" and reply["usage"] else {}
        for row in reply["usage"]:
            row["name"] = names.get(row.get("server"))
            row["currency"] = reply["currency"]
            row["co2_kg"] = row["co2_kg"] if row["rated_kwh"] else None
        reply["usage"].sort(key=lambda row: (row["period"], row["energy_kwh"]), reverse=True)
        return reply

    def content(self) -> Iterator[blocks.Block | Table]:
        yield blocks.query_form(self.query, download=reverse(f"{PANEL}:csv"))
        if not self.query.is_valid():
            return
        months, servers = self.usage("project"), self.usage("server")
        yield blocks.paragraph(
            f"This covers the days from {months['since']} to {months['until']}, in UTC. "
            "Energy that is not metered is estimated."
        )
        yield MonthsTable.paged(self.request, months["usage"])
        yield ServersTable.paged(self.request, servers["usage"])
        if (servers["kept_since"] or "") > servers["since"]:
            yield blocks.paragraph(f"The data for single servers begins on {servers['kept_since']}.")


class Download(Index):
    """If it cannot give the file, it leads to the page, which says why."""

    def get(self, request: HttpRequest, *args: Any, **names: str) -> HttpResponse:
        try:
            reply = self.usage("server") if self.query.is_valid() else None
        except GreenError:
            reply = None
        if reply is None:
            page = reverse(f"{PANEL}:index")
            return redirect(f"{page}?{request.GET.urlencode()}")
        attachment = f'attachment; filename="energy-{reply["since"]}-{reply["until"]}.csv"'
        response = HttpResponse(content_type="text/csv; charset=utf-8")
        response["Content-Disposition"] = attachment
        # Quoted, since a spreadsheet that splits at semicolons would find a formula after one.
        writer = csv.writer(response, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(CSV_COLUMNS)
        writer.writerows([csv_cell(row[name]) for name in CSV_COLUMNS] for row in reply["usage"])
        return response


urlpatterns = [path("", Index.as_view(), name="index"), path("csv/", Download.as_view(), name="csv")]
