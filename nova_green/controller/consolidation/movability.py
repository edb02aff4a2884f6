"""Whether a server can be moved, how, and if not, why."""

from typing import NamedTuple

from nova_green.controller.cloud.objects import Server
from nova_green.core.flavors import cold_tie_to_host, opts_out
from nova_green.core.jobs.records import JOB_METADATA_KEY
from nova_green.core.migration.consent import COLD_WINDOW_KEY, OPTED_OUT, consent_of

STOPPED = "SHUTOFF"
COLD_OPTION = "[green_consolidation] cold_migration"


class Verdict(NamedTuple):
    why_not: str = ""
    cold: bool = False
    passes: bool = False  # the reason is expected to go away by itself


def verdict_on(server: Server, flavor_tie: str, cold_allowed: bool, now_s: float, lasts_s: float) -> Verdict:
    """`flavor_tie` is what in its flavor forbids a live migration, and `lasts_s` how long a move takes."""
    why_not_live = _why_not_live(server, flavor_tie)
    if not why_not_live:
        return Verdict()
    if server.task_state:
        return Verdict(why_not_live, passes=True)
    if why_not_cold := _why_not_cold(server):
        return Verdict(why_not_cold if server.status == STOPPED and not _opts_out(server) else why_not_live)
    needs_consent = server.status != STOPPED or _opts_out(server)
    if not needs_consent:
        return Verdict(cold=True) if cold_allowed else Verdict(f"{why_not_live}, and {COLD_OPTION} is off")
    try:
        consent = consent_of(server.metadata, server.flavor.extra_specs)
    except ValueError as error:
        return Verdict(f"{why_not_live}. Its {COLD_WINDOW_KEY} cannot be read: {error}")
    if consent is None:
        return Verdict(why_not_live)
    if not cold_allowed:
        return Verdict(f"{why_not_live}. It has a {COLD_WINDOW_KEY}, but {COLD_OPTION} is off")
    if not consent.covers(now_s, lasts_s):
        return Verdict(f"{why_not_live}. It waits for its {COLD_WINDOW_KEY}", passes=True)
    return Verdict(cold=True)


def _opts_out(server: Server) -> bool:
    return opts_out(server.metadata) or opts_out(server.flavor.extra_specs)


def _why_not_at_all(server: Server) -> str:
    if JOB_METADATA_KEY in server.metadata:
        return "it runs a job, whose result a move could lose"  # the target's console log starts empty
    return "it is locked" if server.locked else ""


def _why_not_live(server: Server, flavor_tie: str) -> str:
    if _opts_out(server):
        return OPTED_OUT
    if reason := _why_not_at_all(server):
        return reason
    if server.status not in ("ACTIVE", "PAUSED") or server.task_state:
        return f"it is {server.task_state or server.status}"
    return f"its flavor has {flavor_tie}" if flavor_tie else server.tie


def _why_not_cold(server: Server) -> str:
    if reason := _why_not_at_all(server):
        return reason
    if server.status not in ("ACTIVE", STOPPED):
        return f"it is {server.status}"
    if tie := cold_tie_to_host(server.flavor.extra_specs):
        return f"its flavor has {tie}"
    return "" if server.tie_is_only_live else server.tie
