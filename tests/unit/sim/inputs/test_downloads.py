"""Publishers' own downloads, as they come and as a spreadsheet saves them again."""

from datetime import date

import numpy as np
import pytest

from nova_green.curves.file import fit_file
from nova_green.errors import InputError
from nova_green.formats.choices import from_flags
from nova_green_sim.inputs.publishers import publisher_of
from nova_green_sim.inputs.solar_and_grid import on_slots, read_price, read_pv
from nova_green_sim.inputs.weather import Weather, read_weather
from tests.support import downloads
from tests.support.downloads import AUTUMN, GHI, SPRING

SUN = np.array(GHI) / 1000


def saved_again(text):
    return "My site\r\n" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")


@pytest.mark.parametrize("start", [SPRING, AUTUMN], ids=["spring", "autumn"])
@pytest.mark.parametrize(
    ("write", "flags"),
    [
        (downloads.entsoe_old, []),
        (downloads.entsoe_new, []),
        (downloads.nord_pool_new, ["column=se3"]),
        (downloads.nord_pool_old, ["column=SE3"]),
    ],
)
def test_market_prices_keep_their_hours_when_clocks_change(file, caplog, write, flags, start):
    series = read_price(file(write(start)), from_flags(flags))
    assert series.samples.start_s.tolist() == [start.timestamp() + 3600 * hour for hour in range(8)]
    assert series.samples.values.tolist() == [10.25 + hour for hour in range(8)]
    assert (series.utc_offset_h, caplog.text) == (1, "")


def test_rows_from_the_newest_to_the_oldest_keep_their_hours(file):
    header, *rows = downloads.entsoe_old(AUTUMN).splitlines(keepends=True)
    assert read_price(file(header + "".join(rows[::-1]))).samples.values.tolist() == list(
        np.arange(8) + 10.25
    )


def test_the_user_chooses_among_areas_and_auctions(file):
    for write in (downloads.nord_pool_new, downloads.nord_pool_old):
        with pytest.raises(InputError, match=r"both se3\w* and .* give --read column=NAME"):
            read_price(file(write(AUTUMN)))
    second = from_flags(["rows=Sequence=Sequence Sequence 2"])
    assert set(read_price(file(downloads.entsoe_new(AUTUMN)), second).samples.values) == {99}


@pytest.mark.parametrize("change", [str, saved_again])
@pytest.mark.parametrize(
    ("write", "first_day", "offset_h", "days"),
    [
        (downloads.nsrdb, date(2001, 6, 30), -7, 2),
        (lambda: downloads.nsrdb(zone_h=0), date(2001, 6, 30), -7, 2),
        (downloads.pvgis_hourly, date(2020, 7, 1), 1, 2),
        (downloads.pvgis_typical_year, date(2001, 1, 1), 10, 365),
    ],
)
def test_weather_is_in_the_sites_standard_time(file, write, first_day, offset_h, days, change):
    path = file(change(write()))
    weather = read_weather(path)
    assert (weather.first_day, weather.utc_offset_h, weather.days) == (first_day, offset_h, days)
    assert weather.sun[:288:12] == pytest.approx(SUN) and set(weather.outside_c) == {21.5}
    assert (publisher_of(path).table is not None) == (change is str), "pvlib reads it as it comes"


@pytest.mark.parametrize(
    ("write", "name", "peak_w"),
    [
        (downloads.pvwatts, "a.csv", 3000),
        (downloads.pvgis_hourly, "a.csv", 2000),
        (downloads.pvgis_json, "a.json", 2000),
    ],
)
def test_modelled_solar_power(file, caplog, write, name, peak_w):
    day = Weather(date(2001, 7, 1), 1.0, np.zeros(288), np.zeros(288))
    assert on_slots(read_pv(file(write(), name)), day)[::12] == pytest.approx(peak_w * SUN)
    assert caplog.text == ""


def test_irradiance_on_a_tilted_plane_is_doubted(file, caplog):
    read_weather(file(downloads.pvgis_hourly(slope=35)))
    assert "'G(i)' does not look like the global horizontal irradiance" in caplog.text


@pytest.mark.parametrize(
    "titles",
    [
        ("{} power", "{} CPU"),
        ("Power (W) - {}", "CPU usage % - {}"),
        (
            'ipmi_dcmi_power_consumption_watts{{instance="{}:9290"}}',
            'cpu_busy{{job="node", instance="{}:9100"}}',
        ),
    ],
)
def test_a_wide_grafana_export_gives_a_curve_for_each_host(file, titles):
    fits = fit_file(file(downloads.grafana(*titles)))
    assert [fit.host for fit in fits] == ["cpu-1", "node2"]
    assert fits[0].power_w == pytest.approx(np.linspace(500, 1500, 11), rel=0.03)
    assert fits[1].power_w == pytest.approx(np.linspace(250, 750, 11), rel=0.03)
