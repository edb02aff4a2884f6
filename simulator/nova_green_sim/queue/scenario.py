"""The `queue` scenario, and files that stand on it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nova_green.core.units import DAY_S
from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.policy.source import LEARNED
from nova_green_sim.inputs.job_logs import read_jobs
from nova_green_sim.queue.workload import Workload, log_workload, paper_workload, with_estimates
from nova_green_sim.scenario_file import COMMON_KEYS, MAX_SEED, NUMBER, QUEUE, WHOLE, own_scenario

PAPER_RULES = ("fcfs", "sjf", "round-robin")
RULES = (*PAPER_RULES, "deadline", "weighted-sjf")
MAX_JOBS = 1_000_000
LIMITS = {
    "seed": (WHOLE, 0, MAX_SEED),
    "load": (NUMBER, 0.01, 2),
    "jobs": (WHOLE, 10, MAX_JOBS),
    "workloads": (WHOLE, 1, 1000),
    "max_steps": (WHOLE, 1, 1000),
    "max_demand": (NUMBER, 0.001, 1),
    "missing_estimates": (NUMBER, 0, 1),
    "estimate_error": (NUMBER, 0, 5),
    "patience_s": (NUMBER, 0, np.inf),
}
KEYS = {key: COMMON_KEYS[key] for key in ("base", "trace", "policies", "read")}


@dataclass(frozen=True)
class QueueScenario:
    name: str = QUEUE
    trace: Path | None = None
    policies: tuple[str, ...] = (*PAPER_RULES, LEARNED)
    seed: int = 0
    load: float = 0.9
    jobs: int = 1000  # in each generated workload
    workloads: int = 20
    max_steps: int = 10
    max_demand: float = 0.3
    missing_estimates: float = 0.0
    estimate_error: float = 0.0
    patience_s: float = DAY_S
    read: Choices = NO_CHOICES

    @property
    def inputs(self) -> tuple[Path | None, ...]:
        return Path(self.name), self.trace

    @property
    def title(self) -> str:
        """Without directories, since a report or a policy may be handed on."""
        return ", ".join(path.name for path in self.inputs if path)

    def generate(self, rng: np.random.Generator) -> Workload:
        work = paper_workload(self.jobs, self.load, self.max_steps, self.max_demand, rng)
        return with_estimates(work, self.missing_estimates, self.estimate_error, rng)

    def load_work(self) -> tuple[list[Workload], str]:
        """And what it is, in words."""
        rng = np.random.default_rng(self.seed)
        if not self.trace:
            workloads = [self.generate(rng) for _ in range(self.workloads)]
            return workloads, f"{self.workloads} generated workloads of {self.jobs} jobs"
        log = read_jobs(self.trace, self.read.of("trace"))
        if len(log.run_s) > MAX_JOBS:
            raise InputError(f"{self.trace}: has {len(log.run_s)} jobs, above the limit of {MAX_JOBS}")
        work, cores = log_workload(log, self.load, rng)
        work = with_estimates(work, self.missing_estimates, self.estimate_error, rng)
        return [work], f"{len(log.run_s)} jobs of {self.trace.name} on {cores} cores"


def find_queue_scenario(name: str | None, **overrides: Any) -> QueueScenario:
    """An override of None was not given."""
    scenario = own_scenario(QueueScenario(name or QUEUE), QUEUE, KEYS, LIMITS, (*RULES, LEARNED), overrides)
    if scenario.jobs * scenario.workloads > MAX_JOBS:
        raise InputError(f"{name}: jobs x workloads is above the limit of {MAX_JOBS}")
    return scenario
