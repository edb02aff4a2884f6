"""A unit, a column, a scale, a sign or a clock gives the right value, or a message that names the cause."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.curves.file import fit_file
from nova_green.errors import InputError
from nova_green.formats import notes
from nova_green.formats.choices import from_flags
from nova_green.thermal.log import read_log
from nova_green.workflows.wfformat_dax import read_recorded
from nova_green_sim.cloud.scenario import find_scenario
from nova_green_sim.cloud.tariffs import load_tariffs
from nova_green_sim.inputs.fleet import CURVE_COLUMNS, read_fleet
from nova_green_sim.inputs.job_logs import read_jobs
from nova_green_sim.inputs.solar_and_grid import read_carbon, read_price, read_pv
from nova_green_sim.inputs.trace_formats import read_trace
from nova_green_sim.inputs.weather import read_weather
from nova_green_sim.report.page import write_report
from nova_green_sim.site.scenario import find_site_scenario
from tests.support.downloads import GHI

SUN = np.array(GHI)
MIDNIGHT_S = datetime(2025, 6, 16, tzinfo=UTC).timestamp()


def day(header, *columns, time="2025-06-16T{:02}:00Z"):
    rows = zip(*(np.broadcast_to(column, 24) for column in columns), strict=True)
    return f"{header}\n" + "".join(
        f"{time.format(n)},{','.join(map(str, row))}\n" for n, row in enumerate(rows)
    )


def epw(longitude, offset_h, sun):
    head = f"LOCATION,São Exemplo,-,XXX,own,0,10.0,{longitude},{offset_h},20\n" + "COMMENTS,°C\n" * 7
    rows = (
        f"2020,7,{d},{h + 1},0,?,20,0,50,0,0,0,0,{sun[h]}{',0' * 21}\n" for d in (1, 2, 3) for h in range(24)
    )
    return head + "".join(rows)


@pytest.mark.parametrize(
    ("read", "title", "written", "expected"),
    [
        *(
            (read_price, f"Price ({one}/kWh)", 9, 90)
            for one in ("¢", "öre", "øre", "Rp.", "c€", "GBp", "snt", "p")
        ),
        (read_price, "Zone C price (EUR/kWh)", 0.2, 200),
        (read_price, "SpotPriceEURPerMWh", 70, 70),
        (read_price, "LBMP ($/MWHr)", 70, 70),
        (read_price, "Price (EUR/GJ)", 10, 36),
        (read_price, "price", "9 ct/kWh", 90),
        (read_carbon, "co2_moer", 1000, 453.592),
        (read_carbon, "Emission factor (tonnes CO2/MWh)", 0.42, 420),
        (read_carbon, "tCO2e/MWh", 0.42, 420),
        (read_carbon, "CO2 (pounds per kWh)", 1, 453.592),
        (read_carbon, "CarbonKgPerKWh", 0.3, 300),
        (read_pv, "Roof 7 kW solar (W)", SUN, 1000),
        (read_pv, "SolarPowerKW", SUN / 100, 10_000),
        (read_pv, "PV (mW)", SUN * 1000, 1000),
        (read_pv, "Solar", [f"{w / 1000} kW" if w >= 900 else f"{w} W" for w in SUN], 1000),
    ],
)
def test_units(file, caplog, read, title, written, expected):
    assert read(file(day(f"time,{title}", written))).samples.values.max() == pytest.approx(expected)
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("unit", "scale"), [("kWh/m²", 1e-3), ("J/cm2", 0.36), ("MJ m-2", 3.6e-3), ("W/m^2", 1)]
)
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_units_of_weather(file, unit, scale, encoding):
    weather = read_weather(
        file(day(f"time,Temperature (°F),GHI ({unit})", 68, SUN * scale), encoding=encoding)
    )
    assert (weather.sun.max(), weather.outside_c.max()) == pytest.approx((1, 20))


@pytest.mark.parametrize(
    ("read", "header", "other", "right"),
    [
        (read_price, "congestion_price,lmp", 4, 31),
        (read_price, "Sell price (EUR/MWh),Price", 4, 31),
        (read_price, "PriceArea,SpotPriceEUR", "Z1", 31),
        (read_carbon, "Low carbon %,CO2", 40, 310),
        (read_pv, "AC output power (W),PV power (W)", 400, SUN),
        (read_pv, "Grid power (W),Inverter output", SUN / 2, SUN),
        (read_pv, "pv_dc_power_w,ac_power_w", SUN * 2, SUN),
    ],
)
def test_columns(file, read, header, other, right):
    assert read(file(day(f"time,{header}", other, right))).samples.values.max() == np.max(right)


def test_the_weathers_columns_are_those_of_the_air_and_of_all_the_sky(file):
    header = "time,Module temp (C),Temp,Direct normal irradiance,Global radiation"
    weather = read_weather(file(day(header, 50, 20, SUN * 1.2, SUN)))
    assert (weather.sun.max(), weather.outside_c.max()) == (1, 20)


@pytest.mark.parametrize(
    ("header", "time", "flags", "first_h"),
    [
        ("Date,Time (UTC+10)", "2025-06-16,{:02}:00", [], -10),
        ("Time (GMT-03:30)", "2025-06-16 {:02}:00", [], 3.5),
        ("Time zone: Asia/Tokyo\ntime", "2025-06-16 {:02}:00", [], -9),
        ("HourUTC", "2025-06-16 {:02}:00", [], 0),
        ("Period end (UTC)", "2025-06-16 {:02}:00", [], -1),
        ("", "2025-06-16 {:02}:00Z", [], 0),
        ("time_utc", "20250616{:02}", [], 0),
        ("Date,Hour", "16.06.2025,{}", ["time_zone=America/New_York"], 4),
        ("Year,Month,Day,Hour", "2025,6,16,{}", ["time_zone=+02:00", "time_marks=middle"], -2.5),
        ("when", "2025-06-16 {:02}:00", ["time.column=when", "time_zone=UTC"], 0),
    ],
)
def test_clocks(file, caplog, header, time, flags, first_h):
    series = read_price(file(day(f"{header},price_per_mwh", 40, time=time)), from_flags(flags))
    assert series.samples.start_s.tolist() == (MIDNIGHT_S + 3600 * (first_h + np.arange(24))).tolist()
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("text", "flags", "doubted"),
    [
        (epw(-45, -3, SUN), [], False),
        (epw(120, 8, np.roll(SUN, -8)), [], True),
        (epw(30, 2, np.roll(SUN, -2)), [], True),
        (epw(15, 1, np.roll(SUN, -1)), ["time_zone=UTC"], False),
    ],
    ids=["local", "far", "near", "named"],
)
def test_an_epw_in_latin_1_and_in_utc_has_its_sun_at_noon(file, caplog, text, flags, doubted):
    weather = read_weather(file(text, encoding="latin-1"), from_flags(flags))
    assert weather.sun[288:576:12] == pytest.approx(SUN / 1000)
    assert ("the times are taken as UTC" in caplog.text) == doubted


def test_open_meteos_radiation_is_that_of_the_hour_before(file):
    header = (
        "latitude,longitude,utc_offset_seconds\n51,30,7200\n\ntime,temperature_2m,shortwave_radiation (W/m²)"
    )
    weather = read_weather(file(day(header, np.arange(24), np.roll(SUN, 1), time="2025-06-16T{:02}:00")))
    assert (weather.utc_offset_h, weather.outside_c[::12].tolist()) == (2, list(range(24)))
    assert weather.sun[::12] == pytest.approx(SUN / 1000)


def test_hours_without_dates_are_refused(file):
    with pytest.raises(InputError, match="row 2: hour has only the time of day"):
        read_price(file(day("hour,price", 25, time="{}")))


def test_a_reversed_sign_is_turned_and_named(file, caplog):
    assert read_pv(file(day("time,power_w", np.where(SUN, -SUN, 6)))).samples.values.tolist() == GHI
    assert "sign is reversed" in caplog.text


FLEET = f"count,vcpus,ram_gb,sleep_w,{','.join(CURVE_COLUMNS)}\n"
NAIVE = "2025-06-16 {:02}:00"


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_price, day("time,Price (mills/kWh)", 9), "'mills' is taken as a whole unit"),
        (read_price, day("time,price", 25), "no known unit"),
        (read_price, day("time,price_per_kwh", 25), "usually costs 25,000"),
        (read_price, day("time,price_per_mwh", -25), "check its sign"),
        (read_price, day("time,congestion_price", 25), "does not look like the price"),
        (read_price, day("Time (CST),price_per_mwh", 25, time=NAIVE), "several meanings"),
        (
            read_price,
            "time,lmp\n" + "".join(f"2025-10-26 0{h}:00,{n + 9}\n" for n, h in enumerate("012234")),
            "repeats an hour",
        ),
        (read_price, day("Time (CET),lmp", 25, time="2025-03-30 {:02}:00"), "clocks of Europe/Brussels skip"),
        (read_carbon, day("time,carbon_g_per_kwh", 0.4), "always below 2 g/kWh"),
        (read_pv, day("time,power_w", SUN / 200), "reaches only"),
        (read_pv, day("time,power_w", SUN - 500), "check its sign"),
        (read_pv, day("time,power_w", SUN / 10 + 500), "do not follow the sun"),
        (read_pv, day("time,power_w", np.roll(SUN, 8), time=NAIVE), "taken as UTC"),
        (read_weather, day("time,temp,ghi", 20, SUN / 1000), "larger unit"),
        (read_weather, day("time,temp,ghi", 60, SUN), "as if it were in F"),
        (read_weather, day("time,temp,GHI (langley)", 20, SUN), "no known unit"),
        (read_weather, epw(15, 1, np.roll(SUN, 6)), "the sun is highest at 18.0 h"),
        (read_trace, "arrival_s,lifetime_s,vcpus,ram_gb\n0,5,1,2048\n", "if it is in MB"),
        (read_trace, "arrival_s,lifetime_s,vcpus,ram_gb,cpu_use_pct\n0,5,1,2,0.4\n", "for shares"),
        (read_trace, "arrival_s,lifetime_s,vcpus,ram_gb,age\n0,5,1,2,3\n", "'age' names no unit"),
        (read_fleet, FLEET + "1,8,32,0" + ",0.2" * 11, "as if it were in kW"),
        (read_jobs, "arrival_s,run_s,cores\n0,3600000,1\n", "check the unit"),
        (fit_file, day("time,host,load_pct,power_w", "a", 50, 0.3), "usually 0.3 W"),
        (read_log, day("time,inlet_c,outside_c,it_w,fan_pct,ac", 22, 9, 4.5, 40, 0), "for kW"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else None,
)
def test_what_is_doubtful_is_named(file, caplog, read, text, cause):
    read(file(text))
    assert cause in caplog.text


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("unit=litres", "unit is 'litres', but must be a unit such as EUR/MWh"),
        ("time_zone=CST", "time_zone is 'CST', but must be UTC, an offset"),
        ("column=SE9", r"\(SE9 missing\)"),
        ("colum=price", "'colum' is not a key"),
        ("rows=price=7", "must be such as 'price=25'"),
        ("unit", "must be KEY=VALUE"),
    ],
)
def test_a_wrong_choice_is_refused(file, flag, cause):
    with pytest.raises(InputError, match=cause):
        read_price(file(day("time,price", 25)), from_flags([flag]))


def test_tables_with_fixed_columns_take_other_units_and_names(file, capsys):
    path = file("Arrival (min),LifetimeHours,vCPUs,RAM (MB)\n0,2,1,512\n5,1,1,2048\n")
    trace = read_trace(path)[1]
    assert (trace.end_s.tolist(), trace.ram_gb.tolist()) == ([7200, 3900], [0.5, 2])
    assert "'RAM (MB)' as ram_gb (in MB)" in capsys.readouterr().err
    path = file("arrival_s,lifetime_s,vcpus,memory\n0,5,1,512\n")
    flags = ["--read", "trace.ram_gb.column=memory", "--read", "ram_gb.unit=MB"]
    assert main(["trace", "show", str(path), "-f", "json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["peak_ram_gb"] == 0.5
    with pytest.raises(InputError, match="'RAM' names no unit"):
        read_trace(file("arrival_s,lifetime_s,vcpus,RAM\n0,5,1,512\n"))


def test_a_rooms_log_from_grafana(file):
    text = day(
        "Time,Inlet temperature,Outside,IT power,Fan,AC", "77 °F", "9 °C", "4.5 kW", "40%", 0, time=NAIVE
    )
    log = read_log(file(text), from_flags(["time_zone=Europe/Oslo"]))
    first = (log.time_s[0] - MIDNIGHT_S, log.inlet_c[0], log.it_w[0], log.setting[0])
    assert first == pytest.approx((-7200, 25, 4500, 40))


@pytest.mark.parametrize(
    ("keys", "warned"),
    [
        ("start = 2025-06-16T09:00:00+10:00", False),
        ("start = 2025-06-15T23:00:00Z\n[read]\nprice.time_zone = 'Australia/Brisbane'", False),
        ("start = 2025-06-16T09:00:00Z", True),
    ],
)
def test_local_prices_follow_the_clock_of_the_traces_start(file, caplog, keys, warned):
    text = day("local_time,price_per_mwh", 100 + np.arange(24), time=NAIVE)
    file(text + day("", 50, time="2025-06-15 {:02}:00") + day("", 50, time="2025-06-17 {:02}:00"))
    scenario = find_scenario(str(file(f"version = 1\nprice = 'input.csv'\n{keys}", "a.toml")))
    assert load_tariffs(scenario, 7200)[0].per_kwh[::12].tolist() == [0.109, 0.110, 0.111]
    assert ("price.time_zone" in caplog.text) == warned


def test_flags_add_to_the_scenarios_choices_but_not_for_another_file(file, tmp_path):
    keys = "version = 1\nbase = 'parasol'\nprice = 'a.csv'\n[read]\nprice.unit = 'ct/kWh'\nprice.column = 'A'"
    name = str(file(keys, "a.toml"))
    choices = find_site_scenario(name, read=["price.column=B"]).read.of("price")
    assert (choices.get("unit"), choices.get("column")) == ("ct/kWh", "B")
    assert not find_site_scenario(name, price=tmp_path / "b.csv").read
    with pytest.raises(InputError, match=r"'pv.unit' .* an input file that is given \(price\)"):
        find_site_scenario(name, read=["pv.unit=kW"])


def test_the_column_the_unit_and_the_zone_are_on_stderr_and_in_the_report(file, tmp_path, capsys):
    with notes.collecting():
        read_price(file(day("Time (CET),<b> price (ct/kWh)", 9, time=NAIVE)))
        write_report(tmp_path / "a.html", "Title", ["policy"], [["a"]], [])
    page = (tmp_path / "a.html").read_text()
    for text in (capsys.readouterr().err, page):
        assert all(part in text for part in ("input.csv: read", " in ct/kWh", "in Europe/Brussels"))
    assert "<b>" not in page and str(tmp_path) not in page


@pytest.mark.parametrize(("system", "script"), [({"name": "Nextflow"}, "wc a"), (None, "trim a \\\n  b")])
def test_a_script_is_no_kind_of_task(file, system, script):
    tasks = [{"id": "P.TRIM_1", "name": "P.TRIM (sample 1)"}, {"id": "P.COUNT_2", "name": "P.COUNT"}]
    runs = [
        {"id": "P.TRIM_1", "command": {"program": script}},
        {"id": "P.COUNT_2", "command": {"program": "wc b"}},
    ]
    workflow = {"specification": {"tasks": tasks}, "execution": {"tasks": runs}}
    path = file(json.dumps({"runtimeSystem": system, "workflow": workflow}), "a.json")
    assert {task.kind for task in read_recorded(path).tasks} == {"P.TRIM", "P.COUNT"}


def test_a_negative_size_counts_as_0(file, caplog):
    jobs = "".join(
        f'<job id="{link}" name="a"><uses file="f" size="-9" link="{link}"/></job>'
        for link in ("output", "input")
    )
    path = file(f'<adag>{jobs}<child ref="input"><parent ref="output"/></child></adag>', "a.xml")
    assert read_recorded(path).tasks[1].parents == {"output": 0}
    assert "2 sizes of files are below 0" in caplog.text
