import gzip
import json
from datetime import date, datetime, timedelta

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.errors import InputError
from nova_green_sim.inputs.job_logs import read_jobs
from nova_green_sim.inputs.solar_and_grid import covered_days, on_slots, read_carbon, read_price, read_pv
from nova_green_sim.inputs.weather import Weather, default_weather, read_weather
from tests.support.data import public_file

NAN = float("nan")
HOURS = np.arange(24)
GHI = np.maximum(1100 - 200 * np.abs(HOURS - 11.5), 0)  # from 06:00 to 18:00
EPW_HEAD = "LOCATION,Town,ST,USA,TMYx,1,40.7,-73.8,-5.0,3\n" + "COMMENTS 1,none\n" * 7
TMY3_HEAD = '1,"TOWN, WEST",NC,-5.0,36.1,-79.9,273\nDate (MM/DD/YYYY),Time (HH:MM),GHI (W/m^2),Dry-bulb (C)\n'


@pytest.fixture
def save(tmp_path):
    def save(text, name="input.csv"):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return tmp_path / name

    return save


def epw(*days):
    """The temperature is the hour's start, as in `tmy3`."""
    rows = (
        f"{day.year},{day.month},{day.day},{hour + 1},0,?9,{hour}.0,0,50,0,0,0,0,{GHI[hour]:.0f}{',0' * 21}\n"
        for day in days
        for hour in range(24)
    )
    return EPW_HEAD + "".join(rows)


def tmy3(*days):
    rows = (f"{day:%m/%d/%Y},{h + 1:02}:00,{GHI[h]:.0f},{h}.0\n" for day in days for h in range(24))
    return TMY3_HEAD + "".join(rows)


def timed(header, start, *columns, step_s=3600, zone=""):
    """A row for each value but None."""
    start = datetime.fromisoformat(start)
    return f"{header}\n" + "".join(
        f"{start + timedelta(seconds=n * step_s)}{zone},{','.join(map(str, row))}\n"
        for n, row in enumerate(zip(*columns, strict=True))
        if row[0] is not None
    )


def site(first_day="2001-07-01", days=1, utc_offset_h=-5.0):
    return Weather(date.fromisoformat(first_day), utc_offset_h, np.zeros(288 * days), np.zeros(288 * days))


def hourly(values):
    return values[::12].tolist()


def as_a_spreadsheet_saves(text):
    lines = text.replace(", ", " ").replace(",", ";").replace(".", ",").upper().splitlines()
    return "\ufeffMy site\r\n\r\n" + ";;\r\n".join(lines) + "\r\n;;\r\n"


@pytest.mark.parametrize("write", [epw, tmy3])
@pytest.mark.parametrize(
    ("name", "change"), [("w.txt", str), ("w.gz", str), ("w.csv", as_a_spreadsheet_saves)]
)
def test_a_typical_year_names_the_ends_of_hours_and_mixes_years(save, write, name, change):
    weather = read_weather(save(change(write(date(1996, 2, 28), date(1985, 3, 1))), name))
    assert (weather.first_day, weather.utc_offset_h, weather.days) == (date(2001, 2, 28), -5, 2)
    assert weather.outside_c.tolist() == np.tile(HOURS, 2).repeat(12).tolist()
    assert weather.sun.tolist() == (np.tile(GHI, 2).repeat(12) / 1000).tolist()


@pytest.mark.parametrize("write", [epw, tmy3])
@pytest.mark.parametrize(
    ("days", "first_day"),
    [
        ([(2016, 2, 28), (2016, 2, 29), (2016, 3, 1)], date(2016, 2, 28)),
        ([(2016, 2, 28), (2016, 3, 1)], date(2001, 2, 28)),
        ([(2016, 2, 29), (1999, 3, 1)], date(2004, 2, 29)),
        ([(2016, 12, 31), (1999, 1, 1)], date(2001, 12, 31)),
    ],
)
def test_the_calendar_has_just_the_days_of_the_file(save, write, days, first_day):
    weather = read_weather(save(write(*(date(*day) for day in days))))
    assert (weather.first_day, weather.days) == (first_day, len(days))


def test_an_epw_may_have_several_rows_an_hour(save):
    rows = epw(date(2020, 7, 1)).splitlines(keepends=True)[8:]
    text = EPW_HEAD + "".join(row + row.replace(".0,", ".5,") for row in rows)
    assert read_weather(save(text)).outside_c[::6].tolist() == (np.arange(48) / 2).tolist()


