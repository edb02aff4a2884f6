"""The flags that choose a project, and the lists of what projects own."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from nova_green.cli import names
from nova_green.cli.base import add_long_flag, with_project_column
from nova_green.client import Client, Json
from nova_green.errors import InputError

ONLY_ADMINS = "By default, only an admin may do this."


def add_project_flags(parser: argparse.ArgumentParser, purpose: str, group: Any = None) -> None:
    """`group` holds the flags that exclude `--project`."""
    (group or parser).add_argument(
        "--project", metavar="PROJECT", help=f"{purpose} Give its name or id. {ONLY_ADMINS}"
    )
    parser.add_argument(
        "--project-domain",
        metavar="DOMAIN",
        help="Look for the name of --project in this domain. Give its name or id.",
    )


def add_lookup_flags(parser: argparse.ArgumentParser, kind: str) -> None:
    add_project_flags(parser, f"Look for the {kind} in this project instead of yours.")


def add_list_flags(parser: argparse.ArgumentParser, kind: str) -> None:
    whose = parser.add_mutually_exclusive_group()
    whose.add_argument(
        "--all-projects", action="store_true", help=f"List the {kind}s of all projects. {ONLY_ADMINS}"
    )
    add_project_flags(parser, f"List the {kind}s of this project instead of yours.", whose)
    add_long_flag(parser)


def chosen_project(client: Client, args: argparse.Namespace) -> str | None:
    """The id of `--project`, or None without that flag."""
    if args.project:
        return names.project_id(client, args.project, args.project_domain)
    if args.project_domain:
        raise InputError("--project-domain needs --project")
    return None


def read_list(
    client: Client, kind: str, project: str | None, every: bool, fetch: Callable[..., Json], **query: object
) -> Json:
    if project:
        return names.in_project(client, kind, project, fetch, **query)
    return fetch(all_projects=every, **query)


def list_columns(args: argparse.Namespace, usual: tuple[str, ...], long: Sequence[str]) -> tuple[str, ...]:
    """Those of `--long` come last, for programs that read columns by their place."""
    columns = with_project_column(usual, args.all_projects or args.long)
    return (*columns, *long) if args.long else columns
