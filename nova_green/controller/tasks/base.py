"""What a cycle asks of each of its tasks: sleep, sites, consolidation, jobs and pools."""

import abc
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.tasks.threads import TaskThreads
from nova_green.core.sleep.headroom import Demand


class CycleContext(NamedTuple):
    """What one cycle has observed."""

    statuses: HostStatus
    arrays: HostArrays | None  # None if Nova lists no host that can be planned for
    wake_s: float  # how long a host takes to wake
    threads: TaskThreads
    busy: Collection[str]  # the hosts and tasks whose threads from an earlier cycle still run
    database_online: bool

    def may_start(self, task_name: str) -> bool:
        """A task's thread needs the database, and only one of them runs at a time."""
        return self.database_online and task_name not in self.busy


class Demands(NamedTuple):
    """The free capacity that all tasks together want on awake hosts."""

    headroom: Sequence[Demand]  # must stay free, for bursts and evacuations
    unmet: Sequence[Demand]  # is wanted by work that waits for it

    @property
    def all(self) -> list[Demand]:
        return [*self.headroom, *self.unmet]


class CycleTask:
    """Lives for as long as its controller leads.

    A cycle calls each method on every task before it goes on to the next method. They all run on the cycle's
    thread, so a task must hand anything slow to `context.threads`.
    """

    def prepare(self, context: CycleContext) -> None:
        """Do what depends on no plan."""

    def headroom(self, context: CycleContext) -> Sequence[Demand]:
        return ()

    def capacity_demands(self, context: CycleContext) -> Sequence[Demand]:
        return ()

    def act(self, context: CycleContext, demands: Demands) -> None:
        """Plan, and begin what the plan says."""

    def finish(self, context: CycleContext) -> None:
        """Start what would change the hosts' records under the plans of other tasks."""

    def keeps_awake(self, context: CycleContext) -> Mapping[str, str]:
        """By host: why this task leaves it awake, for `host show`."""
        return {}


class BackgroundTask(CycleTask, abc.ABC):
    """A task that does all its work on a thread. What it finds lacking is asked for in the next cycle."""

    name: str  # of its thread. It has a space, so no host can have the same.
    _unmet: tuple[Any, Sequence[Demand]] = None, ()

    @abc.abstractmethod
    def run(
        self, arrays: HostArrays, statuses: HostStatus, headroom: Sequence[Demand], wake_s: float
    ) -> None: ...

    def act(self, context: CycleContext, demands: Demands) -> None:
        if context.arrays and context.may_start(self.name):
            arguments = context.arrays, context.statuses, demands.headroom, context.wake_s
            context.threads.start(self.name, self.run, *arguments)

    def capacity_demands(self, context: CycleContext) -> Sequence[Demand]:
        return self.unmet_demands(context.arrays) if context.arrays else ()

    def unmet_demands(self, arrays: HostArrays) -> Sequence[Demand]:
        """Those of the last run, unless the hosts or resources that their arrays refer to have changed."""
        made_for, demands = self._unmet
        return demands if made_for == (arrays.names, arrays.capacity.resources) else ()

    def _ask_for(self, arrays: HostArrays, demands: Sequence[Demand]) -> None:
        self._unmet = (arrays.names, arrays.capacity.resources), demands
