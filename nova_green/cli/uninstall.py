"""`nova-green uninstall prepare` and `uninstall finish`"""

import argparse
import time
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.api_command import ApiCommand, add_cloud_option
from nova_green.cli.base import seconds, warn_unless_acting
from nova_green.cli.config_files import read_config
from nova_green.cli.maintenance import DEFAULT_TIMEOUT_S, POLL_S
from nova_green.client import Unavailable
from nova_green.console import progress
from nova_green.errors import GreenError, missing_extra


def _listed(left: dict[str, int]) -> str:
    return ", ".join(f"{count} {what.replace('_', ' ')}" for what, count in left.items() if count)


class UninstallPrepare(ApiCommand, ShowOne):
    """Prepare to uninstall: end all jobs and pools, remove trusts, unshelve members and wake all hosts."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "--yes",
            action="store_true",
            help="Make the changes. Without this flag, the command only shows what it would undo.",
        )
        parser.add_argument(
            "--timeout",
            type=seconds,
            default=DEFAULT_TIMEOUT_S,
            metavar="S",
            help="Fail if something is still left after this many seconds. The default is "
            f"{DEFAULT_TIMEOUT_S:g}.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        client = self.connect(parsed_args)
        state = client.advance_removal() if parsed_args.yes else client.removal()
        warn_unless_acting(state["controller"])
        deadline_s, last_left = time.monotonic() + parsed_args.timeout, ""
        while parsed_args.yes and not state["done"]:
            if time.monotonic() >= deadline_s:
                raise GreenError(
                    f"this is still left after {parsed_args.timeout:g} s: {_listed(state['left'])}"
                )
            if _listed(state["left"]) != last_left:
                last_left = _listed(state["left"])
                progress(f"Waiting for {last_left}")
            time.sleep(POLL_S)
            try:
                state = client.advance_removal()
            except Unavailable as error:
                progress(str(error))
        progress(
            "Now stop the controller and the API, and run `nova-green uninstall finish`."
            if state["done"]
            else "Nothing was changed. With --yes, waiting jobs are cancelled and pools are deleted. "
            "Running servers are kept."
        )
        fields = {"done": state["done"], **state["left"]}
        return tuple(fields), tuple(fields.values())


class UninstallFinish(Lister):
    """Delete nova-green's aggregate and its queues on the brokers. Stop the controller first."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "--config-file",
            action="append",
            required=True,
            metavar="FILE",
            help="Read the controller's configuration from this file. You can repeat the flag.",
        )
        add_cloud_option(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green.cli.rescue import gateway_for
            from nova_green.controller.rpc.uninstall import remove_queues_and_aggregate
        except ImportError as error:
            raise missing_extra(error, "controller") from error
        conf = read_config(parsed_args.config_file)
        removed = remove_queues_and_aggregate(conf, gateway_for(conf, parsed_args.os_cloud))
        if not removed:
            progress("There was nothing left to remove.")
        return ("removed", "where"), removed
