"""Which days of a trace a placement policy has seen, and which are left to evaluate it on."""

import hashlib
from typing import Any

import numpy as np

from nova_green.policy.file import Policy
from nova_green_sim.inputs.trace import Trace

# Of a trace's time: training ends at the first, and the choice among checkpoints at the second.
TRAINING_SHARE, SEEN_SHARE = 0.5, 0.7


def seen_mark(trace: Trace, start_s: float | None) -> dict[str, Any]:
    """For the policy file's validation figures."""
    return {"trace": _digest(trace), "start_s": start_s, "until_s": SEEN_SHARE * trace.span_s}


def seen_until_s(policy: Policy, trace: Trace, start_s: float | None) -> float:
    """In this trace's time. A later import of the same cloud is told by its date."""
    mark = policy.info.validation.get("seen")
    if not (isinstance(mark, dict) and isinstance(mark.get("until_s"), float)):
        return 0.0
    if mark.get("trace") == _digest(trace):
        return float(mark["until_s"])
    if start_s is not None and isinstance(mark.get("start_s"), float):
        return float(mark["start_s"] + mark["until_s"] - start_s)
    return 0.0


def _digest(trace: Trace) -> str:
    return hashlib.sha256(np.sort(trace.arrival_s).tobytes()).hexdigest()[:12]
