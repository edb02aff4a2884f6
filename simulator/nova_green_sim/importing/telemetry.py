"""Power curves and real CPU use for an import, from the history in the operator's Prometheus."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.console import progress
from nova_green.core.arrays import Floats
from nova_green.core.scopes import WALL
from nova_green.curves import window
from nova_green.errors import GreenError, InputError
from nova_green.formats.atomic_write import write_output
from nova_green.prometheus.history import History, Values, period_of
from nova_green.prometheus.matching import model_in
from nova_green_sim.importing.cloud_reader import Host
from nova_green_sim.importing.curves import Watts, model_of
from nova_green_sim.importing.prometheus_flags import Prometheus
from nova_green_sim.inputs.server_history import ServerHistory, csv_of, trace_of_histories
from nova_green_sim.inputs.trace import Trace

FILES = HOSTS, UNMATCHED = "prometheus.csv", "unmatched.txt"
MAX_READINGS = 50_000_000  # of all hosts together, which is 200 MB for each quantity
MAX_SHOWN = 10
NO_LOAD, NO_POWER = "no_load", "no_power"


class HostRow(NamedTuple):
    host: str
    status: str
    source: str = ""
    samples: int = 0
    mean_load_pct: float = np.nan
    peak_load_pct: float = np.nan


@dataclass
class Telemetry:
    wall_w: dict[str, Watts] = field(default_factory=dict)
    processor_w: dict[str, Watts] = field(default_factory=dict)
    busy_cpus: dict[str, float] = field(default_factory=dict)  # by the server's id
    use_pct: float | None = None  # of a vCPU, over all the hosts that have a load
    rows: dict[str, HostRow] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)


def read(
    prometheus: Prometheus,
    hosts: Sequence[Host],
    servers: Sequence[ServerHistory],
    start_s: float,
    end_s: float,
) -> Telemetry:
    period = period_of(start_s, end_s, prometheus.step_s)
    if period.points * len(hosts) > MAX_READINGS:
        raise InputError(
            f"that is more than {MAX_READINGS:,} readings: give fewer --days, or a larger --prometheus-step-s"
        )
    progress("Reading the load from Prometheus")
    hypervisors = {host.name: host.hypervisor for host in hosts}
    history = History(
        prometheus.client, prometheus.queries, period, hypervisors, prometheus.label, prometheus.names
    )
    loads = _shares(history)
    if not loads:
        causes = history.matcher.unmatched
        advice = f"{causes[0]}. See --prometheus-label and --prometheus-names" if causes else ""
        raise GreenError(
            "Prometheus has the load of no host: "
            + (advice or "it needs node_exporter in that period, or --prometheus-load-query")
        )
    seen = Telemetry(use_pct=_use_pct(hosts, servers, loads, period.times_s))
    for host in hosts:
        seen.rows[host.name] = HostRow(host.name, NO_LOAD)
        if (load := loads.get(host.name)) is not None:
            mean_pct, peak_pct = (round(100 * float(of(load)), 1) for of in (np.nanmean, np.nanmax))
            seen.rows[host.name] = HostRow(host.name, NO_POWER, "", 0, mean_pct, peak_pct)
    progress("Reading the watts, and fitting curves")
    _fit(history, loads, _models(history, hosts), seen)
    progress("Reading the CPU use of servers")
    known = {server.id for server in servers}
    seen.busy_cpus = {server: cpus for server, cpus in history.busy_cpus().items() if server in known}
    seen.unmatched = history.matcher.unmatched
    return seen


def trace_with_use(
    servers: Sequence[ServerHistory], start_s: float, hosts: Mapping[str, int], busy_cpus: Mapping[str, float]
) -> Trace:
    # This is the order of a trace's rows, which hold no ids.
    servers = sorted(servers, key=lambda server: server[:5])
    trace = trace_of_histories(servers, start_s, hosts)
    # QEMU's own threads count too, so a busy server shows a little more than its vCPUs.
    busy = np.minimum([busy_cpus.get(server.id, np.nan) for server in servers], trace.vcpus)
    return trace._replace(busy_cpus=busy)


def report(seen: Telemetry, folder: Path) -> None:
    write_output(folder / HOSTS, csv_of(HostRow._fields, seen.rows.values()))
    write_output(folder / UNMATCHED, "".join(f"{line}\n" for line in seen.unmatched).encode())
    for line in seen.unmatched[:MAX_SHOWN]:
        progress(f"Not used, {line}")
    if seen.unmatched:
        progress(f"{folder / UNMATCHED} lists all that did not match: see --prometheus-names.")
    if lacking := len(seen.rows) - len(seen.wall_w) - len(seen.processor_w):
        progress(f"Prometheus gives no curve for {lacking} of the hosts: {folder / HOSTS} says why.")
    if seen.processor_w:
        progress(f"For {len(seen.processor_w)} of the hosts, the watts cover only a part of the server.")


def _shares(history: History) -> dict[str, Values]:
    """The loads that are possible, of the hosts that have any."""
    loads = {}
    for host, load in history.load().items():
        is_share = np.abs(load - 0.5) <= 0.5 + window.LOAD_TOLERANCE
        if is_share.sum() > np.isfinite(load).sum() / 2:
            loads[host] = np.where(is_share, load.clip(0, 1), np.float32("nan"))
        elif np.isfinite(load).any():
            history.matcher.note(f"load: {host} has values that are not shares from 0 to 1")
    return loads


def _models(history: History, hosts: Sequence[Host]) -> dict[str, str]:
    """One product is sold with many CPUs, so what Nova knows is a part of the model."""
    products = history.matcher.assign("firmware", ((one, model_in(one)) for one in history.matcher.firmware))
    return {
        host.name: f"{names[0]}, {model_of(host)}"
        for host in hosts
        if (names := products.get(host.name)) and len(set(names)) == 1 and names[0]
    }


def _fit(history: History, loads: Mapping[str, Values], models: Mapping[str, str], seen: Telemetry) -> None:
    """As `curve fit` does it. A host gets its curve from the first source that gives one."""
    # These need scikit-learn, which an import without Prometheus does not.
    from nova_green.curves.fit import Fit, fit_curve
    from nova_green.curves.fleet import complete_all

    times_s, waiting = history.period.times_s, set(loads)
    by_scope: dict[str, dict[str, Fit]] = defaultdict(dict)
    for measure, watts in history.power():
        scope = measure.scope or WALL
        for host in sorted(waiting & watts.keys()):
            # A gap is no failure of the sensor.
            both = np.isfinite(loads[host]) & np.isfinite(watts[host])
            samples = window.make_samples(times_s[both], loads[host][both], watts[host][both])
            fit = fit_curve(window.extend(window.EMPTY, samples), scope)
            row = seen.rows[host]
            seen.rows[host] = row._replace(status=str(fit.status), source=measure.name, samples=fit.samples)
            if fit.measured:
                by_scope[scope][host] = fit
                waiting.remove(host)
        if not waiting:
            break
    for scope, fits in by_scope.items():
        curves = seen.wall_w if scope == WALL else seen.processor_w
        curves.update({host: tuple(one[0]) for host, one in complete_all(fits, models, scope).items()})


def _use_pct(
    hosts: Sequence[Host], servers: Sequence[ServerHistory], loads: Mapping[str, Values], times_s: Floats
) -> float | None:
    """The hosts' busy CPUs against their servers' vCPUs, at the times when a host had both."""
    on_host = defaultdict(list)
    for server in servers:
        if not server.stopped:
            on_host[server.host].append(server)
    busy_cpus = all_vcpus = 0.0
    for host in (host for host in hosts if host.name in loads):
        vcpus = np.zeros(len(times_s))
        for server in on_host[host.name]:
            first, last = np.searchsorted(times_s, (server.start_s, server.end_s))
            vcpus[first:last] += server.vcpus
        counts = np.isfinite(loads[host.name]) & (vcpus > 0)
        busy_cpus += host.cpus * float(loads[host.name][counts].sum())
        all_vcpus += float(vcpus[counts].sum())
    return round(min(100 * busy_cpus / all_vcpus, 100), 1) if all_vcpus else None
