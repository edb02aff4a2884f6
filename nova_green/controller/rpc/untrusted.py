"""Values from messages, which may come from any release of ours or from anything else on the broker."""

import math

from nova_green.formats.text import is_name


def text_in(value: object) -> str | None:
    return str(value) if is_name(value) else None


def number_in(value: object) -> float:
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300
    return float(value) if is_number else math.nan  # type: ignore[arg-type]
