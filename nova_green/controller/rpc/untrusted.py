"""Values from messages, which may come from any release of ours or from anything else on the broker."""

import math


def is_name(value: object, most: int = 255) -> bool:
    # oslo.db talks to MariaDB in three-byte UTF-8.
    return (
        isinstance(value, str) and 0 < len(value) <= most and value.isprintable() and max(value) <= "\uffff"
    )


def text_in(value: object) -> str | None:
    return str(value) if is_name(value) else None


def number_in(value: object) -> float:
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300
    return float(value) if is_number else math.nan  # type: ignore[arg-type]
