"""`nova-green curve fit`"""

import argparse
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.cli.base import table
from nova_green.errors import missing_extra
from nova_green.formats.choices import add_read_argument, from_flags


class CurveFit(Lister):
    """Fit each host's power curve (watts at 0%, 10%, ... 100% load) from a file of samples."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "samples",
            type=Path,
            metavar="SAMPLES.csv",
            help="Read the samples from this table, which has the columns time, host, load_pct and "
            "power_w, or a load and a power column for each host. It may be compressed with gzip.",
        )
        add_read_argument(
            parser,
            "Name a column, a unit or the time zone, as in power_w.column=watts, load_pct.unit=share or "
            "time_zone=Europe/Oslo. Repeat the option for each key.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green.curves.file import HostFit, fit_file
        except ImportError as error:
            raise missing_extra(error, "controller") from error
        fits = fit_file(parsed_args.samples, from_flags(parsed_args.read))
        return table(HostFit._fields, (fit._asdict() for fit in fits), parsed_args.formatter)
