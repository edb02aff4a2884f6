"""`nova-green simulate` and `nova-green trace show`."""

import argparse
import functools
import importlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.errors import InputError, missing_extra
from nova_green_sim.cloud.scenario import Scenario, find_scenario
from nova_green_sim.inputs.trace_summary import describe
from nova_green_sim.scenario_file import (
    BUILT_IN_NAMES,
    MIXED_FLEET,
    MULTISITE,
    PARASOL,
    POOLS,
    PRODUCTION,
    QUEUE,
    base_of,
)
from nova_green_sim.site.scenario import OBJECTIVES, SiteScenario, find_site_scenario
from nova_green_sim.sweep import Rows, points_of, sweep
from nova_green_sim.workers import Workers, add_worker_arguments, workers_from

# Each has the name of a scenario's key.
STEP_FLAGS = {
    "price_per_kwh": "a flat price, in place of --price",
    "carbon_g_per_kwh": "a flat carbon intensity, in place of --carbon",
    "deferrable_pct": "the share of short-lived VMs that may wait (default: those that the trace marks)",
}
PLACEMENT_FLAGS = ("consolidate", "cpu_use", "decisions", "steps", *STEP_FLAGS)
TARIFF_FLAGS = ("carbon", "price")
SITE_FLAGS: dict[str, tuple[type, str, str]] = {
    "weather": (Path, "FILE", "EPW, TMY3 or measured weather (default: a year of Greensboro)"),
    "pv": (Path, "CSV", "measured solar power (default: from the weather's irradiance)"),
    "solar_kw": (float, "KW", "the array's peak; 0 for none (default: 6.5 for 32 hosts, or --pv as it is)"),
    "carbon": (Path, "CSV", "the grid's carbon intensity"),
    "price": (Path, "CSV", "the grid's prices"),
    "objective": (str, "NAME", f"what to minimise: {', '.join(OBJECTIVES)} (default: energy)"),
    "room": (Path, "FILE", "thermal constants from `site calibrate` (default: Parasol's)"),
    "hosts": (int, "N", "the size of the site (default: 32)"),
    "day": (str, "MM-DD", "score one day, repeated four times (default: all days)"),
}

# The scenarios that have a package of their own, and the inputs that each takes beside --seed and --policy.
OWN_INPUTS = {QUEUE: ("trace",), MULTISITE: ("trace", "fleet", "pv"), POOLS: ("trace", "day")}


def add_scenario_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    """The inputs that simulating and training share."""
    add = parser.add_argument
    add("scenario", nargs="?", help=f"{', '.join(BUILT_IN_NAMES)} or a TOML file (default: {default})")
    add("--fleet", type=Path, metavar="CSV", help="server models, their counts and their power curves")
    add("--trace", type=Path, metavar="FILE", help="requests for VMs, or a site's jobs (default: generated)")
    add("--no-sleep", dest="sleep", action="store_false", default=None, help="keep empty hosts awake")
    add("--seed", type=int, help="for all that is random (default: 0)")


def add_control_arguments(parser: argparse.ArgumentParser) -> None:
    """How hosts are woken and VMs are moved."""
    add = parser.add_argument
    add(
        "--wake-time",
        type=float,
        metavar="S",
        help="seconds to wake a host. Above 0, the controller's planner decides which hosts sleep "
        f"(default: 0, the ideal case; 300 in {PRODUCTION}, 15 in {PARASOL})",
    )
    add("--consolidate", action="store_true", default=None, help="move VMs as the controller does")
    add(
        "--cpu-use",
        type=Path,
        metavar="CSV",
        help=f"measured CPU use of VMs, for {PRODUCTION} (default: generated)",
    )


def add_site_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(f"inputs of {PARASOL}")
    for key, (kind, metavar, text) in SITE_FLAGS.items():
        group.add_argument(_flag(key), type=kind, metavar=metavar, help=text)


def _flag(key: str) -> str:
    return "--no-sleep" if key == "sleep" else f"--{key.replace('_', '-')}"


def _refuse(args: argparse.Namespace, keys: Iterable[str], reason: str) -> None:
    for key in keys:
        if getattr(args, key, None) is not None:
            raise InputError(f"{_flag(key)} {reason}")


def own_inputs(args: argparse.Namespace, base: str) -> dict[str, Any]:
    """The flags that override a scenario of `OWN_INPUTS`. Those of other scenarios are refused."""
    others = ("fleet", "trace", "sleep", "wake_time", *PLACEMENT_FLAGS, *SITE_FLAGS)
    _refuse(args, (key for key in others if key not in OWN_INPUTS[base]), f"is not for {base}")
    return {key: getattr(args, key, None) for key in ("seed", *OWN_INPUTS[base])}


def site_overrides(args: argparse.Namespace) -> dict[str, Any]:
    return {key: getattr(args, key) for key in (*SITE_FLAGS, "fleet", "trace", "sleep")}


def site_scenario_from(args: argparse.Namespace, **overrides: Any) -> SiteScenario:
    return find_site_scenario(args.scenario or PARASOL, seed=args.seed, **site_overrides(args), **overrides)


def as_listing(rows: list[dict[str, Any]]) -> tuple[Any, Any]:
    return tuple(rows[0]), [tuple(row.values()) for row in rows]


