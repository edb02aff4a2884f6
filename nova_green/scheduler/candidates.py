"""From Nova's HostState and RequestSpec to the arrays of the decision core.

Nothing here reads `HostState.instances`, whose objects may load from the database when touched.
"""

import itertools
import logging
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from nova.objects.base import get_attrname

from nova_green import stats
from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.curve_choice import believable_scopes, choose_curves
from nova_green.core.flavors import opts_out, tie_to_host
from nova_green.core.placement.lifetimes import (
    EVERYONE,
    FOR_EVER_S,
    NOBODY,
    OLDEST,
    Cohorts,
    Forecast,
    cohort_keys,
    project_number,
    rows_of,
    stays_s,
)
from nova_green.core.placement.rules import Hosts, Request
from nova_green.core.power import CURVE_POINTS
from nova_green.core.scopes import SCOPES, WALL
from nova_green.scheduler.settings import CONF, LogOnce

_NO_CURVE = (math.nan,) * CURVE_POINTS
# `vcpus_total` counts shared CPUs only.
_numbers = operator.attrgetter(
    "vcpus_total",
    "vcpus_used",
    "total_usable_ram_mb",
    "free_ram_mb",
    "num_instances",
    "cpu_allocation_ratio",
    "ram_allocation_ratio",
)
# Where Nova's objects store these fields. Their properties would take a fifth of the weigher's time.
_cells, _pcpuset = (operator.attrgetter(get_attrname(field)) for field in ("cells", "pcpuset"))


class States(list[Any]):
    """Host states whose stats are looked up once, for all the functions here."""

    def __init__(self, states: list[Any]) -> None:
        super().__init__(states)
        self.published = _published(states)


class Candidates(NamedTuple):
    hosts: Hosts
    request: Request
    pinned: bool  # the request asks for dedicated CPUs
    measured: Mask  # the host's load is fresh
    sized: Mask  # the host reports CPUs, which a bare-metal node does not


def read_candidates(states: Sequence[Any], spec: Any, options: Any, now_s: float) -> Candidates:
    """All but the curves, which the filter has no use for: see `read_curves`."""
    columns = np.nan_to_num(_rows(map(_numbers, states)).T)  # None, on a node that has not reported yet
    shared, vcpus_used, ram_mb, free_mb, servers = columns[:5]
    cpu_ratio, ram_ratio = np.where(columns[5:] == 0, 1.0, columns[5:])
    dedicated, pinned = _dedicated_and_pinned(states)
    sampled_at_s, load, vcpus_when_sampled = stats.loads_of(_published(states)).T

    cpus = np.maximum(shared + dedicated, 1.0)
    if options.expected_cpu_use_pct is None:
        # An operator who overcommits 4:1 expects a vCPU to be busy a quarter of the time.
        use = min(1.0, 1.0 / float(np.median(cpu_ratio)))
    else:
        use = options.expected_cpu_use_pct / 100
    request_pinned = _pinned_vcpus(spec)
    request_busy = request_pinned + (spec.vcpus - request_pinned) * use

    # A clock that runs ahead must not keep a dead host's sample fresh, so the age counts both ways.
    measured = np.abs(now_s - sampled_at_s) <= options.max_load_age_s
    # Servers placed since the sample, the earlier ones of a multi-create among them, are not in it yet.
    unmeasured = np.maximum(vcpus_used - vcpus_when_sampled, 0.0) * np.where(shared > 0, use, 1.0)
    expected = pinned + np.maximum(vcpus_used - pinned, 0.0) * use

    # Nova counts the host's reserved CPUs and memory as used, even with no server on it.
    occupied = servers > 0
    hosts = Hosts(
        cpus=cpus,
        busy_cpus=np.where(measured, load * cpus + unmeasured, expected),
        vcpus=np.maximum(shared * cpu_ratio + dedicated, 1.0),
        vcpus_used=vcpus_used * occupied,
        ram_gb=np.maximum(ram_mb * ram_ratio, 1.0) / 1024,
        ram_used_gb=(ram_mb - free_mb) * occupied / 1024,
        curves_w=np.empty((0, CURVE_POINTS)),
    )
    request = Request(float(spec.vcpus), spec.memory_mb / 1024, float(request_busy))
    return Candidates(hosts, request, request_pinned > 0, measured, shared + dedicated > 0)


