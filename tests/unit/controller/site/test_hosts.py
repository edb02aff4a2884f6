"""What a site asks of the hosts: a floor of capacity, and shutdown in a thermal emergency."""

from dataclasses import replace

import pytest

from nova_green.controller.cycle import Cycle
from nova_green.controller.state.site_link import SiteLink, SiteTargets
from nova_green.controller.state.store import LeaderStore
from nova_green.core.records import OVERHEATED_REASON, HostRecord, Phase
from nova_green.db import host_reports, hosts
from nova_green.db import settings as db_settings
from tests.support.toy_cloud import SHUTDOWN_S, InlineSteps, ToyBmc, ToyCloud

HOT = SiteTargets(overheated="the inlet is at 40 C", cooled=False)


class HotBmc(ToyBmc):
    def shut_down(self):
        if self.machine.disabled_reason != OVERHEATED_REASON:
            return super().shut_down()
        with self._call() as machine:
            self.cloud.shutdowns[machine.name] += 1
            machine.off_at_s = self.cloud.now_s + SHUTDOWN_S
            self.cloud.may_lose.add(f"{machine.name} lost power with a server on it")
        return None


class SiteCloud(ToyCloud):
    """Five hosts of 32 CPUs, all proven to wake. h4 is in a zone of its own if `zoned`."""

    def __init__(self, zoned=False, **settings):
        self.link, self.zoned, self.may_lose = SiteLink("lab", None, 1e12), zoned, set()
        super().__init__(**{"evacuation_reserve": False, "max_wakes_per_hour": 99} | settings)
        for name, machine in self.machines.items():
            self.bmcs[name] = HotBmc(self, machine)
            hosts.save_record(self.database, HostRecord(name, wake_s=90.0), leader=None)

    def set_targets(self, targets):
        self.link.set_targets(self.now_s, targets)

    def new_controller(self):
        db_settings.save_setting(self.database, db_settings.LEADER, token := str(self.now_s))
        peers = (self, self.bmcs, self.conf, self.failed_builds, InlineSteps(), lambda: self.now_s)
        return Cycle("toy", LeaderStore(self.database, token), *peers, self._run_hooks, [self.link])

    def require(self, holds, violation):
        super().require(holds or violation in self.may_lose, violation)

    def disable_overheated(self, service):
        with self._api():
            self.set_disabled(self.machines[service.host], OVERHEATED_REASON)

    def enable(self, service):
        machine = self.machines[service.host]
        with self._api():
            self.require(not machine.prepared, "enabled before the after-wake command passed")
            self.set_disabled(machine, None)

    def _service(self, m):
        return replace(super()._service(m), zone="far" if self.zoned and m.name == "h4" else "nova")

    def serving(self):
        return {name for name, machine in self.machines.items() if self.serves(machine)}


def floor(share, zone=None):
    return SiteTargets(zone, share, "the sun shines")


def test_a_sites_minimum_wakes_the_best_hosts_and_never_goes_below_the_headroom():
    cloud = SiteCloud()
    cloud.set_targets(floor(0.0))
    cloud.run(420)
    assert cloud.serving() == {"h0"}
    cloud.set_targets(floor(0.5))
    cloud.run(420)
    assert cloud.serving() == {"h0", "h1", "h2"} and cloud.off() == {"h3", "h4"}
    assert [a.reason for a in cloud.actions("h2") if a.action == "wake"] == ["the sun shines"]
    assert host_reports.VIEWS.load(cloud.database)["h2"].awake_because == ["the sun shines"]
    load, problem = cloud.link.load
    assert (load.awake, load.busy, load.unmetered, problem) == (pytest.approx(0.6), 0, "", "")
    assert load.it_w == 100 + 150 + 225 + 2 * 10
    cloud.set_targets(floor(0.01))
    cloud.run(420)
    assert cloud.serving() == {"h0"}