@pytest.mark.parametrize(
    "text",
    [
        epw(date(2020, 7, 1)).replace(",8.0,0,50,0,0,0,0,400", ",99.9,0,50,0,0,0,0,9999"),
        tmy3(date(2020, 7, 1)).replace(",400,8.0", ",-9900,-9900"),
        tmy3(date(2020, 7, 1)).replace(",400,8.0", ",,"),
        tmy3(date(2020, 7, 1)).replace("07/01/2020,09:00,400,8.0\n", ""),
    ],
    ids=["epw code", "tmy3 code", "empty", "no row"],
)
def test_a_missing_hour_is_bridged(save, text):
    weather = read_weather(save(text))
    assert np.ptp(weather.outside_c[96:108]) > 1
    assert weather.outside_c[96:108].mean() == pytest.approx(8)
    assert weather.sun[96:108].mean() == pytest.approx(0.4)


def test_measured_weather_in_utc_is_moved_to_where_its_sun_is(save):
    ghi = np.tile(np.where(GHI, GHI, -3), 2).repeat(60)
    celsius = np.arange(2880) % 5
    weather = read_weather(
        save(timed("Time(utc),GHI,air_temperature", "2016-06-01 08:00", ghi, celsius, step_s=60))
    )
    assert (weather.first_day, weather.utc_offset_h, weather.days) == (date(2016, 6, 1), -8, 2)
    assert hourly(weather.sun) == (np.tile(GHI, 2) / 1000).tolist()
    assert set(weather.outside_c) == {2}


@pytest.mark.parametrize(
    ("header", "zone", "celsius", "offset_h"),
    [
        ("time,ghi,temp_air", "", 20, 0),
        ("Timestamp,GHI (W/m²),Outside temperature (°F)", "+05:30", 68, 5.5),
    ],
)
def test_measured_weather_in_local_time_stays_there(save, header, zone, celsius, offset_h):
    weather = read_weather(save(timed(header, "2024-06-01", np.roll(GHI, 1), [celsius] * 24, zone=zone)))
    assert (weather.first_day, weather.utc_offset_h) == (date(2024, 6, 1), offset_h)
    assert hourly(weather.sun) == (np.roll(GHI, 1) / 1000).tolist()
    assert set(weather.outside_c) == {20}


def test_a_long_gap_in_the_weather_takes_the_course_of_nearby_days(save, caplog):
    ghi, celsius = [*GHI, *[None] * 24, *GHI / 2], [10] * 48 + [20] * 24
    weather = read_weather(save(timed("time_utc,ghi,temperature", "2024-06-01", ghi, celsius)))
    assert hourly(weather.sun[288:576]) == pytest.approx(0.75 * GHI / 1000)
    assert set(weather.outside_c[288:576]) == {15}
    assert "24 hours without ghi" in caplog.text


