"""Answers a question about usage. The rates are applied now, so one that was set afterwards counts."""

import enum
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

from nova_green.db.database import Database
from nova_green.db.rates import load_rates
from nova_green.db.usage_blocks import Head, date_of
from nova_green.db.usage_ledger import MONTH_KINDS, NO_ZONE, Ledger, open_ledger
from nova_green.sharing.owners import Share, shared
from nova_green.sharing.pricing import PRICED, priced
from nova_green.sharing.sheets import Tally, distinct, where


class Period(enum.StrEnum):
    TOTAL = "total"
    MONTH = "month"
    DAY = "day"

    def name_of(self, day: int) -> str:
        """Such names sort in the order of time."""
        return date_of(day).isoformat()[: {Period.TOTAL: 0, Period.MONTH: 7, Period.DAY: 10}[self]]


class Question(NamedTuple):
    by: str  # project_id, server or host
    first_day: int
    last_day: int
    project_id: str | None = None
    period: Period = Period.TOTAL
    share: Share = Share.NONE  # a host keeps its own energy, so this must be NONE for hosts

    @property
    def needs_servers(self) -> bool:
        return self.by == "server" or (self.by == "host" and self.project_id is not None)

    @property
    def needs_days(self) -> bool:
        return self.needs_servers or self.period == Period.DAY


class Report(NamedTuple):
    rows: list[dict[str, Any]]
    # Those of the question, or wider: a month that has been rolled up cannot be divided.
    first_day: int
    last_day: int
    kept_since: int | None  # the first day of which such a question can be asked
    currency: str | None


class Span(NamedTuple):
    first_day: int
    last_day: int
    month: Head | None = None  # or else it is a day


def usage_report(
    database: Database, question: Question, after: tuple[str, str] | None = None, limit: int | None = None
) -> Report:
    """The rows are in the order of their period and their key, which is what `after` has."""
    with open_ledger(database) as ledger:
        return _report(database, ledger, question, after, limit)


def _report(
    database: Database, ledger: Ledger, question: Question, after: tuple[str, str] | None, limit: int | None
) -> Report:
    spans = _stored_spans(ledger, question)
    first_day, last_day = question.first_day, question.last_day
    for span in spans:
        if span.first_day <= question.last_day and span.last_day >= question.first_day:
            first_day, last_day = min(first_day, span.first_day), max(last_day, span.last_day)
    asked = [span for span in spans if first_day <= span.first_day <= last_day]
    days = (asked[0].first_day, max(span.last_day for span in asked)) if asked else (0, 0)
    rates = load_rates(database, *days)
    # Rows are slow to read, and a project needs those of the whole cloud only for its share of idle hosts.
    only_for = question.project_id if question.share == Share.NONE else None

    def tally(spans: Iterable[Span]) -> Tally:
        total = Tally(question.by, (*PRICED, "shared_kwh"))
        for span in spans:
            if span.month:
                sheet = ledger.load(span.month)
            elif question.needs_servers:
                sheet = ledger.servers(span.first_day, only_for)
            else:
                sheet = ledger.sums(question.by, span.first_day, only_for)
            zones = {number: ledger.names.listed[number] for number in distinct(sheet["zone"])}
            of_zones = {
                number: rates.mean("" if zone == NO_ZONE else zone, span.first_day, span.last_day)
                for number, zone in zones.items()
            }
            sheet = shared(priced(sheet, of_zones, ledger.no_zone), question.share, PRICED)
            if question.project_id is not None:
                sheet = where(sheet, sheet["project_id"] == ledger.names.number(question.project_id))
            total.add(sheet)
        return total

    rows: list[dict[str, Any]] = []
    for period, of_period in itertools.groupby(asked, lambda span: question.period.name_of(span.first_day)):
        if len(rows) == limit:
            break
        if after is None or period >= after[0]:
            after_key = after[1] if after and period == after[0] else None
            found = tally(of_period).rows(ledger.names, after_key, limit and limit - len(rows))
            rows += [{"period": period} | row for row in found] if period else found
    return Report(rows, first_day, last_day, spans[0].first_day if spans else None, rates.currency)


def _stored_spans(ledger: Ledger, question: Question) -> list[Span]:
    if question.needs_days:
        return [Span(day, day) for day in ledger.days if not ledger.is_rolled_up(day)]
    months = [
        Span(one.first_day, one.last_day, one) for one in ledger.heads[MONTH_KINDS[question.by]].values()
    ]
    return sorted(months + [Span(day, day) for day in ledger.days], key=lambda span: span.first_day)
