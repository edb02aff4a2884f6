"""`nova-green usage`"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

from cliff.lister import Lister

from nova_green.api_command import ApiCommand
from nova_green.cli import days, projects
from nova_green.cli.base import table
from nova_green.console import progress

KEYS = {"project": ("project_id",), "server": ("server", "project_id"), "host": ("host",)}
SUMMED = (
    "energy_kwh",
    "metered_kwh",
    "shared_kwh",
    "partial_kwh",
    "co2_kg",
    "rated_kwh",
    "cost",
    "priced_kwh",
)
ALMOST_ALL = 0.999


class Usage(ApiCommand, Lister):
    """Show the energy, its cost and its carbon emissions, by project, server or host."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add(
            "--by",
            choices=KEYS,
            help="Show a row for each project, server or host. The default is `project` with "
            "--all-projects, and otherwise `server`.",
        )
        days.add_period_flags(parser)
        add(
            "--period",
            choices=("total", "month", "day"),
            help="Show rows for each month or day. The default is one total for the whole time.",
        )
        add(
            "--share",
            choices=("none", "reserved", "use"),
            help="Share out the energy of empty and sleeping hosts by the vCPUs that are `reserved`, or by "
            "each server's own `use`. The default is `none`, which leaves it with nobody.",
        )
        whose = parser.add_mutually_exclusive_group()
        whose.add_argument(
            "--all-projects",
            action="store_true",
            help="Show the whole cloud. By default, only an admin may do this.",
        )
        projects.add_project_flags(parser, "Show this project instead of yours.", whose)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        by: Any = parsed_args.by or ("project" if parsed_args.all_projects else "server")
        parsed_args.since, parsed_args.until = (
            days.first_day(parsed_args.since),
            days.last_day(parsed_args.until),
        )
        client = self.connect(parsed_args)
        answer = client.usage(
            by=by,
            since=parsed_args.since,
            until=parsed_args.until,
            period=parsed_args.period,
            share=parsed_args.share,
            project_id=projects.chosen_project(client, parsed_args),
            all_projects=parsed_args.all_projects or (by == "host" and not parsed_args.project),
        )
        rows = answer["usage"]
        for sentence in (*_on_the_days(answer, rows, parsed_args), *_on_the_sums(answer, rows)):
            progress(sentence)
        rows.sort(key=lambda row: (row.get("period", ""), -row["energy_kwh"]))
        # Those of 0.1.0 come first, for programs that read columns by their place.
        columns = [*KEYS[by], "energy_kwh", "co2_kg", "cost", "currency", "metered_pct"]
        columns += ["shared_kwh"] * (parsed_args.share not in (None, "none"))
        columns += ["project_name"] * (by != "host")
        columns = ["period"] * (parsed_args.period not in (None, "total")) + columns
        shown = (_shown(row, KEYS[by], answer.get("currency")) for row in rows)
        return table(columns, shown, parsed_args.formatter)


def _shown(row: dict[str, Any], keys: Sequence[str], currency: str | None) -> dict[str, Any]:
    """The API of an earlier release has no cost and no names, and all its energy is metered."""
    energy_kwh, cost = row["energy_kwh"], row.get("cost")
    return row | {
        **{key: row[key] or "(empty hosts)" for key in keys},
        "project_name": row.get("project_name"),
        "energy_kwh": round(energy_kwh, 6),
        "shared_kwh": round(row.get("shared_kwh", 0.0), 6),
        "co2_kg": round(row["co2_kg"], 6) if row["rated_kwh"] else None,
        "cost": None if cost is None else round(cost, 4),
        "currency": None if cost is None else currency,
        "metered_pct": round(100 * row.get("metered_kwh", energy_kwh) / energy_kwh, 1)
        if energy_kwh
        else None,
    }


def _on_the_days(
    reply: Mapping[str, Any], rows: Sequence[Mapping[str, Any]], asked: argparse.Namespace
) -> Iterator[str]:
    since, until, kept_since = reply["since"], reply["until"], reply.get("kept_since", reply["since"])
    if not rows:
        yield f"There is no data from {since} to {until}."
    if kept_since and kept_since > since:
        yield f"The data for such rows begins on {kept_since}."
        by_server = asked.by == "server" or not (asked.by or asked.all_projects)
        if asked.since and (by_server or asked.period == "day"):
            yield "Monthly totals are kept for longer: try --by project --period month."
    if any(
        day and date.fromisoformat(day).isoformat() != got
        for day, got in ((asked.since, since), (asked.until, until))
    ):
        yield f"Old days are kept only as monthly totals, so the time was widened to {since} to {until}."


def _on_the_sums(reply: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if not rows:
        return
    total = {name: sum(row.get(name) or 0.0 for row in rows) for name in SUMMED}
    energy_kwh = total["energy_kwh"]
    estimated_kwh = energy_kwh - total["metered_kwh"] if "metered_kwh" in rows[0] else 0.0
    is_metered = estimated_kwh <= (1 - ALMOST_ALL) * energy_kwh
    carbon = f" and {total['co2_kg']:.3f} kg of CO2" if total["rated_kwh"] else ""
    verb = "metered" if is_metered else "counted"
    yield f"{energy_kwh:.3f} kWh{carbon} were {verb} from {reply['since']} to {reply['until']}."
    if not is_metered:
        yield f"{total['metered_kwh'] / energy_kwh:.1%} of the energy was metered, and the rest is estimated."
    if total["shared_kwh"]:
        yield f"{total['shared_kwh']:.3f} kWh are a share of empty and sleeping hosts."
    if total["priced_kwh"]:
        yield f"The cost is {total['cost']:.2f} {reply['currency'] or 'in an unnamed currency'}."
    if total["priced_kwh"] < ALMOST_ALL * energy_kwh:
        yield (
            f"The cost of {energy_kwh - total['priced_kwh']:.3f} kWh is unknown: it needs a price from "
            "`nova-green rate set`, or a site's price signal."
        )
    if total["rated_kwh"] < ALMOST_ALL * energy_kwh:
        yield (
            f"The carbon of {energy_kwh - total['rated_kwh']:.3f} kWh is unknown: it needs a factor from "
            "`nova-green rate set`, a site's carbon signal, or [green_controller] carbon_g_per_kwh."
        )
    if partial_kwh := total["partial_kwh"]:
        yield f"{partial_kwh:.3f} kWh are from meters such as RAPL, which cover only part of a machine."
