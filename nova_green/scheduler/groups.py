"""Where the other members of a held request's server group are now.

Nova reads this once, before it calls the scheduler, and learns of a member only when its build has begun.
Placement knows as soon as the member is placed, so it is asked instead.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from nova import exception, objects

AFFINITY, ANTI_AFFINITY = "affinity", "anti-affinity"


def strict_policy(spec: Any) -> str | None:
    """The policy of the request's group, unless that is only a preference. Forced hosts ignore groups."""
    group = spec.instance_group if "instance_group" in spec else None
    if group is None or spec.force_hosts or spec.force_nodes:
        return None
    return group.policy if group.policy in (AFFINITY, ANTI_AFFINITY) else None


def most_per_host(spec: Any) -> int:
    return int((spec.instance_group.rules or {}).get("max_server_per_host", 1))


def places_left(state: Any, spec: Any, servers: Sequence[str]) -> int:
    """How many of `servers` an anti-affinity group allows on this host."""
    others = set(spec.instance_group.members).difference(servers)
    return most_per_host(spec) - len(others.intersection(state.instances))


def refresh(context: Any, placement: Any, spec: Any, servers: Sequence[str], states: Sequence[Any]) -> None:
    """Bring what Nova's group filters read, in `spec` and in `states`, up to date."""
    if not (states and strict_policy(spec)):
        return
    members_on = _members_by_provider(context, placement, spec, servers)
    hosts = set(spec.instance_group.hosts or ())
    for state in states:
        members = members_on.get(state.uuid, ())
        state.instances = {member: objects.Instance(uuid=member) for member in members} | state.instances
        if members:
            hosts.add(state.host)
    # If the members' host is not a candidate, its id stands in for its name, so that no other host passes.
    spec.instance_group.hosts = sorted(hosts or members_on)


def rivals(
    context: Any, placement: Any, spec: Any, servers: Sequence[str], chosen: Sequence[Any]
) -> list[str]:
    """The members, placed at the same moment, that conflict with these Selections."""
    policy = strict_policy(spec)
    if policy is None:
        return []
    members_on = _members_by_provider(context, placement, spec, servers)
    ours_on = Counter(selection.compute_node_uuid for selection in chosen)
    if policy == AFFINITY:
        nodes = [] if ours_on.keys() <= members_on.keys() else list(members_on)
    else:
        shared = ours_on.keys() & members_on.keys()
        nodes = [node for node in shared if ours_on[node] + len(members_on[node]) > most_per_host(spec)]
    return [member for node in nodes for member in members_on[node]]


def _members_by_provider(
    context: Any, placement: Any, spec: Any, servers: Sequence[str]
) -> dict[str, list[str]]:
    group = spec.instance_group
    try:
        group.members = objects.InstanceGroup.get_by_uuid(context, group.uuid).members
    except exception.InstanceGroupNotFound:
        group.members = list(servers)
    members_on: dict[str, list[str]] = {}
    for member in set(group.members).difference(servers):
        for provider in placement.get_allocs_for_consumer(context, member)["allocations"]:
            members_on.setdefault(provider, []).append(member)
    return members_on
