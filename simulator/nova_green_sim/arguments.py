"""The arguments and the output that the commands of the simulator and the trainers share."""

import argparse
from pathlib import Path
from typing import Any

from nova_green.formats.choices import add_read_argument
from nova_green_sim.scenario_file import BUILT_IN_NAMES, PARASOL, PRODUCTION
from nova_green_sim.scenarios import SITE_FLAGS, flag_name

SEED_HELP = "the seed for all random numbers (default: 0)"


def add_scenario_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    """Add the inputs that simulating and training share."""
    add = parser.add_argument
    add(
        "scenario", nargs="?", help=f"a TOML file, or one of {', '.join(BUILT_IN_NAMES)} (default: {default})"
    )
    add(
        "--fleet",
        type=Path,
        metavar="CSV",
        help="a file of server models, with their counts and power curves",
    )
    add(
        "--trace",
        type=Path,
        metavar="FILE",
        help="a trace of requests for VMs, or a log of jobs (default: generated work)",
    )
    add_read_argument(
        parser,
        "name the column, unit or time zone of an input file, as in price.column=SE3, price.unit=ct/kWh, "
        "price.time_zone=Europe/Oslo or trace.ram_gb.unit=MB. Repeat the option for each key",
    )
    add("--no-sleep", dest="sleep", action="store_false", default=None, help="keep empty hosts awake")
    add("--seed", type=int, help=SEED_HELP)


def add_control_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags for how hosts are woken and VMs are moved."""
    add = parser.add_argument
    add(
        "--wake-time",
        type=float,
        metavar="S",
        help="the seconds that a host takes to wake. If this is above 0, the controller's planner decides "
        f"which hosts sleep (default: 0, which is the ideal case; 300 in {PRODUCTION}; 15 in {PARASOL})",
    )
    add(
        "--hold",
        action="store_true",
        default=None,
        help="let a request that fits no awake host wait while one wakes, as nova-green-scheduler does. "
        "The headroom is then lean",
    )
    add("--consolidate", action="store_true", default=None, help="live-migrate VMs as the controller does")
    add(
        "--cpu-use",
        type=Path,
        metavar="CSV",
        help=f"a file with the measured CPU use of VMs, for the {PRODUCTION} scenario (default: generated)",
    )


def add_site_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(f"inputs of the {PARASOL} scenario")
    for key, (kind, metavar, text) in SITE_FLAGS.items():
        if kind is bool:
            group.add_argument(flag_name(key), action="store_true", default=None, help=text)
        else:
            group.add_argument(flag_name(key), type=kind, metavar=metavar, help=text)


def as_listing(rows: list[dict[str, Any]]) -> tuple[Any, Any]:
    """The columns and the rows, as a cliff `Lister` returns them."""
    return tuple(rows[0]), [tuple(row.values()) for row in rows]
