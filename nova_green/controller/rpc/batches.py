"""Reading a host's batch of usage from its report. Bad rows are skipped, as bad samples are."""

from typing import Any

from nova_green import rpc
from nova_green.controller.rpc.untrusted import number_in, text_in
from nova_green.controller.rpc.usage import Batch
from nova_green.core.scopes import WALL
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.core.usage import SampledHour, Usage
from nova_green.db.clock_steps import believable_day
from nova_green.db.database import Database
from nova_green.formats.text import is_name

HOURS_PER_DAY = int(DAY_S // HOUR_S)
MAX_AMOUNT = 1e6


def read_batch(database: Database, host: str, scope: str | None, sent: Any, now_s: float) -> Batch | None:
    """None if `sent` is no batch. `scope` is that of the host's meter now."""
    if not (isinstance(sent, dict) and is_name(sent.get("id"), 32) and isinstance(sent.get("rows"), list)):
        return None
    rows = [Usage(*row[: len(Usage._fields)]) for row in sent["rows"][: rpc.MAX_USAGE_ROWS] if _is_usage(row)]
    listed = sent["hours"][: rpc.MAX_USAGE_HOURS] if isinstance(sent.get("hours"), list) else []
    hours = [SampledHour(*row[: len(SampledHour._fields)]) for row in listed if _is_hour(row)]
    dated = {row.day for row in rows} | {row.hour // HOURS_PER_DAY for row in hours}
    days = {day: believable_day(database, day, int(now_s // DAY_S)) for day in dated}
    is_wall = sent.get("is_wall")
    return Batch(
        host,
        sent["id"],
        [row._replace(day=days[row.day]) for row in rows],
        is_partial=not is_wall if isinstance(is_wall, bool) else scope != WALL,
        hours=_believable_hours(hours, days, int(now_s // HOUR_S)),
        follows=text_in(sent.get("follows")),
        has_more=sent.get("has_more") is True,
    )


def _believable_hours(rows: list[SampledHour], days: dict[int, int], now: int) -> list[SampledHour]:
    """Hours with a wrong date become the latest hours, in their order. `days` has each believable day."""
    hours: dict[int, SampledHour] = {}
    today, moved = now // HOURS_PER_DAY, 0
    for row in sorted(rows, reverse=True):
        day = days[row.hour // HOURS_PER_DAY]
        # Otherwise the wrong clock is ours, and says nothing about the hour.
        is_near = abs(day - today) <= 1
        if day != row.hour // HOURS_PER_DAY or (is_near and row.hour > now + 1):
            latest = now if is_near else day * HOURS_PER_DAY
            row, moved = row._replace(hour=max(latest - moved, 0)), moved + 1
        rpc.add_hour(hours, row)
    return sorted(hours.values())


def _is_usage(row: Any) -> bool:
    if not (isinstance(row, list) and len(row) >= len(Usage._fields) - len(Usage._field_defaults)):
        return False
    day, server, project_id, *amounts = row[: len(Usage._fields)]
    names_fit = all(name == "" or is_name(name, most) for name, most in ((server, 36), (project_id, 64)))
    return names_fit and _are_dated_amounts(day, amounts)


def _is_hour(row: Any) -> bool:
    size = len(SampledHour._fields)
    return isinstance(row, list) and len(row) >= size and _are_dated_amounts(row[0], row[1:size])


def _are_dated_amounts(date: Any, amounts: list[Any]) -> bool:
    return type(date) is int and date >= 0 and all(0 <= number_in(one) < MAX_AMOUNT for one in amounts)
