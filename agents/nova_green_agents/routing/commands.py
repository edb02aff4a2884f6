"""`nova-green train routing` and `nova-green reproduce multi-agent`"""

import argparse
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.errors import missing_extra
from nova_green.formats.atomic_write import check_output, write_output
from nova_green_agents.arguments import QUICK_HELP, ROUNDS_HELP, check_seeds, with_rounds
from nova_green_agents.routing.methods import COMMON_ACTOR, IMPROVED, METHODS, PUBLISHED, Method, quick
from nova_green_sim.arguments import (
    SEED_HELP,
    as_listing,
)
from nova_green_sim.multisite.scenario import MultisiteScenario, find_multisite_scenario
from nova_green_sim.scenario_file import MULTISITE
from nova_green_sim.scenarios import overrides_for
from nova_green_sim.workers import add_worker_arguments, workers_from


def _add_arguments(parser: argparse.ArgumentParser, trace: str, pv: str) -> None:
    add = parser.add_argument
    add(
        "scenario",
        nargs="?",
        default=MULTISITE,
        help=f"the scenario: {MULTISITE} (the default), or a TOML file based on it",
    )
    add("--fleet", type=Path, metavar="CSV", help="the hosts of every site (default: the paper's servers)")
    add(
        "--trace",
        type=Path,
        metavar="FILE",
        help=f"a workflow file, or a directory of workflow files, {trace}",
    )
    add("--pv", type=Path, metavar="CSV", help=f"measured solar power {pv}")
    add("--seed", type=int, help=SEED_HELP)
    add("--rounds", type=int, metavar="N", help=ROUNDS_HELP)
    add("--quick", action="store_true", help=QUICK_HELP)


def _scenario(args: argparse.Namespace) -> MultisiteScenario:
    return find_multisite_scenario(args.scenario, **overrides_for(args, MULTISITE))


def _method(args: argparse.Namespace, name: str) -> Method:
    return with_rounds(quick(METHODS[name]) if args.quick else METHODS[name], args.rounds)


class TrainRouting(Lister):
    """Train a routing policy, which picks a site, and a placement policy for each site."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_arguments(parser, "to train on (default: generated)", "to train on (default: Greensboro's sun)")
        parser.add_argument(
            "--out",
            type=Path,
            required=True,
            metavar="FILE",
            help="write the routing policy to this file, NAME.onnx. The placement policies of the sites are "
            "written beside it, as NAME.site-0.onnx and so on",
        )
        parser.add_argument(
            "--method",
            choices=METHODS,
            default=IMPROVED,
            help=f"the training method. {PUBLISHED} uses the paper's rewards, and {COMMON_ACTOR} uses "
            "one critic for all the actors "
            f"(default: {IMPROVED})",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        scenario, method = _scenario(parsed_args), _method(parsed_args, parsed_args.method)
        try:
            from nova_green_agents.routing.training import train
            from nova_green_sim.multisite.compare import input_files
            from nova_green_sim.multisite.run import local_path
        except ImportError as error:
            raise missing_extra(error, "train") from error

        inputs = input_files(scenario)
        check_output(parsed_args.out, inputs)
        paths = [local_path(parsed_args.out, site) for site in range(scenario.sites)]
        for path in paths:
            check_output(path, inputs)
        trained = train(scenario, method)
        for path, model in zip((*paths, parsed_args.out), (*trained.placement, trained.routing), strict=True):
            write_output(path, model)
        return as_listing(trained.table)


class ReproduceMultiAgent(Lister):
    """Print the figures of Jayanetti et al.'s multi-agent scheduler beside those of our simulator."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_arguments(
            parser, "to evaluate on (default: generated)", "to evaluate on (default: Greensboro's sun)"
        )
        add = parser.add_argument
        add(
            "--seeds",
            type=int,
            default=1,
            metavar="N",
            help="train with each method this many times (default: 1)",
        )
        add(
            "--report",
            type=Path,
            metavar="HTML",
            help="write the figures and the learning curves to this file",
        )
        add_worker_arguments(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        scenario, methods = _scenario(parsed_args), [_method(parsed_args, name) for name in METHODS]
        check_seeds(parsed_args.seeds)
        try:
            from nova_green_agents.routing import figures
            from nova_green_sim.multisite.compare import input_files
        except ImportError as error:
            raise missing_extra(error, "train") from error

        if parsed_args.report:
            check_output(parsed_args.report, input_files(scenario))
        with workers_from(parsed_args) as workers:
            study = figures.study([scenario], methods, parsed_args.seeds, workers)
        if parsed_args.report:
            figures.write_study(parsed_args.report, scenario, study)
        return figures.COLUMNS, figures.rows_of(study)
