"""The arguments that the training commands share."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from nova_green.errors import InputError
from nova_green_sim.arguments import (
    add_scenario_arguments,
)
from nova_green_sim.workers import add_worker_arguments

MAX_SEEDS = 100

OUT_HELP = "write the policy to this ONNX file"
ROUNDS_HELP = "train for this many rounds of reinforcement learning"
QUICK_HELP = "train only briefly, to check that the command works"
POLICY_HELP = "the policy to evaluate: a rule, a file, or learned for the shipped policy (default: learned)"


def add_training_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    add_scenario_arguments(parser, default)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help=OUT_HELP)
    parser.add_argument("--rounds", type=int, metavar="N", help=ROUNDS_HELP)
    parser.add_argument("--quick", action="store_true", help=QUICK_HELP)
    add_worker_arguments(parser)


def check_seeds(seeds: int) -> None:
    if not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"--seeds is {seeds}, but must be from 1 to {MAX_SEEDS}")


def with_rounds(config: Any, rounds: int | None) -> Any:
    if rounds is not None and rounds < 0:
        raise InputError(f"--rounds is {rounds}, but must be at least 0")
    return config if rounds is None else replace(config, rounds=rounds)
