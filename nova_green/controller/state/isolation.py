"""Aggregates that close their hosts to most requests, so that their capacity is not everybody's headroom.

The API does not show which filters the scheduler uses. An aggregate with such metadata is taken to isolate.
"""

from collections import defaultdict
from collections.abc import Sequence

from nova_green.controller.cloud.objects import Aggregate, Flavor
from nova_green.core.flavors import AGGREGATE_PREFIX, needs_of

PROJECTS_PREFIX = "filter_tenant_id"  # of AggregateMultiTenancyIsolation
TRAIT_PREFIX = "trait:"  # of [scheduler] enable_isolated_aggregate_filtering
# The defaults of BlazarFilter.
BLAZAR_FREE_HOSTS = "freepool"
BLAZAR_OWNER_KEY = "blazar:owner"
BLAZAR_ZONE_PREFIXES = ("blazar_", "blazar:")
BLAZAR_RESERVATION_SPEC = f"{AGGREGATE_PREFIX}reservation"
BLAZAR_PREEMPTIBLE_SPEC = "blazar:preemptible"

_ORDINARY = Flavor("ordinary", 1, 1)


def isolated_hosts(aggregates: Sequence[Aggregate]) -> set[str]:
    """The hosts that are closed to an ordinary flavor of a project that no aggregate names."""
    return closed_hosts(aggregates, _ORDINARY, None)


def blazars_hosts(aggregates: Sequence[Aggregate]) -> set[str]:
    return {
        host for one in aggregates if one.name == BLAZAR_FREE_HOSTS or _is_lease(one) for host in one.hosts
    }


def closed_hosts(aggregates: Sequence[Aggregate], flavor: Flavor, project_id: str | None) -> set[str]:
    """The request's image is not known, so only the flavor's traits open a host."""
    traits = needs_of(flavor.vcpus, flavor.ram_mb, flavor.disk_gb, flavor.extra_specs).required_traits
    closed: set[str] = set()
    # A host admits the projects of all its aggregates together.
    projects_of: dict[str, set[str]] = defaultdict(set)
    for aggregate in aggregates:
        if not _required_traits(aggregate) <= traits or _is_closed_by_blazar(aggregate, flavor, project_id):
            closed |= aggregate.hosts
        if projects := _projects(aggregate):
            for host in aggregate.hosts:
                projects_of[host] |= projects
    return closed | {host for host, projects in projects_of.items() if project_id not in projects}


def _projects(aggregate: Aggregate) -> set[str]:
    lists = [value for key, value in aggregate.metadata.items() if key.startswith(PROJECTS_PREFIX)]
    return {project.strip() for value in lists for project in value.split(",")}


def _required_traits(aggregate: Aggregate) -> set[str]:
    return {
        key.removeprefix(TRAIT_PREFIX)
        for key, value in aggregate.metadata.items()
        if key.startswith(TRAIT_PREFIX) and value == "required"
    }


def _is_closed_by_blazar(aggregate: Aggregate, flavor: Flavor, project_id: str | None) -> bool:
    metadata = aggregate.metadata
    if BLAZAR_RESERVATION_SPEC in flavor.extra_specs:
        return False
    if aggregate.name == BLAZAR_FREE_HOSTS:
        return flavor.extra_specs.get(BLAZAR_PREEMPTIBLE_SPEC, "").lower() != "true"
    # Blazar lets another project use a lease by making its id a key.
    may_use = project_id is not None and (
        project_id == metadata.get(BLAZAR_OWNER_KEY) or project_id in metadata
    )
    return _is_lease(aggregate) and not may_use


def _is_lease(aggregate: Aggregate) -> bool:
    has_blazar_zone = aggregate.metadata.get("availability_zone", "").startswith(BLAZAR_ZONE_PREFIXES)
    return has_blazar_zone or BLAZAR_OWNER_KEY in aggregate.metadata
