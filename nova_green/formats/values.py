"""Numbers and times as people and spreadsheets write them. What could be read in two ways is refused."""

import functools
import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime

import dateutil.parser

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "undefined", "n/e", "-", "--", "\u2013", "\u2014"}

_GROUPING = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})
_NUMBER = {
    decimal: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})([{decimal}]\d*)?"
        r"(e[+-]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_YEAR_LAST = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d\d)(?!\d),?(.*)")
_DAY_AND_CLOCK = re.compile(r"([^:]*\d),? (\d\d?:\d\d(:\d\d)?( ?[ap]m)?)", re.IGNORECASE)
_NO_DATE = datetime(1, 1, 1)


def bare_number(text: str, unit: str) -> str:
    """Without its unit, typographic signs, or the apostrophe that marks a spreadsheet's cell as text."""
    return text.lower().translate(_GROUPING).strip().removeprefix("'").removesuffix(unit).rstrip()


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark shown by the first number that can be read in only one way."""
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
            if len(marks) == 1:
                return marks[0]
    return None


def parse_number(text: str, mark: str | None) -> float:
    """NaN for an empty cell. A ValueError's text completes "the cell is X, but ..."."""
    if text in MISSING:
        return math.nan
    if mark is None and _EITHER_MARK.fullmatch(text):
        raise ValueError("that may be a decimal or thousands: save numbers without thousands separators")
    mark = mark or "."
    if not _NUMBER[mark].fullmatch(text) or not re.match(r"[^e]*\d", text):
        mixed = decimal_mark([text]) not in (None, mark)
        raise ValueError(f"other rows have {mark!r} as decimal mark" if mixed else "must be a number")
    return float(re.sub("[, ']" if mark == "." else "[. ']", "", text).replace(",", "."))


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """The order shown by the first date that can be read in only one way."""
    dotted = None
    for match in filter(None, map(_YEAR_LAST.match, texts)):
        if max(int(match[1]), int(match[3])) > 12:
            return int(match[1]) > 12
        if match[2] == ".":
            dotted = True  # no country writes month.day.year
    return dotted


def parse_time(text: str, day_first: bool | None) -> float:
    """Unix seconds of a date, in UTC unless it has an offset. Errors read as those of `parse_number`."""
    if match := _YEAR_LAST.match(text):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        if day_first is None and int(day) != int(month):
            raise ValueError("day and month could be either way round: write dates as YYYY-MM-DD")
        year = match[4] if len(match[4]) == 4 else datetime.strptime(match[4], "%y").year
        text = f"{year}-{month:0>2}-{day:0>2}{match[5]}"
    try:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _parse_loosely(text)
        if moment.year > _NO_DATE.year:
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except LookupError:
        raise ValueError("zone names are ambiguous: use UTC or an offset such as +02:00") from None
    except (ValueError, ArithmeticError):
        pass
    raise ValueError("must be Unix seconds or a date, written like the other rows")


@functools.lru_cache(maxsize=100_000)
def _parse_loosely(text: str) -> datetime:
    # dateutil is slow, but days and times of day repeat where whole cells do not.
    if match := _DAY_AND_CLOCK.fullmatch(text):
        day = _parse_loosely(match[1])
        return datetime.combine(day, _parse_loosely(match[2]).time(), day.tzinfo)
    # dateutil follows POSIX, where UTC+2 is two hours behind. People mean ahead.
    text = re.sub(r"(UTC|GMT)(?=[+-]\d)", "", text)
    return dateutil.parser.parse(text, default=_NO_DATE, tzinfos=_zone)


def _zone(name: str | None, offset_s: int | None) -> int | None:
    if name and offset_s is None:
        raise LookupError(name)
    return offset_s
