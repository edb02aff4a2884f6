"""Other people's histories as traces, and what each step would save on one."""

import gzip
import json
import math
from collections import Counter

import numpy as np
import pytest

from nova_green.core.placement.lifetimes import project_number
from nova_green.core.units import DAY_S
from nova_green.errors import InputError
from nova_green_sim.cloud import deferral
from nova_green_sim.cloud.tariffs import Tariff
from nova_green_sim.importing import cloud_reader, curves
from nova_green_sim.inputs import notifications
from nova_green_sim.inputs.fleet import read_fleet
from nova_green_sim.inputs.trace import trace_of
from nova_green_sim.inputs.trace_formats import read_trace
from tests.support.commands import run_command
from tests.support.data import public_file
from tests.support.report_pages import shown

HOUR_S = 3600


def legacy(server, hour, state="active", launched=0, vcpus=2, **fields):
    def at(hour):
        return "" if hour is None else f"2026-03-01 {hour:02d}:00:00.000000"

    payload = {"instance_id": server, "state": state, "vcpus": vcpus, "memory_mb": 4096, "tenant_id": "acme"}
    payload |= {
        "launched_at": at(launched),
        "deleted_at": at(hour) * (state == "deleted"),
        "user_id": "alice",
    }
    return {"event_type": "compute.instance.update", "timestamp": at(hour), "payload": payload | fields}


EVENTS = [
    legacy("old", 2),
    legacy("failed", 2, "error", launched=None),
    {"event_type": "image.upload", "payload": {}},
    legacy("busy", 3, "building", launched=None),
    legacy("busy", 4, launched=4),
    legacy("busy", 6, "resized", launched=6, vcpus=4),
    legacy("busy", 7, "shelved_offloaded", launched=6, vcpus=4),
    legacy("busy", 9, launched=9, vcpus=4),
    legacy("busy", 10, "deleted", launched=9, vcpus=4),
    legacy("busy", 11, "deleted", launched=9, vcpus=4),
    legacy("only its end", 5, "deleted", launched=1),
]
LOG_LINE = "2026-03-01 02:00:00.000 77 INFO {} [None req-1 - - - - - -] {}\n"
WRITINGS = {
    "array": lambda events: json.dumps(events, indent=1),
    "lines": lambda events: "".join(json.dumps(one) + "\r\n" for one in events),
    "reversed and repeated": lambda events: json.dumps(events[::-1] + events),
    "broker": lambda events: "\n".join(json.dumps({"oslo.message": json.dumps(one)}) for one in events),
    "log": lambda events: "".join(
        LOG_LINE.format("nova.compute", '{"not": json')
        + LOG_LINE.format("oslo.messaging.notification", json.dumps(one))
        for one in events
    ),
    "still being written": lambda events: "".join(json.dumps(one) + "\n" for one in events) + '{"event_ty',
}


@pytest.mark.parametrize("writing", WRITINGS)
def test_notifications_give_each_stretch_on_a_host(tmp_path, writing):
    (path := tmp_path / "nova.log.gz").write_bytes(gzip.compress(WRITINGS[writing](EVENTS).encode()))
    name, trace = read_trace(path)
    hours = np.column_stack((trace.age_s, trace.arrival_s, trace.end_s)) / HOUR_S
    assert hours.tolist() == [[2, 0, math.inf], [1, 0, 3], [0, 2, 4], [0, 4, 5], [0, 7, 8]]
    assert (name, trace.vcpus.tolist(), set(trace.ram_gb)) == ("nova-notifications", [2, 2, 2, 4, 4], {4})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"event_type": oops}', "not JSON"),
        ('{"a":' * 50_000, "nested too deeply"),
        ('{"a": "' + "x" * 5_000_000 + '"}', "limit of 4 MiB"),
        (json.dumps(legacy("a", 1, vcpus=0)), "not the size of a server"),
        (json.dumps(legacy("a", 1) | {"timestamp": "soon"}), "cannot be read"),
        (json.dumps(legacy("a", 1) | {"timestamp": ""}), "has no 'timestamp'"),
    ],
    ids=range(6),
)
def test_a_bad_notification_is_named(tmp_path, line, cause):
    good = json.dumps(EVENTS[0])
    (path := tmp_path / "n.json").write_text(f"{good}\n{line}\n{good}\n")
    with pytest.raises(InputError, match=f"n.json: row 2: .*{cause}"):
        read_trace(path)


