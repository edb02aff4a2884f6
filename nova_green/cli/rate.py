"""`nova-green rate set`, `list` and `delete`"""

import argparse
from collections.abc import Mapping
from typing import Any

from cliff.lister import Lister

from nova_green.api_command import ApiCommand
from nova_green.cli.base import table
from nova_green.cli.days import first_day
from nova_green.errors import InputError

KINDS = {"price": "price_per_kwh", "carbon": "carbon_g_per_kwh", "pue": "pue"}


class RateList(ApiCommand, Lister):
    """List the prices, carbon factors and PUEs that `savings` and `usage` apply."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        return _table(self.connect(parsed_args).rates(), parsed_args.formatter)


class RateSet(ApiCommand, Lister):
    """Set a price, a carbon factor or a PUE. It holds from a day, which may be past, until the next one."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_key_flags(parser)
        add = parser.add_argument
        add("--price", type=float, metavar="AMOUNT", help="Set the price of one kWh.")
        add("--currency", metavar="CODE", help="Name the currency, such as EUR. The first price needs it.")
        add("--carbon", type=float, metavar="GRAMS", help="Set the grams of CO2 for each kWh.")
        add("--pue", type=float, help="Multiply money and CO2 by this, for the overhead of the building.")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        body = {kind: getattr(parsed_args, flag) for flag, kind in KINDS.items()}
        if all(value is None for value in body.values()):
            raise InputError("give at least one of --price, --carbon and --pue")
        since = first_day(parsed_args.since) or ""
        answer = self.connect(parsed_args).set_rate(
            since, zone=parsed_args.zone, currency=parsed_args.currency, **body
        )
        return _table(answer, parsed_args.formatter)


class RateDelete(ApiCommand, Lister):
    """Delete a price, a carbon factor or a PUE. The one before it then holds for longer."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("kind", choices=KINDS, help="Give the kind of rate.")
        _add_key_flags(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        kind, since = KINDS[parsed_args.kind], first_day(parsed_args.since) or ""
        answer = self.connect(parsed_args).delete_rate(kind, since, zone=parsed_args.zone)
        return _table(answer, parsed_args.formatter)


def _add_key_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--since", required=True, metavar="YYYY-MM-DD", help="Give the rate's first day, in UTC."
    )
    parser.add_argument("--zone", metavar="AZ", help="The rate is of this availability zone alone.")


def _table(answer: Mapping[str, Any], formatter: str) -> tuple[Any, Any]:
    units = {"price": f"{answer['currency']}/kWh", "carbon": "g/kWh", "pue": ""}
    words = {kind: word for word, kind in KINDS.items()}
    rows = [
        rate | {"kind": words[rate["kind"]], "unit": units[words[rate["kind"]]]} for rate in answer["rates"]
    ]
    return table(("kind", "zone", "since", "value", "unit"), rows, formatter)
