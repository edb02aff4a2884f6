"""One day through the simulator's faithful mode, and through the controller on the real cloud."""

import contextlib
from dataclasses import asdict, replace

import numpy as np
import pytest

from nova_green.controller.site.control import setting_name
from nova_green.controller.state.site_link import SiteLoad
from nova_green.core.records import Phase
from nova_green.core.scopes import WALL
from nova_green.core.site.features import Site
from nova_green.core.site.guards import Guards
from nova_green.core.site.series import Series
from nova_green.core.site.thermal import AC, PARASOL_PEAK_W, SLOT_S, Room
from nova_green.core.units import HOUR_S
from nova_green.db import decisions, sites
from nova_green.drivers.signals import Sample, Source
from nova_green.policy.file import load_policy
from nova_green.policy.source import LEARNED, policy_path
from nova_green.thermal.file import RoomFile, write_room_file
from nova_green_sim.site.faithful.hosts import Hardware
from nova_green_sim.site.faithful.run import ERROR_C, FaithfulSite
from nova_green_sim.site.scenario import SleepSettings
from nova_green_sim.site.world import DAY_SLOTS, Cluster, Jobs, Sky, World, forecasts_of
from tests.cloud.harness.lockstep import Lockstep
from tests.cloud.harness.openstack import NO_LOAD_FILTER
from tests.support.live_site import load_site, plant_tables, write_site

HALL = ("r740", "r7425", "r820")
PHASES = (Phase.AWAKE, Phase.DISABLING, Phase.STOPPING, Phase.ASLEEP, Phase.WAKING)
SETTINGS = SleepSettings(
    interval_s=SLOT_S, lean_bursts=True, warm_up_s=0, min_on_s=2 * HOUR_S, min_empty_s=1200, min_off_s=1800
)
# The hour of arrival, the hours that it may wait and that it runs, and the cores.
JOBS = [
    (0.1, 2, 1.1, 32),
    *((1.1 + n, 11, 1.6 + 0.3 * n, 64) for n in range(5)),
    (7.2, 9, 0.7, 16),
    (13.3, 6, 1.2, 32),
    (16.4, 3.5, 2.1, 64),
    (16.6, 3.6, 1.4, 64),
    (16.9, 3.7, 0.9, 32),
]


class Replayed(Source):
    value, series = 0.0, None

    def read(self):
        return Sample(self.value)

    def read_with_series(self):
        return self.read(), self.series


def day_of(hardware):
    """Sunny and hot, with a forecast of the sun that is a fifth too low."""
    idle_w, peak_w = float(hardware.idle_w.sum()), float(hardware.peak_w.sum())
    hours = np.arange(DAY_SLOTS) * SLOT_S / HOUR_S
    solar_w = 1.4 * peak_w * np.cos((hours - 12) * np.pi / 12).clip(0)
    sky = Sky(solar_w, 24 + 7 * np.cos((hours - 15) * np.pi / 12), np.ones(DAY_SLOTS))
    arrival_h, wait_h, run_h, cores = np.array(JOBS).T
    jobs = Jobs(HOUR_S * arrival_h + 7, HOUR_S * run_h + 11, cores.astype(int), HOUR_S * wait_h)
    site = Site(idle_w, peak_w, Room().scaled(peak_w / PARASOL_PEAK_W))
    forecasts = forecasts_of(Sky(0.8 * solar_w, np.nan * hours, np.nan * hours))
    return World(
        Cluster(len(HALL), int(hardware.cores.max())), site, Guards(), jobs, sky, forecasts=forecasts
    )


def site_of(world, folder):
    """Its cooling only advises, so no device is asked."""
    tables = plant_tables(folder, "127.0.0.1:1", expiry_s=600, watchdog_s=60, mode="advise")
    tables["signals"]["it_power"] = tables["signals"]["solar"]
    write_room_file(folder / "room.toml", RoomFile(world.site.room, ERROR_C, Room._fields[:-1]))
    site = load_site(write_site(folder, zone="hall", policy=LEARNED, **tables))
    signals = {name: replace(one, source=Replayed()) for name, one in site.signals.items()}
    return replace(site, signals=signals, forecasts={"solar": replace(signals["solar"], source=Replayed())})