def test_a_real_clouds_events():
    _, trace = read_trace(public_file("vm_traces/openstack_ccr_instance_events.json.gz"))
    # 51 were created and 46 of them deleted. One more never started.
    assert (len(trace.vcpus), np.isfinite(trace.end_s).sum()) == (51, 46)
    # The second was launched at 14:58:51 and deleted at 15:06:32.
    assert trace.end_s[1] - trace.arrival_s[1] == pytest.approx(461, abs=1)


def test_novas_versioned_samples(tmp_path):
    def merged(base, own):
        if not (isinstance(base, dict) and isinstance(own, dict)):
            return own
        return base | {key: merged(base.get(key), one) for key, one in own.items()}

    def resolved(value, folder):
        if isinstance(value, list):
            return [resolved(one, folder) for one in value]
        if not isinstance(value, dict):
            return value
        own = {key: resolved(one, folder) for key, one in value.items() if key != "$ref"}
        if "$ref" not in value:
            return own
        path = folder / value["$ref"].rstrip("#")
        base = resolved(json.loads(path.read_text()), path.parent)
        return merged(base, own)

    folder = public_file("openstack/notification_samples")
    with pytest.raises(InputError, match=r"\$ref"):
        read_trace(folder / "instance-create-end.json")
    others = [path.stem for path in folder.glob("*.json") if "instance" not in path.name]
    names = ["instance-create-end", "instance-resize_finish-end", "instance-shelve_offload-end", *others]
    messages = [
        resolved(json.loads((folder / f"{name}.json").read_text()), folder)
        | {"timestamp": f"2012-10-29 {14 + n}:00:00"}
        for n, name in enumerate(names)
    ]
    (tmp_path / "n.json").write_text(json.dumps(messages))
    histories, start_s = notifications.read_histories([tmp_path / "n.json"])
    assert [(history.end_s - start_s, history.ram_gb) for history in histories] == [
        (HOUR_S, 0.5),
        (2 * HOUR_S, 0.25),
    ]


def test_azures_vmtable(tmp_path):
    path = public_file("vm_traces/azure2017_vmtable_first10.csv")
    name, trace = read_trace(path)
    assert (name, len(trace.vcpus), trace.project[0] == trace.project[2]) == ("azure-vmtable", 10, True)
    assert (trace.arrival_s[2], *trace.end_s[:2], *trace.deferrable[:2]) == (
        2_188_800,
        math.inf,
        1_539_300,
        True,
        False,
    )
    assert (trace.busy_cpus[1], trace.ram_gb[1]) == (pytest.approx(0.0618, abs=1e-4), 0.75)
    (tmp_path / "v2.csv").write_text("a,b,c,0,300,9,5,7,Unknown,>24,>64\n")
    assert read_trace(tmp_path / "v2.csv")[1].vcpus.tolist() == [30]


def test_an_imported_trace_is_the_same_trace_without_names(tmp_path, capsys):
    logs = [tmp_path / "a.log", tmp_path / "b.log"]
    for path, events in zip(logs, (EVENTS[5:], EVENTS[:7]), strict=True):
        path.write_text(json.dumps(events))
    (tmp_path / "whole.log").write_text(json.dumps(EVENTS))
    done = run_command(capsys, "import", "trace", *logs, "--out", tmp_path / "t.csv")
    assert (done.out["servers"], done.out["ended"]) == (5, 4)
    assert not any(name in (tmp_path / "t.csv").read_text() for name in ("acme", "alice", "busy"))
    written, direct = (read_trace(tmp_path / name, 0.3)[1] for name in ("t.csv", "whole.log"))
    assert np.array_equal(written, direct) and set(written.project) == {project_number("acme")}