class Kinds(NamedTuple):
    """Hosts share the objects of their aggregates, so what those say is read once for each set of them."""

    examples: list[Any]  # a host of each kind
    kind_of: Ints


def by_aggregates(states: Sequence[Any]) -> Kinds:
    numbers: dict[tuple[int, ...], int] = {}
    listed = [numbers.setdefault((*map(id, state.aggregates),), len(numbers)) for state in states]
    kind_of, example_of = np.array(listed), np.zeros(len(numbers), dtype=np.int64)
    example_of[kind_of] = np.arange(len(states))
    return Kinds([states[index] for index in example_of.tolist()], kind_of)


def read_curves(states: Sequence[Any], cpus: Floats, log_once: LogOnce, kinds: Kinds | None = None) -> Floats:
    """Each host's measured curve, else its aggregate's, else the prior."""
    published = _published(states)
    scopes, measured_w = stats.curves_of(published)
    scopes = believable_scopes(cpus, measured_w, scopes)
    for index in [
        index for index in np.flatnonzero(scopes < 0).tolist() if stats.CURVE_KEY in published[index]
    ][:1]:
        log_once(
            logging.WARNING, "Ignoring implausible or unreadable curves, such as %s's", states[index].host
        )
    declared_w = np.full((len(states), CURVE_POINTS), np.nan)
    if (others := scopes != SCOPES.index(WALL)).any():
        examples, kind_of = kinds or by_aggregates(states)
        by_aggregate: dict[int, tuple[float, ...] | None] = {}
        by_kind = _rows(_declared_curve(state, by_aggregate, log_once) for state in examples)
        declared_w[others] = by_kind[kind_of[others]]
    curves_w, unknown = choose_curves(cpus, measured_w, scopes, declared_w)
    if unknown.any():
        log_once(
            logging.WARNING,
            "%d of %d hosts, such as %s, have no power curve that compares with the others', and rank last",
            unknown.sum(),
            len(states),
            states[int(unknown.argmax())].host,
        )
    return curves_w


def read_forecast(states: Sequence[Any], hosts: Hosts, spec: Any, cohorts: Cohorts, now_s: float) -> Forecast:
    """From the servers that hosts publish, and the policy's own table of cohorts."""
    published = _published(states)
    created_s, keys = stats.guests_of(published).T
    sleep = [one.get(stats.SLEEP_KEY) for one in published]
    rows = np.where(keys == NOBODY, NOBODY, rows_of(cohorts, keys)).reshape(-1, OLDEST)
    ages_s = np.where(keys == NOBODY, 0.0, now_s - created_s)
    # A host whose servers can all move, or came since its stats, counts as having a new one of no cohort.
    lists_none = rows[:, 0] == NOBODY
    rows[lists_none, 0] = EVERYONE
    rows[hosts.vcpus_used <= 0] = NOBODY
    project = project_number((spec.project_id if "project_id" in spec else None) or "")
    (row,) = rows_of(
        cohorts, cohort_keys(np.array([project]), np.array([spec.vcpus]), np.array([spec.memory_mb / 1024]))
    )
    stay_s, consolidated = stays_s(cohorts.remaining_s, rows.ravel(), ages_s), stats.DRAINED in sleep
    awake_s = stay_s
    if consolidated:
        awake_s = np.where(lists_none & (np.array(sleep, dtype=object) == stats.DRAINED), 0.0, awake_s)
    if stats.NEVER_SLEEPS in sleep:
        awake_s = np.where(np.array(sleep, dtype=object) == stats.NEVER_SLEEPS, FOR_EVER_S, awake_s)
    movable = consolidated and _can_move(spec)
    return Forecast(stay_s, cohorts.remaining_s[row, 0], cohorts.use[row], awake_s, consolidated, movable)


