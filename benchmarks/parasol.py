"""Site policies on the Parasol scenario: New York's weather and Google's jobs.

benchmarks/parasol.py [days] [small] [alibaba] [large] [guards] [speed] [training]

All by default; exits 1 if a target is missed. `solar-rule` and `lp` are tuned for each case, on other days
of the weather and of the trace than those reported. The policy has a synthetic forecast. NOVA_GREEN_POLICY
names a file to judge in place of the shipped policy. site_years.py has the whole years.
"""

import functools
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from typing import Any

import numpy as np
from common import data_file, print_table, run_parts

from nova_green.core.site.forecast import FORECAST_FEATURE_COUNT
from nova_green.core.site.solar_rule import SolarRule
from nova_green_agents.site import learner
from nova_green_agents.site.methods import IMPROVED, METHODS
from nova_green_agents.site.rollouts import run_slots
from nova_green_sim.site.env import SiteVectorEnv
from nova_green_sim.site.lp import LpRule
from nova_green_sim.site.run import Fifo, Score, SitePolicy, evaluate, find_policy, floor_kwh, simulate
from nova_green_sim.site.scenario import TEST_DAYS, SiteScenario
from nova_green_sim.site.setup import Setup, load_setup
from nova_green_sim.site.world import Trial, initial_state

NEW_YORK = "weather_solar/USA_NY_New.York-LaGuardia.epw.gz"
GOOGLE, ALIBABA = "batch_jobs/google2011_jobs_days01-07.csv.gz", "batch_jobs/alibaba_openb2023_pods.csv.gz"
RULE_CHOICES = {
    "gain": (0.8, 0.9, 1.0, 1.1, 1.25),
    "threshold": (-0.1, -0.05, 0.0, 0.05, 0.1, 0.2),
    "base": (0.0, 0.1, 0.2, 0.3),
    "spare": (0.0, 0.02, 0.05),
    "tariff_gain": (0.5, 1.0, 2.0, 4.0, 8.0),
}
LP_CHOICES = {
    "haste": (-1e-5, 1e-5),
    "greedy": (True, False),
    "packing": (1.0, 0.95, 0.9),
    "due_lead_s": (120.0, 600.0, 1200.0),
}
HEADER = (
    "day",
    "policy",
    "grid kWh",
    "below fifo",
    "cooling kWh",
    "AC starts",
    "inlet C",
    "late",
    "urgent p99 s",
)


@functools.cache
def setup_of(**changes: Any) -> Setup:
    usual = SiteScenario(weather=data_file(NEW_YORK), trace=data_file(GOOGLE), synthetic_forecast=True)
    return load_setup(replace(usual, **changes))


def learned() -> SitePolicy:
    return find_policy(os.environ.get("NOVA_GREEN_POLICY", "learned"))


def tuning_trials(setup: Setup) -> list[Trial]:
    """Every sixth day from late April to August, the season of the test days."""
    days = [day for day in (f"{date:%m-%d}" for date in setup.dates[110:230:6]) if day not in TEST_DAYS]
    trace_days = itertools.cycle(day for day in setup.job_days if day != setup.test_trace_day)
    scenarios = (replace(setup.scenario, day=day, trace_day=next(trace_days)) for day in days)
    return [replace(setup, scenario=scenario).trial() for scenario in scenarios]


def tuned(rule: Any, choices: dict[str, tuple], trials: list[Trial]) -> Any:
    """One setting at a time, until none helps. Making 1% of the jobs late is no way to save."""

    @functools.cache
    def cost(candidate: Any) -> tuple[bool, float]:
        scores = [evaluate(trial, candidate) for trial in trials]
        late = sum(score.late_jobs for score in scores) > 0.01 * sum(score.requests for score in scores)
        return late, sum(score.objective for score in scores)

    before = None
    while rule != before:
        before = rule
        for key, values in choices.items():
            rule = min((rule, *(rule._replace(**{key: value}) for value in values)), key=cost)
    print(f"Tuned: {rule}", flush=True)
    return rule


