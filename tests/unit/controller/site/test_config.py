import pytest

from nova_green.core.site.thermal import Room
from nova_green.errors import InputError
from nova_green.policy.source import policy_path
from nova_green.thermal.file import RoomFile, read_room, write_room_file
from tests.support.data import ROOT
from tests.support.live_site import load_site, plant_tables, write_site


def test_the_sample_loads():
    site = load_site(ROOT / "etc/site.toml.sample")
    assert site.needed_signals == ["solar", "inlet", "outside", "carbon"]
    assert (site.cooling.mode, site.thermal_shutdown) == ("advise", False)
    assert (site.policy_file, site.slot_s, site.check_s) == (policy_path("learned", "site"), 300, 10)


def test_the_redline_follows_the_limit_and_paths_start_at_the_file(tmp_path):
    site = load_site(write_site(tmp_path, policy="mine.onnx", room={"limit_c": 25}))
    assert (site.guards.redline_c, site.policy_file, site.cooling) == (27, tmp_path / "mine.onnx", None)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("time_zone", None, "time_zone must be"),
        ("time_zone", "../etc", "time_zone must be"),
        ("objectiv", "cost", "did you mean objective"),
        ("objective", "cost", "objective cost needs the price signal"),
        ("check_s", 200, "check_s must be a number from"),
        ("signals.wind", {}, "signals: unknown key 'wind'"),
        ("signals.inlet", "modbus", "inlet must be a table"),
        ("signals.outside", None, "cooling: it needs the inlet and outside signals"),
        ("signals.inlet.unit", None, "signals.inlet: unit must be one of C, F, K"),
        ("signals.solar.unit", "kWh", "unit must be one of W, kW, MW"),
        ("signals.inlet.expiry_s", 3600, "expiry_s must be a number from 0.1 to 900"),
        ("signals.inlet.expiry_s", "60", "without quotes"),
        ("signals.inlet.interval_s", 45, "interval_s must be"),
        ("signals.inlet.min", 80, "min must be below max"),
        ("signals.inlet.register", 400001, "register must be from 0 to 65535"),
        ("signals.inlet.type", "double", "type must be one of int16"),
        ("signals.inlet.address", "tcp://plc", "address must be HOST or HOST:PORT"),
        ("signals.inlet.driver", "snmp", "driver must be one of file, http, modbus, prometheus"),
        ("signals.solar", {"driver": "http", "url": "file:///s3cret"}, "url must begin with https://"),
        ("signals.solar", {"driver": "http", "url": "https://me:s3cret@pv"}, "hold no login"),
        ("signals.solar", {"driver": "http", "token": "s3cret"}, "use token_file or token_env"),
        ("signals.solar", {"driver": "http", "url": "https://pv", "token_env": "s3cret"}, "empty or not set"),
        ("signals.solar", {"driver": "http", "url": "https://pv", "ca_file": "none"}, "ca_file cannot be"),
        ("signals.solar", {"driver": "file", "path": "a", "value_at": "a.b"}, "must be a JSON pointer"),
        ("cooling.watchdog_register", None, "mode act needs a watchdog_register"),
        ("cooling.watchdog_s", None, "and watchdog_s"),
        ("cooling.watchdog_s", 20, "watchdog_s must be a number from 40 to 600"),
        ("cooling.watchdog_register", 0, "fan_register and watchdog_register are the same"),
        ("cooling.ac_coil", 4, "give one of ac_register and ac_coil"),
        ("cooling", {"driver": "command", "set_command": "cool --now"}, "must be a list of quoted texts"),
        ("cooling", {"driver": "command", "set_command": ["c"], "safe": "local"}, "or a local_command"),
        ("room.file", None, "mode act needs a calibrated site"),
        ("room.file", "gone.toml", "gone.toml: No such file"),
        ("room.heat_c_per_w", 0.001, "heat_c_per_w was fitted"),
        ("room.limit_c", 86, "limit_c must be a number from 10 to 50"),
        ("guards", {"redline_c": 29}, "redline_c must be a number from 30.5"),
        ("guards", {"thermal_shutdown": "no"}, "thermal_shutdown must be true or false"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, path, value, message):
    table = site = plant_tables(tmp_path, "127.0.0.1")
    *parents, key = path.split(".")
    for parent in parents:
        table = table[parent]
    table[key] = value
    with pytest.raises(InputError, match=f"site.toml: site lab: .*{message}") as caught:
        load_site(write_site(tmp_path, **site))
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RoomFile(Room()), "needs a file from"),
        (RoomFile(Room(), 0.1, ("fan_rate_per_pct", "heat_c_per_w")), "did not determine ac_offset_c"),
        (RoomFile(Room(), 4.0, Room._fields), "error of 4 C is above 3 C"),
    ],
)
def test_a_poor_calibration_allows_only_advice(tmp_path, content, message):
    tables = plant_tables(tmp_path, "127.0.0.1")
    write_room_file(tmp_path / "room.toml", content)
    with pytest.raises(InputError, match=message):
        load_site(write_site(tmp_path, **tables))
    tables["cooling"]["mode"] = None
    assert load_site(write_site(tmp_path, **tables)).cooling.mode == "advise"


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (load_site, "version = 2", "version = 1"),
        (load_site, "version = 1\n[sites.a]\ntime_zone = 'UTC'\n[sites.b]", "a zone of its own"),
        (load_site, "version = 1\n[sites.a\n", "line 2"),
        (read_room, "[room]", "version = 1"),
        (read_room, "version = 1\n[room]\nheat_c_per_w = 0", "heat_c_per_w must be a number from"),
        (read_room, "version = 1\n[room]\nac_w = nan", "ac_w must be a number"),
        (read_room, 'version = 1\n[calibration]\nerror_c = 1\nfitted = ["ac_w"]', r"not in \[room\]"),
    ],
)
def test_whole_files_that_are_refused(tmp_path, read, text, message):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "file")
