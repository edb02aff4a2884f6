"""`nova-green train queue` and `nova-green reproduce actor-critic`"""

import argparse
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.console import progress
from nova_green.errors import missing_extra
from nova_green.formats.atomic_write import check_output, write_output
from nova_green.policy.source import LEARNED
from nova_green_agents.arguments import (
    OUT_HELP,
    POLICY_HELP,
    QUICK_HELP,
    ROUNDS_HELP,
    check_seeds,
    with_rounds,
)
from nova_green_agents.queue.methods import (
    ACTOR_CRITIC,
    COMPARISON_ROUNDS,
    IMPROVED,
    METHODS,
    POLICY_GRADIENT,
    quick,
)
from nova_green_sim.arguments import (
    SEED_HELP,
    as_listing,
)
from nova_green_sim.queue.scenario import find_queue_scenario
from nova_green_sim.scenario_file import QUEUE
from nova_green_sim.workers import add_worker_arguments, workers_from


class TrainQueue(Lister):
    """Train the policy that orders waiting jobs, and export it for the controller."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add(
            "scenario",
            nargs="?",
            help=f"the scenario to train on: {QUEUE}, or a TOML file based on it "
            "(default: random queues, unless --trace is given)",
        )
        add("--trace", type=Path, metavar="FILE", help="train on this log of jobs (default: generated jobs)")
        add("--seed", type=int, help=SEED_HELP)
        add("--out", type=Path, required=True, metavar="FILE", help=OUT_HELP)
        add("--rounds", type=int, metavar="N", help=ROUNDS_HELP)
        add("--quick", action="store_true", help=QUICK_HELP)
        add(
            "--method",
            choices=METHODS,
            default=IMPROVED,
            help=f"the training method. {ACTOR_CRITIC} is the paper's method, and {POLICY_GRADIENT} is "
            f"the baseline that the paper compares it with (default: {IMPROVED})",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        scenario = find_queue_scenario(parsed_args.scenario, trace=parsed_args.trace, seed=parsed_args.seed)
        method = METHODS[parsed_args.method]
        method = with_rounds(quick(method) if parsed_args.quick else method, parsed_args.rounds)
        check_output(parsed_args.out, scenario.inputs)
        try:
            from nova_green_agents.queue.episodes import random_training_set, scenario_training_set
            from nova_green_agents.queue.training import train
        except ImportError as error:
            raise missing_extra(error, "train") from error

        training_set = (
            scenario_training_set(scenario)
            if parsed_args.scenario or scenario.trace
            else random_training_set()
        )
        progress(f"Training on {training_set.name}")
        trained = train(training_set, method, scenario.seed, progress)
        write_output(parsed_args.out, trained.model)
        return as_listing(trained.table)


class ReproduceActorCritic(Lister):
    """Print the figures of Chen, Hu and Min's actor-critic beside those of our simulator."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add("--policy", default=LEARNED, metavar="NAME_OR_FILE", help=POLICY_HELP)
        add(
            "--report",
            type=Path,
            metavar="HTML",
            help="write the figures and the learning curves to this file",
        )
        add(
            "--seeds",
            type=int,
            default=3,
            metavar="N",
            help="train with each method this many times (default: 3)",
        )
        add(
            "--rounds",
            type=int,
            default=COMPARISON_ROUNDS,
            metavar="N",
            help=f"the number of rounds in each training (default: {COMPARISON_ROUNDS})",
        )
        add("--seed", type=int, help=SEED_HELP)
        add_worker_arguments(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        scenario = find_queue_scenario(QUEUE, seed=parsed_args.seed)
        methods = [with_rounds(method, parsed_args.rounds) for method in METHODS.values()]
        check_seeds(parsed_args.seeds)
        if parsed_args.report:
            check_output(parsed_args.report, (Path(parsed_args.policy),))
        try:
            from nova_green_agents.queue import figures
            from nova_green_sim.report.page import write_report

            seeds = range(scenario.seed, scenario.seed + parsed_args.seeds)
            with workers_from(parsed_args) as workers:
                rows, curves = figures.reproduce(
                    scenario, parsed_args.policy, methods, seeds, progress, workers
                )
            if parsed_args.report:
                write_report(
                    parsed_args.report,
                    figures.TITLE,
                    figures.COLUMNS,
                    rows,
                    [],
                    notes=figures.NOTES,
                    curves=curves,
                )
        except ImportError as error:
            raise missing_extra(error, "train") from error
        return figures.COLUMNS, rows
