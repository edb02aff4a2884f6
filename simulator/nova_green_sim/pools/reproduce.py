"""`nova-green reproduce arbiter`"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.core.pools.methods import MODEL, SARSA
from nova_green.errors import missing_extra
from nova_green.formats.atomic_write import check_output
from nova_green_sim.arguments import SEED_HELP
from nova_green_sim.pools.scenario import BOUND, POLICIES, RANDOM, STATIC, find_pools_scenario
from nova_green_sim.scenario_file import POOLS
from nova_green_sim.workers import add_worker_arguments, workers_from

TITLE = "Das, Tesauro and Walsh's arbiter"
COLUMNS = ("applications", "policy", "paper", "utility", "of_bound_pct")
# The paper gives its results only as bars, so these are the claims of its text.
CLAIMS = {
    2: {RANDOM: "far lower", STATIC: "far lower", MODEL: "near the bound", SARSA: "as the model"},
    3: {MODEL: "nearer still", SARSA: "1% above the model"},
}


class ReproduceArbiter(Lister):
    """Print the claims of Das, Tesauro and Walsh's arbiter beside the figures of our simulator."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add("scenario", nargs="?", help=f"the scenario: {POOLS} (the default), or a TOML file based on it")
        add("--trace", type=Path, metavar="CSV", help="a file of requests over time (default: generated)")
        add("--day", metavar="MM-DD", help="the first day to take from the trace")
        add("--seed", type=int, help=SEED_HELP)
        add("--report", type=Path, metavar="HTML", help="write the figures and the value curves to this file")
        add_worker_arguments(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        given = {key: getattr(parsed_args, key) for key in ("trace", "day", "seed")}
        scenario = find_pools_scenario(parsed_args.scenario, applications=max(CLAIMS), **given)
        if parsed_args.report:
            check_output(parsed_args.report, scenario.inputs)
        try:
            from nova_green_sim.pools.compare import NOTE, run_curves, value_curves
            from nova_green_sim.pools.demand import world_of
            from nova_green_sim.pools.run import simulate
            from nova_green_sim.report.page import write_report

            worlds = {count: world_of(replace(scenario, applications=count)) for count in CLAIMS}
            tasks = [(world, name, scenario.switch_cost) for world in worlds.values() for name in POLICIES]
            with workers_from(parsed_args) as workers:
                runs = iter(workers.map(simulate, tasks))
            rows, curves = [], []
            for count, world in worlds.items():
                outcomes = {name: next(runs) for name in POLICIES}
                for name, outcome in outcomes.items():
                    utility = float(outcome.utility.mean())
                    share_pct = round(100 * utility / float(outcomes[BOUND].utility.mean()), 1)
                    rows.append((count, name, CLAIMS[count].get(name, ""), round(utility, 1), share_pct))
                curves += value_curves(world, outcomes) if count == min(CLAIMS) else []
                curves += run_curves(world, outcomes, f", with {count} applications")
            if parsed_args.report:
                write_report(parsed_args.report, TITLE, COLUMNS, rows, [], notes=(NOTE,), curves=curves)
        except ImportError as error:
            raise missing_extra(error, "sim") from error
        return COLUMNS, rows
