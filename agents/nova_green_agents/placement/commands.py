"""`nova-green train placement`"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from cliff.lister import Lister

from nova_green.console import progress
from nova_green.errors import InputError, missing_extra
from nova_green.formats.atomic_write import check_output, write_output
from nova_green_agents.arguments import add_training_arguments, with_rounds
from nova_green_agents.placement.methods import ONE_SCENARIO, QUICK, TrainingConfig
from nova_green_sim.arguments import (
    add_control_arguments,
    as_listing,
)
from nova_green_sim.scenarios import scenario_from
from nova_green_sim.workers import workers_from

RANDOM_CLOUDS = "random clouds"


class TrainPlacement(Lister):
    """Train a placement policy in the simulator, and export it for the weigher."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_training_arguments(parser, f"{RANDOM_CLOUDS}, unless --fleet or --trace is given")
        add_control_arguments(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green_agents.placement.episodes import random_episodes, scenario_episodes
            from nova_green_agents.placement.training import train
            from nova_green_sim.inputs.cpu_use import read_cpu_use
        except ImportError as error:
            raise missing_extra(error, "train") from error

        own_cloud = parsed_args.scenario or parsed_args.fleet or parsed_args.trace
        # The random clouds take measured CPU use too, which among the scenarios only `production` does.
        measured = None if own_cloud else parsed_args.cpu_use
        scenario = scenario_from(
            argparse.Namespace(**vars(parsed_args) | {"cpu_use": None}) if measured else parsed_args
        )
        if not own_cloud and (scenario.wake_time_s or scenario.consolidate or scenario.hold):
            raise InputError("--hold, --wake-time and --consolidate need a scenario, --fleet or --trace")
        config = QUICK if parsed_args.quick else ONE_SCENARIO if own_cloud else TrainingConfig()
        config = with_rounds(config, parsed_args.rounds)
        check_output(parsed_args.out, (*scenario.inputs, measured))

        rng = np.random.default_rng(scenario.seed)
        if own_cloud:
            # Without their directories, since the policy file may be handed on.
            name = ", ".join(p.name for p in (Path(scenario.name), scenario.fleet, scenario.trace) if p)
            episodes = scenario_episodes(scenario, config.episodes, rng)
        else:
            use = read_cpu_use(measured, scenario.read.of("cpu_use")) if measured else None
            name = f"{RANDOM_CLOUDS}, {measured.name}" if measured else RANDOM_CLOUDS
            episodes = random_episodes(config.episodes, scenario.sleep, rng, use)
        progress(f"Training on {len(episodes.training)} episodes of {name}")
        with workers_from(parsed_args) as workers:
            model, table = train(episodes, config, name, scenario.seed, rng, progress, workers)
        write_output(parsed_args.out, model)
        return as_listing(table)
