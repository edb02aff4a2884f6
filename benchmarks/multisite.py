"""Trains the routing policy afresh for each of five seeds, and judges its files on work that it never saw.

benchmarks/multisite.py [REPORT.html]     exits 1 if a target is missed
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import data_file, print_table

from nova_green.policy.source import LEARNED
from nova_green_agents.routing import figures
from nova_green_agents.routing.figures import Study
from nova_green_agents.routing.methods import COMMON_ACTOR, IMPROVED, METHODS
from nova_green_sim.confidence import interval
from nova_green_sim.multisite import run
from nova_green_sim.multisite.scenario import GREEN_EFFICIENT, GREEN_OPT, MultisiteScenario
from nova_green_sim.multisite.setup import evaluation_world, load_setup

SEEDS = 5
PV_FILES = ("pv_7kw_5min_2016.csv.gz", "nrel_serf_east_15min_ac_power.csv.gz")
LEAST_SAVING_PCT, MOST_DELAY_PCT, MOST_TRAINING_S = 15, 5, 15 * 60


def add_shipped(study: Study, scenarios: list[MultisiteScenario]) -> None:
    """On the same runs as the policies of each seed."""
    team = run.find_policy(LEARNED, scenarios[0].sites)
    for seed in range(SEEDS):
        world = evaluation_world(load_setup(replace(scenarios[seed % len(scenarios)], seed=seed)), seed)
        study.scores.setdefault(LEARNED, []).append(run.score(world, run.simulate(world, team)[0]))


def print_policies(study: Study) -> None:
    changes = ((GREEN_OPT, "grid_kwh"), (GREEN_OPT, "makespan_s"), (GREEN_EFFICIENT, "grid_kwh"))
    rows = [
        (
            name,
            *(interval(study.values(name, figure), ".0f") for figure in run.Score._fields),
            *(interval(study.change_pct(name, *change), "+.1f", "%") for change in changes),
        )
        for name in study.scores
    ]
    header = ("policy", *run.Score._fields, *(f"{figure} against {name}" for name, figure in changes))
    print_table(f"Means of {SEEDS} seeds, with 95% intervals", header, rows)


def check_targets(study: Study) -> bool:
    """Each must hold for every seed. The paper's figures against Common-Actor are only reported."""
    rows = []
    for name in (IMPROVED, LEARNED):
        saving_pct = -study.change_pct(name, GREEN_OPT, "grid_kwh").max()
        delay_pct = study.change_pct(name, GREEN_OPT, "makespan_s").max()
        rows += [
            (
                f"{name}: grid energy {LEAST_SAVING_PCT}% below",
                f"{saving_pct:.1f}%",
                saving_pct >= LEAST_SAVING_PCT,
            ),
            (f"{name}: makespan within {MOST_DELAY_PCT}%", f"{delay_pct:+.1f}%", delay_pct <= MOST_DELAY_PCT),
        ]
    cpu_s = max(study.cpu_s[IMPROVED])
    rows.append((f"training within {MOST_TRAINING_S} s of CPU", f"{cpu_s:.0f} s", cpu_s <= MOST_TRAINING_S))
    shown = [(target, figure, "met" if met else "MISSED") for target, figure, met in rows]
    print_table(f"Targets, against {GREEN_OPT}", ("target", "worst seed", "result"), shown)
    return all(met for *_, met in rows)


def main() -> int:
    scenarios = [
        MultisiteScenario(trace=data_file("workflows"), pv=data_file(f"weather_solar/{name}"))
        for name in PV_FILES
    ]
    study = figures.study(scenarios, list(METHODS.values()), SEEDS)
    add_shipped(study, scenarios)
    print_policies(study)
    print_table("Beside the paper", figures.COLUMNS, figures.rows_of(study))
    episodes = [(name, *study.episodes(name).astype(np.int64)) for name in (IMPROVED, COMMON_ACTOR)]
    print_table("Episodes to converge", ("method", *(f"seed {seed}" for seed in range(SEEDS))), episodes)
    if sys.argv[1:]:
        figures.write_study(Path(sys.argv[1]), scenarios[0], study)
    return 0 if check_targets(study) else 1


if __name__ == "__main__":
    sys.exit(main())
