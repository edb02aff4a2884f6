"""`nova-green curve fit`"""

import argparse
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.cli.base import table
from nova_green.errors import missing_extra


class CurveFit(Lister):
    """Fit each host's power curve (watts at 0%, 10%, ... 100% load) from a file of samples."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "samples",
            type=Path,
            metavar="SAMPLES.csv",
            help="Read the samples from this table, which has the columns time, host, load_pct and "
            "power_w. It may be compressed with gzip.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green.curves.file import HostFit, fit_file
        except ImportError as error:
            raise missing_extra(error, "controller") from error
        fits = fit_file(parsed_args.samples)
        return table(HostFit._fields, (fit._asdict() for fit in fits), parsed_args.formatter)
