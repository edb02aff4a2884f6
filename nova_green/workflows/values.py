"""A job's settings as people type them, on the command line or in YAML."""

import base64
import re
from pathlib import Path

from nova_green.core.units import DAY_S, HOUR_S, MINUTE_S, WEEK_S

MAX_USER_DATA_BYTES = 49_149  # what fits Nova's 65,535 characters of base64
UNITS_S = {
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("m", "min", "minute"), MINUTE_S),
    **dict.fromkeys(("h", "hr", "hour"), HOUR_S),
    **dict.fromkeys(("d", "day"), DAY_S),
    **dict.fromkeys(("w", "week"), WEEK_S),
}
_PART = r"(\d{1,12}(?:[.,]\d{1,2})?|\d{0,12}\.\d{1,9})\s*([a-z]+)\s*"


def duration_s(text: str) -> float:
    """`12h`, `1h 30m`, `1.5 hours` or `0`. Raises ValueError. A bare number could be in any unit."""
    typed = text.strip().lower()
    if typed == "0":
        return 0.0
    parts = re.findall(_PART, typed) if re.fullmatch(f"(?:{_PART}){{1,5}}", typed) else []
    units = [UNITS_S.get(unit.removesuffix("s") if len(unit) > 2 else unit) for _, unit in parts]
    if not parts or None in units:
        raise ValueError(f"{text[:40]!r} is not a time with its unit, such as 90s, 45m, 12h or 1d12h")
    return sum(
        float(number.replace(",", ".")) * (unit or 0) for (number, _), unit in zip(parts, units, strict=True)
    )


def user_data(path: Path) -> str:
    """A file's content, as Nova takes it. Raises ValueError."""
    try:
        with path.open("rb") as file:
            return encoded(file.read(MAX_USER_DATA_BYTES + 1))
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None


def encoded(data: bytes) -> str:
    if len(data) > MAX_USER_DATA_BYTES:
        raise ValueError(f"user data is limited to {MAX_USER_DATA_BYTES:,} bytes")
    return base64.b64encode(data).decode()
