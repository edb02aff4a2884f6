"""`nova-green train queue` and `nova-green reproduce actor-critic`"""

import argparse
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.console import progress
from nova_green.errors import missing_extra
from nova_green.formats.atomic_write import check_output, write_output
from nova_green.policy.file import LEARNED
from nova_green_agents.arguments import check_seeds, with_rounds
from nova_green_agents.queue.methods import (
    ACTOR_CRITIC,
    IMPROVED,
    METHODS,
    POLICY_GRADIENT,
    RACE_ROUNDS,
    quick,
)
from nova_green_sim.commands import as_listing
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
            help=f"{QUEUE} or a TOML file (default: random queues, unless --trace is given)",
        )
        add("--trace", type=Path, metavar="FILE", help="a log of jobs (default: generated)")
        add("--seed", type=int, help="for all that is random (default: 0)")
        add("--out", type=Path, required=True, metavar="FILE", help="the ONNX file to write")
        add("--rounds", type=int, metavar="N", help="rounds of reinforcement learning")
        add("--quick", action="store_true", help="train very little, to try the command")
        add(
            "--method",
            choices=METHODS,
            default=IMPROVED,
            help=f"{ACTOR_CRITIC} is the paper's, and {POLICY_GRADIENT} its baseline (default: {IMPROVED})",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        scenario = find_queue_scenario(parsed_args.scenario, trace=parsed_args.trace, seed=parsed_args.seed)
        method = METHODS[parsed_args.method]
        method = with_rounds(quick(method) if parsed_args.quick else method, parsed_args.rounds)
        check_output(parsed_args.out, scenario.inputs)
        try:
            from nova_green_agents.queue.episodes import random_course, scenario_course
            from nova_green_agents.queue.training import train
        except ImportError as error:
            raise missing_extra(error, "train") from error

        course = scenario_course(scenario) if parsed_args.scenario or scenario.trace else random_course()
        progress(f"Training on {course.name}")
        trained = train(course, method, scenario.seed, progress)
        write_output(parsed_args.out, trained.model)
        return as_listing(trained.table)


class ReproduceActorCritic(Lister):
    """Print the figures of Chen, Hu and Min's actor-critic beside those of our simulator."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add(
            "--policy", default=LEARNED, metavar="NAME_OR_FILE", help="the policy to judge (default: learned)"
        )
        add("--report", type=Path, metavar="HTML", help="write the figures and the learning curves here")
        add("--seeds", type=int, default=3, metavar="N", help="trainings by each method (default: 3)")
        add("--rounds", type=int, default=RACE_ROUNDS, metavar="N", help=f"in each (default: {RACE_ROUNDS})")
        add("--seed", type=int, help="for all that is random (default: 0)")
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
