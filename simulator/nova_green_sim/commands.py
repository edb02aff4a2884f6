"""`nova-green simulate` and `nova-green trace show`."""

import argparse
from pathlib import Path
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.errors import missing_extra
from nova_green.formats import notes
from nova_green.formats.choices import Choices, add_read_argument, from_flags
from nova_green_sim.arguments import (
    add_control_arguments,
    add_scenario_arguments,
    add_site_arguments,
    as_listing,
)
from nova_green_sim.inputs.trace_summary import describe
from nova_green_sim.scenario_file import (
    MIXED_FLEET,
    MULTISITE,
    PARASOL,
    POOLS,
    QUEUE,
    base_of,
)
from nova_green_sim.scenarios import FAITHFUL, SCENARIOS, STEP_FLAGS, flag_name, overrides_for, refuse_flags
from nova_green_sim.sweep import Rows, points_of, sweep
from nova_green_sim.workers import add_worker_arguments, workers_from


class Simulate(Lister):
    """Compare the energy of policies on a simulated cloud, or on a site with sun and cooling."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_scenario_arguments(parser, MIXED_FLEET)
        parser.add_argument(
            "--policy",
            action="append",
            metavar="NAME_OR_FILE",
            help="a policy to simulate: a rule, learned for the shipped policy, or an ONNX file. "
            "The rules are spread, pack, marginal and efficient for a cloud of VMs; "
            f"fifo, lp and solar-rule for {PARASOL}; fcfs, sjf and round-robin for {QUEUE}; "
            f"and random and green-opt for {MULTISITE}. "
            f"The {POOLS} scenario takes only random, static, model, sarsa, hybrid and bound. "
            "Repeat the option to compare several policies (default: all that have a name)",
        )
        add_control_arguments(parser)
        parser.add_argument(
            "--decisions",
            type=Path,
            metavar="CSV",
            help="write the placements and moves of one policy to this file",
        )
        parser.add_argument("--report", type=Path, metavar="HTML", help="write a page of charts to this file")
        steps = parser.add_argument_group("what each step saves, in a cloud of VMs")
        steps.add_argument(
            "--steps",
            action="store_true",
            default=None,
            help="show what the weigher, sleep, consolidation and deferral each save, in kWh, money and CO2",
        )
        for key, text in STEP_FLAGS.items():
            steps.add_argument(flag_name(key), type=float, metavar="X", help=text)
        add_site_arguments(parser)
        parser.add_argument(
            flag_name(FAITHFUL),
            action="store_true",
            default=None,
            help=f"in {PARASOL}, run the controller's own planners for jobs and for sleep, and hold "
            "requests. This takes seconds for each day",
        )
        many = parser.add_argument_group("many runs")
        many.add_argument(
            "--seeds", type=int, metavar="N", help="repeat the comparison with N seeds, starting at --seed"
        )
        many.add_argument(
            "--sweep",
            action="append",
            default=[],
            metavar="KEY=A,B",
            help="repeat the comparison with each value of a scenario's key, "
            "such as activation.min_off_s=600,1800",
        )
        add_worker_arguments(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        points = points_of(parsed_args.sweep, parsed_args.seeds, parsed_args.seed)
        if len(points) > 1:
            refuse_flags(
                parsed_args, ("report", "decisions"), "is for one comparison, not for --seeds or --sweep"
            )
        name = parsed_args.scenario or MIXED_FLEET
        base = base_of(name)
        kind = SCENARIOS[base]
        overrides = overrides_for(parsed_args, base) | {"policies": tuple(parsed_args.policy or ()) or None}
        try:
            with workers_from(parsed_args) as workers:

                def compare(at_point: dict[str, Any]) -> Rows:
                    with notes.collecting():
                        return kind.compare(kind.load(name, **at_point), parsed_args, workers)

                return as_listing(sweep(compare, overrides, points, workers))
        except ImportError as error:
            raise missing_extra(error, "sim") from error


class TraceShow(ShowOne):
    """Check a trace of VM requests or a log of batch jobs, and show its format and size."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("trace", type=Path, metavar="FILE", help="the trace or log, which may be gzipped")
        add_read_argument(
            parser, "name a column or a unit, as in trace.ram_gb.column=memory or trace.ram_gb.unit=MB"
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        # The keys are those of `simulate`. With only one file, they may leave out its name.
        pairs = tuple(
            (key.removeprefix("trace."), value) for key, value in from_flags(parsed_args.read).pairs
        )
        fields = describe(parsed_args.trace, Choices(pairs, "trace."))
        return tuple(fields), tuple(fields.values())
