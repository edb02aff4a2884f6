"""The base of the commands that log in to a cloud, whichever package they are in."""

import argparse
from typing import Any

from cliff.command import Command

from nova_green.client import Client, open_cloud


def add_cloud_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--os-cloud",
        metavar="NAME",
        help="the entry of clouds.yaml to log in with (default: OS_CLOUD, or the OS_* variables)",
    )


class ApiCommand(Command):
    may_import_numpy = True  # and onnxruntime; `openstack` must stay free of both

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        self.add_login_flags(parser)
        parser.add_argument(
            "--endpoint",
            metavar="URL",
            help="the URL of nova-green-api (default: the one in keystone's catalogue)",
        )
        return parser

    def add_login_flags(self, parser: argparse.ArgumentParser) -> None:
        add_cloud_option(parser)

    def connect(self, parsed_args: argparse.Namespace) -> Client:
        return Client(open_cloud(parsed_args.os_cloud), parsed_args.endpoint)
