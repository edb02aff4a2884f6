"""Logs of batch jobs, in the formats of the public traces and in our own."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.units import DAY_S
from nova_green.errors import InputError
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
from nova_green_sim.inputs.trace import MAX_TIME_S

GOOGLE_START_S = 600.0
GOOGLE_CORES = 64  # our stand-in for the largest machine, of which the trace gives shares
GOOGLE_NEVER_US = 2.0**62  # the trace writes 2^63 - 1 for a time after its end
SUBMIT, SCHEDULE, LAST_ENDING = 0, 1, 6  # Google's event types; 7 and 8 are updates
UNIX_TIME_S = 1e9  # no log lasts 31 years
USUAL_RUN_S = 30 * DAY_S
UNITS = {"duration": "ms", **dict.fromkeys(("creation_time", "scheduled_time", "deletion_time"), "s")}

TASK_EVENTS = ("time", "", "job_id", "task_index", "", "event_type", "", "", "", "cpu_request", "", "", "")
SWF = ("", "submit_time", "", "run_time", "processors", "", "", "requested", "", "", "status", *[""] * 7)


@dataclass(frozen=True)
class JobLog:
    """An element for each job that finished, in the order of arrival."""

    format: str
    arrival_s: Floats  # from the start of the trace, which need not be its first arrival
    run_s: Floats
    cores: Floats  # NaN where unknown
    deadline_s: Floats  # how long it may wait: 0 is urgent, and NaN is not given


def read_jobs(path: Path, choices: Choices = NO_CHOICES) -> JobLog:
    if log := read_headerless(path):
        choices.allow(path, ())
        tell(path, f"read in the format {log.format}")
        return log
    return jobs_in(read_columns(path, LAYOUTS, choices, optional_columns(choices), UNITS))


def optional_columns(choices: Choices) -> tuple[str, ...]:
    """Another column is the deadline only if the user says so: it may be a time, and not a wait."""
    return ("deadline_s",) if choices.of("deadline_s") else ()


def read_headerless(path: Path) -> JobLog | None:
    """None unless the file is in the Standard Workload Format, or is a shard of Google's task events."""
    lines = first_lines(path)
    for start, line in enumerate(lines, 1):
        if re.fullmatch(r"\s*(-?[\d.]+\s+){17}-?[\d.]+\s*", line):
            return _read_swf(path, start)
        for separator in SEPARATORS:
            row = split_line(line, separator)
            if len(row) >= len(TASK_EVENTS) and all(row[n].strip().isdigit() for n in (0, 2, 3, 5)):
                return _read_task_events(path, start, separator)
            if sum(cell[:1].isalpha() for cell in row) >= 3 and not line.startswith(";"):
                return None  # a header
    # A long header of comments can hide the first job.
    written = [line.strip() for line in lines if line.strip()]
    if ".swf" in path.name.lower() or (written and all(re.match(r";($|\s)", line) for line in written)):
        return _read_swf(path, 1)
    return None


def jobs_in(table: Table) -> JobLog:
    """From a table that was read with `LAYOUTS`."""
    # A spreadsheet's sums would pass for one more, very large, job.
    label = next(iter(table.cells))
    is_job = [not cell.lower().startswith(("total", "grand total")) for cell in table.texts(label)]
    table.require(np.array(is_job), label, "a job: remove the row of totals")
    columns, read = FORMATS[table.layout]
    log = read(table, *columns)
    if (usual_s := np.median(log.run_s)) > USUAL_RUN_S:
        doubt(table.path, f"a job usually runs for {usual_s / DAY_S:,.0f} days: check the unit of the times")
    tell_columns(table, f"the format is {log.format}")
    return log


def _log(table: Table, name: str, finished: Mask, arrival_s: Floats, run_s: Floats, *known: Floats) -> JobLog:
    """`known` is the cores and then the deadlines, as far as the format has them."""
    if not finished.any():
        raise InputError(f"{table.path}: no job both starts and ends within the file")
    order = np.flatnonzero(finished)[np.argsort(arrival_s[finished], kind="stable")]
    unknown = [np.full(len(finished), np.nan)] * (2 - len(known))
    return JobLog(name, *(column[order] for column in (arrival_s, run_s, *known, *unknown)))


def _amounts(table: Table, column: str, optional: bool = True) -> Floats:
    if column not in table.cells:
        return np.full(len(table.lines), np.nan)
    values = table.numbers(column, optional)
    table.require(~(values < 0), column, "at least 0")
    return values


def _seconds(table: Table, column: str, optional: bool = True) -> Floats:
    values = _amounts(table, column, optional)
    table.require(~(values > MAX_TIME_S), column, f"in seconds, at most {MAX_TIME_S:.0e}")
    return values


def _google_cores(cpu: Floats) -> Floats:
    return np.ceil((GOOGLE_CORES * cpu).round(9))


