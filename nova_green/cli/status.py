"""`nova-green status`"""

import argparse
import os
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cliff.lister import Lister
from oslo_config import cfg

from nova_green import conf as options
from nova_green.api_command import ApiCommand
from nova_green.cli.base import Shown, table
from nova_green.cli.config_files import read_config
from nova_green.conf import nova_weighers
from nova_green.conf.spelling import name_mistakes
from nova_green.errors import GreenError, InputError, missing_extra
from nova_green.policy.source import policy_path, read_digest

if TYPE_CHECKING:
    from nova_green.cli.status_checks import Evidence

PLACEMENT_CONF = Path("/etc/placement/placement.conf")
DETAILS_WIDTH = 80


class Status(ApiCommand, Lister):
    """Check the installation for common mistakes.

    As with nova-status, the exit status is 0 for success, 1 for a warning, and 2 for a failure.
    """

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add(
            "--nova-conf",
            action="append",
            default=[],
            metavar="FILE",
            help="Check this nova.conf of a scheduler. Repeat the flag if that scheduler reads "
            "several files.",
        )
        add(
            "--placement-conf",
            metavar="FILE",
            help=f"Check this placement.conf. The default is {PLACEMENT_CONF}, if it can be read.",
        )
        add(
            "--policy",
            metavar="FILE",
            help="Check that every scheduler has loaded the placement policy in this file.",
        )
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        super().run(parsed_args)
        return self._exit_status

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green.cli import status_checks
        except ImportError as error:
            raise missing_extra(error, "client") from error
        evidence = status_checks.Evidence()
        if parsed_args.policy:
            evidence.expected_policy = self._digest(policy_path(parsed_args.policy, "placement"))
        _read_files(evidence, parsed_args)
        status_checks.ask_cloud(evidence, lambda: self.connect(parsed_args))
        results = status_checks.run_checks(evidence)
        self._exit_status = int(max(result.code for result in results.values()))
        rows = [
            {
                "check": name,
                "result": result.code.name.lower(),
                "details": _shown(result.details, parsed_args.formatter),
            }
            for name, result in results.items()
        ]
        return table(("check", "result", "details"), rows, parsed_args.formatter)

    def _digest(self, path: Path) -> str:
        """Where the policy can be run, a file that a scheduler would refuse is refused here too."""
        if not (self.may_import_numpy and find_spec("onnxruntime")):
            return read_digest(path, "placement")
        from nova_green.policy.file import load_policy

        return load_policy(path, "placement").digest


def _shown(details: str | None, formatter: str) -> Any:
    return Shown(details, textwrap.fill(details or "", DETAILS_WIDTH)) if formatter == "table" else details


def _read_files(evidence: "Evidence", args: argparse.Namespace) -> None:
    if args.nova_conf:
        conf, name = read_config(args.nova_conf), ", ".join(args.nova_conf)
        evidence.name_mistakes = [mistake.text for mistake in name_mistakes(conf)]
        nova_weighers.register_stand_ins(conf)
        try:
            options.require(conf, options.green)
            evidence.settings[name] = nova_weighers.settings_in(conf)
        except (cfg.Error, GreenError) as error:
            raise InputError(f"{name}: {error}") from error
    if path := args.placement_conf or (os.access(PLACEMENT_CONF, os.R_OK) and str(PLACEMENT_CONF)):
        conf = read_config([path])
        conf.register_opt(cfg.IntOpt("allocation_conflict_retry_count", default=10), group="placement")
        try:
            evidence.retry_counts[path] = conf.placement.allocation_conflict_retry_count
        except cfg.Error as error:
            raise InputError(f"{path}: {error}") from error