DAY = date(2020, 7, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (epw(DAY).replace("2020,7,1,3,", "2020,7,41,3,"), "row 11: does not start with a valid year"),
        (epw(DAY).replace(",2.0,", ",warm,"), "row 11: temp_air is 'warm', but must be a number"),
        (epw(DAY).replace(",2.0,", ",285,"), "row 11: temp_air is '285.0', but must be from -90 to 70 C"),
        (epw(DAY).replace("-5.0", "EST"), "row 1: field 9 of the site's row"),
        (epw(DAY)[:-60], "row 32: .* fields, but the format has 35"),
        (EPW_HEAD, "no rows below the header"),
        (tmy3(DAY).replace("07/01/2020,03", "31/07/2020,03"), "row 5: does not start with a valid date"),
        (tmy3(DAY).replace("03:00", "33:00"), "row 5: time is '33:00'"),
        (tmy3(DAY).replace("GHI", "DNI"), "row 2: no column GHI"),
        ("time,temperature\n2024-01-01,3\n", r"row 1: no header .*\(ghi missing\)"),
        (timed("time,ghi,temp", "2024-06-01", GHI[:9], HOURS[:9]), "covers no whole day"),
        (timed("time,ghi,temp", "2024-06-01", GHI, HOURS, step_s=86_400), "rows are 24 h apart"),
        (
            timed("time,ghi,temp", "2024-06-01", [*GHI, *[None] * 240, *GHI], [9] * 288),
            "days from 2024-06-02",
        ),
        (timed("time,ghi,temp", "2024-06-01", GHI, HOURS) + "2094-06-01,0,0", "row 26: .* within 3660 days"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_weather_is_refused_with_its_cause(save, text, message):
    with pytest.raises(InputError, match=rf"input\.csv: .*{message}"):
        read_weather(save(text))


def test_the_default_is_greensboro():
    weather = default_weather()
    assert (weather.first_day, weather.utc_offset_h, weather.days) == (date(2001, 1, 1), -5, 365)
    assert weather.sun.sum() / 12 == pytest.approx(1566, abs=1)


@pytest.mark.parametrize(
    ("header", "start", "zone", "scale"),
    [
        ("measured_on,ac_power__752", "2016-07-01", "-07:00", 1),
        ("time,power_w", "2016-07-01 01:00", "-04:00", 1),  # summer time, where the weather is
        ("time,power_w", "2016-07-01 10:30", "+05:30", 1),  # exported from afar
        ("ts,meas_val_f", "2016-07-01 08:00", "", 1000),
        ("Time (UTC),PV power (kW)", "2016-07-01 05:00", "", 1000),
        ("local_time,solar_mw", "2016-07-01", "", 1e6),
        ("time,power", "2016-07-01", "", 1000),
    ],
)
def test_solar_power_keeps_its_local_noon(save, header, start, zone, scale):
    values = [watts / scale if watts else None for watts in GHI]  # no rows at night
    series = read_pv(save(timed(header, start, values, zone=zone)))
    assert hourly(on_slots(series, site())) == pytest.approx(GHI)


def test_codes_for_no_reading_are_bridged_and_the_nights_draw_is_no_power(save):
    watts = np.where(GHI, GHI, -3).repeat(12)
    watts[140], watts[150] = -1e6, 9_999_999
    series = read_pv(save(timed("time,ac_power", "2016-07-01", watts, step_s=300)))
    assert on_slots(series, site()).tolist() == GHI.repeat(12).tolist()


def test_days_without_most_of_their_daylight_are_not_covered(save):
    day = [watts or None for watts in GHI]
    watts = day + [None] * 24 + day[:9] + [None] * 15 + day
    values = on_slots(read_pv(save(timed("time,power_w", "2016-07-02", watts))), site(days=6))
    assert covered_days(values).tolist() == [False, True, False, False, True, False]
    assert np.isnan(values.reshape(6, -1)[~covered_days(values)]).all()


def test_the_weathers_year_comes_first_and_then_the_fullest(save):
    text = timed("local_time,price", "2016-07-01", [10] * 48) + timed("", "2017-07-01", [20] * 24)
    series = read_price(save(text))
    assert set(on_slots(series, site("2001-07-01"))) == {10}
    assert hourly(on_slots(series, site("2017-07-01", days=2))) == [20] * 24 + [10] * 24


def test_a_leap_day_that_the_series_lacks_repeats_the_day_before(save):
    series = read_price(save(timed("local_time,price", "2023-02-28", [10] * 24 + [20] * 24)))
    assert on_slots(series, site("2016-02-28", days=3))[::288].tolist() == [10, 10, 20]


def test_grid_series_in_utc_take_the_weathers_zone_unless_told(save):
    header = (
        "Datetime (UTC),Carbon Intensity gCO₂eq/kWh (LCA),Carbon Intensity gCO₂eq/kWh (direct),Low Carbon %"
    )
    series = read_carbon(save(timed(header, "2023-07-01", [900] * 48, range(48), [50] * 48)))
    assert hourly(on_slots(series, site())) == list(range(5, 29))
    assert hourly(on_slots(series, site(), utc_offset_h=-8)) == list(range(8, 32))


@pytest.mark.parametrize(
    ("read", "column", "written", "expected"),
    [
        (read_price, "Price (USD/MWh)", -12.5, -12.5),
        (read_price, "Price (€/kWh)", 0.25, 250),
        (read_price, "price_ct_per_kwh", 25, 250),
        (read_price, "Price", "-$40.89", -40.89),
        (read_price, "value", -999, -999),
        (read_carbon, "carbon_g_per_kwh", 200, 200),
        (read_carbon, "CO2 (kg/kWh)", 0.2, 200),
        (read_carbon, "Emissions (kg CO2/MWh)", 200, 200),
        (read_carbon, "MOER (lbs/MWh)", 1000, 453.592),
    ],
)
def test_the_header_gives_the_unit(save, read, column, written, expected):
    series = read(save(timed(f"local_time,{column}", "2023-07-01", [written] * 24)))
    assert on_slots(series, site()) == pytest.approx(expected)


def test_prices_hold_for_their_hours_quarters_or_tariff_periods(save):
    text = timed("local_time,price", "2023-07-01", HOURS[:12])
    text += timed("", "2023-07-01 12:00", range(48), step_s=900)
    expected = [*HOURS[:12].repeat(12), *np.arange(48).repeat(3)]
    assert on_slots(read_price(save(text)), site()).tolist() == expected
    tariff = "Date;Local time;Price\n01.07.2023;00:00;50,5\n01.07.2023;07:00;120\n01.07.2023;22:00;50,5\n"
    assert hourly(on_slots(read_price(save(tariff)), site())) == [50.5] * 7 + [120] * 15 + [50.5] * 2


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_pv, timed("time,solar_kwh", "2023-07-01", GHI), "solar_kwh is energy"),
        (read_pv, timed("time,power_w", "2023-07-01", -GHI), "never above 0"),
        (read_pv, timed("time,east_w,west_w", "2023-07-01", GHI, GHI), "both east_w and west_w"),
        (
            read_pv,
            timed("time,power_w", "2023-07-01", GHI) + timed("", "2023-07-01", GHI / 2),
            "row 34: repeats",
        ),
        (read_price, timed("time,price", "2023-07-01", [0.25] * 24), "looks like a price a kWh"),
        (read_price, timed("time,price", "2023-07-01", [""] * 24), "price has no values"),
        (read_price, timed("time,price", "2023-07-01", [30]), "row 2: is the only time"),
        (read_price, "time,price\n45000.0,30\n45000.5,40\n", "row 2: time is '45000.0', but must be a date"),
        (read_carbon, timed("time,carbon", "2023-07-01", [200, 200_000]), "row 3: .* at most 3000 g/kWh"),
        (read_carbon, timed("time,price", "2023-07-01", GHI), r"\(carbon_g_per_kwh missing\)"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else None,
)
def test_a_bad_series_is_refused_with_its_cause(save, read, text, message):
    with pytest.raises(InputError, match=rf"input\.csv: .*{message}"):
        read(save(text))


def events(*rows):
    return "".join(f"{s * 10**6},,{job},{task},,{event},,0,0,0.02,0.1,0,0\n" for s, job, task, event in rows)


def swf(*rows):
    return "".join(
        f"  1 {submit} -1 {run} {given} -1 -1 {asked} -1 -1 {status}{' -1' * 7}\n"
        for submit, run, given, asked, status in rows
    )


JOB_LOGS = {
    "nova-green": (
        "arrival_s,run_s,cores,deadline_s\n90,30,,\n10,60,3,0\n20,,1,5\n",
        [[3, NAN], [0, NAN]],
    ),
    "google": (
        "job_id,submit_us,schedule_us,end_us,end_event,tasks,cpu_per_task\n1,690000000,700000000,730000000,5,,\n"
        "2,610000000,615000000,675000000,4,2,0.02\n3,620000000,621000000,,,1,0.5\n",
        [[3, NAN], [NAN, NAN]],
    ),
    "google-task-events": (
        events((605, 9, 0, 4), (610, 1, 0, 0), (610, 1, 1, 0), (615, 1, 0, 1), (616, 1, 1, 1), (620, 3, 0, 0))
        + events(
            (621, 3, 0, 1), (630, 1, 1, 2), (630, 1, 1, 0), (631, 1, 1, 1), (650, 1, 0, 4), (675, 1, 1, 4)
        )
        + events((690, 2, 0, 0), (700, 2, 0, 1), (710, 2, 0, 8), (730, 2, 0, 5)),
        [[3, 2], [NAN, NAN]],
    ),
    "alibaba": (
        "name,cpu_milli,pod_phase,creation_time,deletion_time,scheduled_time\na,2500,Running,10,75,15\n"
        "b,1000,Pending,20,40,\nc,1000,Running,30,999,30\nd,4000,Failed,90,120,90\n",
        [[3, 4], [NAN, NAN]],
    ),
    "swf": (
        "; Note: a, b, c\n" * 40
        + swf((10, 60, 3, 8, 1), (10, 20, 3, 8, 2), (20, -1, 1, 1, 5), (90, 30, -1, 8, -1)),
        [[3, 8], [NAN, NAN]],
    ),
}


@pytest.mark.parametrize("file", ["jobs.txt", "jobs.gz"])
@pytest.mark.parametrize("name", JOB_LOGS)
def test_each_format_gives_its_finished_jobs_in_order(save, name, file):
    text, known = JOB_LOGS[name]
    log = read_jobs(save(text, file))
    assert log.format == name
    np.testing.assert_equal(
        [log.arrival_s, log.run_s, log.cores, log.deadline_s], [[10, 90], [60, 30], *known]
    )


def test_a_log_in_unix_time_starts_at_its_own_beginning(save):
    surf = read_jobs(save("id,submission_time,duration\n1,1664575290000,1500\n2,1664575200000,2000\n"))
    assert (surf.format, surf.arrival_s.tolist(), surf.run_s.tolist()) == ("surf", [0, 90], [2, 1.5])
    assert read_jobs(save("arrival_s,lifetime_s,vcpus\n1664575200,5,1\n")).arrival_s.tolist() == [22 * 3600]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arrival_s,run_s,cores\n0,5,1\n1,-5,1\n", "row 3: run_s is '-5', but must be at least 0"),
        ("arrival_s,run_s,cores\n0,5,0\n", "row 2: cores is '0', but must be above 0"),
        ("arrival_s,run_s,cores\n0,,1\n", "no job both starts and ends"),
        ("id,arrival_s,run_s,cores\na,0,5,1\nTotal,0,5,1\n", "row 3: .* remove the row of totals"),
        ("arrival_s,run_s,cores,deadline_h\n0,5,1,12\n", "deadline_h must be named deadline_s"),
        ("arrival_s,cores\n0,1\n", r"row 1: no header .*\(run_s missing\)"),
        (swf((0, 5, 1, 1, 1)) + "2 10 -1\n", "row 2: 3 fields, but the format has 18"),
        (events((610, 1, 0, 0), (615, "x", 0, 1)), "row 2: job_id is 'x'"),
        (events((610, 1, 0, 8)), "no job both starts and ends"),
        ("", "row 1: no header"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(save, text, message):
    with pytest.raises(InputError, match=rf"input\.csv: {message}"):
        read_jobs(save(text))


@pytest.mark.parametrize("name", JOB_LOGS)
def test_trace_show_describes_job_logs(save, capsys, name):
    text, (cores, _) = JOB_LOGS[name]
    assert main(["trace", "show", str(save(text)), "-f", "json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "format": name,
        "requests": 2,
        "span_s": 80,
        "peak_vcpus": np.nanmax(cores),
        "sized_requests": np.isfinite(cores).sum(),
        "median_run_s": 45,
    }


@pytest.mark.parametrize(
    ("name", "days", "offset_h", "hottest_c", "kwh_per_m2"),
    [
        ("USA_NY_New.York-LaGuardia.epw.gz", 365, -5, 35.6, 1479),
        ("dtu_lyngby_2016_1min.csv.gz", 366, 1, 30.4, 1010),
    ],
)
def test_public_weather(name, days, offset_h, hottest_c, kwh_per_m2):
    weather = read_weather(public_file(f"weather_solar/{name}"))
    assert (weather.days, weather.utc_offset_h) == (days, offset_h)
    assert weather.outside_c.max() == pytest.approx(hottest_c, abs=0.1)
    assert weather.sun.sum() / 12 == pytest.approx(kwh_per_m2, rel=0.005)


@pytest.mark.parametrize(
    ("read", "name", "days", "lowest", "highest"),
    [
        (read_pv, "weather_solar/pv_7kw_5min_2016.csv.gz", 214, 0, 7032),
        (read_pv, "weather_solar/nrel_serf_east_15min_ac_power.csv.gz", 104, 0, 5426),
        (read_carbon, "grid/US-NY-NYIS_2023_carbon_hourly.csv.gz", 365, 131, 301),
        (read_price, "grid/US-NY-NYIS_2023_price_hourly.csv.gz", 365, -1.4, 465),
    ],
)
def test_public_series(read, name, days, lowest, highest):
    values = on_slots(read(public_file(name)), site("2001-01-01", days=365))
    assert covered_days(values).sum() == days
    assert (np.nanmin(values), np.nanmax(values)) == pytest.approx((lowest, highest), abs=0.5)
    if read is read_pv:
        assert np.nanmax(values.reshape(365, 288)[:, :48]) == 0


@pytest.mark.parametrize(
    ("name", "jobs", "median_run_s"),
    [
        ("google2011_jobs_days01-07.csv.gz", 150_096 - 152, 181),
        ("google2011_task_events_part-00001.csv.gz", 894, 97),
        ("alibaba_openb2023_pods.csv.gz", 8152 - 897 - 34, 610),
        ("NASA-iPSC-1993-3.1-cln.swf.gz", 18_239, 86),
        ("surf_lisa_2022-10.csv.gz", 68_648, 69),
    ],
)
def test_public_job_logs(name, jobs, median_run_s):
    log = read_jobs(public_file(f"batch_jobs/{name}"))
    assert (len(log.run_s), round(np.median(log.run_s))) == (jobs, median_run_s)
