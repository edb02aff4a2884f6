import gzip
import json

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.errors import InputError
from nova_green_sim.cloud.scenario import find_scenario
from nova_green_sim.inputs.closing_row import closed_at
from nova_green_sim.inputs.fleet import read_fleet
from nova_green_sim.inputs.server_history import trace_csv
from nova_green_sim.inputs.trace_formats import read_trace

OURS = "arrival_s,lifetime_s,vcpus,ram_gb\n"
EVENTS = "vmid,cpu,memory,time,type\n"
AZURE = "arrival_s,batch,vcpus,ram_gb,lifetime_min_s,lifetime_max_s,censored\n"
FLEET = "model,count,vcpus,ram_gb,sleep_w," + ",".join(f"w{n}" for n in range(0, 101, 10)) + "\n"
CURVE = "100,110,120,130,140,150,160,170,180,190,200"


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(text, name="input.csv"):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("file", ["trace.csv", "trace.csv.gz"])
@pytest.mark.parametrize(
    ("name", "text", "last_end_s"),
    [
        ("nova-green", OURS + "130,50,2,4\n100,0,1,1.5\n110,90,4,8\n", 100),
        ("huawei", "vmid,cpu,mem,at,lt\n7,2,4,130.0,50.0\n8,1,1.5,100,0\n9,4,8,110,90\n", 100),
        (
            "huawei-events",
            EVENTS + "a,2,4,180,1\nold,1,1,5,1\na,2,4,130,0\nb,1,1.5,100,0\nb,1,1.5,100,1\nc,4,8,110,0\n",
            np.inf,
        ),
        ("azure", AZURE + "130,0,2,4,40,60,0\n100,1,1,1.5,0,0,0\n110,2,4,8,60,60,1\n", np.inf),
    ],
)
def test_each_format_gives_vms_in_row_order(save, file, name, text, last_end_s):
    found, trace = read_trace(save(text, file))
    assert found == name
    assert np.array(trace[:4]).tolist() == [[30, 0, 10], [80, 1, last_end_s], [2, 1, 4], [4, 1.5, 8]]


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_trace, OURS + "0,-1,1,1", "row 2: lifetime_s"),
        (read_trace, OURS + "0,1,1,1\n0,1,1.5,1", "row 3: vcpus"),
        (read_trace, OURS + "0,1,1,0", "row 2: ram_gb"),
        (read_trace, OURS + "1700000000000,1,1,1", "row 2: arrival_s .* in seconds"),
        (read_trace, EVENTS + "a,1,1,5,0\na,1,1,6,0", "row 3: VM 'a' is created twice"),
        (read_trace, EVENTS + "a,1,1,5,0\na,1,1,4,1", "row 3: VM 'a' is deleted before"),
        (read_trace, EVENTS + "a,1,1,5,1", "no row creates"),
        (read_trace, EVENTS + "a,1,1,5,2", "row 2: type"),
        (read_trace, AZURE + "0,0,1,1,60,30,0", "row 2: lifetime_max_s"),
        (read_fleet, FLEET + f"a,0,10,20,5,{CURVE}", "no hosts"),
        (read_fleet, FLEET + f"a,1,10,20,5,{CURVE}\nTotal,1,10,20,5,{CURVE}", "row 3: .* totals"),
        (read_fleet, FLEET + f"a,9000,10,20,5,{CURVE}\n" * 2, "row 3: count .* limit"),
        (read_fleet, FLEET + f"a,1,10,20,500,{CURVE}", "row 2: sleep_w"),
        (read_fleet, FLEET + f"a,1,10,20,5,{CURVE.replace('150', '15')}", "row 2: w50 .* at least w40"),
    ],
)
def test_bad_tables_name_row_and_cause(save, read, text, cause):
    with pytest.raises(InputError, match=rf"input\.csv: .*{cause}"):
        read(save(text + "\n"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sleep = true", "version is missing"),
        ("version = 2", "version is 2"),
        ("version = 1\nfleat = 'a'", "unknown key 'fleat'"),
        ("version = 1\nsleep = 'no'", "sleep is 'no'"),
        ("version = 1\npolicies = [1]", "list of names"),
        ("version = 1\nwake_time_s = nan", "wake_time_s is nan"),
        ("version = 1\nwatcher_spare_pct = 10", "need a wake_time_s"),
        ("version = 1\nwake_time_s = 9\nwatcher_spare_pct = -1", "watcher_spare_pct is -1"),
        ("version = 1\n[activation]\nmode = 'act'", "unknown key 'mode'"),
        ("version = 1\n[activation]\nburst_quantile = 95", "burst_quantile is 95"),
        ("version = 1\n[activation]\ninterval_s = nan", "interval_s is nan"),
        ("version = 1\n[activation]\nmin_on_s = true", "min_on_s is True"),
        ("version = 1\nseed = -1", "seed is -1"),
        ("version = 1\nfleet =", "line 2|end of document"),
    ],
)
def test_bad_scenarios_name_the_cause(save, text, cause):
    with pytest.raises(InputError, match=rf"s\.toml: .*({cause})"):
        find_scenario(str(save(text, "s.toml")))


