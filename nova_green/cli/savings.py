"""`nova-green savings` and `host energy`"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.accounts.groupings import GROUPINGS
from nova_green.api_command import ApiCommand
from nova_green.cli.base import table
from nova_green.cli.days import add_period_flags, first_day, last_day
from nova_green.console import progress
from nova_green.formats.atomic_write import check_output
from nova_green.report.savings import write_savings_report

IN_A_TABLE = {
    "baseline_kwh": 1,
    "used_kwh": 1,
    "saved_kwh": 1,
    "saved_low_kwh": 1,
    "saved_high_kwh": 1,
    "saved_money": 2,
    "saved_co2_kg": 1,
    "metered_share": 2,
    "would_save_kwh": 1,
}
HOUR_COLUMNS = (
    "hour",
    "energy_kwh",
    "metered_kwh",
    "estimated_kwh",
    "on_s",
    "switching_s",
    "off_s",
    "load_pct",
)


class Savings(ApiCommand, Lister):
    """Show what was saved against stock Nova with every host on, in kWh, money and CO2."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_period_flags(parser)
        parser.add_argument(
            "--by",
            choices=GROUPINGS,
            default="day",
            help="Show a row for each day, month, zone or cause. The default is `day`.",
        )
        parser.add_argument("--zone", metavar="AZ", help="Count only this availability zone.")
        parser.add_argument("--report", type=Path, metavar="FILE", help="Also write a report in HTML.")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        by, report = parsed_args.by, parsed_args.report
        if report:
            check_output(report, ())
        since, until = first_day(parsed_args.since), last_day(parsed_args.until)
        client = self.connect(parsed_args)
        replies: dict[str, Any] = {
            one: client.savings(by=one, since=since, until=until, zone=parsed_args.zone)
            for one in (GROUPINGS if report else [by])
        }
        if report:
            write_savings_report(report, replies)
        answer, rows = replies[by], replies[by]["savings"]
        for line in (*_summary(answer), *answer["notes"]):
            progress(line)
        if parsed_args.formatter != "table":
            rows = [row | {"currency": answer["currency"]} for row in rows]
            return table(list(rows[0]) if rows else (by, *IN_A_TABLE), rows, parsed_args.formatter)
        shown = [name for name in IN_A_TABLE if name == "saved_kwh" or any(row[name] for row in rows)]
        for row in rows:
            row |= {name: row[name] and round(row[name], IN_A_TABLE[name]) for name in shown}
        return table((by, *shown), rows, parsed_args.formatter)


def _summary(answer: Mapping[str, Any]) -> list[str]:
    if not (total := answer["total"]):
        return []

    def amounts(prefix: str) -> str:
        units = {"kwh": "kWh", "money": answer["currency"], "co2_kg": "kg of CO2"}
        known = {unit: total[f"{prefix}_{key}"] for key, unit in units.items()}
        return ", ".join(f"{value:z,.2f} {unit}" for unit, value in known.items() if value is not None)

    low_kwh, high_kwh = total["saved_low_kwh"], total["saved_high_kwh"]
    lines = [
        f"Saved from {answer['since']} to {answer['until']}: {amounts('saved')}.",
        f"The true saving is probably between {low_kwh:z,.2f} and {high_kwh:z,.2f} kWh. "
        f"{total['metered_share']:.0%} of the energy was metered.",
    ]
    if low_kwh <= 0 <= high_kwh:
        lines.append("That interval includes zero, so no saving has been shown.")
    if total["would_save_kwh"]:
        lines.append(f"Apart from that, advise and shadow modes would have saved {amounts('would_save')}.")
    return lines


class HostEnergy(ApiCommand, Lister):
    """Show a host's energy in each hour of a day, and how much of it was metered."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("host", metavar="HOST", help="Give the host's name in Nova.")
        parser.add_argument(
            "--day", metavar="YYYY-MM-DD", help="Show this day, in UTC. The default is today."
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        answer = self.connect(parsed_args).host_energy(parsed_args.host, day=first_day(parsed_args.day))
        if not answer["hours"]:
            progress(f"There is no data for {answer['host']} on {answer['day']}.")
        return table(HOUR_COLUMNS, answer["hours"], parsed_args.formatter)
