import pytest

from nova_green.cli import times
from nova_green.errors import InputError

NOW_S = 1_800_000_000.0  # Friday, 2027-01-15, at 09:00 in Berlin


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("4h", "01-15T12:00"),
        ("in 1 day 30 min", "01-16T08:30"),
        ("18:00", "01-15T17:00"),
        ("8am", "01-16T07:00"),
        ("Tomorrow at 9:30", "01-16T08:30"),
        ("Fri 09:00", "01-22T08:00"),
        ("2027-01-18", "01-17T23:00"),
        ("2027-07-01 09:00", "07-01T07:00"),
        ("18.01.2027 09:00", "01-18T08:00"),
        ("18 Jan 2027 5pm", "01-18T16:00"),
        ("2027-01-18T09:00:00Z", "01-18T09:00"),
        ("2027-01-18 09:00 utc", "01-18T09:00"),
        ("2027-01-18 09:00-05:00", "01-18T14:00"),
    ],
)
def test_a_time_is_read_as_people_type_it(text, utc):
    assert times.read_moment("--at", text, "Europe/Berlin", NOW_S) == f"2027-{utc}:00+00:00"


@pytest.mark.parametrize(
    "text", ["", "9", "soon", "tomorrow", "25:00", "1/2/2027", "2027-01-18 09:00 EST", "999999999999w"]
)
def test_an_unclear_time_is_refused(text):
    with pytest.raises(InputError, match=r"^--at: .* is not a time such as"):
        times.read_moment("--at", text, "UTC", NOW_S)


def test_the_time_zone_is_that_of_the_machine_unless_one_is_named(monkeypatch):
    for setting in ("Asia/Tokyo", ":Asia/Tokyo", "/somewhere/zoneinfo/Asia/Tokyo"):
        monkeypatch.setenv("TZ", setting)
        assert times.time_zone_named(None).key == "Asia/Tokyo"
    assert times.time_zone_named("UTC").key == "UTC"
    with pytest.raises(InputError, match="--time-zone needs"):
        times.time_zone_named("Berlin")
