"""The experiments of GreenDRL's section 5, each as rows of (experiment, figure, the paper's, ours)."""

import operator
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from nova_green.policy.file import Policy
from nova_green.policy.source import LEARNED
from nova_green_agents.site.methods import Method
from nova_green_sim.site.run import RULES, SLOT_KWH_PER_W, Score, SitePolicy, evaluate, find_policy
from nova_green_sim.site.scenario import FIFO, LP, TEST_DAYS, SiteScenario
from nova_green_sim.site.setup import Setup, load_setup
from nova_green_sim.workers import Workers

Row = tuple[str, str, str, float | str]
SUNNY_HOT, SUNNY_COOL = list(TEST_DAYS)[:2]
BELOW = {FIFO: "grid energy below fifo, %", LP: "grid energy below lp, %"}
# What changes, and the paper's savings over the four days against each baseline.
SENSITIVITY: dict[str, tuple[dict[str, Any], dict[str, str]]] = {
    "deadlines of 6 h": ({"deadlines_h": (6.0,)}, {FIFO: "30 on the sunny, hot day"}),
    "deadlines of 24 h": ({"deadlines_h": (24.0,)}, {FIFO: "little above 32 to 54"}),
    "deadlines of 6, 12 and 24 h": ({"deadlines_h": (6.0, 12.0, 12.0, 24.0)}, {FIFO: "37 to 53"}),
    "50% deferrable": ({"deferrable": 0.5}, {FIFO: "27 to 44", LP: "1.2 to 12.5"}),
    "70% load": ({"load": 0.7}, {FIFO: "below 32 to 54"}),
}
WEIGHTS = {0.25: "more waiting, less energy", 1.0: "the reference", 10.0: "no waiting, more energy"}


def _on(setup: Setup, day: str | None, policy: SitePolicy) -> Score:
    return evaluate(setup.on(day).trial(), policy)


def _saving_pct(setup: Setup, day: str | None, ours: Score, baseline: str) -> float:
    theirs = _on(setup, day, RULES[baseline]).grid_kwh
    return round(100 * (1 - ours.grid_kwh / theirs), 1) if theirs else 0.0


def _over_the_days(name: str, setup: Setup, policy: SitePolicy, papers: dict[str, str]) -> list[Row]:
    print(f"Simulating {name}", file=sys.stderr)
    scores = {day: _on(setup, day, policy) for day in TEST_DAYS}
    rows: list[Row] = [
        (
            name,
            BELOW[baseline],
            paper,
            ", ".join(str(_saving_pct(setup, *pair, baseline)) for pair in scores.items()),
        )
        for baseline, paper in papers.items()
    ]
    return [*rows, (name, "late jobs", "", sum(score.late_jobs for score in scores.values()))]


def _on_each_day(setup: Setup, policy: SitePolicy) -> list[Row]:
    rows: list[Row] = []
    for day in TEST_DAYS:
        ours, index = _on(setup, day, policy), setup.on(day).days()[0]
        sun_kwh = setup.solar_w[index].sum() * SLOT_KWH_PER_W
        label = f"{day}: {sun_kwh:.0f} kWh of sun, up to {setup.outside_c[index].max():.0f} C"
        rows.append((label, BELOW[FIFO], "32 to 54", _saving_pct(setup, day, ours, FIFO)))
        rows.append(
            (label, BELOW[LP], "0" if day == SUNNY_COOL else "14 to 24", _saving_pct(setup, day, ours, LP))
        )
        if day == SUNNY_HOT:
            rows.append((label, "highest inlet, C", "30.6", round(ours.max_inlet_c, 1)))
            rows.append((label, "99% of urgent jobs start within, s", "18", round(ours.urgent_p99_s, 1)))
            rows.append((label, "late jobs", "1%", ours.late_jobs))
    return rows


def _over_the_year(setup: Setup, policy: SitePolicy) -> list[Row]:
    year = f"{len(setup.dates)} days"
    print(f"Simulating {year}", file=sys.stderr)
    return [(year, BELOW[FIFO], "18", _saving_pct(setup, None, _on(setup, None, policy), FIFO))]


def _scaled(setup: Setup, large: Setup, policy: SitePolicy) -> list[Row]:
    times = _on(large, SUNNY_HOT, policy).grid_kwh / _on(setup, SUNNY_HOT, policy).grid_kwh
    return [(f"{large.cluster.hosts} servers, {SUNNY_HOT}", "grid energy, times", "10.4", round(times, 1))]


def of_policy(scenario: SiteScenario, name: str, alibaba: Path | None, workers: Workers) -> list[Row]:
    """One policy serves all, where the paper trains one for each."""
    policy, setup = find_policy(name), load_setup(scenario)
    if not scenario.weather:
        print(
            "The test days are sunny or dull, hot or cool, in New York's year: give --weather",
            file=sys.stderr,
        )
    variations = {"Alibaba": ({"trace": alibaba}, {FIFO: "22 to 37", LP: "0 to 15"})} if alibaba else {}
    experiments = [
        (_on_each_day, setup, policy),
        (_over_the_year, setup, policy),
        *(
            (_over_the_days, label, load_setup(replace(scenario, **changes)), policy, papers)
            for label, (changes, papers) in (variations | SENSITIVITY).items()
        ),
        (_scaled, setup, load_setup(replace(scenario, hosts=10 * scenario.hosts)), policy),
    ]
    return [row for rows in workers.map(operator.call, experiments) for row in rows]


def of_weights(scenario: SiteScenario, method: Method, workers: Workers) -> list[Row]:
    from nova_green_agents.site.training import TrainingConfig, train

    rows: list[Row] = []
    for times, paper in WEIGHTS.items():
        with tempfile.TemporaryDirectory() as folder:
            config = TrainingConfig(
                replace(scenario, urgent_penalty=times), True, method, Path(folder, "site")
            )
            model, _ = train(config, workers)
        ours = _on(load_setup(scenario), SUNNY_HOT, Policy(model, LEARNED))
        label = f"{times:g} times the weight of urgent waits, {SUNNY_HOT}"
        rows.append((label, "grid energy, kWh", paper, round(ours.grid_kwh, 1)))
        rows.append((label, "mean wait of urgent jobs, s", paper, round(ours.urgent_mean_s, 2)))
    return rows
