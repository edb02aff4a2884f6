"""`nova-green simulate` and `nova-green trace show`."""

import argparse
import sys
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
from nova_green_sim.scenario import MIXED_FLEET, PRODUCTION, Scenario, find_scenario

COLUMNS = ("policy", "energy_kwh", "grid_kwh", "floor_kwh", "requests", "refused", "moves", "run_s")
REALISTIC_COLUMNS = ("wakes", "mean_hosts_on")


def add_scenario_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    """The inputs that simulating and training share."""
    add = parser.add_argument
    add("scenario", nargs="?", help=f"{MIXED_FLEET}, {PRODUCTION} or a TOML file (default: {default})")
    add("--fleet", type=Path, metavar="CSV", help="server models, their counts and their power curves")
    add("--trace", type=Path, metavar="FILE", help="requests for VMs (default: a generated week)")
    add("--no-sleep", dest="sleep", action="store_false", default=None, help="keep empty hosts awake")
    add("--seed", type=int, help="for all that is random (default: 0)")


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
    """Compare the energy of placement policies on a simulated cloud."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_scenario_arguments(parser, MIXED_FLEET)
        parser.add_argument(
            "--policy",
            action="append",
            metavar="NAME_OR_FILE",
            help="spread, pack, marginal, efficient, learned or an ONNX file; repeat it (default: all five)",
        )
        parser.add_argument(
            "--wake-time",
            type=float,
            metavar="S",
            help="seconds to wake a host. Above 0, the controller's planner decides which hosts sleep "
            f"(default: 0, the ideal case; 300 in {PRODUCTION})",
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
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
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
            # No scenario has its own generation, so all energy is from the grid.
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
