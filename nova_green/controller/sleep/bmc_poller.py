"""Polls every BMC for watts and inlet temperature."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping

from nova_green.controller.state.clock import PROCESS_CLOCK
from nova_green.core.records import BmcReading
from nova_green.db.database import Database
from nova_green.db.host_reports import READINGS
from nova_green.drivers.power import Bmc, BmcError, Sensors
from nova_green.errors import first_line

LOG = logging.getLogger(__name__)

THREADS_PER_LANE = 32
TICK_S = 1.0
STOP_WAIT_S = 2.0
MAX_PROBLEM_CHARACTERS = 600


class BmcPoller:
    """BMCs whose last reading gave nothing have a lane of their own, so they use up no thread of the others.

    No BMC is asked again before it has answered. The caller keeps the BMCs, and closes them.
    """

    def __init__(
        self, database: Database, bmcs: Mapping[str, Bmc], interval_s: float, active: Callable[[], bool]
    ) -> None:
        self._database, self._bmcs, self._interval_s, self._active = database, dict(bmcs), interval_s, active
        self._good: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._failing: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._done: queue.SimpleQueue[tuple[str, BmcReading | None]] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._polling = False
        self._threads_per_lane = min(THREADS_PER_LANE, len(bmcs))
        self._thread = threading.Thread(target=self._run, name="sensors", daemon=True)
        # Only that thread uses these.
        self._due_s = dict.fromkeys(bmcs, 0.0)
        self._busy: set[str] = set()
        self._latest: dict[str, BmcReading] = {}
        self._unsaved: dict[str, BmcReading] = {}

    def start(self) -> None:
        for lane in (self._good, self._failing) * self._threads_per_lane:
            threading.Thread(target=self._work, args=(lane,), name="sensors-bmc", daemon=True).start()
        self._thread.start()

    def stop(self) -> None:
        """Readings in progress are abandoned. A stopped poller cannot be started again."""
        self._stopping.set()
        for lane in (self._good, self._failing) * self._threads_per_lane:
            lane.put(None)
        if self._thread.is_alive():
            self._thread.join(STOP_WAIT_S)

    def _run(self) -> None:
        failed = False
        while not self._stopping.is_set():
            try:
                self._tick()
                failed = False
            except Exception as error:
                if not failed:
                    LOG.warning("BMC readings cannot be stored: %s", first_line(error))
                failed = True
            self._stopping.wait(min(TICK_S, self._interval_s))

    def _tick(self) -> None:
        while not self._done.empty():
            host, reading = self._done.get()
            self._busy.remove(host)
            if reading:
                if reading.problem != (self._latest[host].problem if host in self._latest else ""):
                    LOG.info("The BMC of %s: %s", host, reading.problem or "its sensors are back")
                self._latest[host] = self._unsaved[host] = reading
        self._polling = self._active()
        if not self._polling:
            self._unsaved.clear()  # they would replace the new leader's
            return
        now_s = time.monotonic()
        for host, due_s in self._due_s.items():
            if due_s <= now_s and host not in self._busy:
                self._due_s[host] = now_s + self._interval_s
                self._busy.add(host)
                last = self._latest.get(host)
                (self._failing if last and not (last.power_w or last.inlet_c) else self._good).put(host)
        if self._unsaved:
            READINGS.save(self._database, self._unsaved)
            self._unsaved.clear()

    def _work(self, lane: "queue.SimpleQueue[str | None]") -> None:
        while (host := lane.get()) is not None and not self._stopping.is_set():
            self._done.put((host, self._read(host) if self._polling else None))

    def _read(self, host: str) -> BmcReading:
        try:
            sensors = self._bmcs[host].read_sensors()
        except BmcError as error:
            return BmcReading(PROCESS_CLOCK(), problem=str(error)[:MAX_PROBLEM_CHARACTERS], unreachable=True)
        except Exception as error:
            LOG.exception("The BMC driver of %s failed", host)
            sensors = Sensors(problem=f"the driver failed ({type(error).__name__})")
        power_w, inlet_c, problem = sensors
        return BmcReading(PROCESS_CLOCK(), power_w, inlet_c, problem[:MAX_PROBLEM_CHARACTERS])