def test_simulate_a_scenario_file_with_flags_on_top(save, tmp_path, monkeypatch, capsys):
    save(FLEET + f"a,2,10,20,5,{CURVE}\n", "fleet.csv")
    save(OURS + "3600,1,11,1\n0,9999,3,1\n1800,9999,8,1\n", "trace.csv")
    scenario = save(
        "version = 1\nfleet = 'fleet.csv'\ntrace = 'trace.csv'\npolicies = ['pack', 'spread']", "s.toml"
    )
    monkeypatch.chdir(tmp_path.parent)
    log = tmp_path / "log.csv"
    flags = ["--policy", "efficient", "--no-sleep", "--decisions", str(log), "-f", "json"]
    assert main(["simulate", str(scenario), *flags]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["policy"], row["requests"], row["refused"], row["moves"]) == ("efficient", 3, 1, 0)
    assert row["energy_kwh"] == row["grid_kwh"] == pytest.approx(0.130 + (0.100 + 0.180) / 2)
    assert row["floor_kwh"] == pytest.approx((0.135 + 0.310) / 2)
    assert log.read_text() == "time_s,vm,host\n0.0,1,0\n1800.0,2,1\n"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--wake-time -1", "--wake-time is -1.0, but must be from 0"),
        ("--policy eficient", "neither a policy file nor one of"),
        ("--policy input.csv", "not an ONNX model"),
        ("--decisions log.csv", "exactly one --policy"),
        ("--policy pack --decisions nowhere/log.csv", "directory is missing"),
        ("--policy pack --trace input.csv --decisions input.csv", "also an input"),
        ("mixed", "built-in scenario"),
    ],
)
def test_simulate_refuses_in_one_line(save, caplog, flags, cause):
    trace = save(OURS + "0,1,1,1\n")
    assert main(["simulate", *flags.split()]) != 0
    (line,) = [line for r in caplog.records if r.levelname == "ERROR" for line in r.getMessage().splitlines()]
    assert cause in line
    assert trace.read_text() == OURS + "0,1,1,1\n"


def test_the_closing_row_of_an_import_gives_the_span_and_is_no_server(save, capsys):
    path = save(trace_csv(closed_at(read_trace(save(OURS + "0,999,2,4\n"))[1], 100)).decode())
    assert main(["trace", "show", str(path), "-f", "json"]) == 0
    expected = {"format": "nova-green", "requests": 1, "span_s": 100, "peak_vcpus": 2, "peak_ram_gb": 4}
    assert json.loads(capsys.readouterr().out) == expected
    assert main(["import", "trace", str(path), "--out=again.csv", "-f", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["servers"] == 1


def test_trace_show(save, capsys):
    assert main(["trace", "show", str(save(OURS + "5,10,2,1\n10,99,3,1\n15,1,1,8\n")), "-f", "json"]) == 0
    expected = {"format": "nova-green", "requests": 3, "span_s": 10, "peak_vcpus": 5, "peak_ram_gb": 9}
    assert json.loads(capsys.readouterr().out) == expected
