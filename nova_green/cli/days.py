"""A period on the command line. A month or a year stands for its first or its last day."""

import argparse
import calendar
import re

_MONTH_OR_YEAR = re.compile(r"(\d{4})(?:-(0[1-9]|1[0-2]))?")


def add_period_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--since",
        metavar="YYYY-MM-DD",
        help="Start with this day, month or year, in UTC. The default is the first day of the month.",
    )
    parser.add_argument(
        "--until",
        metavar="YYYY-MM-DD",
        help="End with this day, month or year, in UTC. The default is today.",
    )


def first_day(text: str | None) -> str | None:
    """The API checks whatever is not a month or a year."""
    if match := _MONTH_OR_YEAR.fullmatch(text or ""):
        return f"{match[1]}-{match[2] or '01'}-01"
    return text


def last_day(text: str | None) -> str | None:
    if match := _MONTH_OR_YEAR.fullmatch(text or ""):
        year, month = match[1], match[2] or "12"
        return f"{year}-{month}-{calendar.monthrange(int(year), int(month))[1]}"
    return text