@pytest.mark.parametrize(("settings", "awake"), [({"max_wakes_per_hour": 4}, 3), ({"min_off_s": 3600}, 1)])
def test_the_floor_keeps_to_minimum_times_and_half_the_budget(settings, awake):
    cloud = SiteCloud(**settings)
    cloud.set_targets(floor(0.0))
    cloud.run(360)
    cloud.set_targets(floor(1.0))
    cloud.run(300)
    assert len(cloud.serving()) == awake


def test_nothing_sleeps_before_the_sites_first_targets_or_while_a_signal_is_stale():
    cloud = SiteCloud()
    cloud.run(240)
    cloud.set_targets(SiteTargets(suspend_reasons=("the inlet signal is stale",)))
    cloud.run(240)
    assert not cloud.actions()
    assert db_settings.load_setting(cloud.database, db_settings.STATUS)["sleep_suspended"] == [
        "the inlet signal is stale"
    ]


@pytest.mark.parametrize(("fault", "problem"), [("api_down", "Nova or Placement"), ("cell_down", "a cell")])
def test_the_site_is_told_when_the_cloud_cannot_be_read(fault, problem):
    cloud = SiteCloud()
    cloud.run(30)
    setattr(cloud, fault, True)
    cloud.run(30)
    assert cloud.link.load[1].startswith(problem)


def occupied(**settings):
    cloud = SiteCloud(**settings)
    for machine in cloud.machines.values():
        machine.servers.append(4)
    return cloud


def test_heat_shuts_down_only_our_own_proven_hosts_of_the_site_until_the_room_has_cooled():
    cloud = occupied(zoned=True)
    cloud.managed.remove("h1")
    cloud.set_disabled(cloud.machines["h2"], "the operator's")
    cloud.bmcs["h3"] = cloud.bmcs["h1"]
    cloud.set_targets(HOT._replace(zone="nova"))
    cloud.run(420)
    assert cloud.off() == {"h0"} and cloud.shutdowns == {"h0": 1}
    assert "not shown to be this host's" in cloud.actions("h3")[1].reason
    # Neither its servers, nor the need for headroom, nor a new controller brings it back.
    cloud.set_targets(SiteTargets(cooled=False))
    cloud.cycle = None
    cloud.run(300)
    assert cloud.off() == {"h0"}
    cloud.set_targets(SiteTargets())
    assert cloud.run(600, lambda: cloud.record("h0").phase == Phase.AWAKE)
    events = [action.action for action in cloud.actions("h0")]
    assert events == ["thermal_shutdown", "power_off", "asleep", "wake", "awake"]
    assert not cloud.record("h0").thermal and cloud.record("h0").saved_kwh == 0


def test_a_thermal_shutdown_is_called_off_if_the_heat_passes_first():
    cloud = occupied()
    cloud.set_targets(HOT)
    cloud.run(60)
    assert not cloud.serving()
    cloud.set_targets(SiteTargets(cooled=False))
    cloud.run(120)
    assert len(cloud.serving()) == 5 and not cloud.shutdowns


def test_a_hold_does_not_wake_a_host_that_is_off_for_heat():
    cloud = occupied()
    cloud.set_targets(HOT)
    assert cloud.run(600, lambda: cloud.record("h0").phase == Phase.ASLEEP)
    cloud.cycle.store.save(
        replace(cloud.record("h0"), hold_until_s=cloud.now_s + 9e6, hold_reason="firmware")
    )
    cloud.run(120)
    assert "h0" in cloud.off()


def test_maintenance_ends_a_thermal_shutdown():
    cloud = occupied()
    cloud.set_targets(HOT)
    assert cloud.run(600, lambda: all(cloud.record(name).phase == Phase.ASLEEP for name in cloud.machines))
    db_settings.save_setting(cloud.database, db_settings.MAINTENANCE, {"on": True})
    cloud.run(300)
    assert len(cloud.serving()) == 5


@pytest.mark.parametrize("blocker", ["advise", "veto"])
def test_advice_and_vetoes_shut_nothing_down(blocker):
    cloud = occupied(mode="advise" if blocker == "advise" else "act")
    cloud.failing_hooks = {"before"}
    cloud.set_targets(HOT)
    cloud.run(300)
    assert len(cloud.serving()) == 5 and not cloud.shutdowns
