import json
import subprocess
import sys
from pathlib import Path

import pytest

from nova_green.curves.file import fit_file
from nova_green.errors import InputError


def write(tmp_path, rows):
    path = tmp_path / "samples.csv"
    path.write_text("\n".join(["time,host,load_pct,power_w", *rows]))
    return path


def line_rows(host):
    return [f"{60 * n},{host},{n},{100 + 2 * n}" for n in range(101)]


def run_fit(path, output):
    command = [Path(sys.executable).with_name("nova-green"), "curve", "fit", path, "-f", output]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_row_for_each_host(tmp_path):
    bad = ["1,a,50,", "2,a,50,0", "3,a,400,200", "4,a,,200", "5,a,50,2000", "0,a,0,100"]
    stuck = [f"{n},b,{n},566" for n in range(100)]
    good, broken = json.loads(run_fit(write(tmp_path, stuck + line_rows("a") + bad), "json"))
    assert good.pop("power_w") == pytest.approx(list(range(100, 301, 20)), abs=1.5)
    assert [good.pop(key) for key in ("measured_pct", "rest_from", "peers")] == [[2, 98], [], 0]
    assert [broken.pop(key) for key in ("measured_pct", "rest_from", "peers")] == [None] * 3
    assert good == {"host": "a", "status": "ok", "samples": 101, "rejected": 6}
    assert broken == {"host": "b", "status": "stuck", "power_w": None, "samples": 100, "rejected": 0}


@pytest.mark.parametrize(
    ("busy", "idle", "source"),
    [("", "", "similar_hosts"), ("A", "A", "same_model"), ("A", "B", "typical_server")],
)
def test_an_idle_host_borrows_from_its_model(tmp_path, busy, idle, source):
    rows = [f"{row},{busy}" for row in line_rows("a")] + [f"{n},b,0,100,{idle}" for n in range(30)]
    (tmp_path / "samples.csv").write_text("\n".join(["time,host,load_pct,power_w,model", *rows]))
    fit = fit_file(tmp_path / "samples.csv")[1]
    assert (fit.measured_pct, fit.rest_from) == ([0, 0], [source])
    assert fit.power_w[-1] == pytest.approx(300 if busy == idle else 345, abs=3)


def test_a_name_is_never_a_formula(tmp_path):
    assert '"\'=1+1"' in run_fit(write(tmp_path, line_rows("=1+1")), "csv")


def test_rows_are_taken_in_order_of_time(tmp_path):
    died = [f"{10_000 + n},a,50,0" for n in range(30)]
    assert fit_file(write(tmp_path, died + line_rows("a")))[0].status == "no_power"


@pytest.mark.parametrize(
    ("row", "cause"),
    [("0,a,6400,200", "load_pct is '6400', but must be a percentage"), ("0,,5,200", "host is ''")],
)
def test_bad_rows_are_named(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"samples.csv: row 2: {cause}"):
        fit_file(write(tmp_path, [row]))
