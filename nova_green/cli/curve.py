"""`nova-green curve fit`"""

import argparse
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.errors import missing_extra


class CurveFit(Lister):
    """Fit each host's power curve (watts at 0%, 10%, ... 100% load) from a file of samples."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "samples",
            type=Path,
            metavar="SAMPLES.csv",
            help="a table with the columns time, host, load_pct and power_w, gzipped or not",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green.curves.file import HostFit, fit_file
        except ImportError as error:
            raise missing_extra(error, "controller") from error
        fits = fit_file(parsed_args.samples)
        if parsed_args.formatter == "csv":
            # A spreadsheet would run such a name as a formula.
            fits = [fit._replace(host=f"'{fit.host}") if fit.host[0] in "=+-@" else fit for fit in fits]
        return HostFit._fields, fits
