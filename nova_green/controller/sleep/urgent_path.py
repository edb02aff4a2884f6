"""What answers a request for a sleeping host, beside the cycle and never behind it."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from nova_green.controller.cloud.protocol import CloudGateway
from nova_green.controller.sleep.held_requests import HeldRequests
from nova_green.controller.sleep.state_machine import SleepStateMachine
from nova_green.controller.sleep.task import SleepTask
from nova_green.controller.sleep.urgent_wakes import UrgentWakes
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import CycleContext, CycleTask
from nova_green.controller.tasks.threads import TaskThreads, log_and_continue
from nova_green.core.records import Phase
from nova_green.drivers.power import Bmc

TICK_S = 1.0
# Nova reads every service to list one, so the pause between listings is this many times what one took.
LISTING_PAUSE_RATIO = 4


class UrgentPath(CycleTask):
    """As a task it only keeps what the last cycle saw. `run` does its work, on a thread of its own."""

    def __init__(
        self,
        store: LeaderStore,
        state_machine: SleepStateMachine,
        sleep: SleepTask,
        gateway: CloudGateway,
        bmcs: Mapping[str, Bmc],
        options: Any,
        threads: TaskThreads,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._sleep, self._bmcs = store, sleep, bmcs
        self._options, self._threads = options, threads
        self._wakes = UrgentWakes(store, state_machine, gateway, bmcs, threads, clock)
        self.held_requests = HeldRequests(
            store, self._wakes, self._may_wake, sleep.wake_time_s, options, clock
        )
        self._overheated: frozenset[str] = frozenset()
        self._listing_due_s = 0.0
        self._due, self._stopping = threading.Event(), threading.Event()

    def prepare(self, context: CycleContext) -> None:
        statuses = context.statuses
        self._wakes.provider_uuids = {host: one.uuid for host, one in statuses.snapshot.providers.items()}
        self._overheated = frozenset(filter(statuses.is_overheated, statuses.snapshot.services))

    def run(self) -> None:
        while not self._stopping.is_set():
            self._due.clear()
            with log_and_continue("The urgent wakes"):
                self.tick(self._advance_at_a_fair_pace)
            self._due.wait(TICK_S)

    def hurry(self) -> None:
        self._due.set()

    def stop(self) -> None:
        self._stopping.set()
        self._due.set()

    def tick(self, advance: Callable[[], None] | None = None) -> None:
        for host, reason in self._sleep.hosts_for_failed_builds().items():
            self._wakes.wake(host, reason, is_up=False)
        self.held_requests.expire()
        if self._store.urgent:
            self._threads.start("the steps of urgent wakes", advance or self._wakes.advance)
        if self._store.has_notes:
            self._threads.start("the record of requests", self._store.save_notes)

    def _advance_at_a_fair_pace(self) -> None:
        if (started_s := time.monotonic()) >= self._listing_due_s:
            self._wakes.advance()
            self._listing_due_s = started_s + LISTING_PAUSE_RATIO * (time.monotonic() - started_s)

    def _may_wake(self, host: str) -> bool:
        record = self._store.record(host)
        if record.thermal or host in self._overheated:
            return False
        if record.phase in (Phase.DISABLING, Phase.ENABLING):
            return True  # it is on
        # A controller that only advises leaves alone what another has put to sleep.
        is_ours = self._options.mode == "act" or self._store.maintenance or record.phase != Phase.AWAKE
        return is_ours and host in self._bmcs
