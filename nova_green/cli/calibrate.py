"""`nova-green curve calibrate`"""

import argparse
import warnings
from pathlib import Path
from typing import Any

from cliff.show import ShowOne

from nova_green.core.units import HOUR_S
from nova_green.errors import GreenError, InputError


class CurveCalibrate(ShowOne):
    """Measure the power curve of this empty compute host, by raising its CPU load from idle to full."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        for flag, metavar, noun in (("--config-file", "FILE", "file"), ("--config-dir", "DIR", "directory")):
            parser.add_argument(
                flag,
                dest="config",
                action="append",
                default=[],
                type=f"{flag}={{}}".format,  # one list, since their order matters
                metavar=metavar,
                help=f"Read Nova's configuration from this {noun}, as nova-compute does. You can repeat "
                "the flag. The default is the same as for nova-compute.",
            )
        parser.add_argument(
            "--step-time",
            type=float,
            default=30.0,
            metavar="S",
            help="Hold each of the 11 loads for this many seconds. The default is 30.",
        )
        parser.add_argument(
            "--busy-pct",
            type=float,
            default=10.0,
            metavar="PCT",
            help="Refuse to start if the host's CPU load is already above this percentage. The "
            "default is 10.",
        )
        parser.add_argument(
            "--out",
            type=Path,
            metavar="CSV",
            help="Save the samples in this file. The default is green-curve-HOST.csv under Nova's "
            "state_path.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        if not 0.1 <= parsed_args.step_time <= HOUR_S:
            raise InputError("--step-time must be from 0.1 to 3600 seconds")
        if not 0 <= parsed_args.busy_pct <= 100:
            raise InputError("--busy-pct must be from 0 to 100")
        try:
            # Nova's dependencies warn of their own deprecations, which would bury a one-line error.
            with warnings.catch_warnings(record=True):
                from nova_green.compute import calibration

                config, settings = calibration.read_config(parsed_args.config)
        except ImportError as error:
            raise GreenError(f"this command needs {error.name}: run it in Nova's environment") from error
        result = calibration.calibrate(
            config,
            settings,
            parsed_args.out or settings.curve_file.with_suffix(".csv"),
            parsed_args.step_time,
            parsed_args.busy_pct,
            progress=lambda line: print(line, file=self.app.stderr),
        )
        return tuple(result), tuple(result.values())
