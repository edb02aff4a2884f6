"""`nova-green train ...`"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from cliff.lister import Lister

from nova_green.cli.main import missing_extra
from nova_green.errors import InputError
from nova_green_sim.commands import add_scenario_arguments, scenario_from
from nova_green_sim.output import check_output, write_output

RANDOM_CLOUDS = "random clouds"


class TrainPlacement(Lister):
    """Train a placement policy in the simulator, and export it for the weigher."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_scenario_arguments(parser, f"{RANDOM_CLOUDS}, unless --fleet or --trace is given")
        parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the ONNX file to write")
        parser.add_argument("--rounds", type=int, metavar="N", help="rounds of reinforcement learning")
        parser.add_argument("--quick", action="store_true", help="train very little, to try the command")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green_agents.episodes import random_episodes, scenario_episodes
            from nova_green_agents.placement import ONE_SCENARIO, QUICK, Effort, train
        except ImportError as error:
            raise missing_extra(error, "train") from error

        scenario = scenario_from(parsed_args)
        own_cloud = parsed_args.scenario or scenario.fleet or scenario.trace
        effort = QUICK if parsed_args.quick else ONE_SCENARIO if own_cloud else Effort()
        if parsed_args.rounds is not None:
            if parsed_args.rounds < 0:
                raise InputError(f"--rounds is {parsed_args.rounds}, but must be at least 0")
            effort = replace(effort, rounds=parsed_args.rounds)
        check_output(parsed_args.out, (Path(scenario.name), scenario.fleet, scenario.trace))

        def report(line: str) -> None:
            print(line, file=sys.stderr, flush=True)

        rng = np.random.default_rng(scenario.seed)
        if own_cloud:
            # Without their directories, since the policy file may be handed on.
            name = ", ".join(p.name for p in (Path(scenario.name), scenario.fleet, scenario.trace) if p)
            episodes = scenario_episodes(scenario, effort.episodes, rng)
        else:
            name, episodes = RANDOM_CLOUDS, random_episodes(effort.episodes, scenario.sleep, rng)
        report(f"Training on {len(episodes.training)} episodes of {name}")
        model, table = train(episodes, effort, name, scenario.seed, rng, report)
        write_output(parsed_args.out, model)
        return tuple(table[0]), [tuple(row.values()) for row in table]