def _read_own(table: Table, arrival: str, run: str, cores: str) -> JobLog:
    arrival_s, run_s, sizes = _seconds(table, arrival, False), _seconds(table, run), _amounts(table, cores)
    table.require(sizes != 0, cores, "above 0")
    if arrival_s.min() > UNIX_TIME_S:
        arrival_s -= arrival_s.min() // DAY_S * DAY_S
    if (others := table.named(r"deadline\w*")) and "deadline_s" not in others:
        raise InputError(
            f"{table.path}: {others[0]} must be named deadline_s, and be the seconds a job may wait, "
            f"or be given as --read trace.deadline_s.column={others[0]}"
        )
    deadline_s = _seconds(table, "deadline_s")
    return _log(table, "nova-green", ~np.isnan(run_s), arrival_s, run_s, np.ceil(sizes), deadline_s)


def _read_google(table: Table, submit: str, schedule: str, end: str) -> JobLog:
    arrival_s = _amounts(table, submit, False) / 1e6 - GOOGLE_START_S
    schedule_us, end_us = _amounts(table, schedule), _amounts(table, end)
    finished = (arrival_s >= 0) & (end_us < GOOGLE_NEVER_US) & (end_us >= schedule_us)
    cores = _google_cores(_amounts(table, "tasks") * _amounts(table, "cpu_per_task"))
    return _log(table, "google", finished, arrival_s, (end_us - schedule_us) / 1e6, cores)


def _read_alibaba(table: Table, creation: str, scheduled: str, deletion: str, cpu: str) -> JobLog:
    scheduled_s, deletion_s = _seconds(table, scheduled), _seconds(table, deletion)
    table.require(~(deletion_s < scheduled_s), deletion, f"at least {scheduled}")
    # Pods that outlive the trace are given its last second.
    cut_short = deletion_s == np.nan_to_num(deletion_s).max()
    if "pod_phase" in table.cells:
        cut_short &= np.char.lower(table.texts("pod_phase")) == "running"
    run_s, cores = deletion_s - scheduled_s, np.ceil(_amounts(table, cpu) / 1000)
    finished = ~np.isnan(run_s) & ~cut_short
    return _log(table, "alibaba", finished, _seconds(table, creation, False), run_s, cores)


def _read_surf(table: Table, submission: str, duration: str) -> JobLog:
    times_s, run_s = table.times(submission), _amounts(table, duration) / 1000
    return _log(table, "surf", ~np.isnan(run_s), times_s - times_s.min(), run_s)


def _read_swf(path: Path, start: int) -> JobLog:
    rows = ((number, line.split()) for number, line in enumerate(read_lines(path), 1) if number >= start)
    table = table_of(path, SWF, ((number, row) for number, row in rows if row and row[0][0] not in ";#"))
    arrival_s, run_s, given, requested, status = (table.numbers(column) for column in table.cells)
    cores = np.where(given > 0, given, np.where(requested > 0, requested, np.nan))
    # -1 is unknown. Status 2 to 4 marks the parts of a job that also has a row for its whole.
    finished = (arrival_s >= 0) & (run_s >= 0) & ~np.isin(status, (2, 3, 4))
    return _log(table, "swf", finished, arrival_s, run_s, cores)


def _read_task_events(path: Path, start: int, separator: str) -> JobLog:
    """A job counts if the shard has the first and the last event of each of its tasks that it mentions."""
    lines = ((number, line) for number, line in enumerate(read_lines(path), 1) if number >= start)
    rows = ((number, split_line(line, separator)) for number, line in lines)
    table = table_of(path, TASK_EVENTS, ((number, row) for number, row in rows if "".join(row).strip()))
    table = replace(table, separator=separator)
    time_us, job, task, event = (_amounts(table, column, False) for column in list(table.cells)[:4])
    order = np.lexsort((time_us, task, job))
    order = order[event[order] <= LAST_ENDING]
    time_us, job, task, event = (column[order] for column in (time_us, job, task, event))
    new_job = np.diff(job, prepend=-1) != 0
    new_task = new_job | (np.diff(task, prepend=-1) != 0)
    jobs, tasks = np.flatnonzero(new_job), np.flatnonzero(new_task)

    stray = (new_task & (event != SUBMIT)) | (np.roll(new_task, -1) & (event <= SCHEDULE))
    arrival_s = np.minimum.reduceat(time_us, jobs) / 1e6 - GOOGLE_START_S
    schedule_us = np.minimum.reduceat(np.where(event == SCHEDULE, time_us, np.inf), jobs)
    end_us = np.maximum.reduceat(time_us, jobs)
    finished = ~np.logical_or.reduceat(stray, jobs) & (arrival_s >= 0) & (end_us < GOOGLE_NEVER_US)
    task_cpu = np.fmax.reduceat(_amounts(table, "cpu_request")[order], tasks)
    cores = _google_cores(np.bincount(new_job.cumsum()[tasks] - 1, task_cpu).astype(float))
    run_s = (end_us - schedule_us) / 1e6
    return _log(table, "google-task-events", finished & (run_s >= 0), arrival_s, run_s, cores)


FORMATS: tuple[tuple[tuple[str, ...], Callable[..., JobLog]], ...] = (
    *(
        (("arrival_s", run, cores), _read_own)
        for run in ("run_s", "lifetime_s")
        for cores in ("cores", "vcpus")
    ),
    (("submit_us", "schedule_us", "end_us"), _read_google),
    (("creation_time", "scheduled_time", "deletion_time", "cpu_milli"), _read_alibaba),
    (("submission_time", "duration"), _read_surf),
)
LAYOUTS = tuple(columns for columns, _ in FORMATS)
