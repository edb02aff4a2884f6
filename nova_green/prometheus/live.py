"""What Prometheus knows about each host now, for a controller whose hosts run no sampler."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from oslo_config import cfg

from nova_green.conf import settings_from
from nova_green.core.power import MAX_POWER_W
from nova_green.curves.window import LOAD_TOLERANCE
from nova_green.errors import GreenError
from nova_green.prometheus.client import Client, Labels, open_client
from nova_green.prometheus.matching import Matcher, facts_query, model_in, read_names
from nova_green.prometheus.presets import SERVER_LABEL, Measure, Queries
from nova_green.prometheus.promql import PART, in_parts, scraped_at

CLIENT_OPTIONS = ("url", "username", "password_file", "token_file", "ca_file", "timeout_s")
_VALUE = "value"


@dataclass(frozen=True)
class HostReading:
    """A value never comes without its age, which is that of its scrape by Prometheus's own clock."""

    load: float | None = None
    load_age_s: float | None = None
    power_w: float | None = None
    power_age_s: float | None = None
    power_scope: str | None = None
    uuid: str | None = None
    serial: str | None = None
    model: str | None = None
    guests: int | None = None
    guests_age_s: float | None = None
    guest_cpus: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Readings:
    by_host: dict[str, HostReading] = field(default_factory=dict)  # of every host that was asked for
    unmatched: list[str] = field(default_factory=list)


class _Aged(NamedTuple):
    value: float
    age_s: float


class Source:
    def __init__(
        self,
        client: Client,
        queries: Queries,
        label: str | None = None,
        names: Mapping[str, str] | None = None,
    ) -> None:
        self._client, self._queries, self._label, self._names = client, queries, label, names or {}

    def read(self, hosts: Mapping[str, str]) -> Readings:
        """`hosts` has each host's hypervisor_hostname. All the queries together get one timeout."""
        until_s = time.monotonic() + self._client.timeout_s

        def ask(query: str) -> list[tuple[Labels, float]]:
            return self._client.instant(query, until_s=until_s)

        def measured(measure: Measure, is_valid: Callable[[float], bool]) -> dict[str, _Aged | None]:
            ages = {str(at): f"time() - {scraped_at(one)}" for at, one in enumerate(measure.scraped)}
            return _by_host(measure, ask(in_parts(ages | {_VALUE: measure.query})), matcher, is_valid)

        matcher = Matcher(hosts, (labels for labels, _ in ask(facts_query())), self._label, self._names)
        fields: dict[str, dict[str, Any]] = {host: {} for host in hosts}
        for host, (uuid, serial, model) in _firmware(matcher).items():
            fields[host].update(uuid=uuid, serial=serial, model=model)
        for host, one in measured(self._queries.load(), _is_load).items():
            if one:
                fields[host].update(load=min(max(one.value, 0.0), 1.0), load_age_s=one.age_s)
        settled: set[str] = set()
        for measure in self._queries.power():
            for host, one in measured(measure, _is_power).items():
                if one and host not in settled:
                    fields[host].update(power_w=one.value, power_age_s=one.age_s, power_scope=measure.scope)
                settled.add(host)
        use = [(labels, (labels.get(SERVER_LABEL), busy)) for labels, busy in ask(self._queries.guest_cpus())]
        for host, servers in matcher.assign("CPU use of servers", use).items():
            if busy := {server: cpus for server, cpus in servers or () if server and 0 <= cpus < math.inf}:
                fields[host].update(guest_cpus=busy)
        # Last, so that the age on which a shutdown rests has grown the least when the caller gets it.
        for host, one in measured(self._queries.guests(), _is_count).items():
            if one:
                fields[host].update(guests=int(one.value), guests_age_s=one.age_s)
        return Readings({host: HostReading(**one) for host, one in fields.items()}, matcher.unmatched)


def open_source(conf: cfg.ConfigOpts) -> Source | None:
    """None if no URL is set. It reads files, and does not use the network."""
    try:
        options = conf.green_prometheus
        if not options.url:
            return None
        client = open_client({name: options[name] for name in CLIENT_OPTIONS})
        names = read_names(Path(options.names_file)) if options.names_file else {}
        return Source(client, settings_from(options, Queries), options.label, names)
    except (ValueError, cfg.Error, GreenError) as error:
        raise GreenError(f"[green_prometheus] {error}") from None


def _is_load(value: float) -> bool:
    return -LOAD_TOLERANCE <= value <= 1 + LOAD_TOLERANCE


def _is_power(value: float) -> bool:
    return 0 < value <= MAX_POWER_W


def _is_count(value: float) -> bool:
    return value >= 0 and value.is_integer()


def _firmware(matcher: Matcher) -> dict[str, tuple[str | None, ...]]:
    shown = [
        (one, (one.get("product_uuid") or None, one.get("product_serial") or None, model_in(one)))
        for one in matcher.firmware
    ]
    found: dict[str, tuple[str | None, ...]] = {}
    for host, values in matcher.assign("firmware", shown).items():
        if values and len(set(values)) > 1:
            matcher.note(f"firmware: {host} has {len(values)} series that differ")
        elif values:
            found[host] = values[0]
    return found


def _by_host(
    measure: Measure, results: list[tuple[Labels, float]], matcher: Matcher, is_valid: Callable[[float], bool]
) -> dict[str, _Aged | None]:
    """A host has None if its series cannot be trusted, and is left out if it has no valid value."""
    values = [(labels, (labels, value)) for labels, value in results if labels.get(PART) == _VALUE]
    # For each selector, the oldest scrape of each target, and of each host for a query that drops `instance`.
    of_target: dict[tuple[str, str | None], float] = defaultdict(float)
    of_host: dict[tuple[str, str], float] = defaultdict(float)
    for labels, age_s in results:
        if (part := labels.get(PART, _VALUE)) != _VALUE:
            if instance := labels.get("instance"):
                of_target[part, instance] = max(of_target[part, instance], age_s)
            for host in matcher.candidates(labels):
                of_host[part, host] = max(of_host[part, host], age_s)

    found: dict[str, _Aged | None] = {}
    for host, series in matcher.assign(measure.name, values).items():
        if not series:
            found[host] = None
            continue
        value = series[0][1]
        ages_s = [
            of_host.get((part, host), of_target.get((part, labels.get("instance")), math.inf))
            for labels, _ in series
            for part in map(str, range(len(measure.scraped)))
        ]
        if any(other != value for _, other in series[1:]):
            matcher.note(f"{measure.name}: {host} has {len(series)} series that differ")
            found[host] = None
        elif not is_valid(value):
            matcher.note(f"{measure.name}: {host} has a value that is not possible")
        elif max(ages_s) == math.inf:
            matcher.note(f"{measure.name}: the time of the scrape of {host} is not known")
        else:
            found[host] = _Aged(value, max(ages_s))
    return found
