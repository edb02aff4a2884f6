"""Small worlds for the site simulator."""

import math

import numpy as np

from nova_green.core.site.guards import Guards, Targets
from nova_green.core.site.thermal import Room
from nova_green_sim.site import engine, workload
from nova_green_sim.site.world import (
    DAY_SLOTS,
    NO_FAILURES,
    Cluster,
    Failures,
    Jobs,
    Sky,
    World,
    initial_state,
)

FREE = Targets(engine.ORACLE_COOLING, 0.0, 0.0, math.inf, math.inf, False, False)


def small_world(jobs, slots=12, failures=(), reserve=0.0, outside_c=10.0, solar_w=0.0, **cluster):
    """`jobs` are (arrival_s, run_s, cores, deadline_s), and `failures` are (time_s, host, fatal)."""
    hosts = Cluster(**{"hosts": 4} | cluster)
    arrival_s, run_s, cores, deadline_s = np.array(jobs, dtype=float).reshape(-1, 4).T.copy()
    return World(
        hosts,
        hosts.site(Room()),
        Guards(urgent_reserve=reserve),
        Jobs(arrival_s, run_s, cores.astype(int), deadline_s),
        Sky(np.zeros(slots) + solar_w, np.zeros(slots) + outside_c, np.ones(slots)),
        Failures(
            *(
                np.array(part, kind)
                for part, kind in zip(zip(*failures, strict=True), (float, int, bool), strict=True)
            )
        )
        if failures
        else NO_FAILURES,
    )


def run_on(world, **targets):
    state = initial_state(world)
    for _ in state.meters:
        engine.run_slot(world, state, FREE._replace(**targets))
    return state


def busy_world(seed=0, days=3, mean_c=20.0, load=0.5, deadlines_h=(12.0,), hosts=32):
    """Generated jobs under a clear sky."""
    rng, cluster = np.random.default_rng(seed), Cluster(hosts)
    log = workload.generate(workload.Traits(), cluster, load, days, rng)
    jobs = workload.split_days(workload.usable(log, cluster, workload.Demand(deadlines_h=deadlines_h), rng))
    noon = -np.cos(2 * np.pi * np.arange(days * DAY_SLOTS) / DAY_SLOTS)
    return World(
        cluster,
        cluster.site(Room().scaled(hosts / 32)),
        Guards(),
        workload.in_a_row(workload.at_load(list(jobs.values()), days, cluster, load, rng)),
        Sky(6000 * hosts / 32 * np.maximum(noon, 0), mean_c + 6 * noon, np.ones(len(noon))),
    )
