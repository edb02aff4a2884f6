"""A wrong clock deletes no history, invents no saving, delays no wake and skips no wait."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from nova_green.controller.cloud import notifications
from nova_green.controller.cycle import Cycle
from nova_green.controller.housekeeping import Housekeeping, tidy
from nova_green.controller.state.clock import SteadyClock
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.state.stored_clock import UNCONFIRMED_AFTER_S, StoredClock
from nova_green.core.records import Action, Event, Phase
from nova_green.core.units import DAY_S, HOUR_S, J_PER_KWH
from nova_green.core.usage import Usage
from nova_green.db import actions, hosts, settings
from nova_green.db.clock_steps import believable_day
from nova_green.db.usage import add_usage, usage_page
from tests.support.databases import upgraded_in_memory
from tests.support.job_cloud import JobCloud
from tests.support.toy_cloud import TICK_S, InlineSteps

YEAR_S = 365 * DAY_S
TO_1970_S = -1e9
ADOPTED_S = UNCONFIRMED_AFTER_S + 2 * TICK_S


class SkewedCloud(JobCloud):
    """The controller's clock is `ahead_s` ahead of the true time, and Nova's `nova_ahead_s`, if it tells."""

    ahead_s, nova_ahead_s = 0.0, None

    def new_controller(self):
        settings.save_setting(self.database, settings.LEADER, token := str(next(self._numbers)))
        store, clock = LeaderStore(self.database, token), lambda: self.now_s + self.ahead_s
        peers = (self, self.bmcs, self.conf, self.failed_builds, InlineSteps(), clock)
        return Cycle("toy", store, *peers, self._run_hooks, (), self.rounds(store, clock))

    def observe(self):
        time_s = None if self.nova_ahead_s is None else self.now_s + self.nova_ahead_s
        return replace(super().observe(), time_s=time_s)

    def step(self, step_s, restart=False):
        self.ahead_s += step_s
        if restart:
            self.cycle = None

    def problems(self):
        return " ".join(settings.load_setting(self.database, settings.STATUS)["clock_problems"])

    def fail_build(self, time_s):
        flavor = {"name": "odd", "vcpus": 2, "memory_mb": 512}
        payload = {"instance_uuid": "s", "request_spec": {"flavor": flavor}}
        metadata = {"timestamp": f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%d %H:%M:%S}"}
        self.failed_builds.error({}, "nova", "compute_task.build_instances.error", payload, metadata)


def asleep(nova_ahead_s=None, **options):
    cloud = SkewedCloud(count=2, **options)
    cloud.nova_ahead_s = nova_ahead_s
    assert cloud.run(900, lambda: cloud.record("h1").phase == Phase.ASLEEP)
    return cloud


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("step_s", "lasts_s"),
    [(YEAR_S, TICK_S), (YEAR_S, ADOPTED_S), (-HOUR_S, ADOPTED_S), (TO_1970_S, ADOPTED_S)],
)
def test_a_step_loses_no_history_and_changes_no_saving(step_s, lasts_s, restart):
    cloud = asleep()
    began_s, history = cloud.now_s, cloud.actions()
    cloud.run(TICK_S)
    saving_w = cloud.cycle.store.views["h1"].saving_w
    cloud.step(step_s, restart)
    cloud.run(lasts_s)
    assert ("adopted a step" if lasts_s == ADOPTED_S else "has stepped") in cloud.problems()
    cloud.step(-step_s)
    cloud.run(TICK_S)
    assert cloud.actions() == history
    settings.save_setting(cloud.database, settings.MAINTENANCE, {"on": True})
    cloud.run(TICK_S)
    slept_s = cloud.record("h1").saved_kwh * J_PER_KWH / saving_w
    assert slept_s == pytest.approx(cloud.now_s - began_s, abs=TICK_S + 1)


@pytest.mark.parametrize("restart", [False, True])
def test_a_step_that_nova_did_not_make_is_never_adopted(restart, caplog):
    cloud = asleep(nova_ahead_s=0.0)
    cloud.step(YEAR_S, restart)
    cloud.run(ADOPTED_S)
    assert cloud.cycle.store.clock() == pytest.approx(cloud.now_s)
    assert "forward by 365 days, and Nova's clock did not" in cloud.problems()
    assert caplog.text.count("Check the clocks") == 1
    cloud.step(-YEAR_S)
    cloud.run(TICK_S)
    assert not cloud.problems()


def test_an_outage_that_nova_confirms_is_no_step():
    cloud = asleep(nova_ahead_s=0.0)
    cloud.now_s, cloud.cycle = cloud.now_s + DAY_S, None
    cloud.run(TICK_S)
    assert cloud.cycle.store.clock() == cloud.now_s and not cloud.problems()


@pytest.mark.parametrize("step_s", [-HOUR_S, -YEAR_S, YEAR_S])
def test_a_wake_is_tried_again_neither_late_nor_early(step_s):
    cloud = asleep(retry_s=900, wake_timeout_s=900)
    cloud.machines["h1"].bmc_dead = True
    cloud.fail_build(cloud.now_s)
    assert cloud.run(90, lambda: cloud.record("h1").failures)
    failed_s, cloud.machines["h1"].bmc_dead = cloud.now_s, False
    cloud.step(step_s)
    assert cloud.run(960, lambda: cloud.machines["h1"].on)
    assert cloud.now_s - failed_s == pytest.approx(900, abs=TICK_S)


def test_a_due_time_from_a_wrong_clock_delays_no_wake():
    cloud = asleep()
    hosts.save_record(
        cloud.database,
        replace(cloud.record("h1"), phase=Phase.WAKING, due_s=cloud.now_s + YEAR_S),
        leader=None,
    )
    assert cloud.run(TICK_S, lambda: cloud.machines["h1"].on)


@pytest.mark.parametrize("step_s", [YEAR_S, -YEAR_S])
def test_the_breaker_a_hold_and_a_trust_outlast_a_step(step_s):
    cloud = SkewedCloud(count=2, breaker_window_s=900)
    actions.add_actions(cloud.database, *[Action(cloud.now_s, "h1", Event.FAILURE, "x")] * 9)
    record = hosts.load_records(cloud.database)["h1"]
    hosts.save_record(cloud.database, replace(record, hold_until_s=cloud.now_s + 1200), leader=None)
    [job] = cloud.submit(within_s=HOUR_S, not_before_s=cloud.now_s + 840)
    cloud.run(2 * TICK_S)
    cloud.step(step_s)
    cloud.run(ADOPTED_S + 2 * TICK_S)
    now_s = cloud.cycle.store.clock()
    assert now_s == pytest.approx(cloud.now_s + step_s, abs=1)
    assert "breaker" in settings.load_setting(cloud.database, settings.STATUS)["sleep_suspended"][0]
    assert cloud.record("h1").hold_until_s - now_s == pytest.approx(420, abs=1)
    assert cloud.job(job).state == "waiting"
    assert cloud.job(job).not_before_s - now_s == pytest.approx(60, abs=1)
    cloud.run(150)
    assert not settings.load_setting(cloud.database, settings.STATUS)["sleep_suspended"]


@pytest.mark.parametrize("nova_ahead_s", [None, -660.0, -YEAR_S, YEAR_S])
def test_a_failed_build_is_heard_whatever_novas_clock_says(nova_ahead_s):
    cloud = asleep(nova_ahead_s)
    cloud.fail_build(cloud.now_s + (nova_ahead_s or -660))
    assert cloud.run(2 * TICK_S, lambda: cloud.machines["h1"].on)
    assert ("Nova's" in cloud.problems()) == (nova_ahead_s is not None)


def test_only_what_waited_in_the_queue_can_be_too_old(monkeypatch):
    cloud = asleep(nova_ahead_s=0.0)
    cloud.failed_builds.begin_listening()
    cloud.fail_build(cloud.now_s - notifications.MAX_AGE_S)
    assert not cloud.run(2 * TICK_S, lambda: cloud.machines["h1"].on)
    monkeypatch.setattr(notifications, "BACKLOG_S", -1)
    cloud.failed_builds.begin_listening()
    cloud.fail_build(0)
    assert cloud.run(2 * TICK_S, lambda: cloud.machines["h1"].on)
    assert min(action.time_s for action in cloud.actions()) >= 1e9


def test_the_machines_clock_is_checked_against_the_monotonic_one(monkeypatch):
    machine = SimpleNamespace(wall_s=1e9, monotonic_s=0.0)
    monkeypatch.setattr(time, "time", lambda: machine.wall_s + machine.monotonic_s)
    monkeypatch.setattr(time, "monotonic", lambda: machine.monotonic_s)
    clock = SteadyClock(time.time)
    clock()
    machine.monotonic_s += DAY_S
    machine.wall_s += 30
    assert (clock(), clock.step_s) == (1e9 + DAY_S, 30)
    clock.follow(30)
    assert (clock(), clock.running_s()) == (1e9 + DAY_S + 30, 1e9 + DAY_S)


@pytest.mark.parametrize(
    ("day", "today", "counted"),
    [
        (0, 10_000, 10_000),
        (9_990, 10_000, 9_990),
        (10_001, 0, 10_001),
        (10_000, 10_365, 10_000),
        (0, 0, 10_000),
    ],
)
def test_usage_goes_to_a_believable_day(day, today, counted):
    database = upgraded_in_memory()
    add_usage(database, "h", "1", [Usage(10_000, "s", "p", 1.0, 0, 0)], False)
    assert believable_day(database, day, today) == counted


def test_a_first_start_ahead_of_nova_purges_by_novas_clock():
    clock = StoredClock(lambda: 1e9 + YEAR_S)
    clock.compare(1e9)
    assert clock.ago_s(DAY_S) == 1e9 - DAY_S


@pytest.mark.parametrize("restart", [False, True])
def test_usage_is_purged_only_as_time_passes(restart):
    database, options = upgraded_in_memory(), SimpleNamespace(keep_decisions=5, keep_usage_days=1)
    wall = SimpleNamespace(now_s=10_000.0 * DAY_S)

    def use(day):
        add_usage(database, "h", str(day), [Usage(day, str(day), "p", 1.0, 0, 0)], False)

    def days():
        return [int(row["server"]) for row in usage_page(database, "server", (0, 99_999), None, 99)]

    use(10_000)
    tidy(database, options, wall.now_s + YEAR_S)
    housekeeping = Housekeeping(database, options, lambda: wall.now_s)
    housekeeping.purge()
    wall.now_s += YEAR_S
    use(10_365)
    if restart:
        housekeeping = Housekeeping(database, options, lambda: wall.now_s)
    housekeeping.purge()
    assert days() == [10_000, 10_365]
    use(10_366)
    for _ in range(2 * 144 + 1):
        wall.now_s += 600
        housekeeping.purge()
    assert days() == [10_365, 10_366]
