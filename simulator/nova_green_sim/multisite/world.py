"""What a run is given, and what it changes."""

from typing import Any, NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Ints
from nova_green_sim.inputs.fleet import Fleet
from nova_green_sim.multisite.workflows import Work

NOWHERE = -1


def _record(floats: str, ints: str) -> np.dtype:
    """Compiled calls pay for each array that they are handed, so fields are kept together."""
    return np.dtype([(name, "f8") for name in floats.split()] + [(name, "i8") for name in ints.split()])


# `idle_each_j` and `importing_s` only ever grow. A task notes them at its start and at its end, and so
# learns its share of its host's idle energy and for how long its site drew from the grid.
TASK = _record("ready_s start_s end_s transfer_w idle_j importing_s", "host waits_for")
HOST = _record("busy_cpus ram_used_gb power_w changed_s idle_each_j", "tasks")
SITE = _record("it_w busy_cpus awake_cpus metered_s energy_j grid_j importing_s", "hosts_awake")
NOW = _record("time_s", "started readied site")
LANE, ENTRY = _record("", "base size"), _record("time_s", "item")


class Federation(NamedTuple):
    """Hosts are in the order of their sites."""

    fleet: Fleet
    speed: Floats
    site_of: Ints


class Links(NamedTuple):
    within_gb_per_s: float
    between_gb_per_s: float
    transfer_w: float


class World(NamedTuple):
    work: Work
    links: Links
    hosts: Any  # records of cpus, ram_gb, sleep_w, speed and site
    curves_w: Floats
    sites: Any  # records of idle_w, peak_w, cpus, speed, tariff, first_host and end_host
    solar_w: Floats  # [site, slot], repeated if the run outlasts it


class State(NamedTuple):
    now: Any
    tasks: Any
    hosts: Any
    sites: Any
    ready: Ints  # tasks in the order in which they became ready; those from `now.started` on are waiting
    candidates: Ints  # the sites or hosts of the rows last shown to a policy
    lanes: Any  # with `entries`, the heap of arrivals and ends
    entries: Any
    meters: Floats  # [slot, 3]: joules in all, joules from the grid, and seconds of awake hosts


def world_of(federation: Federation, work: Work, links: Links, solar_w: Floats, tariff: Floats) -> World:
    fleet, speed, site_of = federation
    hosts = np.zeros(len(speed), _record("cpus ram_gb sleep_w speed", "site"))
    hosts["cpus"], hosts["ram_gb"], hosts["sleep_w"] = fleet.cpus, fleet.ram_gb, fleet.sleep_w
    hosts["speed"], hosts["site"] = speed, site_of
    sites = np.zeros(len(solar_w), _record("idle_w peak_w cpus speed tariff", "first_host end_host"))
    sites["idle_w"], sites["peak_w"] = (np.bincount(site_of, fleet.curves_w[:, end]) for end in (0, -1))
    sites["cpus"], sites["tariff"] = np.bincount(site_of, fleet.cpus), tariff
    sites["speed"] = np.bincount(site_of, fleet.cpus * speed) / sites["cpus"]
    sites["end_host"] = np.bincount(site_of).cumsum()
    sites["first_host"][1:] = sites["end_host"][:-1]
    curves_w, solar_w = np.ascontiguousarray(fleet.curves_w), np.ascontiguousarray(solar_w)
    return World(work, Links(*map(float, links)), hosts, curves_w, sites, solar_w)


def initial_state(world: World) -> State:
    work, site_of = world.work, world.hosts["site"]
    tasks = np.zeros(len(work.run_s), TASK)
    tasks["host"], tasks["waits_for"] = NOWHERE, np.diff(work.first_parent)
    hosts, sites = np.zeros(len(world.hosts), HOST), np.zeros(len(world.sites), SITE)
    hosts["power_w"] = world.hosts["sleep_w"]
    never_sleeps = world.hosts["sleep_w"] >= world.curves_w[:, 0]
    sites["it_w"] = np.bincount(site_of, hosts["power_w"])
    sites["awake_cpus"] = np.bincount(site_of, never_sleeps * world.hosts["cpus"])
    sites["hosts_awake"] = np.bincount(site_of, never_sleeps)

    # The first tasks are in the order of time, and so already a heap.
    roots = np.flatnonzero(tasks["waits_for"] == 0)
    lanes, entries = np.zeros(1, LANE), np.zeros(len(tasks), ENTRY)
    lanes["size"] = len(roots)
    entries["time_s"][: len(roots)], entries["item"][: len(roots)] = (
        work.arrival_s[work.workflow[roots]],
        roots,
    )
    ready, candidates = np.zeros(len(tasks), np.int64), np.zeros(len(hosts), np.int64)
    meters = np.zeros((world.solar_w.shape[1], 3))
    return State(np.zeros(1, NOW), tasks, hosts, sites, ready, candidates, lanes, entries, meters)
