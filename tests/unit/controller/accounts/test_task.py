"""The accounts of the toy cloud. Host n idles at 100 * 1.5**n W, and no host has a meter."""

import contextlib
from dataclasses import replace
from unittest import mock

import pytest
import sqlalchemy as sa

from nova_green.accounts.statement import Statement
from nova_green.controller.accounts.task import STORED, AccountsTask
from nova_green.controller.accounts.zones import deferrals
from nova_green.controller.cycle import Cycle
from nova_green.controller.state.store import LeaderStore
from nova_green.core.jobs.records import Job, Submission
from nova_green.core.records import Action, Event, Phase
from nova_green.core.usage import SampledHour
from nova_green.db import accounts, actions, jobs, settings, sites
from nova_green.db.rates import load_rates
from tests.support.toy_cloud import InlineSteps, ToyCloud

QUICK = {"shutdown_timeout_s": 120, "evacuation_reserve": False, "burst_quantile": 0}
DAY = int(1e9 // 86400)


class AccountedCloud(ToyCloud):
    def new_controller(self):
        token = str(self.now_s)
        settings.save_setting(self.database, settings.LEADER, token)
        store = LeaderStore(self.database, token)
        self.task = AccountsTask(store, self.conf.green_activation)
        peers = (self, self.bmcs, self.conf, self.failed_builds, InlineSteps(), lambda: self.now_s)
        return Cycle("toy", store, *peers, self._run_hooks, tasks=[self.task])

    def observe(self):
        return replace(super().observe(), time_s=self.now_s)

    def total(self):
        """Once all that has happened is stored."""
        assert self.run(600, lambda: settings.load_setting(self.database, STORED) and self.is_stored())
        return self.statement().total()

    def is_stored(self):
        return settings.load_setting(self.database, STORED)["until_s"] == self.now_s

    def statement(self):
        return Statement(load_rates(self.database, DAY, DAY + 1))

    def watts_over(self, action):
        """The mean watts used and saved while `action` runs."""
        before = self.total()
        action()
        after = self.total()
        hours = after["hours"] - before["hours"]
        return [1000 * (after[key] - before[key]) / hours for key in ("used_kwh", "saved_kwh")]


@pytest.fixture
def cloud():
    cloud = AccountedCloud(2, **QUICK)
    assert cloud.run(7200, lambda: cloud.record("h1").phase == Phase.ASLEEP and cloud.record("h1").wake_s)
    return cloud


def test_a_sleeping_host_saves_its_idle_power_and_every_second_is_counted_once(cloud):
    def restart_often():
        for _ in range(3):
            cloud.run(210)
            cloud.cycle = None

    assert cloud.watts_over(restart_often) == pytest.approx([110, 140], rel=1e-3)
    stored = settings.load_setting(cloud.database, STORED)
    assert cloud.total()["hours"] * 3600 == pytest.approx(cloud.now_s - stored["since_s"])
    assert cloud.total()["metered_share"] == 0


@pytest.mark.parametrize("outage", ["api_down", "database_down"])
def test_an_outage_is_filled_in(cloud, outage):
    def suffer():
        setattr(cloud, outage, True)
        cloud.run(3600)
        setattr(cloud, outage, False)

    assert cloud.watts_over(suffer) == pytest.approx([110, 140], rel=1e-3)


def test_the_saving_stops_when_the_operator_starts_a_host_under_their_own_reason(cloud):
    machine = cloud.machines["h1"]
    cloud.set_disabled(machine, "new disks")
    cloud.power_on(machine)
    cloud.run(180)
    saved_kwh = cloud.record("h1").saved_kwh
    assert cloud.watts_over(lambda: cloud.run(600)) == pytest.approx([250, 0], abs=0.1)
    assert cloud.cycle.store.views["h1"].saving_w == 0
    cloud.set_disabled(machine, None)
    assert cloud.run(600, lambda: cloud.record("h1").phase == Phase.AWAKE)
    assert cloud.record("h1").saved_kwh == saved_kwh


def test_a_host_that_was_rescued_saves_nothing_while_no_controller_runs(cloud):
    before, slept_s = cloud.total(), cloud.now_s - cloud.record("h1").since_s
    earlier_kwh = cloud.record("h1").saved_kwh
    cloud.power_on(cloud.machines["h1"])
    cloud.set_disabled(cloud.machines["h1"], None)
    cloud.cycle, cloud.database_down = None, True
    cloud.run(7200)
    cloud.database_down = False
    assert cloud.total()["saved_kwh"] == pytest.approx(before["saved_kwh"], abs=1e-4)
    assert cloud.record("h1").saved_kwh - earlier_kwh == pytest.approx(140 * slept_s / 3.6e6)


def test_advice_is_kept_apart():
    cloud = AccountedCloud(2, **QUICK, mode="advise")
    cloud.run(600)
    before = cloud.total()
    cloud.run(3570)
    after = cloud.total()
    assert after["would_save_kwh"] - before["would_save_kwh"] == pytest.approx(0.14, rel=1e-3)
    assert after["saved_kwh"] == pytest.approx(0, abs=1e-5)


def test_a_sleep_that_follows_our_moves_counts_as_consolidation():
    cloud = AccountedCloud(2, **QUICK)
    assert cloud.run(7200, lambda: cloud.record("h1").wake_s)
    actions.add_actions(cloud.database, Action(cloud.now_s, "h1", Event.MOVED, "server a to h0"))
    cloud.run(3600)
    cloud.total()
    saved_kwh = {row["cause"]: row["saved_kwh"] for row in cloud.statement().rows("cause")}
    assert saved_kwh["consolidation"] > 0.12 > 0.01 > abs(saved_kwh["sleep"])
    assert sum(saved_kwh.values()) == pytest.approx(cloud.statement().total()["saved_kwh"], abs=1e-5)
    assert accounts.tenant_events(cloud.database, DAY, DAY)["moves"] == 1


def test_a_late_report_revises_its_hour(cloud):
    cloud.run(7200)
    before, hour = cloud.total(), int(cloud.now_s // 3600) - 1
    accounts.add_sampled(cloud.database, "h0", [SampledHour(hour, 0.13, 3600, 0, 3600)], is_wall=True)
    accounts.add_sampled(cloud.database, "h1", [SampledHour(hour - 24, 9, 3600, 0, 3600)], is_wall=False)
    after = cloud.total()
    assert after["metered_share"] * after["used_kwh"] == pytest.approx(0.13, rel=1e-4)
    expected_kwh = 0.03 + 0.11 * (after["hours"] - before["hours"])
    assert after["used_kwh"] - before["used_kwh"] == pytest.approx(expected_kwh, rel=1e-3)


def test_a_write_whose_answer_is_lost_is_counted_once_and_so_is_the_time_after_it(cloud):
    @contextlib.contextmanager
    def losing_an_answer():
        yield
        if cloud.is_stored() and not lost:
            lost.append(cloud.now_s)
            raise sa.exc.OperationalError("commit", {}, Exception("lost connection"))

    lost = []
    with mock.patch.object(cloud.database, "giving_way", losing_an_answer):
        cloud.run(900)
    assert lost
    stored = settings.load_setting(cloud.database, STORED)
    assert cloud.total()["hours"] * 3600 == pytest.approx(cloud.now_s - stored["since_s"])


def test_a_former_leader_adds_nothing(cloud):
    before = cloud.total()
    settings.save_setting(cloud.database, settings.LEADER, "another")
    cloud.run(900)
    assert cloud.statement().total() == before


def test_a_deferred_job_moves_its_energy_to_the_hour_in_which_it_was_ready(cloud):
    cloud.total()
    ready_s = (DAY * 24 + 5) * 3600
    job = Job("j", "s", "p", "j", "succeeded", 0, ready_s, "small", 16, 1, 1, host="h0")
    job = replace(job, sent_s=ready_s + 7200, ended_s=ready_s + 10800)
    submission = Submission("s", "p", "u", "j", False, 0, 0, None, ended_s=job.ended_s)
    jobs.add_submission(cloud.database, submission, [job])
    found = deferrals(cloud.database, cloud.task._hosts, cloud.task._seen, 0, ready_s, job.ended_s)
    assert found[DAY, "nova"]["deferral_kwh"][4:9] == pytest.approx([0, 0.0625, 0, -0.0625, 0])
    assert not deferrals(cloud.database, cloud.task._hosts, cloud.task._seen, 0, job.ended_s, 2e9)


def test_a_sites_signals_price_its_hours(cloud):
    def signal(value, unit):
        return {"value": value, "unit": unit, "time_s": cloud.now_s, "expiry_s": 1e6}

    status = {"zone": None, "signals": {"price": signal(0.2, "EUR/kWh"), "carbon": signal(400, "g/kWh")}}
    sites.save(cloud.database, cloud.cycle.store.token, "main", status, None, None, [])
    cloud.run(3600)
    total = cloud.total()
    assert load_rates(cloud.database, DAY, DAY).currency == "EUR"
    assert total["saved_money"] == pytest.approx(0.2 * total["saved_kwh"], rel=0.2)
    assert total["saved_co2_kg"] == pytest.approx(2 * total["saved_money"], rel=1e-4)


def test_a_wrong_clock_that_is_corrected_adds_no_time(cloud):
    before = cloud.total()
    for step_s in (-86_400, 86_400):
        cloud.now_s += step_s
        for machine in cloud.machines.values():
            machine.heartbeat_s += step_s
            machine.up_at_s += step_s
        cloud.run(900)
    assert (
        0.45
        < Statement(load_rates(cloud.database, DAY - 1, DAY + 1)).total()["hours"] - before["hours"]
        < 0.6
    )