@functools.cache
def policies_of(**changes: Any) -> dict[str, SitePolicy]:
    trials = tuning_trials(setup_of(**changes))
    rules = {
        # Each of its days takes seconds, so the cases with no target use a quarter of them.
        "lp": tuned(LpRule(), LP_CHOICES, trials[:: 4 if changes else 1]),
        "solar-rule": tuned(SolarRule(), RULE_CHOICES, trials),
    }
    return {"fifo": Fifo(), **rules, "learned": learned()}


def compare(title: str, days: Any, **changes: Any) -> dict[Any, dict[str, Any]]:
    """For each day, or None for the year, each policy's score and the bound."""
    results, rows = {}, []
    for day in days:
        trial = setup_of(**changes).on(day).trial()
        scores = {name: evaluate(trial, policy) for name, policy in policies_of(**changes).items()}
        label, fifo, bound = (
            f"{day}, {TEST_DAYS[day]}" if day else "year",
            scores["fifo"].grid_kwh,
            floor_kwh(trial),
        )
        for name, s in scores.items():
            cells = (
                f"{s.cooling_kwh:,.1f}",
                s.ac_starts,
                f"{s.max_inlet_c:.1f}",
                s.late_jobs,
                f"{s.urgent_p99_s:.0f}",
            )
            rows.append((label, name, f"{s.grid_kwh:,.2f}", f"{1 - s.grid_kwh / fifo:.1%}", *cells))
        rows.append((label, "linear bound", f"{bound:,.2f}", f"{1 - bound / fifo:.1%}", *[""] * 5))
        results[day] = {"bound": bound, **scores}
    print_table(title, HEADER, rows)
    return results


def verdict(checks: dict[str, bool]) -> bool:
    print_table(
        "Targets", ("target", "met"), [(name, "yes" if met else "NO") for name, met in checks.items()]
    )
    return all(checks.values())


def safe(score: Score) -> bool:
    return not score.hot_slots and not score.late_jobs and score.urgent_p99_s <= 18


def days() -> bool:
    checks = {}
    for day, r in compare("6.5 kW", TEST_DAYS).items():
        ours, fifo, lp, rule = (r[name].grid_kwh for name in ("learned", "fifo", "lp", "solar-rule"))
        checks[f"{day}: at most 1% above fifo ({ours / fifo - 1:+.1%})"] = ours <= 1.01 * fifo
        if "sunny" in TEST_DAYS[day]:
            checks[f"{day}: 32% below fifo ({1 - ours / fifo:.1%})"] = ours <= 0.68 * fifo
        if "hot" in TEST_DAYS[day]:
            checks[f"{day}: below solar-rule ({1 - ours / rule:.1%})"] = ours < rule
            bound = f"within 3% of the bound ({ours / r['bound'] - 1:.1%})"
            name = f"{day}: 14% below lp ({1 - ours / lp:.1%}), or {bound}"
            checks[name] = ours <= max(0.86 * lp, 1.03 * r["bound"])
        else:
            name = f"{day}: within 2% of lp ({ours / lp - 1:+.1%}) and of solar-rule ({ours / rule - 1:+.1%})"
            checks[name] = ours <= 1.02 * min(lp, rule)
        checks[f"{day}: not hot, not late, urgent jobs within 18 s"] = safe(r["learned"])
    return verdict(checks)


def small() -> bool:
    compare("3.2 kW", (*TEST_DAYS, None), solar_kw=3.2)
    return True


def alibaba() -> bool:
    compare("Alibaba's jobs", TEST_DAYS, trace=data_file(ALIBABA))
    return True


