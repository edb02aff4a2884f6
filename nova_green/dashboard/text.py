"""The API's values as text. An unknown value stays None, which Horizon shows as a dash."""

from collections.abc import Callable, Iterable
from datetime import MAXYEAR, datetime

from django.utils import timezone

from nova_green.report import words


def moment(text: str | None) -> str | None:
    """In the time zone of the user's settings."""
    if text is None:
        return None
    when = datetime.fromisoformat(text)
    return "released" if when.year == MAXYEAR else f"{timezone.localtime(when):%Y-%m-%d %H:%M:%S %Z}"


def amount(value: float | None, unit: str = "") -> str | None:
    return None if value is None else f"{words.number(value)} {unit}".strip()


def in_unit(unit: str) -> Callable[[float | None], str | None]:
    return lambda value: amount(value, unit)


def duration(time_s: float | None) -> str | None:
    return None if time_s is None else words.duration(time_s)


def label(word: str | None) -> str | None:
    """`power_off` becomes `Power off`."""
    return sentence(word.replace("_", " ")) if word else None


def sentence(text: str | None) -> str | None:
    return text[0].upper() + text[1:] if text else None


def joined(parts: Iterable[str | None]) -> str | None:
    return "; ".join(filter(None, parts)) or None


def yes_no(value: bool) -> str:
    return "Yes" if value else "No"
