"""Numbers, lengths of time and dates, as a person would write them."""

import math
from collections.abc import Sequence
from datetime import date

from nova_green.core.units import DAY_S, HOUR_S, MINUTE_S

MOST_DECIMALS = 3


def number(value: float, digits: int = 3) -> str:
    """With at least so many significant digits, unless it is tiny."""
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    text = f"{value:z,.{min(max(decimals, 0), MOST_DECIMALS)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def roughly(value: float) -> float:
    """Three significant digits, for an estimate that must not look exact."""
    return float(f"{value:.3g}")


def count(amount: float, noun: str) -> str:
    text = number(amount, 2)
    return f"{text} {noun}{'' if text == '1' else 's'}"


def duration(time_s: float) -> str:
    for unit_s, noun in ((DAY_S, "day"), (HOUR_S, "hour"), (MINUTE_S, "minute")):
        if time_s >= 2 * unit_s or time_s == unit_s:
            return count(time_s / unit_s, noun)
    return count(time_s, "second")


def money(amount: float, currency: str | None) -> str:
    text = f"{amount:z,.{0 if abs(amount) >= 100 else 2}f}"
    return f"{text} {currency}" if currency else f"{text} in money"


def co2(mass_kg: float) -> str:
    return f"{number(mass_kg / 1000)} t of CO₂" if abs(mass_kg) >= 10_000 else f"{number(mass_kg)} kg of CO₂"


def day(when: date) -> str:
    return f"{when.day} {when:%B %Y}"


def days(first: date, last: date) -> str:
    """Both are included."""
    if first == last:
        return day(first)
    if first.year != last.year:
        return f"{day(first)} to {day(last)}"
    return f"{first.day}{'' if first.month == last.month else f' {first:%B}'} to {day(last)}"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))
