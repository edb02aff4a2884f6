"""The best curve that there is for each imported host, and the fleet file that says which it was."""

import fnmatch
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.curve_choice import PRIOR_FULL_W_PER_CPU, PRIOR_IDLE_W_PER_CPU
from nova_green.core.power import CURVE_LOADS
from nova_green.errors import InputError
from nova_green.formats.delimited import read_table
from nova_green_sim.importing.cloud_reader import Host
from nova_green_sim.inputs.fleet import CURVE_COLUMNS, curves_in
from nova_green_sim.inputs.server_history import csv_of

MEASURED, GIVEN, AGGREGATE, SAME_MODEL, ASSUMED = "measured", "given", "aggregate", "same model", "assumed"
PROMETHEUS, PROCESSOR = "prometheus", "processor"
SLEEP_W = 10.0  # the default of [green_activation] sleep_w

Watts = tuple[float, ...]


class Row(NamedTuple):
    model: str
    curve: str  # where it is from
    hosts: list[Host]
    power_w: Watts


def model_of(host: Host) -> str:
    """Nova does not know a server's make, so its CPU and size stand for it."""
    return f"{host.processor} {host.cpus} CPUs {host.ram_gb:.0f} GB"


def read_given(path: Path) -> dict[str, Watts]:
    """By a model, or a pattern for models' or hosts' names, in lower case."""
    table = read_table(path, ("model", *CURVE_COLUMNS))
    curves = zip(table.texts("model"), curves_in(table).tolist(), strict=True)
    return {" ".join(name.lower().split()): tuple(watts) for name, watts in curves}


def choose(
    hosts: Sequence[Host],
    measured: Mapping[str, Watts],
    given: Mapping[str, Watts],
    fitted: Mapping[str, Watts] | None = None,
    of_processors: Mapping[str, Watts] | None = None,
) -> list[Row]:
    """Hosts that are alike share a row. The last two are from Prometheus, at the wall and from RAPL."""
    fitted, of_processors = fitted or {}, of_processors or {}

    def matches(host: Host, pattern: str) -> bool:
        return any(
            fnmatch.fnmatchcase(name.lower(), pattern) or name.lower() == pattern
            for name in (host.name, model_of(host))
        )

    if unused := [pattern for pattern in given if not any(matches(host, pattern) for host in hosts)]:
        models = ", ".join(sorted({model_of(host) for host in hosts}))
        raise InputError(f"--curves: {unused[0]!r} is no host's name and no model. The models are: {models}")
    by_model = defaultdict(list)
    for host in hosts:
        if own_w := measured.get(host.name) or fitted.get(host.name):
            by_model[model_of(host)].append(own_w)
    typical = {model: tuple(np.median(known, axis=0).tolist()) for model, known in by_model.items()}
    rows: dict[tuple[object, ...], Row] = {}
    for host in hosts:
        model = model_of(host)
        offers = {
            MEASURED: measured.get(host.name),
            PROMETHEUS: fitted.get(host.name),
            GIVEN: next((watts for pattern, watts in given.items() if matches(host, pattern)), None),
            AGGREGATE: host.declared_w,
            SAME_MODEL: typical.get(model),
            PROCESSOR: _with_assumed_rest(of_processors.get(host.name), host.cpus),
            ASSUMED: _assumed_w(host.cpus),
        }
        source, watts = next((source, watts) for source, watts in offers.items() if watts)
        key = model, source, watts, host.ram_gb, host.cpu_ratio, host.ram_ratio, *_place(host)
        rows.setdefault(key, Row(model, source, [], watts)).hosts.append(host)
    return list(rows.values())


def fleet_csv(rows: Sequence[Row]) -> bytes:
    header = (
        "model",
        "curve",
        "count",
        "vcpus",
        "cpu_ratio",
        "ram_gb",
        "ram_ratio",
        "sleep_w",
        *CURVE_COLUMNS,
        "may_sleep",
        "zone",
        "aggregates",
    )

    def cells(row: Row) -> tuple[object, ...]:
        host = row.hosts[0]
        sizes = host.cpus, host.cpu_ratio, host.ram_gb, host.ram_ratio
        return (
            row.model,
            row.curve,
            len(row.hosts),
            *sizes,
            min(SLEEP_W, row.power_w[0]),
            *row.power_w,
            *_place(host),
        )

    return csv_of(header, map(cells, rows))


def _place(host: Host) -> tuple[bool, str, str]:
    return host.may_sleep, host.zone, "+".join(host.aggregates)


def _with_assumed_rest(processor_w: Watts | None, cpus: int) -> Watts | None:
    """RAPL sees the rise with the load, but not the board, disks and fans, which a sleeping host saves."""
    if not processor_w:
        return None
    rest_w = max(_assumed_w(cpus)[0] - processor_w[0], 0.0)
    return tuple(round(watts + rest_w, 1) for watts in processor_w)


def _assumed_w(cpus: int) -> Watts:
    per_cpu_w = PRIOR_IDLE_W_PER_CPU + (PRIOR_FULL_W_PER_CPU - PRIOR_IDLE_W_PER_CPU) * CURVE_LOADS
    return tuple((cpus * per_cpu_w).round(1).tolist())
