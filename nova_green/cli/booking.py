"""`nova-green booking create`, `list` and `delete`"""

import argparse
import time
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli import times
from nova_green.cli.base import table, warn_unless_acting
from nova_green.console import progress
from nova_green.errors import InputError
from nova_green.workflows.values import duration_s

COLUMNS = (
    "id",
    "name",
    "flavor",
    "count",
    "zone",
    "weekly",
    "time_zone",
    "next_start",
    "duration_s",
    "arrived",
    "problem",
)


class BookingCreate(ApiCommand, ShowOne):
    """Have hosts awake for a number of servers at a given time, once or every week."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("--flavor", required=True, help="Give the name of the servers' flavor.")
        parser.add_argument(
            "--count", required=True, type=int, metavar="N", help="Book capacity for N servers."
        )
        when = parser.add_mutually_exclusive_group(required=True)
        when.add_argument(
            "--at",
            metavar="TIME",
            help=f"Start once, at a time such as {times.EXAMPLES}. Give either this or --weekly.",
        )
        when.add_argument(
            "--weekly",
            metavar="'DAYS TIME'",
            help="Start every week, at a time such as `Mon 09:00` or `Mon-Fri 08:30`.",
        )
        times.add_time_zone_flag(parser)
        parser.add_argument(
            "--for",
            dest="duration",
            default="1h",
            metavar="DURATION",
            help="After each start, keep the capacity this long for servers that have not arrived yet. "
            "The default is 1h.",
        )
        parser.add_argument("--zone", metavar="AZ", help="Book the capacity in this availability zone.")
        parser.add_argument("--name", help="Give the booking a name, which you can use in place of its id.")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        body = {key: getattr(parsed_args, key) for key in ("flavor", "count", "zone", "name", "weekly")}
        try:
            body["duration_s"] = duration_s(parsed_args.duration)
        except ValueError as error:
            raise InputError(f"--for: {error}") from None
        if parsed_args.at is None:
            body["time_zone"] = times.time_zone_named(parsed_args.time_zone).key
        else:
            body["start"] = times.read_moment("--at", parsed_args.at, parsed_args.time_zone, time.time())
        answer = self.connect(parsed_args).create_booking(**body)
        warn_unless_acting(answer["controller"])
        progress("The controller checks the booking in its next cycles. `booking list` shows any problem.")
        return tuple(answer["booking"]), tuple(answer["booking"].values())


class BookingList(ApiCommand, Lister):
    """List the bookings, each with its next start and any problem."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.connect(parsed_args).bookings()
        warn_unless_acting(answer["controller"])
        for booking in answer["bookings"]:
            if not booking["checked"]:
                progress(f"The controller has not checked {booking['name'] or booking['id']} yet.")
        return table(COLUMNS, answer["bookings"], parsed_args.formatter)


class BookingDelete(ApiCommand, ShowOne):
    """Delete a booking. Hosts that were woken for it may then sleep again."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("booking", metavar="BOOKING", help="Give the booking's id or name.")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        booking = self.connect(parsed_args).delete_booking(parsed_args.booking)["booking"]
        return tuple(booking), tuple(booking.values())
