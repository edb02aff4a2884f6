"""`nova-green train ...`"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from cliff.lister import Lister

from nova_green.console import progress
from nova_green.errors import InputError, missing_extra
from nova_green.formats.atomic_write import check_output, write_output
from nova_green_agents.site.methods import GREENDRL, IMPROVED, METHODS, quick
from nova_green_sim.commands import (
    add_control_arguments,
    add_scenario_arguments,
    add_site_arguments,
    as_listing,
    scenario_from,
    site_overrides,
    site_scenario_from,
)
from nova_green_sim.workers import add_worker_arguments, workers_from

RANDOM_CLOUDS = "random clouds"

MAX_SEEDS = 100


def _add_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    add_scenario_arguments(parser, default)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the ONNX file to write")
    parser.add_argument("--rounds", type=int, metavar="N", help="rounds of reinforcement learning")
    parser.add_argument("--quick", action="store_true", help="train very little, to try the command")
    add_worker_arguments(parser)


def check_seeds(seeds: int) -> None:
    if not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"--seeds is {seeds}, but must be from 1 to {MAX_SEEDS}")


def with_rounds(effort: Any, rounds: int | None) -> Any:
    if rounds is not None and rounds < 0:
        raise InputError(f"--rounds is {rounds}, but must be at least 0")
    return effort if rounds is None else replace(effort, rounds=rounds)


class TrainPlacement(Lister):
    """Train a placement policy in the simulator, and export it for the weigher."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_arguments(parser, f"{RANDOM_CLOUDS}, unless --fleet or --trace is given")
        add_control_arguments(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green_agents.episodes import random_episodes, scenario_episodes
            from nova_green_agents.placement import ONE_SCENARIO, QUICK, Effort, train
        except ImportError as error:
            raise missing_extra(error, "train") from error

        scenario = scenario_from(parsed_args)
        own_cloud = parsed_args.scenario or scenario.fleet or scenario.trace
        if not own_cloud and (scenario.wake_time_s or scenario.consolidate):
            raise InputError("--wake-time and --consolidate need a scenario, --fleet or --trace")
        effort = QUICK if parsed_args.quick else ONE_SCENARIO if own_cloud else Effort()
        effort = with_rounds(effort, parsed_args.rounds)
        check_output(parsed_args.out, scenario.inputs)

        rng = np.random.default_rng(scenario.seed)
        if own_cloud:
            # Without their directories, since the policy file may be handed on.
            name = ", ".join(p.name for p in (Path(scenario.name), scenario.fleet, scenario.trace) if p)
            episodes = scenario_episodes(scenario, effort.episodes, rng)
        else:
            name, episodes = RANDOM_CLOUDS, random_episodes(effort.episodes, scenario.sleep, rng)
        progress(f"Training on {len(episodes.training)} episodes of {name}")
        with workers_from(parsed_args) as workers:
            model, table = train(episodes, effort, name, scenario.seed, rng, progress, workers)
        write_output(parsed_args.out, model)
        return as_listing(table)


class TrainSite(Lister):
    """Train a policy for cooling, awake capacity and deferred work, and export it for the controller."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_arguments(parser, "random sites, unless an input is given")
        add_site_arguments(parser)
        parser.add_argument(
            "--method",
            choices=METHODS,
            default=IMPROVED,
            help=f"{GREENDRL} is the paper's, as published (default: {IMPROVED})",
        )
        parser.add_argument("--resume", action="store_true", help="go on from the checkpoints beside --out")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green_agents.site.training import Course, forget, train
        except ImportError as error:
            raise missing_extra(error, "train") from error

        scenario, method = site_scenario_from(parsed_args), METHODS[parsed_args.method]
        own = any(
            value is not None for value in (parsed_args.scenario, *site_overrides(parsed_args).values())
        )
        method = with_rounds(quick(method) if parsed_args.quick else method, parsed_args.rounds)
        check_output(parsed_args.out, scenario.inputs)
        course = Course(scenario, own, method, parsed_args.out, parsed_args.resume)
        with workers_from(parsed_args) as workers:
            model, table = train(course, workers)
        write_output(parsed_args.out, model)
        forget(course)
        return as_listing(table)
