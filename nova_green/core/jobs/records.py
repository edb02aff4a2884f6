"""The stored records of users' jobs, and what the end of one task means for the others."""

import enum
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nova_green.core.jobs.results import read_report

# Nova forbids it in the name of a zone.
ZONE_SEPARATOR = ":"
EXIT_METADATA_KEY = "green:exit_status"
JOB_METADATA_KEY = "green:job"


class JobState(enum.StrEnum):
    """Stored before the step is taken, so that any controller can carry on from it."""

    BLOCKED = "blocked"  # by its parents
    WAITING = "waiting"
    STARTING = "starting"  # Nova may have been asked for its server
    RUNNING = "running"
    ENDING = "ending"  # its server is being deleted or shelved
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"  # a parent did not succeed


QUEUED = (JobState.BLOCKED, JobState.WAITING)
ACTIVE = (JobState.STARTING, JobState.RUNNING, JobState.ENDING)
ENDED = (JobState.SUCCEEDED, JobState.FAILED, JobState.CANCELLED, JobState.SKIPPED)


@dataclass(frozen=True)
class Submission:
    """What the jobs of one workflow share. A single job has a submission of its own."""

    id: str
    project_id: str
    user_id: str
    name: str
    is_workflow: bool
    created_s: float
    expires_s: float  # of the trust
    trust_id: str | None  # None once it has been removed
    # The bodies of Nova's create call, with the user's data. They are erased when the last job ends.
    requests: list[dict[str, Any]] = field(default_factory=list, repr=False)
    ended_s: float | None = None
    seq: int = 0


@dataclass(frozen=True)
class Job:
    id: str
    submission: str
    project_id: str
    name: str
    state: str
    deadline_s: float
    ready_s: float  # when it was submitted, or its last parent succeeded
    flavor: str
    vcpus: int
    ram_mb: int
    disk_gb: int
    zones: str = ""  # the user's choice, joined by `ZONE_SEPARATOR`
    duration_s: float | None = None
    not_before_s: float = 0.0  # after a setback, it does not start before this time
    seq: int = 0
    revision: int = 0
    created_s: float = 0.0
    is_task: bool = False
    kind: str = ""  # the program that a task stands for
    request: int = 0  # its place in `Submission.requests`
    parents: dict[str, float] = field(default_factory=dict)  # by name: the bytes that it takes from each
    inputs: dict[str, float] = field(default_factory=dict)  # the same, by the zone in which they were made
    on_end: str = "delete"
    require_status: bool = False
    retries: int = 0
    failures: int = 0  # how many of its runs have failed
    setbacks: int = 0  # how often it was put back in the queue; each time doubles its delay
    reason: str = ""
    cancel: bool = False  # the user has asked for it
    launch: str = ""  # the id of the latest create call, which its server's description carries
    abandoned: list[str] = field(default_factory=list)  # earlier ids, whose servers may yet appear
    hopeless: bool = False  # no host that we know could take it, so Nova's refusal is final
    sent_s: float | None = None  # when the latest create call was made
    server_id: str | None = None
    host: str | None = None
    zone: str | None = None
    exit_status: int | None = None
    outcome: str = ""  # the state that follows `ENDING`
    ended_s: float | None = None
    console_status: int | None = None  # the latest that the guest was seen to print while it ran
    console_is_final: bool = False
    shelves: int = 0  # how often Nova has agreed to shelve its server
    problem: str = ""  # why its next step cannot be taken at present
    problem_since_s: float | None = None

    def with_problem(self, problem: str, now_s: float) -> "Job":
        return replace(self, problem=problem, problem_since_s=self.problem_since_s or now_s)

    def without_problem(self) -> "Job":
        return replace(self, problem="", problem_since_s=None)

    def ended(self, state: str, reason: str, now_s: float) -> "Job":
        return replace(self.without_problem(), state=state, reason=reason, ended_s=now_s)


def exit_status(metadata: Mapping[str, str], console: str) -> int | None:
    """What a guest has reported. Metadata that is not a number is a failure too."""
    if (text := metadata.get(EXIT_METADATA_KEY)) is not None:
        return int(text) if re.fullmatch(r"\d{1,3}", text.strip(), re.ASCII) else 255
    report = read_report(console)
    return report.status if report else None


def unblock_tasks(tasks: Sequence[Job], now_s: float) -> list[Job]:
    """The blocked tasks that become waiting or skipped. Parents must come first in `tasks`."""
    by_name, changed = {task.name: task for task in tasks}, []
    for task in tasks:
        if task.state != JobState.BLOCKED:
            continue
        parents = [by_name[name] for name in task.parents]
        if unsuccessful := [p for p in parents if p.state in ENDED and p.state != JobState.SUCCEEDED]:
            task = task.ended(JobState.SKIPPED, f"its parent {unsuccessful[0].name} did not succeed", now_s)
        elif all(parent.state == JobState.SUCCEEDED for parent in parents):
            inputs: dict[str, float] = defaultdict(float)
            for parent in parents:
                inputs[parent.zone or ""] += task.parents[parent.name]
            task = replace(task, state=JobState.WAITING, ready_s=now_s, inputs=dict(inputs))
        else:
            continue
        by_name[task.name] = task
        changed.append(task)
    return changed


def workflow_state(counts: Counter[str]) -> str:
    """From the number of its tasks in each state."""
    queued = sum(counts[state] for state in QUEUED)
    if queued or any(counts[state] for state in ACTIVE):
        return JobState.WAITING if queued == counts.total() else JobState.RUNNING
    if counts[JobState.FAILED]:
        return JobState.FAILED
    return JobState.CANCELLED if counts[JobState.CANCELLED] else JobState.SUCCEEDED