def overrides_for(args: argparse.Namespace, base: str) -> dict[str, Any]:
    """The flags that override a scenario, where None was not given. Those of other scenarios are refused."""
    if base in OWN_INPUTS:
        return own_inputs(args, base)
    common = {"seed": args.seed, "wake_time_s": args.wake_time}
    if base == PARASOL:
        _refuse(args, PLACEMENT_FLAGS, f"is for clouds of VMs, and not for {PARASOL}")
        return common | site_overrides(args)
    for_sites = (key for key in SITE_FLAGS if key not in TARIFF_FLAGS)
    _refuse(args, for_sites, f"needs the {PARASOL} scenario, or a file with base = '{PARASOL}'")
    for key in TARIFF_FLAGS:
        if getattr(args, key, None):
            _refuse(args, (flag for flag in STEP_FLAGS if flag.startswith(key)), f"cannot go with --{key}")
    keys = ("fleet", "trace", "sleep", "consolidate", "cpu_use", *TARIFF_FLAGS, *STEP_FLAGS)
    return common | {key: getattr(args, key, None) for key in keys}


def scenario_from(args: argparse.Namespace) -> Scenario:
    return find_scenario(args.scenario or MIXED_FLEET, **overrides_for(args, MIXED_FLEET))


class Simulate(Lister):
    """Compare the energy of policies on a simulated cloud, or on a site with sun and cooling."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_scenario_arguments(parser, MIXED_FLEET)
        parser.add_argument(
            "--policy",
            action="append",
            metavar="NAME_OR_FILE",
            help=f"spread, pack, marginal or efficient; in {PARASOL}, fifo, lp or solar-rule; "
            f"in {QUEUE}, fcfs, sjf or round-robin; in {MULTISITE}, random or green-opt; "
            f"learned; or an ONNX file. In {POOLS}, random, static, model, sarsa, hybrid or bound. "
            "Repeat it (default: all that have a name)",
        )
        add_control_arguments(parser)
        parser.add_argument(
            "--decisions", type=Path, metavar="CSV", help="log one policy's placements and moves here"
        )
        parser.add_argument("--report", type=Path, metavar="HTML", help="write a page of charts here")
        steps = parser.add_argument_group("what each step saves, in a cloud of VMs")
        steps.add_argument(
            "--steps",
            action="store_true",
            default=None,
            help="a row each for the weigher, sleep, consolidation and deferral, in kWh, money and CO2",
        )
        for key, text in STEP_FLAGS.items():
            steps.add_argument(_flag(key), type=float, metavar="X", help=text)
        add_site_arguments(parser)
        many = parser.add_argument_group("many runs")
        many.add_argument("--seeds", type=int, metavar="N", help="repeat with N seeds, from --seed on")
        many.add_argument(
            "--sweep",
            action="append",
            default=[],
            metavar="KEY=A,B",
            help="repeat with each value of a scenario's key, such as activation.min_off_s=600,1800",
        )
        add_worker_arguments(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        points = points_of(parsed_args.sweep, parsed_args.seeds, parsed_args.seed)
        if len(points) > 1:
            _refuse(parsed_args, ("report", "decisions"), "is for one comparison, not for --seeds or --sweep")
        base = base_of(parsed_args.scenario or MIXED_FLEET)
        overrides = overrides_for(parsed_args, base) | {"policies": tuple(parsed_args.policy or ()) or None}
        compare = _own if base in OWN_INPUTS else _site if base == PARASOL else _cloud
        try:
            with workers_from(parsed_args) as workers:
                at_point = functools.partial(compare, parsed_args, base, workers)
                return as_listing(sweep(at_point, overrides, points, workers))
        except ImportError as error:
            raise missing_extra(error, "sim") from error


def _own(args: argparse.Namespace, base: str, workers: Workers, overrides: dict[str, Any]) -> Rows:
    module = importlib.import_module(f"nova_green_sim.{base}.compare")
    return list(module.compare(args.scenario, overrides, args.report, workers))


def _site(args: argparse.Namespace, base: str, workers: Workers, overrides: dict[str, Any]) -> Rows:
    from nova_green_sim.site.compare import compare

    return compare(find_site_scenario(args.scenario, **overrides), args.report, workers)


def _cloud(args: argparse.Namespace, base: str, workers: Workers, overrides: dict[str, Any]) -> Rows:
    from nova_green_sim.cloud.compare import compare
    from nova_green_sim.cloud.savings_by_step import compare_steps

    # Naming policies asks for a row for each, even of a scenario that shows steps by default.
    steps = args.steps or (False if args.policy else None)
    scenario = find_scenario(args.scenario or base, steps=steps, **overrides)
    if scenario.steps:
        _refuse(args, ("decisions",), "logs one run, and cannot go with --steps")
        return compare_steps(scenario, args.report, workers)
    _refuse(args, (*TARIFF_FLAGS, *STEP_FLAGS), f"needs --steps, or the {PARASOL} scenario")
    return compare(scenario, args.report, args.decisions, workers)


class TraceShow(ShowOne):
    """Check a trace of VM requests or a log of batch jobs, and show its format and size."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("trace", type=Path, metavar="FILE", help="a trace, gzipped or not")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        fields = describe(parsed_args.trace)
        return tuple(fields), tuple(fields.values())
