"""`nova-green usage`"""

import argparse
from typing import Any

from cliff.lister import Lister

from nova_green.api_command import ApiCommand
from nova_green.cli.base import table
from nova_green.console import progress

KEYS = {"project": ("project_id",), "server": ("server", "project_id"), "host": ("host",)}


class Usage(ApiCommand, Lister):
    """Show the metered energy and its carbon emissions, by project, server or host."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add(
            "--by",
            choices=KEYS,
            help="Show a row for each project, server or host. The default is `project` with "
            "--all-projects, and otherwise `server`.",
        )
        add(
            "--since",
            metavar="YYYY-MM-DD",
            help="Start with this day, in UTC. The default is the first day of the month.",
        )
        add("--until", metavar="YYYY-MM-DD", help="End with this day, in UTC. The default is today.")
        whose = parser.add_mutually_exclusive_group()
        whose.add_argument(
            "--all-projects",
            action="store_true",
            help="Show the whole cloud. By default, only an admin may do this.",
        )
        whose.add_argument(
            "--project",
            metavar="ID",
            help="Show this project instead of yours. By default, only an admin may do this.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        by = parsed_args.by or ("project" if parsed_args.all_projects else "server")
        query = {
            "by": by,
            "since": parsed_args.since,
            "until": parsed_args.until,
            "project_id": parsed_args.project,
        }
        whole = parsed_args.all_projects or (by == "host" and not parsed_args.project)
        pages = list(self.connect(parsed_args).pages("usage", all_projects=whole, **query))
        rows = [row for page in pages for row in page["usage"]]
        energy_kwh, co2_kg, rated_kwh, partial_kwh = (
            sum(row[key] for row in rows) for key in ("energy_kwh", "co2_kg", "rated_kwh", "partial_kwh")
        )
        carbon = f" and {co2_kg:.3f} kg of CO2" if rated_kwh else ""
        progress(
            f"{energy_kwh:.3f} kWh{carbon} were metered from {pages[0]['since']} to {pages[0]['until']}."
        )
        if rated_kwh < 0.999 * energy_kwh:
            progress(
                f"The carbon of {energy_kwh - rated_kwh:.3f} kWh is unknown: it needs a site's "
                "carbon signal, or [green_controller] carbon_g_per_kwh."
            )
        if partial_kwh:
            progress(
                f"{partial_kwh:.3f} kWh are from meters such as RAPL, which cover only part of a machine."
            )
        for row in rows:
            row |= {key: row[key] or "(empty hosts)" for key in KEYS[by]}
            row |= {
                "energy_kwh": round(row["energy_kwh"], 6),
                "co2_kg": round(row["co2_kg"], 6) if row["rated_kwh"] else None,
            }
        rows.sort(key=lambda row: -row["energy_kwh"])
        return table((*KEYS[by], "energy_kwh", "co2_kg"), rows, parsed_args.formatter)
