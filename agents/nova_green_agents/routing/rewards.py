"""What each task cost, known once its episode is over. Only training sees this: the actors never do."""

from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.jobs.routing import ROUTING_FEATURES, relative_price
from nova_green_agents.routing.methods import Method
from nova_green_agents.routing.rollouts import Record
from nova_green_sim.multisite.run import makespans_s
from nova_green_sim.multisite.world import State, World

SMALL_TASK_CPU_S = 600.0  # keeps a second's delay of a tiny task from looking like a disaster
MAX_COST = 6.0
PUBLISHED_ALPHA = 0.5  # the paper gives no value


class Rewards(NamedTuple):
    routing: Floats
    placement: Floats


def size_cpu_s(world: World) -> Floats:
    return world.work.cpus * world.work.run_s + SMALL_TASK_CPU_S


def energy_j(world: World, state: State, idle_weight: float) -> Floats:
    """Each task's cores, its share of its host's idle watts, and its transfers (equation 9).

    With a weight of 1 a host's tasks pay all its idle energy, and with 0 only their part of a full host's.
    At 1 no task gains by being the first on an efficient host, and learning can stick with inefficient ones.
    """
    tasks, host = state.tasks, state.tasks["host"]
    cpu_w = (world.curves_w[:, -1] - world.curves_w[:, 0]) / world.hosts["cpus"]
    cpu_w += (1 - idle_weight) * (world.curves_w[:, 0] - world.hosts["sleep_w"]) / world.hosts["cpus"]
    running_w = world.work.cpus * cpu_w[host] + tasks["transfer_w"]
    return running_w * (tasks["end_s"] - tasks["start_s"]) + idle_weight * tasks["idle_j"]


def critical(world: World, state: State) -> Mask:
    """The tasks on the path that held up each workflow's end."""
    work, end_s = world.work, state.tasks["end_s"]
    lasts = np.flatnonzero(np.diff(work.workflow, append=-1))
    tasks = np.lexsort((end_s, work.workflow))[lasts]
    child = np.repeat(np.arange(len(end_s)), np.diff(work.first_parent))
    by_end = work.parents[np.lexsort((end_s[work.parents], child))]
    on_path = np.zeros(len(end_s), bool)
    while len(tasks):
        on_path[tasks] = True
        tasks = tasks[work.first_parent[tasks + 1] > work.first_parent[tasks]]
        tasks = by_end[work.first_parent[tasks + 1] - 1]
    return on_path


def rewards(world: World, state: State, recorded: Ints, record: Record, method: Method) -> Rewards:
    """For the recorded tasks, each against its size."""
    work, tasks, site = world.work, state.tasks, world.hosts["site"][state.tasks["host"]]
    cpu_w = world.sites["peak_w"].sum() / world.sites["cpus"].sum()
    held_s, usual_j = tasks["end_s"] - tasks["start_s"], size_cpu_s(world) * cpu_w
    used_j = energy_j(world, state, method.idle_weight)
    if method.published_reward:
        cost = PUBLISHED_ALPHA * held_s * work.cpus * cpu_w + (1 - PUBLISHED_ALPHA) * used_j
        local = -np.minimum(cost / usual_j, MAX_COST)[recorded]
        site_w = state.sites["energy_j"].mean() / state.now["time_s"][0]
        return Rewards(np.clip(record.surplus_w / site_w, -MAX_COST, MAX_COST) + local, local)

    # A site's surplus says little of a task that runs for hours. What counts is the time for which the site
    # drew from the grid while the task ran: just then would less work there have saved grid energy.
    grid_j = used_j * tasks["importing_s"] / held_s * relative_price(world.sites["tariff"])[site]
    delay_s = (held_s - work.run_s / world.hosts["speed"].max()) * critical(world, state)
    delay_w = work.cpus @ work.run_s * cpu_w / makespans_s(world, state).sum()
    cost = grid_j + method.energy_weight * used_j + method.time_weight * delay_w * delay_s
    # A task also takes capacity on its site's efficient hosts, for which later tasks pay. That is only
    # an estimate, so it must not outweigh sun or tariff: it counts on the grid, and where tariffs are equal.
    busy = record.sites.rows[np.arange(len(recorded)), record.sites.chosen, ROUTING_FEATURES.index("busy")]
    crowding = busy * (tasks["importing_s"] / held_s)[recorded] * (np.ptp(world.sites["tariff"]) == 0)
    shared = -np.minimum(cost / usual_j, MAX_COST)[recorded] - method.crowding_weight * crowding
    return Rewards(shared, shared)
