import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from oslo_messaging import ExpectedException

from nova_green.controller.rpc.samples import ReportEndpoint
from nova_green.db.curves import load_curve, load_window
from nova_green.db.database import Database

LINE_W = pytest.approx(list(range(100, 301, 20)), abs=3)


def sweep(start_s=0, count=101):
    return [[start_s + n, n % 101 / 100, 100 + 2 * (n % 101)] for n in range(count)]


class Controller:
    def __init__(self, path, refit_interval_s=0):
        self.now_s = 1e9
        self.database = Database(f"sqlite:///{path}/green.sqlite")
        self.database.upgrade()
        self.endpoint = ReportEndpoint(self.database, refit_interval_s, lambda: self.now_s)

    def report(self, samples, **changes):
        arguments = {"host": "a", "scope": "wall", "cpus": 8, "samples": samples} | changes
        return self.endpoint.report_samples({}, **arguments)

    def stored(self):
        return (len(load_curve(self.database, "a").pending) + len(load_window(self.database, "a"))) / 16


@pytest.fixture
def controller(tmp_path):
    return Controller(tmp_path)


def test_a_curve_outlives_the_controller(controller, tmp_path):
    assert controller.report(sweep()[:5]) == {"status": "too_few_samples", "scope": "wall", "power_w": None}
    controller.report(sweep(), from_the_future=1)
    assert Controller(tmp_path).report([]) == {"status": "ok", "scope": "wall", "power_w": LINE_W}


def test_repeats_are_stored_once(tmp_path):
    controller = Controller(tmp_path, 900)
    for samples in (sweep() * 2, sweep()[:9], sweep(500, 9), sweep(500, 9)):
        controller.report(samples)
    controller.report([], calibration=True)
    assert controller.stored() == 110


def test_a_jumping_clock_loses_nothing(controller):
    for start_s in (2e9, 1e15, 0, 1e9):
        reply = controller.report(sweep(start_s))
    assert (controller.stored(), reply["power_w"]) == (404, LINE_W)
    assert controller.report([[n, 0.5, None] for n in range(20)])["status"] == "no_power"


def test_bad_samples_are_skipped(controller):
    bad = [None, "abc", [], [1, 2], {"a": 1}, [math.nan, 0.5, 9], [1, math.nan, 9], [2, 50, 9], [3, "0.5", 9]]
    bad += [[4, 0.5, math.inf], [5, 0.5, 10**400], [6, 0.5, [1]], [7, True, 9], [8, 0.5, 1e200]]
    assert controller.report(bad + sweep())["power_w"] == LINE_W
    assert controller.stored() == 101


@pytest.mark.parametrize(
    ("name", "value"),
    [("host", value) for value in ("", None, "a" * 256, "a\nb")]
    + [("scope", value) for value in ("gpu", [])]
    + [("cpus", value) for value in (0, "8", math.nan, 2**40)]
    + [("samples", value) for value in (None, "abc", sweep(count=1001))],
)
def test_bad_reports_are_refused_by_name(controller, name, value):
    with pytest.raises(ExpectedException) as caught:
        controller.report(**{"samples": sweep(), name: value})
    assert str(caught.value.exc_info[1]).startswith(name)
    assert load_curve(controller.database, "a") is None


@pytest.mark.parametrize("change", [{"scope": "cpu"}, {"cpus": 16}])
def test_another_scope_or_processor_starts_a_new_window(controller, change):
    controller.report(sweep())
    assert controller.report(sweep(500, 3), **change)["power_w"] is None
    assert controller.stored() == 3


def test_an_absent_meter_does_not_erase_the_window(controller):
    controller.report(sweep())
    assert controller.report(sweep(500, 30), scope=None)["status"] == "no_power"
    assert controller.report(sweep(900, 1))["power_w"] == LINE_W


@pytest.mark.parametrize(("later_s", "calibration"), [(900, False), (-5000, False), (0, True)])
def test_a_fit_waits_for_the_interval_or_a_calibration(tmp_path, later_s, calibration):
    controller = Controller(tmp_path, 900)
    controller.report(sweep())
    assert controller.report([[500 + n, 0.5, 0] for n in range(20)])["status"] == "ok"
    controller.now_s += later_s
    assert controller.report([], calibration=calibration)["status"] == "no_power"


def test_storage_is_bounded(tmp_path):
    controller = Controller(tmp_path, 1e9)
    for batch in range(40):
        controller.report(sweep(1000 * batch, 150))
    assert 3000 <= controller.stored() < 3200


def test_two_controllers_lose_no_samples(tmp_path):
    pair = [Controller(tmp_path), Controller(tmp_path)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: pair[n % 2].report(sweep(1000 * n)), range(8)))
    assert pair[0].stored() == 8 * 101
