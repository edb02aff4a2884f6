"""Which hosts we have taken out of service, as the scheduler sees them."""

from typing import Any

from nova.scheduler.host_manager import ReadOnlyDict

from nova_green.core.records import DISABLED_REASON
from nova_green.scheduler.private_nova import DISABLED_TRAIT, Summaries


def has_disabled_trait(summaries: Summaries, node: str) -> bool:
    return DISABLED_TRAIT in summaries[node]["traits"]


def nodes_by_trait(summaries: Summaries) -> tuple[list[str], list[str]]:
    """The root providers without and with the disabled trait, each in an order that does not change."""
    roots = sorted(node for node, summary in summaries.items() if not summary["parent_provider_uuid"])
    return (
        [node for node in roots if not has_disabled_trait(summaries, node)],
        [node for node in roots if has_disabled_trait(summaries, node)],
    )


def is_sleeper(service: Any, is_up: bool, has_trait: bool) -> bool:
    if service["forced_down"]:
        return False
    if service["disabled"]:
        return bool(service["disabled_reason"] == DISABLED_REASON)
    # It has just been enabled, and Placement does not know yet.
    return is_up and has_trait


def show_as_enabled(state: Any) -> None:
    """Only for this pass, as Nova builds new HostStates for each."""
    state.service = ReadOnlyDict({**state.service, "disabled": False, "disabled_reason": None})
