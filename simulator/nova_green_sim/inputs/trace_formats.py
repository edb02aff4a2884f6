"""The files that list requests for VMs."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats, Ints
from nova_green.core.placement.lifetimes import project_number
from nova_green.core.units import DAY_S
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.formats.columns import read_columns, tell_columns
from nova_green.formats.delimited import (
    SEPARATORS,
    Table,
    first_lines,
    read_lines,
    split_line,
    table_of,
)
from nova_green.formats.notes import doubt, tell
from nova_green_sim.inputs import notifications
from nova_green_sim.inputs.fleet import (
    MAX_HOSTS,
    MAX_VCPUS,
    check_memory,
    memory_gb,
    numbered_names,
    whole_numbers,
)
from nova_green_sim.inputs.server_history import trace_of_histories
from nova_green_sim.inputs.trace import MAX_TIME_S, NOWHERE, Trace, trace_of

LOG = logging.getLogger(__name__)

VMTABLE = ("", "subscription", "", "created", "deleted", "", "cpu_use_pct", "", "category", "cores", "memory")
# Azure's second data set gives its largest sizes only as a bound. Its own analysis takes these values.
AZURE_BOUNDS = {">24": "30", ">64": "70"}
OPTIONAL: tuple[str, ...] = (
    "running",
    "project",
    "cpu_use_pct",
    "age_s",
    "start_host",
    "movable",
    "deferrable",
)
OPTIONAL += ("zone", "aggregate", "anti_affinity", "stopped", "disk_gb")
MAX_DISK_GB = 1_000_000
UNITS = {"at": "s", "lt": "s", "time": "s", "mem": "gb", "memory": "gb"}  # where the name has none
USUAL_SPAN_S = 3660 * DAY_S


def read_trace(path: Path, use: float = 1.0, choices: Choices = NO_CHOICES) -> tuple[str, Trace]:
    """The name of the file's format, and its VMs. `use` stands for CPU use that the file does not give."""
    if found := read_headerless(path):
        name, trace = found
        choices.allow(path, ())
        tell(path, f"read in the format {name}")
    else:
        name, trace = trace_in(read_columns(path, LAYOUTS, choices, OPTIONAL, UNITS))
    return name, trace._replace(
        busy_cpus=np.where(np.isnan(trace.busy_cpus), trace.vcpus * use, trace.busy_cpus)
    )


def read_headerless(path: Path) -> tuple[str, Trace] | None:
    """None unless the file is a log of notifications or Azure's vmtable. Unknown CPU use is NaN."""
    if notifications.is_log(path):
        return notifications.FORMAT, trace_of_histories(*notifications.read_histories([path]))
    for start, line in enumerate(first_lines(path), 1):
        for separator in SEPARATORS:
            row = split_line(line, separator)
            if len(row) >= len(VMTABLE) and re.fullmatch(
                "delay-insensitive|interactive|unk?nown?|unkown", row[8].strip().lower()
            ):
                return "azure-vmtable", _read_vmtable(path, start, separator)
    return None


def trace_in(table: Table) -> tuple[str, Trace]:
    """Unknown CPU use is NaN."""
    name, columns, read = FORMATS[table.layout]
    trace = read(table, *columns)
    if trace.span_s > USUAL_SPAN_S:
        cause = f"the arrivals span {trace.span_s / DAY_S:,.0f} days, as if they were not in seconds"
        doubt(table.path, f"{cause}: check their unit")
    tell_columns(table, f"the format is {name}")
    if read is _read_own:
        return name, trace
    return name, trace._replace(busy_cpus=np.full(len(trace.vcpus), np.nan))


def _times_s(table: Table, column: str) -> Floats:
    values = table.numbers(column)
    table.require(np.abs(values) <= MAX_TIME_S, column, f"in seconds, at most {MAX_TIME_S:.0e}")
    return values


def _lifetimes_s(table: Table, column: str) -> Floats:
    values = table.numbers(column)
    table.require(values >= 0, column, "at least 0")
    return values


def _sizes(table: Table, vcpus: str, ram: str) -> tuple[Floats, Floats]:
    sizes, ram_gb = whole_numbers(table, vcpus, 1, MAX_VCPUS), memory_gb(table, ram)
    check_memory(table, ram, ram_gb, sizes)
    return sizes, ram_gb


def _read_lifetimes(table: Table, arrival: str, lifetime: str, vcpus: str, ram: str) -> Trace:
    return trace_of(_times_s(table, arrival), _lifetimes_s(table, lifetime), *_sizes(table, vcpus, ram))


def _optional(table: Table, column: str, most: float) -> Floats:
    if column not in table.cells:
        return np.full(len(table.lines), np.nan)
    values = table.numbers(column, optional=True)
    table.require(~((values < 0) | (values > most)), column, f"from 0 to {most:g}")
    return values


def _projects(table: Table, column: str) -> Ints:
    names = table.names(column) if column in table.cells else [""] * len(table.lines)
    numbers = {name: project_number(name) for name in set(names)}
    return np.array([numbers[name] for name in names])


