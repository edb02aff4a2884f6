"""`nova-green train site` and `nova-green reproduce greendrl`"""

import argparse
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.errors import missing_extra
from nova_green.formats.atomic_write import check_output, write_output
from nova_green.policy.source import LEARNED
from nova_green_agents.arguments import POLICY_HELP, add_training_arguments, with_rounds
from nova_green_agents.site.methods import GREENDRL, IMPROVED, METHODS, quick
from nova_green_sim.arguments import (
    SEED_HELP,
    add_site_arguments,
    as_listing,
)
from nova_green_sim.scenario_file import PARASOL
from nova_green_sim.scenarios import site_overrides, site_scenario_from
from nova_green_sim.site.scenario import find_site_scenario
from nova_green_sim.workers import add_worker_arguments, workers_from


class ReproduceGreenDrl(Lister):
    """Print the figures of GreenDRL (Zhang et al. 2022) beside those of our simulator."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add(
            "--weather",
            type=Path,
            metavar="FILE",
            help="a file with a year of weather (default: Greensboro's weather)",
        )
        add(
            "--trace",
            type=Path,
            metavar="FILE",
            help="a log of jobs to use in place of the paper's Google trace (default: generated jobs)",
        )
        add(
            "--alibaba",
            type=Path,
            metavar="FILE",
            help="a log of jobs to use in place of the paper's Alibaba trace",
        )
        add("--policy", default=LEARNED, metavar="NAME_OR_FILE", help=POLICY_HELP)
        add(
            "--retrain",
            action="store_true",
            help="add the study of reward weights, which trains three policies",
        )
        add(
            "--rounds",
            type=int,
            default=300,
            metavar="N",
            help="the number of rounds for each policy that --retrain trains (default: 300)",
        )
        add("--seed", type=int, help=SEED_HELP)
        add_worker_arguments(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        scenario = find_site_scenario(
            PARASOL, weather=parsed_args.weather, trace=parsed_args.trace, seed=parsed_args.seed
        )
        method = with_rounds(METHODS[IMPROVED], parsed_args.rounds)
        try:
            from nova_green_agents.site import figures

            with workers_from(parsed_args) as workers:
                rows = figures.of_policy(scenario, parsed_args.policy, parsed_args.alibaba, workers)
                if parsed_args.retrain:
                    rows += figures.of_weights(scenario, method, workers)
        except ImportError as error:
            raise missing_extra(error, "train" if parsed_args.retrain else "sim") from error
        return ("experiment", "figure", "paper", "ours"), rows


class TrainSite(Lister):
    """Train a policy for cooling, awake capacity and deferred work, and export it for the controller."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_training_arguments(parser, "random sites, unless an input is given")
        add_site_arguments(parser)
        parser.add_argument(
            "--method",
            choices=METHODS,
            default=IMPROVED,
            help=f"the training method. {GREENDRL} is the paper's method, as published (default: {IMPROVED})",
        )
        parser.add_argument(
            "--resume",
            action="store_true",
            help="continue an interrupted training from the checkpoint files beside --out",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green_agents.site.training import TrainingConfig, remove_checkpoints, train
        except ImportError as error:
            raise missing_extra(error, "train") from error

        scenario, method = site_scenario_from(parsed_args), METHODS[parsed_args.method]
        own = any(
            value is not None for value in (parsed_args.scenario, *site_overrides(parsed_args).values())
        )
        method = with_rounds(quick(method) if parsed_args.quick else method, parsed_args.rounds)
        check_output(parsed_args.out, scenario.inputs)
        config = TrainingConfig(scenario, own, method, parsed_args.out, parsed_args.resume)
        with workers_from(parsed_args) as workers:
            model, table = train(config, workers)
        write_output(parsed_args.out, model)
        remove_checkpoints(config)
        return as_listing(table)
