"""The row with which an import marks the end of its trace.

A run ends with the last arrival. So an import closes its trace with a row at the moment of the import. That
row draws no energy, and is no tenant's request.
"""

import numpy as np

from nova_green.core.arrays import Mask
from nova_green.core.placement.lifetimes import project_number
from nova_green_sim.inputs.trace import Trace, trace_of

CLOSING_PROJECT = project_number("the end of the period")


def closed_at(trace: Trace, span_s: float) -> Trace:
    """The same VMs, in a trace that lasts at least so long."""
    if span_s <= trace.span_s:
        return trace
    row = trace_of(*np.ones((4, 1)))
    return trace.joined(
        row._replace(
            arrival_s=row.arrival_s + span_s,
            end_s=row.end_s + span_s,
            busy_cpus=np.full(1, np.nan),
            project=np.full(1, CLOSING_PROJECT),
        )
    )


def closing_rows(trace: Trace) -> Mask:
    closing: Mask = trace.project == CLOSING_PROJECT
    return closing
