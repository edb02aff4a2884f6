"""The page of `savings --report`, from the replies of GET /v1/savings."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from nova_green.core.units import DAY_S, HOUR_S
from nova_green.report import words
from nova_green.report.chart import PowerChart
from nova_green.report.opening import (
    YEARLY_RATE,
    Figure,
    Opening,
    Saving,
    against_baseline,
    saving_figure,
    tenants_figure,
    yearly_figure,
)
from nova_green.report.page import notes_html, section_html, table_html, write_page

Json = Mapping[str, Any]

TITLE = "Energy saved by nova-green"
MOST_DAYS = 93  # a longer period is shown by month
MOST_TICKS = 4
CAUSES = {
    "placement": "Placing servers on efficient hosts",
    "sleep": "Putting empty hosts to sleep",
    "consolidation": "Moving servers together",
    "deferral": "Running work at better hours",
}
METHOD = (
    "The saving is the baseline less the energy that was used. The baseline is what stock Nova, with every "
    "host on, would have drawn for the same load. It is calculated from the hosts' power curves.",
    'The page "docs/admin/savings.md" of the manual explains the method, and what it does not cover.',
)
PUE_CAUTION = (
    "Money and CO₂ include the building's overhead, by its power usage effectiveness (PUE). When the hosts "
    "use less energy and the overhead stays the same, PUE looks worse, although the total falls."
)


def write_savings_report(path: Path, replies: Mapping[str, Mapping[str, Any]]) -> None:
    """`replies` holds the reply for each of "day", "month", "zone" and "cause", all for one period."""
    reply = replies["month"]
    notes = list(dict.fromkeys(note for one in replies.values() for note in one["notes"]))
    if reply["total"] is None:
        write_page(path, TITLE, _opening_without_data(reply), [notes_html(notes)])
        return
    step = "day" if _can_show_days(replies) else "month"
    detail = [
        _table("cause", replies["cause"]),
        _table("zone", replies["zone"]),
        section_html("How to read these figures", notes_html((*notes, *METHOD))),
        _table("month", reply) if step == "month" or len(reply["savings"]) > 1 else "",
        _table("day", replies["day"]) if step == "day" else "",
    ]
    opening = opening_of(reply)._replace(chart=chart_of(step, replies[step]["savings"]))
    write_page(path, TITLE, opening, detail)


def _period(reply: Json) -> tuple[date, date]:
    return date.fromisoformat(reply["since"]), date.fromisoformat(reply["until"])


def _opening_without_data(reply: Json) -> Opening:
    since = reply["data_since"]
    begin = f"The accounts begin on {words.day(date.fromisoformat(since))}." if since else "None is kept yet."
    return Opening(
        f"There are no energy accounts for {words.days(*_period(reply))}, so the saving is not known.",
        [_period_figure(reply), Figure("Saving", "No data", begin)],
    )


def opening_of(reply: Json) -> Opening:
    total, tenants = reply["total"], reply["tenants"]
    saving, would = (_saving(total, prefix, reply["currency"]) for prefix in ("saved", "would_save"))
    first, last = _period(reply)
    when = f"{'On' if first == last else 'From'} {words.days(first, last)}"
    if total["saved_low_kwh"] <= 0 <= total["saved_high_kwh"]:
        sentence = f"{when}, the cloud's use of energy was too close to that of stock Nova to show a saving."
        yearly = Figure(YEARLY_RATE, "Not shown", "The saving is within its uncertainty, and may be zero.")
    else:
        compared = against_baseline(saving.kwh, total["baseline_kwh"])
        sentence = f"{when}, the cloud used {compared} stock Nova would have used with every host on."
        yearly = yearly_figure(saving, total["hours"] * HOUR_S)
    figures = [
        _period_figure(reply),
        saving_figure(saving, more=f"The uncertainty allows {_interval(total)} kWh."),
        yearly,
        tenants_figure(tenants["requests_refused"], tenants["requests_held"], tenants["moves"]),
    ]
    cautions = []
    if would.kwh or would.money or would.co2_kg:
        worth = f" ({words.listed(would.worth)})" if would.worth else ""
        cautions.append(
            f"Where nova-green only gave advice, acting on it would have saved {would.energy}{worth}. "
            "This is an estimate, and is not part of the saving above."
        )
    if total["metered_share"] is not None and total["metered_share"] < 1:
        cautions.append(f"Meters measured {_metered(total)} of the energy used. The rest is estimated.")
    if reply["pue_applied"]:
        cautions.append(PUE_CAUTION)
    return Opening(sentence, figures, cautions)


def _saving(row: Json, prefix: str, currency: str | None) -> Saving:
    return Saving(row[f"{prefix}_kwh"] or 0.0, row[f"{prefix}_money"], row[f"{prefix}_co2_kg"], currency)


def _period_figure(reply: Json) -> Figure:
    first, last = _period(reply)
    days, detail = (last - first).days + 1, f"{words.days(first, last)}."
    if reply["total"] and (kept_s := reply["total"]["hours"] * HOUR_S) < days * DAY_S:
        kept = words.duration(kept_s)
        if kept == words.duration(days * DAY_S):
            detail += f" The accounts lack {words.duration(days * DAY_S - kept_s)} of it."
        else:
            detail += f" The accounts cover {kept} of it."
    return Figure("Period", words.count(days, "day"), detail)


def _interval(row: Json, unit: str = "kwh") -> str | None:
    low, high = row[f"saved_low_{unit}"], row[f"saved_high_{unit}"]
    return None if low is None or high is None else f"{words.number(low)} to {words.number(high)}"


def _metered(row: Json) -> str | None:
    """Rounded down, so that 100% means all of it."""
    return None if row["metered_share"] is None else f"{math.floor(round(100 * row['metered_share'], 6))}%"


def _can_show_days(replies: Mapping[str, Json]) -> bool:
    """Old accounts may be kept only by month."""
    days, months = replies["day"]["savings"], replies["month"]["savings"]
    places = [_place("day", row) for row in days]
    every_month = {row["day"][:7] for row in days} >= {row["month"] for row in months}
    return bool(days) and every_month and max(places) - min(places) < MOST_DAYS


def _place(step: str, row: Json) -> int:
    """The number of a row's day or month."""
    if step == "day":
        return date.fromisoformat(row["day"]).toordinal()
    year, month = map(int, row["month"].split("-"))
    return 12 * year + month - 1


