"""`nova-green config check`"""

import argparse
import textwrap
from typing import Any

from cliff.lister import Lister

from nova_green.cli.base import Shown, seconds, table
from nova_green.conf.reloading import add_file_flags
from nova_green.errors import missing_extra

TIMEOUT_S = 60.0
DETAILS_WIDTH = 80


class ConfigCheck(Lister):
    """Check configuration files, and the database, Nova and the BMCs that they name. It changes nothing.

    It reads the controller's default files unless you name others. The exit status is 1 if a check fails.
    """

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_file_flags(parser)
        parser.add_argument(
            "--timeout",
            type=seconds,
            default=TIMEOUT_S,
            metavar="S",
            help="Wait this many seconds for the database, for Nova, and for all BMCs together. The default "
            f"is {TIMEOUT_S:g}.",
        )
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        super().run(parsed_args)
        return int(self._has_failed)

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green.cli import config_checks
        except ImportError as error:
            raise missing_extra(error, "controller") from error
        findings = list(config_checks.run_checks(parsed_args.file_flags, parsed_args.timeout))
        self._has_failed = any(one.result == config_checks.FAILURE for one in findings)
        rows = [one._asdict() for one in findings]
        if parsed_args.formatter == "table":
            for row in rows:
                row["details"] = Shown(row["details"], textwrap.fill(row["details"], DETAILS_WIDTH))
        return table(config_checks.Finding._fields, rows, parsed_args.formatter)
