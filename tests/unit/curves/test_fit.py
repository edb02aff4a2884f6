import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nova_green.core.power import CURVE_LOADS, is_physical
from nova_green.core.scopes import CPU, WALL
from nova_green.curves import window
from nova_green.curves.fit import fit_curve

R730_W = np.array([44.6, 84.8, 102, 120, 136, 150, 163, 181, 205, 238, 272])
HPC_W = np.array([318, 369, 420, 471, 522, 573, 596, 619, 641, 664, 687.0])
LINE_W = np.linspace(100, 300, 11)
WEEK = 7 * 1440


class Host:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.window = window.EMPTY
        self.time_s = 0

    def report(self, load, power_w, calibration=False):
        times_s = self.time_s + 60 * np.arange(len(load))
        self.time_s += 60 * len(load)
        samples = window.make_samples(times_s, load, np.broadcast_to(power_w, len(load)))
        self.window = window.extend(self.window, samples, calibration)
        return fit_curve(self.window, WALL)

    def run(self, curve_w, count, low=0.0, high=1.0, **options):
        load = self.rng.uniform(low, high, count)
        noise = self.rng.normal(1, 0.02, count)
        return self.report(load, np.interp(load, CURVE_LOADS, curve_w) * noise, **options)

    def repeat(self, power_w, count, low=0.0, high=1.0):
        return self.report(self.rng.uniform(low, high, count), power_w)


@pytest.fixture
def host():
    return Host()


@pytest.mark.parametrize("curve_w", [R730_W, HPC_W, LINE_W, np.linspace(1015, 1060, 11)])
@pytest.mark.parametrize(("count", "tolerance"), [(60, 0.15), (3000, 0.05)])
def test_recovers_a_curve(host, curve_w, count, tolerance):
    assert host.run(curve_w, count).power_w == pytest.approx(curve_w, rel=tolerance)


def test_points_lie_on_a_quintic(host):
    load = np.linspace(0, 1, 1000)
    curve_w = host.report(load, 200 + 100 * load + 8 * np.sin(20 * load)).power_w
    quintic = np.polyfit(CURVE_LOADS[1:-1], curve_w[1:-1], 5)
    assert np.polyval(quintic, CURVE_LOADS[1:-1]) == pytest.approx(curve_w[1:-1], abs=0.2)


def test_spikes_and_dips_are_rejected(host):
    load = host.rng.random(1000)
    power_w = 100 + 200 * load + host.rng.normal(0, 2, 1000)
    power_w[::20], power_w[1::20] = host.rng.uniform(600, 9000, 50), 20
    fit = host.report(load, power_w)
    assert fit.power_w == pytest.approx(LINE_W, rel=0.03)
    assert (fit.samples, fit.outliers) == (900, 100)


def test_a_burst_that_the_meter_missed_does_not_make_full_load_cheap(host):
    host.run(LINE_W, 500, 0, 0.05)
    assert host.repeat(101, 3, 0.9, 1).power_w[-1] > 250


@pytest.mark.parametrize("curve_w", [R730_W, HPC_W, LINE_W])
@pytest.mark.parametrize(("low", "high"), [(0, 0.1), (0.5, 0.5), (0.9, 1)])
def test_a_narrow_range_gives_sensible_watts_elsewhere(host, curve_w, low, high):
    ratio = host.run(curve_w, 500, low, high).power_w / curve_w
    assert ratio.min() > 0.55 and ratio.max() < 1.9
    assert ratio[-1] > 0.75


def test_a_quiet_month_keeps_what_is_known_of_high_load(host):
    host.run(R730_W, 300)
    fit = host.run(R730_W, 4 * WEEK, 0, 0.03)
    assert len(host.window) == window.WINDOW_SAMPLES
    assert fit.power_w[-1] == pytest.approx(272, rel=0.04)


@pytest.mark.parametrize("before", [100, 5000])
@pytest.mark.parametrize("factor", [0.7, 1.3])
def test_replaced_hardware_gets_a_new_curve(host, before, factor):
    host.run(LINE_W, before)
    assert host.run(LINE_W * factor, 800).power_w == pytest.approx(LINE_W * factor, rel=0.03)