def test_novas_list_of_servers():
    (server,) = json.loads(public_file("openstack/api_samples/v2.100_servers-details-resp.json").read_text())[
        "servers"
    ]
    server["OS-EXT-SRV-ATTR:host"] = "a"
    gone = {"OS-EXT-STS:vm_state": "deleted", "OS-SRV-USG:terminated_at": "2013-09-04T04:01:32.000000"}
    pages = {
        (None, None): [server | {"locked": True}, {"id": "in a dead cell", "status": "UNKNOWN"}],
        (None, "in a dead cell"): [server | {"id": "failed", "OS-SRV-USG:launched_at": None}],
        ("true", None): [server | gone | {"id": "gone"}],
    }

    def get(service, path, query, microversion):
        return {
            "servers": pages.get((query.get("deleted"), query.get("marker")), []),
            "servers_links": [{"rel": "next"}],
        }

    histories = cloud_reader.read_histories(get, 0, left_out := Counter())
    assert [(history.end_s - history.start_s, history.ram_gb, history.movable) for history in histories] == [
        (math.inf, 0.5, False),
        (DAY_S, 0.5, True),
    ]
    assert left_out.total() == 2


def test_each_host_gets_the_best_curve_that_there_is(tmp_path):
    def watts(idle_w):
        return tuple(float(idle_w + 10 * point) for point in range(11))

    hosts = [
        cloud_reader.Host(
            name, processor, 32, 4.0, 128.0, 1.5, watts(300) if name in ("a", "rack-1", "c") else None
        )
        for name, processor in (("a", "X"), ("rack-1", "X"), ("c", "X"), ("d", "X"), ("e", "=Y"), ("f", "=Y"))
    ]
    rows = curves.choose(hosts, {"a": watts(100)}, {"rack-*": watts(200)})
    assert [(row.curve, len(row.hosts), row.power_w[0]) for row in rows] == [
        ("measured", 1, 100),
        ("given", 1, 200),
        ("aggregate", 1, 300),
        ("same model", 1, 100),
        ("assumed", 2, 64),
    ]
    (tmp_path / "fleet.csv").write_bytes(curves.fleet_csv(rows))
    fleet = read_fleet(tmp_path / "fleet.csv")
    assert (set(fleet.vcpus), set(fleet.ram_gb), len(fleet.cpus)) == ({128}, {192}, 6)
    assert "\n'=Y" in (tmp_path / "fleet.csv").read_text()
    with pytest.raises(InputError, match=r"'r740' is no host's name.*The models are: =Y 32 CPUs 128 GB"):
        curves.choose(hosts, {}, {"r740": watts(1)})


@pytest.fixture
def scenario(tmp_path):
    """Two hosts of 100 W idle. The second costs half as much under load, and holds one old VM."""
    header = "count,vcpus,ram_gb,sleep_w," + ",".join(f"w{load}" for load in range(0, 101, 10))
    rows = [f"1,10,64,0,{','.join(str(100 + slope * point) for point in range(11))}" for slope in (20, 10)]
    (tmp_path / "fleet.csv").write_text("\n".join([header, *rows]))
    jobs = "".join(f"{day * DAY_S + 6 * HOUR_S},{HOUR_S},1,1,no,,,yes\n" for day in range(4))
    trace = f"0,1,1,1,yes,1e6,1,no\n{jobs}{4 * DAY_S},1,1,1,no,,,no\n"
    (tmp_path / "trace.csv").write_text(
        "arrival_s,lifetime_s,vcpus,ram_gb,running,age_s,start_host,deferrable\n" + trace
    )
    hours = "".join(
        f"2020-03-0{1 + n // 24}T{n % 24:02d}:00Z,{500 if n % 24 < 8 else 100}\n" for n in range(144)
    )
    (tmp_path / "carbon.csv").write_text("time,carbon_g_per_kwh\n" + hours)
    keys = 'fleet = "fleet.csv"\ntrace = "trace.csv"\ncarbon = "carbon.csv"\nstart = 2026-03-01\nsteps = true'
    (tmp_path / "s.toml").write_text(f"version = 1\n{keys}\n")
    return tmp_path / "s.toml"


