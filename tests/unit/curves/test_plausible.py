import json

import numpy as np
import pytest

from nova_green import stats
from nova_green.compute.reporting import curve_in, load_curve
from nova_green.core.curve_choice import choose_curves
from nova_green.core.scopes import SCOPES
from nova_green.db.curves import HostCurve, fitted_curves, save_curve
from nova_green.db.database import Database


def line(idle_w, full_w):
    return np.linspace(idle_w, full_w, 11).tolist()


GARBAGE = {
    "a milliwatt": [0.001] * 11,
    "kilowatts": line(0.3, 0.7),
    "shares of full power": line(0.3, 1),
    "milliwatts": line(1e5, 3e5),
    "flat": [250.0] * 11,
    "nothing when idle": line(0.1, 400),
    "one step": [100.0] * 10 + [300.0],
    "falling": line(300, 100),
}


@pytest.mark.parametrize("scope", ["wall", "cpu"])
@pytest.mark.parametrize("name", GARBAGE)
def test_garbage_is_refused_wherever_it_comes_from(tmp_path, name, scope):
    fields, text = {"scope": scope, "power_w": GARBAGE[name]}, ",".join(map(str, GARBAGE[name]))
    (tmp_path / "curve.json").write_text(json.dumps({"version": 1, **fields}))
    assert stats.read_curve({stats.CURVE_KEY: f"{scope}:{text}"}) is None
    assert stats.parse_watts(text) is None
    assert curve_in(fields) is None
    assert load_curve(tmp_path / "curve.json") is None


def test_garbage_that_an_earlier_release_stored_is_not_planned_with():
    database = Database("sqlite://")
    database.upgrade()
    for host, curve_w in (GARBAGE | {"good": line(100, 300)}).items():
        save_curve(database, HostCurve(host, 0, "wall", 8, "ok", curve_w))
    assert list(fitted_curves(database)) == ["good"]


@pytest.mark.parametrize(
    ("scope", "cpus", "curve_w", "believed"),
    [
        ("wall", 4, line(2.7, 6.4), True),  # a single-board computer
        ("wall", 16, line(4, 90), True),
        ("wall", 768, line(130, 800), True),
        ("wall", 40, line(1015, 1060), True),
        ("wall", 224, line(2500, 14_000), True),
        ("cpu", 4, line(0.4, 6), True),
        ("cpu", 256, line(20, 300), True),
        ("wall", 224, line(2.5, 14), False),  # the GPU server above, in kilowatts
        ("cpu", 128, line(1, 5), False),
    ],
)
def test_a_curve_must_suit_the_size_of_its_host(scope, cpus, curve_w, believed):
    scopes, measured_w = stats.curves_of([{stats.CURVE_KEY: stats.format_curve(scope, curve_w)}])
    assert scopes.tolist() == [SCOPES.index(scope)]
    none_w, sizes = np.full((1, 11), np.nan), np.array([float(cpus)])
    assert choose_curves(sizes, measured_w, scopes, none_w)[1].tolist() == [not believed]
    if scope == "wall":
        assert choose_curves(sizes, none_w, np.array([-1]), measured_w)[1].tolist() == [not believed]
