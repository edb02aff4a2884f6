"""What `trace show` says of a trace of VMs or a log of jobs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.formats.columns import read_columns
from nova_green_sim.inputs import job_logs, trace_formats
from nova_green_sim.inputs import trace as vms
from nova_green_sim.inputs.closing_row import closing_rows

Fields = dict[str, str | float | None]


def describe(path: Path, choices: Choices = NO_CHOICES) -> Fields:
    if found := trace_formats.read_headerless(path):
        choices.allow(path, ())
    else:
        if log := job_logs.read_headerless(path):
            choices.allow(path, ())
            return _of_jobs(log)
        layouts = (*trace_formats.LAYOUTS, *job_logs.LAYOUTS)
        optional = (*trace_formats.OPTIONAL, *job_logs.optional_columns(choices))
        table = read_columns(path, layouts, choices, optional, trace_formats.UNITS | job_logs.UNITS)
        if table.layout >= len(trace_formats.LAYOUTS):
            return _of_jobs(
                job_logs.jobs_in(replace(table, layout=table.layout - len(trace_formats.LAYOUTS)))
            )
        found = trace_formats.trace_in(table)
    name, trace = found
    return {**_of_trace(name, trace), "peak_ram_gb": round(_peak(trace, trace.ram_gb), 3)}


def _of_trace(name: str, trace: vms.Trace) -> Fields:
    return {
        "format": name,
        "requests": int((~closing_rows(trace)).sum()),
        "span_s": trace.span_s,
        "peak_vcpus": int(_peak(trace, trace.vcpus)),
    }


def _peak(trace: vms.Trace, amounts: Floats) -> float:
    return vms.peak(trace, np.where(closing_rows(trace), 0.0, amounts))


def _of_jobs(log: job_logs.JobLog) -> Fields:
    """The peak is of the jobs with a size, had each started on arrival."""
    sized = int(np.isfinite(log.cores).sum())
    trace = vms.trace_of(log.arrival_s, log.run_s, np.nan_to_num(log.cores), np.zeros_like(log.cores))
    fields = _of_trace(log.format, trace)
    return {
        **fields,
        "peak_vcpus": fields["peak_vcpus"] if sized else None,
        "sized_requests": sized,
        "median_run_s": round(float(np.median(log.run_s)), 3),
    }
