from datetime import datetime

import pytest

from nova_green.core.migration.time_windows import is_open, parse_window, parse_windows


# 2026-06-01 is a Monday.
@pytest.mark.parametrize(
    ("text", "day", "clock", "expected"),
    [
        ("Mon-Fri 22:00-06:00", 1, "22:00", True),
        ("Mon-Fri 22:00-06:00", 1, "03:00", False),
        ("Mon-Fri 22:00-06:00", 6, "05:59", True),
        ("Mon-Fri 22:00-06:00", 6, "06:00", False),
        ("SATURDAY - mon", 1, "23:59", True),
        ("sat-mon", 2, "00:00", False),
        ("1:00-24:00", 3, "23:59", True),
        ("1:00-24:00", 3, "00:30", False),
    ],
)
def test_windows(text, day, clock, expected):
    assert is_open([parse_window(text)], datetime.fromisoformat(f"2026-06-0{day} {clock}")) == expected


@pytest.mark.parametrize("text", ["", "Mom", "25:00-03:00", "03:00-03:00", "22-06", "Mon 1:60-2:00"])
def test_a_bad_window_is_refused(text):
    with pytest.raises(ValueError, match="'"):
        parse_window(text)


def test_days_that_may_or_may_not_share_hours_are_refused():
    with pytest.raises(ValueError, match="unclear whether 'Sat' shares"):
        parse_windows(["Sat", "Sun 01:00-05:00"])
    assert len(parse_windows(["Mon-Fri 22:00-06:00", "Sat-Sun"])) == 2
