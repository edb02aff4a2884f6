"""`nova-green inventory import`"""

import argparse
import os
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.api_command import add_cloud_option
from nova_green.cli.base import table
from nova_green.client import get_json, open_cloud
from nova_green.console import progress
from nova_green.drivers.power.importing import Entry
from nova_green.errors import GreenError, InputError, missing_extra
from nova_green.formats.atomic_write import check_output
from nova_green.formats.choices import add_read_argument, from_flags

COLUMNS = ("name", "host", "result", "detail")
# Each of these flags has a meaning with some sources only.
SOURCES_OF_FLAG = {
    "clouds_file": ("from_ironic",),
    "driver": ("from_ansible", "from_csv"),
    "group": ("from_ansible",),
    "read": ("from_csv",),
}


class InventoryImport(Lister):
    """Write a checked BMC inventory from Ironic, an Ansible inventory or a table. No password is copied."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument(
            "--from-ironic",
            metavar="CLOUD_OR_URL",
            help="Take the nodes of the Ironic in this entry of clouds.yaml, or at this URL.",
        )
        source.add_argument(
            "--from-ansible",
            type=Path,
            action="append",
            metavar="PATH",
            help="Take the hosts of this Ansible inventory, a file or a directory. Repeat it to add another.",
        )
        source.add_argument(
            "--from-csv",
            type=Path,
            metavar="FILE",
            help="Take the rows of this table, such as NetBox exports.",
        )
        parser.add_argument(
            "--output", type=Path, required=True, metavar="FILE", help="Write this inventory."
        )
        parser.add_argument("--force", action="store_true", help="Replace the output file if it exists.")
        parser.add_argument(
            "--username", metavar="NAME", help="Log in to every BMC, or to Ironic's URL, as this user."
        )
        password = parser.add_mutually_exclusive_group()
        password.add_argument(
            "--password-file",
            type=Path,
            metavar="FILE",
            help="Refer to this file for the password. For BMCs, {host} in it stands for each host's name.",
        )
        password.add_argument(
            "--password-env", metavar="NAME", help="Refer to this variable for the password."
        )
        parser.add_argument(
            "--ca-file", type=Path, metavar="FILE", help="Trust the certificates in this file."
        )
        parser.add_argument(
            "--clouds-file", type=Path, metavar="FILE", help="Find Ironic's cloud in this clouds.yaml."
        )
        parser.add_argument(
            "--driver", choices=("redfish", "ipmi"), help="Use this driver, unless a row names its own."
        )
        parser.add_argument("--group", metavar="NAME", help="Take only the hosts of this Ansible group.")
        add_read_argument(parser, "Name a column, as in host.column=Asset or address.column=Management.")
        add_cloud_option(parser)
        parser.add_argument(
            "--no-nova",
            action="store_true",
            help="Keep the source's names, and do not ask Nova for its hosts.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        from nova_green.drivers.power.importing import matching, writing

        output = parsed_args.output
        _check_arguments(parsed_args)
        shared = _shared_keys(parsed_args)
        try:
            entries = _read_source(parsed_args, shared)
        except ImportError as error:
            raise missing_extra(error, "controller") from error
        nova_hosts = _nova_hosts(parsed_args)
        entries = writing.checked(matching.with_hosts(entries, nova_hosts), shared, output.absolute().parent)
        tables = {entry.host: entry.keys for entry in entries if not entry.problem}
        if not tables:
            reasons = "".join(f"\n  {entry.name}: {entry.problem}" for entry in entries)
            raise InputError(f"no host can be imported, so {output} was not written{reasons}")
        writing.write_inventory(output, tables)
        progress(f"Wrote {len(tables)} of {len(entries)} machines to {output}. No BMC was contacted.")
        missing = sorted(set(nova_hosts or ()) - {entry.host for entry in entries})
        rows = [
            *map(_row, entries),
            *((None, host, "missing", "it is not in the source") for host in missing),
        ]
        return table(COLUMNS, (dict(zip(COLUMNS, row, strict=True)) for row in rows), parsed_args.formatter)


def _check_arguments(args: argparse.Namespace) -> None:
    for flag, sources in SOURCES_OF_FLAG.items():
        if getattr(args, flag) and not any(getattr(args, source) for source in sources):
            raise InputError(f"--{flag} needs --{' or --'.join(sources)}".replace("_", "-"))
    has_password = bool(args.password_file or args.password_env)
    if not args.from_ironic and not has_password:
        raise InputError(
            "give --password-file or --password-env, because no password is copied from the source"
        )
    is_basic_login = "://" in (args.from_ironic or "") and args.username and has_password
    if args.from_ironic and (args.username or has_password) and not is_basic_login:
        raise InputError("Ironic's URL takes both --username and a password, and a cloud takes neither")
    check_output(
        args.output, [args.from_csv, args.password_file, args.clouds_file, *(args.from_ansible or ())]
    )
    if args.output.exists() and not args.force:
        raise InputError(f"{args.output}: exists already: give another name, or --force to replace it")


def _shared_keys(args: argparse.Namespace) -> dict[str, str]:
    keys = {"username": args.username, "password_env": args.password_env}
    # In the inventory, a relative path would start at another directory.
    for key in ("password_file", "ca_file", "clouds_file"):
        keys[key] = getattr(args, key) and os.path.abspath(getattr(args, key))
    if args.from_ironic:
        keys["address" if "://" in args.from_ironic else "cloud"] = args.from_ironic
        keys["auth"] = args.username and "http_basic"
    return {key: value for key, value in keys.items() if value}


def _read_source(args: argparse.Namespace, shared: dict[str, str]) -> list[Entry]:
    from nova_green.drivers.power.importing import from_ansible, from_csv, from_ironic

    if args.from_ansible:
        return from_ansible.read_ansible(args.from_ansible, args.group or "all", args.driver, args.username)
    if args.from_csv:
        return from_csv.read_csv(args.from_csv, from_flags(args.read), args.driver)
    return from_ironic.read_ironic(shared)


def _nova_hosts(args: argparse.Namespace) -> set[str] | None:
    if args.no_nova or not (args.os_cloud or os.environ.get("OS_CLOUD") or os.environ.get("OS_AUTH_URL")):
        progress("The names were not compared with Nova's hosts. With a login, such as --os-cloud, they are.")
        return None
    try:
        listing = get_json(open_cloud(args.os_cloud), "compute", "/os-services", {"binary": "nova-compute"})
    except GreenError as error:
        raise GreenError(f"{error}. Give --os-cloud for the cloud that has Nova, or --no-nova") from error
    return {service["host"] for service in listing["services"]}


def _row(entry: Entry) -> tuple[str | None, ...]:
    if entry.problem:
        return entry.name, entry.host or None, "left out", entry.problem
    place = entry.keys.get("node") or entry.keys["address"]
    return entry.name, entry.host, "written", f"{entry.keys['driver']} {place}"
