"""`nova-green rescue`"""

import argparse
import os
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green import conf as options
from nova_green.api_command import add_cloud_option
from nova_green.cli.base import seconds, table
from nova_green.cli.config_files import read_config
from nova_green.client import open_cloud
from nova_green.console import progress
from nova_green.errors import GreenError, InputError, missing_extra

# Nova's default `graceful_shutdown_timeout`, for most of which a stopping nova-compute may still report.
SETTLE_S = 180.0


class Rescue(Lister):
    """Wake and enable every host that nova-green put to sleep, without its database, broker or services."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "--inventory",
            type=Path,
            metavar="FILE",
            help="the file that lists the BMCs (default: [green_activation] inventory in --config-file)",
        )
        parser.add_argument(
            "--config-file",
            action="append",
            default=[],
            metavar="FILE",
            help="the controller's configuration file, which gives the inventory, the after-wake commands "
            "and the [green_nova] credentials",
        )
        add_cloud_option(parser)
        parser.add_argument(
            "--dry-run", action="store_true", help="read the state from Nova and the BMCs, but change nothing"
        )
        parser.add_argument(
            "--timeout",
            type=seconds,
            metavar="S",
            help="seconds to wait for a host (default: [green_activation] wake_timeout_s)",
        )
        parser.add_argument(
            "--settle",
            type=seconds,
            default=SETTLE_S,
            metavar="S",
            help=f"seconds to watch a host that is on, in case it is still shutting down "
            f"(default: {SETTLE_S:g})",
        )
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        super().run(parsed_args)
        if self._not_in_service:
            raise GreenError(f"not back in service: {', '.join(self._not_in_service)}")
        return 0

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green.controller.sleep import rescue
            from nova_green.controller.sleep.hooks import run_hooks
            from nova_green.drivers.power.inventory import load_inventory
        except ImportError as error:
            raise missing_extra(error, "controller") from error
        conf = read_config(parsed_args.config_file)
        options.register(conf, options.activation)
        settings = conf.green_activation
        inventory = parsed_args.inventory or settings.inventory
        if not inventory:
            raise InputError("give --inventory, or a --config-file that sets [green_activation] inventory")
        timeout_s = settings.wake_timeout_s if parsed_args.timeout is None else parsed_args.timeout
        commands, command_timeout_s = settings.after_wake_command, settings.command_timeout_s
        gateway = gateway_for(conf, parsed_args.os_cloud)
        bmcs = load_inventory(Path(inventory))
        try:
            outcomes = rescue.Rescue(
                gateway,
                bmcs,
                lambda host: run_hooks(commands, host, command_timeout_s),
                rescue.Timing(timeout_s, parsed_args.settle),
                progress,
            ).run(parsed_args.dry_run)
        finally:
            for bmc in bmcs.values():
                bmc.close()
        if not outcomes:
            progress("No host is disabled by nova-green.")
        self._not_in_service = [outcome.host for outcome in outcomes if outcome.result == rescue.LEFT]
        return table(rescue.Outcome._fields, (one._asdict() for one in outcomes), parsed_args.formatter)


def gateway_for(conf: Any, cloud_name: str | None) -> Any:
    """With the operator's own credentials if any are set, else with the controller's."""
    from nova_green.controller.cloud.gateway import Gateway, open_gateway

    is_chosen = cloud_name or os.environ.get("OS_CLOUD") or os.environ.get("OS_AUTH_URL")
    if not is_chosen and (gateway := open_gateway(conf)):
        return gateway
    cloud = open_cloud(cloud_name)
    return Gateway(cloud.get_session(), cloud.get_interface(), cloud.get_region_name() or None)
