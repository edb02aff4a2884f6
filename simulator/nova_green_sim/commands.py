"""`nova-green simulate` and `nova-green trace show`."""

import argparse
import importlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.cli.main import missing_extra
from nova_green.errors import InputError
from nova_green_sim.cpu_use import CpuUse, generate_cpu_use, read_cpu_use
from nova_green_sim.describe import describe
from nova_green_sim.output import check_output
from nova_green_sim.scenario import Scenario, find_scenario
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

COLUMNS = ("policy", "energy_kwh", "grid_kwh", "floor_kwh", "requests", "refused", "moves", "run_s")
REALISTIC_COLUMNS = ("wakes", "mean_hosts_on")
PLACEMENT_FLAGS = ("consolidate", "cpu_use", "decisions")
# Each has the name of a scenario's key.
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


def scenario_from(args: argparse.Namespace) -> Scenario:
    """For training, which knows only the ideal case."""
    scenario = _scenario(args)
    if scenario.base == PRODUCTION or scenario.consolidate:
        raise InputError(f"{scenario.name}: training takes neither {PRODUCTION} nor consolidate = true")
    if scenario.wake_time_s:
        raise InputError(f"{scenario.name}: wake_time_s is {scenario.wake_time_s}, but training needs 0")
    return scenario


def _scenario(args: argparse.Namespace, **overrides: Any) -> Scenario:
    return find_scenario(
        args.scenario or MIXED_FLEET,
        fleet=args.fleet,
        trace=args.trace,
        sleep=args.sleep,
        seed=args.seed,
        **overrides,
    )


def _cpu_use(scenario: Scenario) -> CpuUse:
    if scenario.cpu_use:
        print(f"CPU use is from {scenario.cpu_use}", file=sys.stderr)
        return read_cpu_use(scenario.cpu_use)
    print("CPU use is generated; give --cpu-use for a measured one", file=sys.stderr)
    return generate_cpu_use(np.random.default_rng(scenario.seed))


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
        parser.add_argument(
            "--wake-time",
            type=float,
            metavar="S",
            help="seconds to wake a host. Above 0, the controller's planner decides which hosts sleep "
            f"(default: 0, the ideal case; 300 in {PRODUCTION}, 15 in {PARASOL})",
        )
        parser.add_argument(
            "--consolidate", action="store_true", default=None, help="move VMs as the controller does"
        )
        parser.add_argument(
            "--cpu-use",
            type=Path,
            metavar="CSV",
            help=f"measured CPU use of VMs, for {PRODUCTION} (default: generated)",
        )
        parser.add_argument(
            "--decisions", type=Path, metavar="CSV", help="log one policy's placements and moves here"
        )
        parser.add_argument("--report", type=Path, metavar="HTML", help="write a page of charts here")
        add_site_arguments(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        if (base := base_of(parsed_args.scenario or MIXED_FLEET)) in OWN_INPUTS:
            return self._own(parsed_args, base)
        if base == PARASOL:
            _refuse(parsed_args, PLACEMENT_FLAGS, f"is for clouds of VMs, and not for {PARASOL}")
            return self._site(parsed_args)
        _refuse(parsed_args, SITE_FLAGS, f"needs the {PARASOL} scenario, or a file with base = '{PARASOL}'")
        return self._cloud(parsed_args)

    def _own(self, parsed_args: argparse.Namespace, base: str) -> tuple[Any, Any]:
        overrides = own_inputs(parsed_args, base) | {"policies": tuple(parsed_args.policy or ()) or None}
        try:
            module = importlib.import_module(f"nova_green_sim.{base}.compare")
            return as_listing(module.compare(parsed_args.scenario, overrides, parsed_args.report))
        except ImportError as error:
            raise missing_extra(error, "sim") from error

    def _site(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        policies = tuple(parsed_args.policy or ()) or None
        scenario = site_scenario_from(parsed_args, policies=policies, wake_time_s=parsed_args.wake_time)
        try:
            from nova_green_sim.site.compare import compare

            return as_listing(compare(scenario, parsed_args.report))
        except ImportError as error:
            raise missing_extra(error, "sim") from error

    def _cloud(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green_sim.controller import control_of
            from nova_green_sim.engine import world_of
            from nova_green_sim.floor import floor_kwh
            from nova_green_sim.placement_report import write_placement_report
            from nova_green_sim.production import production_world
            from nova_green_sim.run import find_policy, simulate, write_decisions
        except ImportError as error:
            raise missing_extra(error, "sim") from error

        scenario = _scenario(
            parsed_args,
            policies=tuple(parsed_args.policy or ()) or None,
            wake_time_s=parsed_args.wake_time,
            consolidate=parsed_args.consolidate,
            cpu_use=parsed_args.cpu_use,
        )
        if parsed_args.decisions:
            if len(scenario.policies) != 1:
                raise InputError("--decisions logs one policy: give exactly one --policy")
            check_output(parsed_args.decisions, scenario.files)
        if parsed_args.report:
            check_output(parsed_args.report, (*scenario.files, parsed_args.decisions))
        policies = [find_policy(name) for name in scenario.policies]
        fleet, trace = scenario.load()
        control, requests, production = (
            control_of(scenario, trace),
            len(trace.vcpus),
            scenario.base == PRODUCTION,
        )
        if production:
            world = production_world(fleet, trace, _cpu_use(scenario), scenario.sleep)
        else:
            world = world_of(fleet, trace, scenario.sleep)
        print(f"Simulating {requests} requests on {len(fleet.cpus)} hosts", file=sys.stderr)
        # The floor ignores memory, which is what fills overcommitted hosts.
        floor = None if production else round(floor_kwh(fleet, trace), 6)
        rows, outcomes = [], []
        for name, policy in zip(scenario.policies, policies, strict=True):
            outcome = simulate(world, policy, control, record=bool(parsed_args.report))
            outcomes.append(outcome)
            if parsed_args.decisions:
                write_decisions(parsed_args.decisions, world, outcome)
            # These scenarios have no generation of their own, so all energy is from the grid.
            energy = round(outcome.energy_kwh, 6)
            row = [
                name,
                energy,
                energy,
                floor,
                requests,
                outcome.refused,
                len(outcome.moves),
                round(outcome.run_s, 6),
            ]
            if outcome.mean_hosts_on is not None:
                row += [outcome.wakes, round(outcome.mean_hosts_on, 2)]
            rows.append(row + [round(outcome.overloaded_pct, 6)] * production)
        switching = REALISTIC_COLUMNS if control and control.switches_hosts else ()
        columns = COLUMNS + switching + ("overloaded_pct",) * production
        if parsed_args.report:
            write_placement_report(parsed_args.report, scenario, world, columns, rows, outcomes)
        return columns, rows


class TraceShow(ShowOne):
    """Check a trace of VM requests or a log of batch jobs, and show its format and size."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("trace", type=Path, metavar="FILE", help="a trace, gzipped or not")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        fields = describe(parsed_args.trace)
        return tuple(fields), tuple(fields.values())
