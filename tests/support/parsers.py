"""Every parser that we wrote, with a good input for each. Any other input gives a result or its own error."""

import contextlib
import json
import logging

from nova_green import stats
from nova_green.compute.reporting import load_curve
from nova_green.core.migration.time_windows import parse_window
from nova_green.curves.file import fit_file
from nova_green.drivers.meters.ipmi import parse_dcmi, parse_sensors
from nova_green.errors import GreenError
from nova_green.thermal.file import read_room_file
from nova_green.thermal.log import read_log
from nova_green.workflows.values import duration_s
from nova_green.workflows.wfformat_dax import read_recorded
from nova_green.workflows.yaml_format import read_request
from nova_green_sim.cloud.scenario import find_scenario
from nova_green_sim.importing.curves import read_given
from nova_green_sim.inputs import solar_and_grid
from nova_green_sim.inputs.cpu_use import read_cpu_use
from nova_green_sim.inputs.fleet import read_fleet
from nova_green_sim.inputs.trace_summary import describe
from nova_green_sim.inputs.weather import read_weather
from nova_green_sim.multisite.scenario import find_multisite_scenario
from nova_green_sim.pools.scenario import find_pools_scenario
from nova_green_sim.queue.scenario import find_queue_scenario
from nova_green_sim.site.scenario import find_site_scenario
from tests.support import downloads

WATTS = ",".join(f"w{load}" for load in range(0, 101, 10))
FLEET = (
    f"model,count,vcpus,cpu_ratio,ram_gb,sleep_w,{WATTS}\na,2,8,4,32,5,{','.join(map(str, range(50, 61)))}\n"
)
SERVER = {
    "instance_id": "a",
    "state": "active",
    "vcpus": 1,
    "memory_mb": 512,
    "launched_at": "2026-03-01T00:00:00",
}
EVENT = json.dumps(
    {"event_type": "compute.instance.exists", "timestamp": "2026-03-01 01:00:00", "payload": SERVER}
)
TASKS = [{"id": "a", "name": "a", "parents": []}, {"id": "b", "name": "b", "parents": ["a"]}]
RUNS = [{"id": name, "runtimeInSeconds": 5} for name in "ab"]
WFFORMAT = {"name": "w", "workflow": {"specification": {"tasks": TASKS}, "execution": {"tasks": RUNS}}}


def hourly(header, cells):
    return f"time,{header}\n" + "".join(f"2026-06-01T{hour:02d}:00:00Z,{cells(hour)}\n" for hour in range(24))


def named(find):
    return lambda path: find(str(path))


def of_text(parse, *errors):
    def read(path):
        with contextlib.suppress(*errors):
            parse(path.read_text(errors="replace"))

    return read


def read_stats(text):
    published = dict.fromkeys((stats.CURVE_KEY, stats.LOAD_KEY, stats.GUESTS_KEY, stats.SITE_KEY), text)
    assert stats.guests_of([published]).shape == (4, 2)
    return stats.read_curve(published), stats.read_load(published), stats.read_site_rank(published, 5, 9)