def test_replaced_hardware_is_noticed_on_a_quiet_host(host):
    host.run(HPC_W, 5000)
    assert host.run(LINE_W, 1000, 0, 0.1).power_w[-1] == pytest.approx(300, rel=0.25)


def test_a_small_change_takes_over_in_time(host):
    host.run(LINE_W, 5000)
    assert host.run(LINE_W * 1.06, 3500).power_w == pytest.approx(LINE_W * 1.06, rel=0.01)


def test_an_odd_job_of_a_few_hours_erases_nothing(host):
    host.run(HPC_W, 3000)
    assert host.run(HPC_W * 0.7, 240, 0.5, 0.55).power_w == pytest.approx(HPC_W, rel=0.08)


def test_a_calibration_replaces_only_a_window_it_contradicts(host):
    host.run(HPC_W, 1000)
    assert host.run(HPC_W, 60, calibration=True).samples == 1060
    assert host.run(LINE_W, 60, calibration=True).power_w == pytest.approx(LINE_W, rel=0.06)


@pytest.mark.parametrize(
    ("power_w", "count", "low", "high", "status"),
    [
        (566, 300, 0, 1, "stuck"),
        (566, 300, 1, 1, "stuck"),
        (100, 3000, 0, 0.04, "ok"),
        (0, 300, 0, 1, "no_power"),
        (np.nan, 3, 0, 1, "no_power"),
        (250_000, 300, 0, 1, "implausible"),
        (0.25, 300, 0, 1, "implausible"),
        (-5, 300, 0, 1, "implausible"),
        (12, 300, 0, 0, "implausible"),
        (100, 19, 0, 1, "too_few_samples"),
    ],
)
def test_constant_readings(host, power_w, count, low, high, status):
    fit = host.repeat(power_w, count, low, high)
    assert (fit.status, fit.power_w is not None) == (status, status == "ok")


def test_a_processor_alone_may_draw_little(host):
    host.run(LINE_W / 25, 100)
    assert fit_curve(host.window, CPU).status == "ok"


@pytest.mark.parametrize("curve_w", [np.full(11, 131), LINE_W[::-1]])
def test_a_meter_that_does_not_rise_with_load_gives_no_curve(host, curve_w):
    assert host.run(curve_w, 1000)[:2] == ("implausible", None)


@pytest.mark.parametrize(
    ("power_w", "count", "low", "high", "status"),
    [
        (200, 30, 0, 1, "stuck"),
        (200, 150, 0.5, 0.5, "stuck"),
        (200, WEEK, 0, 0.02, "stuck"),
        (0, WEEK, 0, 1, "no_power"),
    ],
)
def test_a_sensor_that_fails_after_good_weeks_and_recovers(host, power_w, count, low, high, status):
    host.run(LINE_W, WEEK)
    assert host.repeat(power_w, count, low, high)[:2] == (status, None)
    assert host.run(LINE_W, 5).power_w == pytest.approx(LINE_W, rel=0.02)


def test_going_idle_with_a_steady_reading_is_not_stuck(host):
    host.run(LINE_W, 3000)
    assert host.repeat(102, WEEK, 0, 0.02).power_w == pytest.approx(LINE_W, rel=0.03)


def test_a_coarse_meter_is_not_stuck(host):
    load = np.append(np.linspace(0, 1, 500), np.full(500, 0.5))
    assert host.report(load, np.round((100 + 200 * load) / 36) * 36).status == "ok"


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(0, 40_000) | st.floats(), st.integers(1, 40)), min_size=1)
)
def test_any_samples_give_a_physical_curve_or_a_status(spells):
    load, power_w, counts = zip(*spells, strict=True)
    fit = Host().report(np.repeat(load, counts), np.repeat(power_w, counts))
    assert is_physical(np.array(fit.power_w)) if fit.status == "ok" else fit.power_w is None
