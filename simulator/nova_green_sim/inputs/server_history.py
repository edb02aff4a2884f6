"""Servers' histories, from whichever source, as a trace that names no user and no server."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.placement.lifetimes import project_number, pseudonym
from nova_green.formats.text import csv_cell
from nova_green_sim.inputs.fleet import name_number
from nova_green_sim.inputs.trace import NOWHERE, Trace, trace_of


class ServerHistory(NamedTuple):
    """A stretch of time in which a server of one size held a host."""

    start_s: float
    end_s: float  # infinite if it still does
    vcpus: int
    ram_gb: float
    project: str
    host: str | None
    movable: bool = True
    id: str = ""  # which no trace holds
    zone: str = ""
    aggregate: str = ""
    anti_affinity: str = ""
    stopped: bool = False
    disk_gb: float = 0.0


def first_arrival_s(histories: Sequence[ServerHistory], start_s: float) -> float:
    """The time 0 of their trace."""
    return max(min(history.start_s for history in histories), start_s)


def trace_of_histories(
    histories: Sequence[ServerHistory], start_s: float, hosts: Mapping[str, int] | None = None
) -> Trace:
    """None may have ended by `start_s`. Those that began earlier start on their hosts. CPU use is NaN."""
    histories = sorted(histories, key=lambda history: history[:5])
    born_s, end_s, vcpus, ram_gb = np.array([history[:4] for history in histories], dtype=float).T.copy()
    arrival_s = np.maximum(born_s, start_s)
    numbers = [(hosts or {}).get(history.host or "", NOWHERE) for history in histories]
    return trace_of(arrival_s, end_s - arrival_s, vcpus, ram_gb)._replace(
        busy_cpus=np.full(len(histories), np.nan),
        project=np.array([project_number(history.project) for history in histories]),
        age_s=arrival_s - born_s,
        host=np.where(born_s < start_s, numbers, NOWHERE),
        movable=np.array([history.movable for history in histories]),
        zone=np.array([name_number(history.zone) for history in histories]),
        aggregate=np.array([name_number(history.aggregate) for history in histories]),
        anti_affinity=np.array([name_number(history.anti_affinity) for history in histories]),
        stopped=np.array([history.stopped for history in histories]),
        disk_gb=np.array([history.disk_gb for history in histories], dtype=float),
    )


def trace_csv(trace: Trace) -> bytes:
    """In our own format. A VM that never leaves is `running`, and its lifetime is that up to the end."""
    running = np.isinf(trace.end_s)
    columns = {
        "arrival_s": trace.arrival_s,
        "lifetime_s": np.where(running, trace.span_s, trace.end_s) - trace.arrival_s,
        "vcpus": trace.vcpus,
        "ram_gb": trace.ram_gb,
        "running": running,
        "project": np.array([pseudonym(number) for number in trace.project.tolist()]),
        "cpu_use_pct": 100 * trace.busy_cpus / trace.vcpus,
        "age_s": trace.age_s,
        "start_host": np.where(trace.host == NOWHERE, np.nan, trace.host),
        "movable": trace.movable,
        "deferrable": trace.deferrable,
    }
    for name in ("zone", "aggregate", "anti_affinity"):
        if (numbers := getattr(trace, name)).any():
            columns[name] = np.array([pseudonym(number) for number in numbers.tolist()])
    columns |= {name: column for name in ("stopped", "disk_gb") if (column := getattr(trace, name)).any()}
    return csv_of(columns, zip(*(column.tolist() for column in columns.values()), strict=True))


def csv_of(header: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *(map(_cell, row) for row in rows)])
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.6f}".rstrip("0").rstrip(".")
    return csv_cell(value)
