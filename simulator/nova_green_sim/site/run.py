"""One site policy on one world, and its score."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.features import SITE_FEATURE_COUNT
from nova_green.core.site.solar_rule import SOLAR_RULE, SolarRule
from nova_green.core.site.thermal import AC, SLOT_S
from nova_green.core.units import J_PER_KWH
from nova_green.errors import InputError
from nova_green.policy.file import Policy, load_policy
from nova_green.policy.source import LEARNED, policy_path
from nova_green_sim.jit import specialised
from nova_green_sim.site import engine, lp
from nova_green_sim.site.faithful.run import FaithfulSite
from nova_green_sim.site.lp import LpRule
from nova_green_sim.site.scenario import FIFO, LP, SleepSettings
from nova_green_sim.site.world import State, Trial, World, initial_state, span_s

SLOT_KWH_PER_W = SLOT_S / J_PER_KWH
ROUNDING = 1e-6


class Fifo(NamedTuple):
    """Every job starts as it comes, and a host sleeps when it has been idle."""


SitePolicy = Fifo | LpRule | SolarRule | Policy
RULES: dict[str, SitePolicy] = {FIFO: Fifo(), LP: LpRule(), SOLAR_RULE: SolarRule()}


@dataclass(frozen=True)
class Score:
    """Of the scored slots, and of the jobs that arrived in them."""

    energy_kwh: float
    grid_kwh: float  # with `backlog_kwh`
    backlog_kwh: float  # for work that was pushed out of the scored slots
    cooling_kwh: float
    objective: float  # grid kWh times the tariff
    requests: int
    max_inlet_c: float
    hot_slots: int
    late_jobs: int
    urgent_mean_s: float
    urgent_p99_s: float
    wakes: int
    ac_starts: int


def find_policy(name: str) -> SitePolicy:
    if name in RULES:
        return RULES[name]
    path = policy_path(name, "site")
    if name != LEARNED and not path.exists():
        raise InputError(f"{name}: neither a policy file nor one of {', '.join(RULES)}, {LEARNED}")
    return load_policy(path, "site")


def simulate(world: World, policy: SitePolicy, faithful: SleepSettings | None = None) -> tuple[State, float]:
    """The state at the end, and the seconds that it took, without compiling.

    With `faithful`, a policy that the controller can run goes through the controller's planners.
    """
    if faithful and isinstance(policy, SolarRule | Policy):
        site, started = FaithfulSite(world, policy, faithful), time.perf_counter()
        site.run()
        return site.state, time.perf_counter() - started
    if isinstance(policy, Fifo):
        world = world._replace(jobs=world.jobs._replace(deadline_s=np.zeros(len(world.jobs.cores))))
    state = initial_state(world)
    run = _runner(world, state, policy)
    started = time.perf_counter()
    run()
    return state, time.perf_counter() - started


def _runner(world: World, state: State, policy: SitePolicy) -> Callable[[], None]:
    count = len(policy.info.features) if isinstance(policy, Policy) else SITE_FEATURE_COUNT
    features = np.zeros((1, count), dtype=np.float32)
    row = features[0]
    if isinstance(policy, SolarRule):
        by_rule = specialised(engine.run_solar_rule, world, state, policy, row)
        return lambda: by_rule(world, state, policy, row)
    if isinstance(policy, Fifo | LpRule):
        none = np.zeros(len(state.meters))
        by_plan = specialised(engine.run_plan, world, state, none, none)
        if isinstance(policy, Fifo):
            return lambda: by_plan(world, state, none, none)
        # As in the paper, the plan may fill every host.
        bare = world._replace(
            cluster=world.cluster._replace(due_lead_s=float(policy.due_lead_s)),
            guards=world.guards._replace(urgent_reserve=-1.0),
        )
        return lambda: by_plan(bare, state, *lp.plan(world, policy))
    step = specialised(engine.step, world, state, row, row)
    engine.observe(world, state, row)

    def by_file() -> None:
        for _ in range(len(state.meters)):
            step(world, state, policy.score(features)[0].astype(np.float32), row)

    return by_file


def waits_s(trial: Trial, state: State) -> tuple[Floats, Floats]:
    """Of the jobs that arrived in the scored slots, with their deadlines. Some may still be waiting."""
    jobs = trial.world.jobs
    first, end, _ = trial.scored.indices(len(state.meters))
    scored = slice(*np.searchsorted(jobs.arrival_s, (first * SLOT_S, end * SLOT_S)))
    started_s = np.nan_to_num(state.start_s[scored], nan=span_s(trial.world))
    return started_s - jobs.arrival_s[scored], jobs.deadline_s[scored]


def backlog_kwh(trial: Trial, backlog_core_s: Floats) -> float:
    """What the growth of the backlog over the scored slots would take on full hosts."""
    cluster, first = trial.world.cluster, trial.scored.start
    grown_core_s = backlog_core_s[trial.scored][-1] - (backlog_core_s[first - 1] if first else 0)
    return max(float(grown_core_s), 0) * cluster.peak_w / cluster.cores / J_PER_KWH


def charge(trial: Trial, state: State, tariff: Floats) -> float:
    """For the grid energy of the scored slots, and at their mean tariff for the work pushed out of them."""
    grid_w = np.maximum(state.meters["it_w"] + state.meters["cooling_w"] - trial.world.sky.solar_w, 0)
    owed = backlog_kwh(trial, state.meters["backlog_core_s"]) * tariff[trial.scored].mean()
    return float((grid_w * tariff)[trial.scored].sum() * SLOT_KWH_PER_W + owed)


def score(trial: Trial, state: State) -> Score:
    meters, scored = state.meters[trial.scored], trial.scored
    wait_s, deadline_s = waits_s(trial, state)
    urgent = deadline_s == 0
    return Score(
        energy_kwh=float((meters["it_w"] + meters["cooling_w"]).sum() * SLOT_KWH_PER_W),
        grid_kwh=charge(trial, state, np.ones(len(state.meters))),
        backlog_kwh=backlog_kwh(trial, state.meters["backlog_core_s"]),
        cooling_kwh=float(meters["cooling_w"].sum() * SLOT_KWH_PER_W),
        objective=charge(trial, state, trial.world.sky.tariff),
        requests=len(wait_s),
        max_inlet_c=float(meters["inlet_c"].max()),
        hot_slots=int((meters["inlet_c"] > trial.world.site.room.limit_c + ROUNDING).sum()),
        late_jobs=int((wait_s[~urgent] > deadline_s[~urgent] + ROUNDING).sum()),
        urgent_mean_s=float(wait_s[urgent].mean()) if urgent.any() else 0.0,
        urgent_p99_s=float(np.quantile(wait_s[urgent], 0.99, method="higher")) if urgent.any() else 0.0,
        wakes=int(meters["wakes"].sum()),
        ac_starts=int((np.diff((state.meters["cooling"] == AC).astype(int), prepend=0) > 0)[scored].sum()),
    )


def evaluate(trial: Trial, policy: SitePolicy, faithful: SleepSettings | None = None) -> Score:
    return score(trial, simulate(trial.world, policy, faithful)[0])


def floor_kwh(trial: Trial) -> float:
    """The linear bound on `Score.grid_kwh`."""
    grid_w, backlog = lp.floor_grid_w(trial.world)
    return float(grid_w[trial.scored].sum() * SLOT_KWH_PER_W) + backlog_kwh(trial, backlog * SLOT_S)