@pytest.mark.timeout(1200)
@pytest.mark.long
def test_the_faithful_mode_and_the_controller_make_the_same_decisions(cloud, rig, tmp_path):
    aggregate = cloud.admin.nova.aggregates.create("hall", "hall")
    for name in HALL:
        aggregate.add_host(name)
    aggregate.set_metadata({"green:managed": "true"})
    # This controller does not act. It takes the reports of samplers and schedulers.
    cloud.start_controller({"green_nova": {"auth_type": ""}})
    cloud.start_scheduler(NO_LOAD_FILTER | {"green": {"policy": "efficient"}})
    rig.wait(lambda: any(one.holds for one in decisions.live_workers(rig.database, 0)), "requests to be held")

    # The true curves, since fitted ones would make the day a little different in each run.
    curves = {name: (WALL, list(host.model.power_w)) for name, host in cloud.hosts.items()}
    curves_w = np.array([curves[name][1] for name in HALL])
    hardware = Hardware(
        np.array([float(cloud.hosts[name].model.vcpus) for name in HALL]), *curves_w.T[[0, -1]]
    )
    world, policy = day_of(hardware), load_policy(policy_path(LEARNED, "site"), "site")
    simulated, site, jobs = (
        FaithfulSite(world, policy, SETTINGS, hardware),
        site_of(world, tmp_path),
        world.jobs,
    )
    config = {
        "green_activation": asdict(SETTINGS) | {"mode": "act"},
        "green_jobs": {"queue_policy": "earliest-deadline"},
        "green_consolidation": {"mode": "off"},
    }
    with contextlib.closing(Lockstep(cloud, rig, site, policy, curves, config)) as real:
        for name in cloud.hosts:
            rig.seed(name, wake_s=SLOT_S, since_s=real.start_s)
        starts_s = real.start_s + SLOT_S * np.arange(DAY_SLOTS)
        site.forecasts["solar"].source.series = Series(
            starts_s, starts_s + SLOT_S, world.forecasts.by_slot[0]
        )
        real.loop.link.set_load(SiteLoad(real.now_s, *world.site[:2], 0.0, busy=0.0, awake=1.0))
        for slot in range(DAY_SLOTS):
            real.now_s, now_s = starts_s[slot], slot * SLOT_S
            for job in np.flatnonzero(np.ceil(jobs.arrival_s / SLOT_S) == slot):
                real.submit(
                    str(job), jobs.cores[job], jobs.arrival_s[job], jobs.arrival_s[job] + jobs.deadline_s[job]
                )
            for job in np.flatnonzero(np.ceil((simulated.state.start_s + jobs.run_s) / SLOT_S) == slot):
                real.stop_job(str(job))

            simulated.run_slot()
            seen = simulated.reading
            readings = {
                "solar": seen.solar_w,
                "inlet": seen.inlet_c,
                "outside": seen.outside_c,
                "it_power": seen.it_w,
            }
            for name, value in readings.items():
                site.signals[name].source.value = float(value)
            real.check_site()
            started = real.run_cycle()

            targets = real.loop.link.targets(real.now_s)
            where = f"in slot {slot}"
            assert targets.capacity == pytest.approx(simulated.targets.capacity, abs=1e-3), where
            cooling = sites.load_statuses(rig.database)["lab"]["cooling"]
            assert cooling["setting"] == setting_name(simulated.cooling), where
            now = np.flatnonzero(simulated.state.start_s == now_s)
            assert started == {str(job): HALL[simulated.state.host_of[job]] for job in now}, where
            phases = [real.cycle.store.record(name).phase for name in HALL]
            assert phases == [PHASES[phase] for phase in simulated.hosts.phase], where
        assert sum(rig.switched(name).count("on") for name in HALL) == simulated.hosts.wakes

    waits_s = simulated.state.start_s - jobs.arrival_s
    assert (waits_s <= jobs.deadline_s).all() and (waits_s > 2 * SLOT_S).any()
    assert simulated.hosts.wakes and AC in simulated.state.meters["cooling"]
