"""One policy on a set of workloads."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.errors import InputError
from nova_green.policy.file import Policy, load_policy
from nova_green.policy.source import LEARNED, policy_path
from nova_green_sim.jit import specialised
from nova_green_sim.queue.engine import NO_ANSWER, SCORED, advance, new_state
from nova_green_sim.queue.scenario import RULES
from nova_green_sim.queue.workload import Workload


class Outcome(NamedTuple):
    waits_s: Floats  # of every job
    normalised_latency: float  # the paper's equation 1: the mean of (wait + run) / run
    run_s: float  # CPU time


def find_policy(name: str) -> str | Policy:
    if name in RULES:
        return name
    if name != LEARNED and not Path(name).exists():
        raise InputError(f"{name}: neither a policy file nor one of {', '.join((*RULES, LEARNED))}")
    return load_policy(policy_path(name, "queue"), "queue")


def simulate(workloads: Sequence[Workload], policy: str | Policy, patience_s: float) -> Outcome:
    """Each workload begins on an empty cluster, and runs until its last job has started."""
    patience_s, waits = float(patience_s), []
    step = specialised(advance, workloads[0], new_state(workloads[0]), patience_s, SCORED, NO_ANSWER)
    began_s = time.process_time()
    for work in workloads:
        state = new_state(work)
        if isinstance(policy, str):
            step(work, state, patience_s, RULES.index(policy), NO_ANSWER)
        else:
            answer = NO_ANSWER
            while len(features := step(work, state, patience_s, SCORED, answer)):
                answer = int(policy.score(features).argmax())
        waits.append(state.start_s - work.arrival_s)
    waits_s, run_s = np.concatenate(waits), np.concatenate([work.run_s for work in workloads])
    return Outcome(waits_s, float(1 + (waits_s / run_s).mean()), time.process_time() - began_s)