def test_each_step_is_priced_in_kwh_money_and_carbon(scenario, capsys):
    done = run_command(
        capsys, "simulate", scenario, "--price-per-kwh", 2, "--report", scenario.with_suffix(".html")
    )
    saved = {
        row["step"]: [row[key] for key in ("saved_kwh", "saved_money", "saved_co2_kg")] for row in done.out
    }
    # The weigher moves four hours of a vCPU from 20 W to 10 W, at 500 g. The first host then sleeps for 96 h.
    asleep_kwh = 0.1 * (96 - 1 / 6)
    assert saved == {
        "stock": [0, 0, 0],
        "weigher": [0.04, 0.08, 0.02],
        "sleep": pytest.approx([asleep_kwh, 2 * asleep_kwh, 0.1 * (32 * 0.5 + 64 * 0.1 - 0.5 / 6)], abs=0.01),
        "consolidation": [0, 0, 0],
        "deferral": pytest.approx([0, 0, 0.015], abs=0.0051),  # of 4 times 10 Wh, each 400 g cleaner
    }
    assert done.out[0]["energy_kwh"] - done.out[-1]["energy_kwh"] == pytest.approx(asleep_kwh + 0.04)
    assert "assumed" not in done.err and "What each step saves" in scenario.with_suffix(".html").read_text()
    opening = shown(scenario.with_suffix(".html").read_text()).partition("The detail")[0]
    assert "4 days, nova-green used 9.62 kWh" in opening and "That is 19.25 in money" in opening
    assert "assumed" not in opening and "too short to judge" not in opening
    assert [row["policy"] for row in run_command(capsys, "simulate", scenario, "--policy", "pack").out] == [
        "pack"
    ]

    scenario.write_text(scenario.read_text().replace("03-01", "07-01"))
    assert "carbon.csv: has no values for 01 July" in run_command(capsys, "simulate", scenario).err


def test_there_is_no_row_for_deferral_where_no_hour_is_better(scenario, capsys):
    scenario.write_text(scenario.read_text().replace('carbon = "carbon.csv"\n', ""))
    done = run_command(capsys, "simulate", scenario)
    assert done.out[-1]["step"] == "consolidation" and "no hour is better" in done.err


def test_the_report_says_why_sleep_saves_nothing_where_no_host_becomes_empty(scenario, capsys):
    why, trace, report = (
        "too few hosts become empty",
        scenario.with_name("trace.csv"),
        scenario.with_name("r.html"),
    )
    assert why not in run_command(capsys, "simulate", scenario).err
    trace.write_text(trace.read_text().replace("deferrable\n", "deferrable\n0,1,1,1,yes,1e6,0,no\n"))
    done = run_command(capsys, "simulate", scenario, "--report", report)
    assert why in done.err and why in shown(report.read_text())


def test_no_advice_names_a_series_that_was_given(scenario, capsys):
    carbon = scenario.with_name("carbon.csv")
    carbon.write_text(carbon.read_text().replace(",500", ",100"))
    assert "no hour is better than another in this period." in run_command(capsys, "simulate", scenario).err


def test_deferral_cannot_see_the_future_loses_no_work_and_finds_the_cheap_hours(scenario):
    rng, count, fleet = np.random.default_rng(0), 600, read_fleet(scenario.with_name("fleet.csv"))
    trace = trace_of(
        np.sort(rng.uniform(0, 4 * DAY_S, count)), rng.uniform(1, 2 * HOUR_S, count), *np.ones((2, count))
    )
    waiting, signal = deferral.may_wait(trace, 0.8, rng), 2 + np.sin(np.arange(5 * 288) * 2 * np.pi / 288)
    other_future = np.append(signal[: 2 * 288], rng.random(3 * 288))
    ours, other = (
        deferral.released(trace, waiting, 12 * HOUR_S, fleet, Tariff(one, ""), is_day_ahead=False)
        for one in (signal, other_future)
    )
    early, waits_s = ours.arrival_s < 2 * DAY_S, ours.arrival_s - trace.arrival_s
    assert np.array_equal(ours.arrival_s[early], other.arrival_s[early]) and waits_s[early].any()
    assert 0 <= waits_s.min() < waits_s.max() <= 12 * HOUR_S + 1e-6 and not waits_s[~waiting].any()
    assert ours.end_s[waits_s > 0].max() <= trace.span_s + 1e-6
    assert ours.end_s - ours.arrival_s == pytest.approx(trace.end_s - trace.arrival_s)
    before, after = (Tariff(signal, "").mean(one.arrival_s, one.end_s).mean() for one in (trace, ours))
    assert after < 0.92 * before