PARSERS = {
    "trace.csv": (
        describe,
        "arrival_s,lifetime_s,vcpus,ram_gb,running,cpu_use_pct,start_host\n0,5,1,2,no,50,0\n9,5,2,4,yes,,\n",
    ),
    "events.csv": (describe, "vmid,cpu,memory,time,type\na,1,2,0,0\nb,1,2,3,0\na,1,2,9,1\n"),
    "vmtable.csv": (describe, "a,b,c,0,300,9,5,7,Interactive,1,1.75\nd,b,c,300,900,9,5,7,Unkown,>24,>64\n"),
    "notifications.json": (describe, f"{EVENT}\n{EVENT.replace('active', 'deleted')}\n"),
    "jobs.swf": (describe, "; log\n1 0 -1 60 4 -1 -1 -1 -1 -1 -1 1 1 -1 -1 -1 -1 -1\n"),
    "jobs.csv": (describe, "arrival_s,run_s,cores,deadline_s\n0,60,1,0\n5,60,2,3600\n"),
    "fleet.csv": (read_fleet, FLEET),
    "curves.csv": (read_given, FLEET),
    "use.csv": (
        read_cpu_use,
        "id,timestamp,duration,cpu_usage,cpu_capacity\na,5,300000,9,99\na,6,600000,8,99\n",
    ),
    "samples.csv": (fit_file, "time,host,load_pct,power_w\n13/02/2024 10:00,a,5 %,99.5\n14/02/2024,a,9,\n"),
    "pv.csv": (solar_and_grid.read_pv, hourly("power_kw", lambda hour: max(6 - abs(hour - 12), 0))),
    "carbon.csv": (solar_and_grid.read_carbon, hourly("carbon_g_per_kwh", lambda hour: 200 + hour)),
    "price.csv": (solar_and_grid.read_price, hourly("price_per_mwh", lambda hour: hour - 3)),
    "weather.csv": (
        read_weather,
        hourly("temp_air,ghi", lambda hour: f"20,{max(600 - 100 * abs(hour - 12), 0)}"),
    ),
    "entsoe.csv": (solar_and_grid.read_price, downloads.entsoe_new(downloads.AUTUMN)),
    "pvwatts.csv": (solar_and_grid.read_pv, downloads.pvwatts()),
    "pvgis.csv": (solar_and_grid.read_pv, downloads.pvgis_hourly()),
    "nsrdb.csv": (read_weather, downloads.nsrdb()),
    "grafana.csv": (fit_file, "".join(downloads.grafana().splitlines(keepends=True)[:4])),
    "room-log.csv": (
        read_log,
        hourly("inlet_c,outside_c,it_w,fan_pct,ac", lambda hour: f"25,{hour},900,40,0")
        .replace(":00:00Z", ":00Z")
        .replace("T", " 00:"),
    ),
    "room.toml": (read_room_file, "version = 1\n[room]\nlimit_c = 30.0\n"),
    "cloud.toml": (
        named(find_scenario),
        'version = 1\nstart = 2026-03-01\ntrace = "t.csv"\nwake_time_s = 9\n[activation]\nmin_off_s = 5\n',
    ),
    "site.toml": (
        named(find_site_scenario),
        'version = 1\nbase = "parasol"\nday = "07-02"\ndeadlines_h = [6, 12]\n'
        'pv = "a.csv"\n[read]\npv.unit = "kW"\n',
    ),
    "queue.toml": (
        named(find_queue_scenario),
        'version = 1\nbase = "queue"\nload = 0.5\npolicies = ["sjf"]\n',
    ),
    "multisite.toml": (named(find_multisite_scenario), 'version = 1\nbase = "multisite"\nsites = 3\n'),
    "pools.toml": (named(find_pools_scenario), 'version = 1\nbase = "pools"\napplications = 2\n'),
    "workflow.yaml": (
        lambda path: read_request(path, {}, None),
        "name: w\ndefaults: {flavor: f, image: i}\n"
        "tasks:\n  a: {duration: 2h}\n  b: {after: [a], retries: 1}\n",
    ),
    "workflow.json": (read_recorded, json.dumps(WFFORMAT)),
    "workflow.dax": (
        read_recorded,
        '<adag><job id="a" name="a" runtime="1"><uses file="f" size="9" link="output"/></job>'
        '<job id="b" name="b" runtime="2"/><child ref="b"><parent ref="a"/></child></adag>',
    ),
    "curve.json": (load_curve, json.dumps({"version": 1, "scope": "wall", "power_w": list(range(50, 61))})),
    "dcmi.txt": (
        of_text(parse_dcmi),
        "Instantaneous power reading: 215 Watts\nPower reading state is: activated\n",
    ),
    "sdr.txt": (of_text(parse_sensors), "Pwr Consumption | 77h | ok | 7.1 | 98 Watts\n"),
    "window.txt": (of_text(parse_window, ValueError), "mon-fri 22:00-06:00"),
    "duration.txt": (of_text(duration_s, ValueError), "1h30m"),
    "stats.txt": (of_text(read_stats), "1700000000:262148,1700000009:262148"),
}


def try_parser(name, data, folder):
    """True if it was read. Raises whatever a user would see as a traceback."""
    (path := folder / name).write_bytes(data)
    logging.disable()
    try:
        PARSERS[name][0](path)
    except GreenError as error:
        assert "\n" not in str(error) and (name in str(error) or name.endswith(".txt")), error
        return False
    finally:
        logging.disable(logging.NOTSET)
    return True
