import json
from datetime import UTC, datetime

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.controller.site.config import THERMAL, why_not_calibrated
from nova_green.core.site.inlet import inlet_after_c
from nova_green.core.site.thermal import AC, OFF, Room, next_inlet_c
from nova_green.errors import InputError
from nova_green.thermal.file import read_room
from nova_green.thermal.fit import calibrate
from nova_green.thermal.log import read_log
from tests.support.live_site import LOG_HEADER, log_rows, write_log

# Unlike Parasol in every constant, so that no default can pass for a fit.
ROOM = Room(0.012, 0.00005, 0.7, 3.0, 90.0, 15.0, 0.75, 0.08, 0.00003, 2.5, 21_000.0)
PEAK_W = 50_000


def fit(tmp_path, rows, header=LOG_HEADER):
    return calibrate(read_log(write_log(tmp_path / "log.csv", rows, header)))


@pytest.mark.parametrize("setting", [OFF, 40.0, AC])
def test_short_steps_add_up_to_the_slot_of_the_model(setting):
    inlet_c = 28.0
    for slots in (0.1, 0.6, 0.3):
        inlet_c = inlet_after_c(ROOM, setting, inlet_c, 12.0, 3e4, slots)
    assert inlet_c == pytest.approx(next_inlet_c(ROOM, setting, 28.0, 12.0, 3e4))


@pytest.mark.parametrize("steps_s", [(300,), (20, 45, 60, 170), (900,)])
def test_the_constants_are_found_whatever_the_sampling(tmp_path, steps_s):
    found = fit(tmp_path, log_rows(ROOM, 4, steps_s, peak_w=PEAK_W))
    assert found.content.room == pytest.approx(ROOM, rel=0.06)
    assert set(found.undetermined) == {"min_fan_pct", "limit_c"}
    assert 0.05 < found.content.error_c < 0.3 and found.rms_error_c < found.rms_change_c / 5


def test_gaps_faults_and_disorder_do_not_bend_the_fit(tmp_path):
    rows = log_rows(ROOM, 5, peak_w=PEAK_W)
    del rows[200:260]
    for row, fault in zip(rows[::37], ["", "N/A", 0, 3276.7] * 99, strict=False):
        row[1] = fault
    for row in rows[5::150]:
        row[1] = 60.0
    rows += rows[400:450]
    found = fit(tmp_path, [rows[n] for n in np.random.default_rng(1).permutation(len(rows))])
    assert found.content.room == pytest.approx(ROOM, rel=0.08) and found.content.error_c < 0.3


def test_other_units_and_spellings_give_the_same_room(tmp_path):
    rows = log_rows(ROOM, peak_w=PEAK_W)
    theirs = [
        [
            f"{datetime.fromtimestamp(time_s, UTC):%d.%m.%Y %H:%M}",
            f"{inlet_c * 1.8 + 32:.2f} \u00b0F",
            outside_c + 273.15,
            it_w / 1000,
            f"{fan_pct}%",
            ["Off", "ON"][ac],
            f"{cooling_w / 1000:.4f} kW",
        ]
        for time_s, inlet_c, outside_c, it_w, fan_pct, ac, cooling_w in rows
    ]
    header = "Room 4\nTime,Inlet (\u00b0F),Outside (K),IT (kW),Fan %,AC,Cooling [kW]"
    assert fit(tmp_path, theirs, header).content.room == pytest.approx(fit(tmp_path, rows).content.room, 0.01)


def test_what_the_log_cannot_show_is_named(tmp_path):
    rows = [row[:-1] for row in log_rows(ROOM, peak_w=PEAK_W, use_ac=False)]
    found = fit(tmp_path, rows, LOG_HEADER.removesuffix(",cooling_w"))
    assert found.content.fitted == ("fan_rate_per_pct", "heat_c_per_w")
    assert found.undetermined["ac_offset_c"] == "the AC is on in 0 slots, and 24 are needed"
    assert found.undetermined["ac_w"] == "the log has no cooling_w"

    found = fit(tmp_path, log_rows(ROOM, peak_w=PEAK_W, load_varies=False))
    assert found.undetermined.keys() & THERMAL == {"ac_heat_c_per_w"}
    assert found.content.error_c < 0.3 and not why_not_calibrated(found.content)


def test_a_room_in_which_nothing_moves_calibrates_nothing(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 400)
    rows = [[1.8e9 + 300 * n, 25 + noise[n], 15, 3000, 40, 0, 50] for n in range(400)]
    assert "did not determine fan_rate_per_pct, heat_c_per_w" in why_not_calibrated(
        fit(tmp_path, rows).content
    )


def test_noise_on_a_steady_inlet_is_not_taken_for_a_fast_ac(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 2000)
    rows = [[1.8e9 + 300 * n, 22 + noise[n], 15, 3000, 0, 1, 2000] for n in range(2000)]
    assert fit(tmp_path, rows).content.fitted == ("ac_offset_c", "ac_w")


def test_a_room_that_defies_the_model_shows_it_in_the_error(tmp_path):
    rows = log_rows(ROOM, peak_w=PEAK_W, noise_c=2.0)
    assert fit(tmp_path, rows).content.error_c > 3


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        (1, lambda c: c * 1.8 + 42, "row 2: inlet_c is .* the name gives the unit: inlet_c, inlet_f"),
        (4, lambda pct: pct / 100, "multiply them by 100"),
        (5, lambda ac: "auto", "row 2: ac is 'auto', but must be on or off"),
        (0, lambda time_s: time_s * 12, "only 0 slots can be used"),
        (3, lambda watts: "", "the it column has no values"),
        (0, lambda time_s: time_s / 86_400 + 25_569, "row 2: time looks like a spreadsheet's day numbers"),
    ],
)
def test_a_log_that_cannot_be_used_is_refused(tmp_path, column, change, message):
    rows = log_rows(ROOM, 1, peak_w=PEAK_W)
    for row in rows:
        row[column] = change(row[column])
    with pytest.raises(InputError, match=f"log.csv: .*{message}"):
        fit(tmp_path, rows)


def test_the_command_writes_a_room_file_and_replaces_nothing_else(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("logging.root.handlers", [])  # cliff adds one
    log = write_log(tmp_path / "log.csv", log_rows(ROOM, peak_w=PEAK_W))
    for _ in range(2):
        assert main(["site", "calibrate", str(log), "--out", str(tmp_path / "room.toml"), "-f", "json"]) == 0
        result = json.loads(capsys.readouterr().out)
    assert result["ready_to_act"] and (result["rows"], result["rejected"]) == (864, 0)
    assert read_room(tmp_path / "room.toml") == Room(**result["fitted"])
    before = log.read_text()
    assert main(["site", "calibrate", str(log), "--out", str(log)]) == 1
    assert "is not a room file" in capsys.readouterr().err and log.read_text() == before
