from datetime import datetime

import pytest

from nova_green.core.migration.consent import COLD_WINDOW_KEY, consent_of


@pytest.mark.parametrize(
    ("window", "time", "covered"),
    [
        ("Always", "2027-01-04T12:00Z", True),
        ("Sun 02:00-05:00", "2027-01-03T02:00Z", True),
        ("Sun 02:00-05:00 utc", "2027-01-04T02:00Z", False),
        ("Sun 02:00-05:00", "2027-01-03T04:58Z", False),  # it would end too late
        ("Sun 02:00-05:00 Europe/Paris", "2027-01-03T01:00Z", True),
        ("Sun 02:00-05:00 Europe/Paris", "2027-07-04T03:30Z", False),
        (" Sat 22:00-01:00, Mon 03:00-04:00 ", "2027-01-03T00:30Z", True),
    ],
)
def test_a_move_must_begin_and_end_in_the_window(window, time, covered):
    consent = consent_of({COLD_WINDOW_KEY.upper(): window}, {})
    assert consent.covers(datetime.fromisoformat(time).timestamp(), 60) == covered


@pytest.mark.parametrize(
    "window", ["soon", ",", "25:00-26:00", "02:00-05:00 Mars/Olympus", "02:00-05:00 CET"]
)
def test_a_window_that_cannot_be_read_is_no_consent(window):
    with pytest.raises(ValueError, match=r"is not|must have"):
        consent_of({COLD_WINDOW_KEY: window}, {COLD_WINDOW_KEY: "always"})