def large() -> bool:
    rows, met = [], True
    for day in TEST_DAYS:
        trial = setup_of(hosts=320).on(day).trial()
        ours, fifo = evaluate(trial, learned()), evaluate(trial, Fifo())
        times = ours.grid_kwh / evaluate(setup_of().on(day).trial(), learned()).grid_kwh
        cells = f"{1 - ours.grid_kwh / fifo.grid_kwh:.1%}", f"{times:.1f}", ours.hot_slots, ours.late_jobs
        rows.append((day, f"{ours.grid_kwh:.1f}", *cells, f"{ours.urgent_p99_s:.0f}"))
        met &= safe(ours) and ours.grid_kwh < fifo.grid_kwh
    header = ("day", "grid kWh", "below fifo", "times 32 servers", "hot slots", "late", "urgent p99 s")
    print_table("The same policy on 320 servers", header, rows)
    return met


def guards() -> bool:
    """What the guards cost, which `fifo` and `lp` do without. The policy is not retrained."""
    flapping, full = {"min_ac_on_s": 0.0, "min_ac_off_s": 0.0}, {"urgent_reserve": -1.0}
    cases = {"all guards": {}, "the AC may flap": flapping, "no reserve": full, "neither": flapping | full}
    trials, rows = [setup_of().on(day).trial() for day in (*TEST_DAYS, None)], []
    for name, changes in cases.items():
        worlds = (trial.world._replace(guards=trial.world.guards._replace(**changes)) for trial in trials)
        scores = [evaluate(t._replace(world=w), learned()) for t, w in zip(trials, worlds, strict=True)]
        waits_s = f"{max(score.urgent_p99_s for score in scores):.0f}"
        rows.append((name, *(f"{score.grid_kwh:,.1f}" for score in scores), waits_s))
    print_table("Grid kWh of the learned policy", ("", *TEST_DAYS, "year", "worst urgent p99 s"), rows)
    return True


def speed() -> bool:
    world, method = setup_of().trial().world, METHODS[IMPROVED]
    slots, actor = len(world.sky.tariff), learner.initial_learner(method, np.random.default_rng(0)).actor
    env = SiteVectorEnv(64, weather=data_file(NEW_YORK), trace=data_file(GOOGLE))

    def in_training() -> float:
        features, calm = (
            np.zeros((slots + 1, FORECAST_FEATURE_COUNT), np.float32),
            np.zeros((slots, 4), np.float32),
        )
        state, started = initial_state(world), time.perf_counter()
        run_slots(world, state, actor, learner.mix_of(method), calm, features, calm.copy())
        return slots / (time.perf_counter() - started)

    def batched() -> float:
        env.reset(seed=0)
        actions, started = np.tile([-1, 0.2, 0.1, 1], (env.num_envs, 1)), time.perf_counter()
        while not env.ended:
            env.step(actions)
        return env.states.meters.size / (time.perf_counter() - started)

    ways = {
        "fifo": lambda: slots / simulate(world, Fifo())[1],
        "solar-rule": lambda: slots / simulate(world, SolarRule())[1],
        "the network, as in training": in_training,
        "the batched environment, 64 copies": batched,
        "an ONNX file, a slot at a time": lambda: slots / simulate(world, learned())[1],
    }
    rates = {name: np.median([way() for _ in range(5)]) for name, way in ways.items()}
    print_table(
        "Slots a second on one core: at least 100,000",
        ("way", "median of 5"),
        [(n, f"{r:,.0f}") for n, r in rates.items()],
    )
    return rates["the network, as in training"] >= 100_000


def training() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        started, program = time.monotonic(), os.path.join(os.path.dirname(sys.executable), "nova-green")
        subprocess.run([program, "train", "site", "--out", f"{folder}/site.onnx"], check=True)
    minutes = (time.monotonic() - started) / 60
    # At most: three processes, each as large as the largest ever was.
    gb = 3 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    return verdict({f"within 10 minutes ({minutes:.1f})": minutes <= 10, f"within 4 GB ({gb:.1f})": gb <= 4})


def main(*names: str) -> int:
    every = (training, days, small, alibaba, large, guards, speed)
    return run_parts(every, names, __doc__)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