def _read_own(table: Table, *columns: str) -> Trace:
    trace, host = _read_lifetimes(table, *columns), _optional(table, "start_host", MAX_HOSTS - 1)
    table.require(~(host % 1 > 0), "start_host", "a whole number")
    use_pct = _optional(table, "cpu_use_pct", 100)
    if 0 < np.nan_to_num(use_pct).max() <= 1:
        doubt(table.path, "no cpu_use_pct is above 1: for shares, give --read trace.cpu_use_pct.unit=share")
    return trace._replace(
        end_s=np.where(table.switches("running", False), np.inf, trace.end_s),
        busy_cpus=trace.vcpus * use_pct / 100,
        project=_projects(table, "project"),
        age_s=np.nan_to_num(_optional(table, "age_s", MAX_TIME_S)),
        host=np.nan_to_num(host, nan=NOWHERE).astype(np.int64),
        movable=table.switches("movable", True),
        deferrable=table.switches("deferrable", False),
        zone=numbered_names(table, "zone"),
        aggregate=numbered_names(table, "aggregate"),
        anti_affinity=numbered_names(table, "anti_affinity"),
        stopped=table.switches("stopped", False),
        disk_gb=np.nan_to_num(_optional(table, "disk_gb", MAX_DISK_GB)),
    )


def _read_vmtable(path: Path, start: int, separator: str) -> Trace:
    rows = ((number, split_line(line, separator)) for number, line in enumerate(read_lines(path), 1))
    written = ((number, row) for number, row in rows if number >= start and "".join(row).strip())
    table = table_of(path, VMTABLE, written)
    for column in ("cores", "memory"):
        table.cells[column] = [AZURE_BOUNDS.get(text, text) for text in table.texts(column)]
    created_s, deleted_s = _times_s(table, "created"), _times_s(table, "deleted")
    table.require(deleted_s >= created_s, "deleted", "at least created")
    # The table ends the VMs that were still running at its last moment.
    lifetime_s = np.where(deleted_s == deleted_s.max(), np.inf, deleted_s - created_s)
    trace = trace_of(created_s, lifetime_s, *_sizes(table, "cores", "memory"))
    return trace._replace(
        busy_cpus=trace.vcpus * _optional(table, "cpu_use_pct", 100) / 100,
        project=_projects(table, "subscription"),
        deferrable=np.char.lower(table.texts("category")) == "delay-insensitive",
    )


def _read_bins(table: Table, arrival: str, low: str, high: str, censored: str, vcpus: str, ram: str) -> Trace:
    stays = whole_numbers(table, censored, 0, 1) == 1
    low_s, high_s = _lifetimes_s(table, low), table.numbers(high, optional=True)
    table.require(stays | (high_s >= low_s), high, f"at least {low}")
    lifetime_s = np.where(stays, np.inf, (low_s + high_s) / 2)
    return trace_of(_times_s(table, arrival), lifetime_s, *_sizes(table, vcpus, ram))


def _read_events(table: Table, vmid: str, time: str, kind: str, vcpus: str, ram: str) -> Trace:
    times_s, deletes = _times_s(table, time), whole_numbers(table, kind, 0, 1) == 1
    ids = table.names(vmid)
    table.require(np.array([bool(name) for name in ids]), vmid, "given")
    if deletes.all():
        raise table.error(0, f"no row creates a VM ({kind} 0)")
    created: dict[str, int] = {}
    deleted: dict[str, int] = {}
    for row, name in enumerate(ids):
        if (deleted if deletes[row] else created).setdefault(name, row) != row:
            raise table.error(row, f"VM {name[:40]!r} is {'deleted' if deletes[row] else 'created'} twice")
    lifetime_s = np.full(len(ids), np.inf)
    for name, row in deleted.items():
        if name in created:  # else it began before this part of the trace
            lifetime_s[created[name]] = times_s[row] - times_s[created[name]]
            if lifetime_s[created[name]] < 0:
                raise table.error(row, f"VM {name[:40]!r} is deleted before it is created")
    if orphans := [row for name, row in deleted.items() if name not in created]:
        LOG.warning(table.error(orphans[0], f"deletes a VM that no row creates; skipped {len(orphans)} such"))
    return trace_of(*(column[~deletes] for column in (times_s, lifetime_s, *_sizes(table, vcpus, ram))))


FORMATS: tuple[tuple[str, tuple[str, ...], Callable[..., Trace]], ...] = (
    ("nova-green", ("arrival_s", "lifetime_s", "vcpus", "ram_gb"), _read_own),
    ("huawei", ("at", "lt", "cpu", "mem"), _read_lifetimes),
    ("huawei-events", ("vmid", "time", "type", "cpu", "memory"), _read_events),
    ("azure", ("arrival_s", "lifetime_min_s", "lifetime_max_s", "censored", "vcpus", "ram_gb"), _read_bins),
)
LAYOUTS = tuple(columns for _, columns, _ in FORMATS)
