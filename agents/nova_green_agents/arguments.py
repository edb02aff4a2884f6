"""`nova-green train ...`"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from nova_green.errors import InputError
from nova_green_sim.commands import (
    add_scenario_arguments,
)
from nova_green_sim.workers import add_worker_arguments

MAX_SEEDS = 100


def add_training_arguments(parser: argparse.ArgumentParser, default: str) -> None:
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