def _start(step: str, place: int) -> date:
    return date.fromordinal(place) if step == "day" else date(place // 12, place % 12 + 1, 1)


def chart_of(step: str, rows: Sequence[Json]) -> PowerChart | None:
    """Of mean power, since the energy of a day that is only partly kept would look like a saving."""
    by_place = {_place(step, row): row for row in rows if row["hours"]}
    if not by_place:
        return None
    places = range(min(by_place), max(by_place) + 1)

    def mean_kw(key: str) -> list[float | None]:
        return [row[key] / row["hours"] if (row := by_place.get(place)) else None for place in places]

    def tick(place: int) -> tuple[float, str]:
        start = _start(step, place)
        text = f"{start.day} {start:%b}" if step == "day" else f"{start:%b %Y}"
        return (place - places.start + 0.5) / len(places), text

    caption = f"The mean power of each {step}. The space between the lines is the saving."
    if len(by_place) < len(places):
        caption += f" A {step} without accounts is left empty."
    ticks = [tick(place) for place in places[:: math.ceil(len(places) / MOST_TICKS)]]
    baseline = "Baseline: stock Nova with every host on"
    return PowerChart(caption, baseline, mean_kw("baseline_kwh"), "Used", mean_kw("used_kwh"), ticks)


def _name(by: str, row: Json) -> str:
    if by == "day":
        return words.day(_start(by, _place(by, row)))
    if by == "month":
        return f"{_start(by, _place(by, row)):%B %Y}"
    return str(CAUSES.get(row[by], row[by]) if by == "cause" else row[by] or "No zone")


def _table(by: str, reply: Json) -> str:
    if not reply["savings"]:
        return ""
    money = f"Money saved ({reply['currency']})" if reply["currency"] else "Money saved"
    advised = any(row["would_save_kwh"] for row in reply["savings"])

    def cells(name: str, row: Json) -> dict[str, object]:
        return {
            by.capitalize(): name,
            "Saved (kWh)": row["saved_kwh"],
            "Uncertainty (kWh)": _interval(row),
            money: row["saved_money"],
            "CO₂ saved (kg)": row["saved_co2_kg"],
            "Baseline (kWh)": row["baseline_kwh"],
            "Used (kWh)": row["used_kwh"],
            "Share metered": _metered(row),
            "Advice would have saved (kWh)": row["would_save_kwh"] if advised else None,
        }

    rows = [cells(_name(by, row), row) for row in reply["savings"]]
    table = table_html(by, list(rows[0]), [list(row.values()) for row in rows])
    return section_html(f"The saving by {by}", table, notes_html(_ranges(reply) if by == "cause" else ()))


def _ranges(reply: Json) -> list[str]:
    units = {"money": reply["currency"] or "in money", "co2_kg": "kg of CO₂"}
    ranges = [f"{span} {name}" for unit, name in units.items() if (span := _interval(reply["total"], unit))]
    return [f"For all causes together, the uncertainty allows {words.listed(ranges)}."] if ranges else []
