"""What a run notes down. Times are those of the wall clock, which Nova and the BMCs use too."""

import contextlib
import math
import time
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Part(StrEnum):
    """What a fault strikes."""

    CONTROLLER = "controller"
    API = "API"
    BMC = "BMC"
    DATABASE = "database"
    DISK = "disk"
    OPERATOR = "operator"
    SCHEDULER = "scheduler"
    COMPUTE = "compute service"
    BROKER = "broker"


@dataclass
class Fault:
    part: Part
    start_s: float
    end_s: float = math.inf
    host: str | None = None


@dataclass
class Work:
    """A boot, move, stop or delete of one server, and the hosts that are known to have had a part in it."""

    kind: str
    start_s: float
    end_s: float = math.inf
    hosts: set = field(default_factory=set)


@dataclass
class Server:
    id: str
    vcpus: int
    boot: Work
    is_job: bool = False
    status: str = "BUILD"
    host: str | None = None
    busy_since_s: float | None = None
    has_run: bool = False
    is_listed: bool = True
    is_judged: bool = False
    moves: dict = field(default_factory=dict)  # by the migration's UUID
    ending: Work | None = None  # what the run itself did to be rid of it

    @property
    def works(self):
        works = [self.boot, *self.moves.values(), self.ending]
        return sorted(filter(None, works), key=lambda work: work.start_s)

    @property
    def is_settled(self):
        return self.is_listed and self.status == "ACTIVE" and self.busy_since_s is None and not self.ending


class Verdict(NamedTuple):
    cause: str
    is_failure: bool


def say(text):
    print(time.strftime("%H:%M:%S"), text, flush=True)


class Tally:
    def __init__(self):
        self.counts, self.failures, self.faults = Counter(), [], []

    def count(self, what, number=1):
        self.counts[what] += number

    def fail(self, text):
        if text not in self.failures:
            self.failures.append(text)
            say(f"FAILURE: {text}")

    def judge(self, what, verdict, details):
        self.count(f"{what}: {verdict.cause}")
        if verdict.is_failure:
            self.fail(f"{what}: {verdict.cause}: {details}")
        else:
            say(f"{what}: {verdict.cause}: {details}")

    @contextlib.contextmanager
    def trying(self, what):
        """A call that fails is counted, and the run goes on."""
        try:
            yield
        except Exception as error:
            self.count(f"calls that failed: {what}")
            say(f"could not {what}: {error!r:.200}")

    @contextlib.contextmanager
    def checking(self, what):
        """A check that cannot be made has not passed."""
        try:
            yield
        except Exception as error:
            self.fail(f"could not {what}: {error!r:.300}")