def _can_move(spec: Any) -> bool:
    """As far as a request shows. A server's own metadata does not reach the scheduler."""
    extra_specs = spec.flavor.extra_specs if "extra_specs" in spec.flavor else {}
    has_devices = "pci_requests" in spec and spec.pci_requests and spec.pci_requests.requests
    group = spec.instance_group if "instance_group" in spec else None
    stays_with_others = (
        group is not None and "policy" in group and group.policy in ("affinity", "soft-affinity")
    )
    return not (opts_out(extra_specs) or tie_to_host(extra_specs) or has_devices or stays_with_others)


def read_site_ranks(states: Sequence[Any], options: Any, now_s: float) -> list[int]:
    """Hosts hear of a change at different times, so the newest rank in a zone is used for all its hosts."""
    zones = [zone_of(state) for state in states]
    newest: dict[str, tuple[str, int]] = {}
    for zone, published in zip(zones, _published(states), strict=True):
        rank = stats.read_site_rank(published, now_s, options.max_load_age_s)
        if rank != stats.UNKNOWN_SITE:
            newest[zone] = max(newest.get(zone, ("", rank)), (str(published[stats.SITE_KEY]), rank))
    return [newest[zone][1] if zone in newest else stats.UNKNOWN_SITE for zone in zones]


def zone_of(state: Any) -> str:
    zones = (aggregate.metadata.get("availability_zone") for aggregate in state.aggregates)
    return str(next(filter(None, zones), CONF.default_availability_zone))


def log_unusable_loads(states: Sequence[Any], measured: Mask, log_once: LogOnce) -> None:
    others = [states[index] for index in np.flatnonzero(~measured).tolist()]
    for state, published in zip(others, _published(others), strict=True):
        if stats.LOAD_KEY in published:
            log_once(logging.WARNING, "Ignoring stale or unreadable loads, such as %s's", state.host)
            return


def _rows(rows: Iterable[tuple[float, ...]]) -> Floats:
    """Twice as fast as `np.array`, which first inspects every element."""
    listed = list(rows)
    return np.fromiter(itertools.chain.from_iterable(listed), np.float64).reshape(len(listed), -1)


def _published(states: Sequence[Any]) -> list[Any]:
    if isinstance(states, States):
        return states.published
    # A node that has not reported yet has no such attribute.
    return [getattr(state, "stats", None) or {} for state in states]


def _dedicated_and_pinned(states: Sequence[Any]) -> Floats:
    counts = np.zeros((2, len(states)))
    for index, state in enumerate(states):
        if state.numa_topology is not None:
            for cell in _cells(state.numa_topology):
                if _pcpuset(cell):
                    # Without cpu_dedicated_set, libvirt lists the same CPUs in both sets.
                    counts[0, index] += len(cell.pcpuset - cell.cpuset)
                    counts[1, index] += len(cell.pinned_cpus)
    return counts


def _pinned_vcpus(spec: Any) -> int:
    topology = spec.numa_topology if "numa_topology" in spec else None
    return sum(len(cell.pcpuset) for cell in topology.cells if "pcpuset" in cell) if topology else 0


def _declared_curve(
    state: Any, by_aggregate: dict[int, tuple[float, ...] | None], log_once: LogOnce
) -> tuple[float, ...]:
    """Of several aggregates' curves, a measured one, or else the one with the highest full-load power."""
    worst = _NO_CURVE
    for aggregate in state.aggregates:
        # Hosts share the objects of their aggregates, so each is read once for a request.
        if id(aggregate) not in by_aggregate:
            text = aggregate.metadata.get(stats.CURVE_METADATA_KEY)
            by_aggregate[id(aggregate)] = text and stats.parse_watts(text)
            if text and not by_aggregate[id(aggregate)]:
                log_once(
                    logging.WARNING,
                    "Ignoring %s=%r: not 11 rising watts that a server could draw",
                    stats.CURVE_METADATA_KEY,
                    text,
                )
        curve = by_aggregate[id(aggregate)]
        if curve and stats.MEASURED_METADATA_KEY in aggregate.metadata:
            return curve
        if curve and (worst is _NO_CURVE or curve[::-1] > worst[::-1]):
            worst = curve
    return worst
