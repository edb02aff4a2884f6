"""`nova-green explain`"""

import argparse
import math
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from cliff.lister import Lister

from nova_green.api_command import ApiCommand
from nova_green.cli import names
from nova_green.cli.base import action_name, table
from nova_green.client import Client
from nova_green.core.records import Event
from nova_green.errors import GreenError, InputError

COLUMNS = ("time", "event", "server", "host", "rank", "score", "power_w", "added_w", "detail")
NO_RECORD = (
    "there is no record of {}. A server has no record if no controller was running when it was placed, if "
    "its record is too old to be kept, or if Nova had only one host to choose from and GreenFilter was off"
)
# After these actions, Nova did not use the hosts that it had just chosen for the request.
VOIDING: dict[str, str] = {
    Event.REQUEST_HELD: "held",
    Event.REQUEST_REFUSED: "refused",
    Event.NO_CAPACITY: "refused",
}
BOOT = "the boot of "  # starts the reason of such an action, if the request creates its servers
SAME_REQUEST_S = 15.0  # at most, from the decision about a move to the refusal of that move
CLOCK_SLACK_S = 1.0  # the API gives whole seconds
MAX_SHOWN_IDS = 3
_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Explain(ApiCommand, Lister):
    """Show the records of how a server was placed, held, refused or moved, or those that concern a host."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "name", metavar="SERVER|HOST", help="Give the id or name of a server, or the name of a host."
        )
        parser.add_argument(
            "--limit",
            type=int,
            default=10,
            metavar="N",
            help="Show only the latest N decisions and actions. The default is 10.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        if parsed_args.limit < 1:
            raise InputError("--limit must be 1 or more")
        client, name, limit = self.connect(parsed_args), parsed_args.name.strip(), parsed_args.limit
        server = _as_id(name)
        events = [] if server else _events(client, limit, host=name)
        if not events and (server := server or names.server_id(client, name)):
            events = _events(client, limit, server=server)
        if not events:
            raise GreenError(NO_RECORD.format(name))
        latest = sorted(events, key=lambda rows: rows[0]["time"], reverse=True)[:limit]
        return table(
            COLUMNS, (dict.fromkeys(COLUMNS) | row for rows in latest for row in rows), parsed_args.formatter
        )


def _as_id(name: str) -> str | None:
    try:
        return str(uuid.UUID(name))
    except ValueError:
        return None


def _events(client: Client, limit: int, **about: str) -> list[list[dict[str, Any]]]:
    """The rows of each decision and action."""
    actions = client.actions(limit=limit, **about)["actions"]
    decisions = client.decisions(limit=limit, **about)["decisions"]
    voided: dict[str, str] = {}
    if "server" in about:
        voided = _voided(decisions, actions)
    else:
        for server in sorted({one["server"] for one in decisions if re.fullmatch(_ID, one["server"])}):
            if of_server := client.actions(server=server, limit=limit)["actions"]:
                voided |= _voided(client.decisions(server=server, limit=limit)["decisions"], of_server)
    return [
        *([_action_row(action, about.get("server"))] for action in actions),
        *(list(_decision_rows(decision, voided.get(decision["id"], ""))) for decision in decisions),
    ]


def _voided(decisions: Sequence[Mapping[str, Any]], actions: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """Of one server's decisions, those that came to nothing, and why. Both lists have the newest first.

    A decision does not name its request, so it is matched with the actions by time.
    """
    voided: dict[str, str] = {}
    for action in reversed(actions):
        before = [one for one in decisions if _time_s(one) <= _time_s(action) + CLOCK_SLACK_S]
        if action["action"] == Event.REQUEST_SERVED and before:
            voided.pop(before[0]["id"], None)
        elif action["action"] in VOIDING:
            # A large boot can take minutes to schedule, but no earlier request has placed its servers.
            is_first_request = action["reason"].startswith(BOOT)
            since_s = -math.inf if is_first_request else _time_s(action) - SAME_REQUEST_S
            voided |= {one["id"]: VOIDING[action["action"]] for one in before if _time_s(one) >= since_s}
    return voided


def _time_s(record: Mapping[str, Any]) -> float:
    return datetime.fromisoformat(record["time"]).timestamp()


def _with_few_ids(reason: str) -> str:
    """The other servers of a large request would fill the table."""

    def shorten(run: re.Match[str]) -> str:
        ids = re.findall(_ID, run[0])
        return f"{', '.join(ids[:MAX_SHOWN_IDS])} and {len(ids) - MAX_SHOWN_IDS} more"

    return re.sub(f"{_ID}(?:[, ]+{_ID}){{{MAX_SHOWN_IDS},}}", shorten, reason)


def _action_row(action: Mapping[str, Any], server: str | None) -> dict[str, Any]:
    return {
        "time": action["time"],
        "event": action_name(action),
        "server": server,
        "host": action["host"],
        "added_w": -action["saving_w"] if action["saving_w"] else None,
        "detail": _with_few_ids(action["reason"]),
    }


def _candidate_event(is_chosen: bool, is_preferred: bool, shadow: bool) -> str:
    """Nova chooses a host. Our weigher prefers one, which need not be the same."""
    if is_chosen:
        return "chosen, and shadow choice" if shadow and is_preferred else "chosen"
    if is_preferred:
        return "shadow choice" if shadow else "preferred"
    return "candidate"


def _decision_rows(decision: Mapping[str, Any], voided: str) -> Iterator[dict[str, Any]]:
    """`voided` is what became of the request, if Nova did not use the chosen host."""
    but_then = f", but then {voided}" if voided else ""
    shadow, chosen = decision["mode"] == "shadow", decision["host"]
    common = {"time": decision["time"], "server": decision["server"]}
    size = f"{decision['vcpus']:g} vCPUs and {decision['ram_gb']:g} GB"
    if not decision["candidates"]:
        detail = f"the only host left for {size}"
        yield common | {"event": f"chosen{but_then}", "host": chosen, "detail": detail}
    for number, one in enumerate(decision["candidates"]):
        is_preferred, is_chosen = one["host"] == decision["preferred"], one["host"] == chosen
        facts = []
        if number == 0:
            who = f"{decision['policy']} on {decision['scheduler']}"
            facts.append(f"{who} weighed {decision['hosts']} hosts for {size}")
        if is_chosen and not is_preferred:
            facts.append("Nova's own choice" if shadow else "other weighers outranked energy")
        facts += [
            one["avoided"],
            f"empty, {one['idle_w']:g} W idle" if one["empty"] else f"{one['load_pct']:g}% load",
        ]
        if one["stay_h"]:
            facts.append(f"needed for about {one['stay_h']:g} h more")
        event = _candidate_event(is_chosen, is_preferred, shadow) + (but_then if is_chosen else "")
        figures = {key: one[key] for key in ("host", "rank", "score", "power_w", "added_w")}
        yield common | figures | {"event": event, "detail": "; ".join(filter(None, facts))}
    for host in decision["over_limit"]:
        yield common | {
            "event": "shadow: avoided" if shadow else "avoided",
            "host": host,
            "detail": "over the load limit",
        }
