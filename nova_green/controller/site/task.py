"""The sites' part of a cycle: tell each site its load, and shut hosts down in a thermal emergency."""

import itertools
from collections.abc import Callable, Sequence

from nova_green.controller.site.load import site_loads
from nova_green.controller.state.host_status import Role
from nova_green.controller.state.site_link import SiteLink
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import CycleContext, CycleTask
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.records import HostRecord


class SiteTask(CycleTask):
    def __init__(
        self,
        store: LeaderStore,
        links: Sequence[SiteLink],
        sleep_w: float,
        begin_thermal_shutdown: Callable[[HostRecord, str], None],
    ) -> None:
        self._store, self._links, self._sleep_w = store, links, sleep_w
        self._begin_thermal_shutdown = begin_thermal_shutdown

    def prepare(self, context: CycleContext) -> None:
        if self._links:
            with log_and_continue("the load of the sites"):
                self._tell_loads(context)
            self._shut_down_overheated(context)

    def tell_all(self, problem: str) -> None:
        """Tell every site why its load is not known."""
        for link in self._links:
            link.set_load(None, problem)

    def _tell_loads(self, context: CycleContext) -> None:
        arrays, statuses = context.arrays, context.statuses
        if not statuses.is_whole:
            # With hosts left out, the room would seem cooler than it is.
            self.tell_all("a cell does not answer, or Nova no longer lists a host")
            return
        loads = site_loads(arrays, statuses, self._store, self._sleep_w) if arrays else ()
        for link, load in itertools.zip_longest(self._links, loads):
            where = f" in zone {link.zone}" if link.zone else ""
            link.set_load(load, "" if load else f"Nova lists no host{where}")

    def _shut_down_overheated(self, context: CycleContext) -> None:
        """Whatever keeps a host from sleeping keeps it from this too."""
        statuses = context.statuses
        if not statuses.acting:
            return
        for host in sorted(statuses.snapshot.providers):
            if host in context.busy or not statuses.is_overheated(host):
                continue
            if statuses.role(host) == Role.AWAKE and not statuses.sleep_blockers(host):
                with log_and_continue(host):
                    self._begin_thermal_shutdown(
                        self._store.record(host), statuses.targets_for(host).overheated
                    )
