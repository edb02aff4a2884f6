"""Hands decisions to the controller from a thread, so that no request ever waits for the broker."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import nova.rpc
import oslo_messaging
from nova.objects import service

from nova_green import rpc
from nova_green.conf.nova_weighers import settings_in
from nova_green.core.records import Decision, Worker
from nova_green.errors import first_line
from nova_green.scheduler.cells import hosts_by_cell
from nova_green.scheduler.settings import CONF, LogOnce

MAX_WAITING = 2000
TIMEOUT_S = 10.0
TICK_S = 1.0
MAX_PAUSE_S = 60.0
LAST_REPORT_S = 2.0  # the longest that a stop waits for the controller

# The policy in force, and what is wrong with its file.
DescribePolicy = Callable[[], tuple[str | None, str]]


class Sender:
    """Nova builds our classes before it forks, so each worker starts its thread when it is first used."""

    def __init__(self) -> None:
        self.describe_policy: DescribePolicy = lambda: (None, "")
        self.holds = False
        self._waiting: deque[Decision] = deque(maxlen=MAX_WAITING)
        self._started_s, self._dropped = time.time(), 0
        self._threads: dict[int, threading.Thread] = {}  # by process
        self._changed = threading.Event()
        self._log_once = LogOnce()

    def start(self) -> None:
        if os.getpid() not in self._threads:
            thread = threading.Thread(target=self._run, name="green-sender", daemon=True)
            if self._threads.setdefault(os.getpid(), thread) is thread:
                thread.start()

    def stop(self) -> None:
        """End this process's thread, once its present call has returned."""
        if thread := self._threads.pop(os.getpid(), None):
            self._changed.set()
            thread.join()

    def add(self, decision: Decision) -> None:
        if len(self._waiting) == MAX_WAITING:
            self._dropped += 1
        self._waiting.append(decision)
        self.start()

    def set_holds(self, holds: bool) -> None:
        """The controller should hear of this at once, even if the sender has backed off."""
        self.holds = holds
        self._changed.set()

    def report_now(self) -> None:
        """For a worker that is about to exit, and cannot wait for the next tick."""
        thread = threading.Thread(target=self._report_once, name="green-last-report", daemon=True)
        thread.start()
        thread.join(LAST_REPORT_S)

    def _report_once(self) -> None:
        try:
            _send(self._worker(), [])
        except Exception as error:
            self._log_once(
                logging.WARNING, "No controller took this worker's last report: %s", first_line(error)
            )

    def _run(self) -> None:
        batch: list[Decision] = []
        last_sent, last_sent_s, pause_s = None, 0.0, TICK_S
        while True:
            if self._changed.wait(pause_s):
                self._changed.clear()
                last_sent = None  # `report_now` may have said something else since
            if self._threads.get(os.getpid()) is not threading.current_thread():
                return
            try:
                while self._waiting and len(batch) < rpc.MAX_DECISIONS_PER_CALL:
                    batch.append(self._waiting.popleft())
                worker = self._worker()
                if batch or worker != last_sent or time.monotonic() - last_sent_s >= rpc.HEARTBEAT_S:
                    reply = _send(worker, batch)
                    batch, last_sent, last_sent_s = [], worker, time.monotonic()
                    if reply and reply.get("wants_cells"):
                        _send(worker, [], cells=hosts_by_cell())
                pause_s = 0.0 if self._waiting else TICK_S
            except Exception as error:
                text = "No controller takes the decisions; see [green] record_decisions: %s"
                self._log_once(logging.WARNING, text, first_line(error))
                pause_s = min(2 * max(pause_s, TICK_S / 2), MAX_PAUSE_S)

    def _worker(self) -> Worker:
        policy, problem = self.describe_policy()
        return Worker(
            CONF.host,
            os.getpid(),
            self._started_s,
            nova_version=service.SERVICE_VERSION,
            settings=settings_in(CONF),
            policy=policy,
            policy_problem=problem,
            dropped=self._dropped,
            holds=self.holds,
        )


def _send(worker: Worker, decisions: list[Decision], **more: Any) -> dict[str, Any] | None:
    if nova.rpc.TRANSPORT is None:
        return None  # Nova has shut its messaging down, as at the end of the demo
    client = oslo_messaging.get_rpc_client(nova.rpc.TRANSPORT, rpc.target(), timeout=TIMEOUT_S, retry=1)
    records = list(map(asdict, decisions))
    return client.call({}, "report_decisions", worker=asdict(worker), decisions=records, **more)


SENDER = Sender()
