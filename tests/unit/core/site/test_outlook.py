import pytest

from nova_green.core.jobs.run_times import RunTimes
from nova_green.core.site.outlook import Cause, Outlook, expected_start_h

SUNNY = [0, 0, 0, 0.25, 0.5, 0.5, 0, 0]
FLAT, DIP = [1.0] * 8, [1.2, 1.1, 1.3, 0.6, 0.9, 0.5, 1.4, 1.0]


@pytest.mark.parametrize(
    ("sunny", "tariff", "due_h", "ahead_h", "expected"),
    [
        (SUNNY, FLAT, 7, 0, (3, Cause.SUN)),
        (SUNNY, DIP, 7, 0.5, (4.5, Cause.SUN)),
        (SUNNY, FLAT, 7, 2, (7, Cause.DEADLINE)),
        (SUNNY, FLAT, 2.5, 0, (2.5, Cause.DEADLINE)),
        ([0] * 8, DIP, 7, 0, (5, Cause.TARIFF)),
        ([0] * 8, DIP, 4.5, 0, (3, Cause.TARIFF)),
        ([0] * 8, DIP, 7, 1.2, (5.5, Cause.TARIFF)),
        ([0] * 8, FLAT, 100, 0, (100, Cause.DEADLINE)),
        (SUNNY, DIP, -1, 0, (0, Cause.DEADLINE)),
    ],
)
def test_a_job_is_expected_when_its_turn_comes_in_the_best_hours(sunny, tariff, due_h, ahead_h, expected):
    assert expected_start_h(Outlook(sunny, tariff, 0.8), due_h, ahead_h) == pytest.approx(expected)


def test_run_times_are_learned_and_err_on_the_long_side():
    times = RunTimes()
    times.observe(60, held_cpus=400, ended_cpus=0)
    assert times.mean_s > 3600
    for _ in range(1000):
        times.observe(60, held_cpus=400, ended_cpus=40)
    assert times.mean_s == pytest.approx(600, rel=0.01)
