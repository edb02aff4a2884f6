"""Two threads that measure: one for load and one for the meter, so that neither waits for the other."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from nova_green.compute.settings import Settings
from nova_green.compute.tally import Tally
from nova_green.core.sampling import CpuTimes, LoadHistory, Pairer, Reading, load_between
from nova_green.core.scopes import WALL
from nova_green.drivers.meters import AUTO_METERS, WALL_METERS, Meter, open_meter, plausible_w
from nova_green.rpc import Sample
from nova_green.stats import Load

LOG = logging.getLogger(__name__)

MAX_BUFFERED_SAMPLES = 3000  # as many as the controller keeps
REOPEN_AFTER = 6  # failed readings in a row
WALL_ATTEMPTS = 5
MIN_HUNG_S = 5.0


class Loop:
    """Calls `step` at every multiple of `interval_s` on one daemon thread, which nothing ever waits for."""

    def __init__(
        self, name: str, step: Callable[[], None], interval_s: float, clock: Callable[[], float]
    ) -> None:
        self._name, self._step, self._interval_s, self._clock = name, step, interval_s, clock
        self.hung_after_s = max(3 * interval_s, MIN_HUNG_S)
        self._stopped = threading.Event()
        self._busy_since_s: float | None = None
        self.error = ""

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"green-{self._name}", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    @property
    def problem(self) -> str:
        since_s = self._busy_since_s
        hung = since_s is not None and self._clock() - since_s > self.hung_after_s
        return "not answering" if hung else self.error

    def _run(self) -> None:
        while not self._stopped.is_set():
            self._busy_since_s = self._clock()
            try:
                self._step()
                self.error = ""
            except Exception as error:
                if self._stopped.is_set():
                    return  # the stop has abandoned this step, so its failure is no news
                LOG.debug("The %s step failed", self._name, exc_info=True)
                self.error = " ".join(str(error).split())[:400] or type(error).__name__
            self._busy_since_s = None
            # Loops with one interval tick together, so load is read when the meter is.
            self._stopped.wait(self._interval_s - self._clock() % self._interval_s)


class Probe:
    """Fills `samples`, dropping the oldest when it is full, and keeps `load` current."""

    def __init__(self, settings: Settings, vcpus_used: Callable[[], float], scope: str | None = None) -> None:
        """`scope` is what the host's meter covered last time, and stands until a meter is open."""
        self.samples: deque[Sample] = deque(maxlen=MAX_BUFFERED_SAMPLES)
        self.load: Load | None = None
        self.power_w: float | None = None  # the latest reading
        self.metered = 0.0, 0.0  # all joules so far, and the seconds that they cover
        self.tally = Tally(settings.meter_setup.clock, settings.unix_clock)
        self.measured = threading.Event()  # set at each reading of the meter or, without one, of the load
        self.scope = scope
        self.meter_name = ""
        self._delay_s = settings.meter_lag_s or 0.0
        self._window_s = settings.meter_setup.meter_window_s or 0.0
        self.lag_s = self._delay_s + self._window_s  # until the meter shows all of a change in load

        self._settings, self._vcpus_used = settings, vcpus_used
        self._clock = settings.meter_setup.clock
        self._history = LoadHistory(self._history_s())
        self._last_cpu: tuple[float, CpuTimes] | None = None  # with its time
        self._pairer = Pairer(settings.smoothing_s)
        self._readings: deque[Reading] = deque(maxlen=MAX_BUFFERED_SAMPLES)
        self._meter: Meter | None = None
        self._read_at_s = self._clock()
        self._failures = 0
        self._failure: Exception | None = None
        self.load_loop = Loop("load", self.read_load, settings.interval_s, self._clock)
        self.meter_loop = Loop("meter", self.read_meter, settings.interval_s, self._clock)

    def _history_s(self) -> float:
        # The margin covers a slow meter.
        return self._settings.smoothing_s + self.lag_s + 3 * self._settings.interval_s + 60

    def start(self) -> None:
        self.load_loop.start()
        if self._settings.meters:
            self.meter_loop.start()

    def stop(self) -> None:
        self.load_loop.stop()
        self.meter_loop.stop()

    def read_load(self) -> None:
        vcpus_used = self._vcpus_used()
        counters = self._settings.counters
        was_on_proc = bool(counters.libvirt_problem)
        cpu = counters.read()
        if bool(counters.libvirt_problem) != was_on_proc:
            self._history.clear()  # two sources need not count from the same start
            self._last_cpu = None
        now_s, unix_s = self._clock(), time.time()
        self._history.add(now_s, cpu, vcpus_used)
        self._count_load(now_s, cpu)
        if recent := self._history.recent(self._settings.smoothing_s):
            self.load = Load(unix_s, *recent)
        while self._readings and self._readings[0].end_s - self._delay_s <= now_s:
            reading = self._readings.popleft()
            if pair := self._pairer.pair(reading, self._history, self._delay_s, self._window_s):
                self.samples.append(Sample(unix_s - (now_s - reading.end_s), *pair))

    def _count_load(self, now_s: float, cpu: CpuTimes) -> None:
        last, self._last_cpu = self._last_cpu, (now_s, cpu)
        if last and (load := load_between(last[1], cpu)) is not None:
            self.tally.add_load(load, now_s - last[0])
        if not self.power_w:
            self.measured.set()

    def read_meter(self) -> None:
        try:
            if self._failures % REOPEN_AFTER == 0 and (self._failures or not self._meter):
                self._open_meter()
                return
            if not self._meter:
                assert self._failure
                raise self._failure.with_traceback(None)
            self._record(plausible_w(self._meter.read_w()))
            self._failures = 0
        except Exception as error:
            self._failures, self._failure = self._failures + 1, error
            self._record(None)
            raise

    def _record(self, power_w: float | None) -> None:
        self.power_w = power_w
        start_s, self._read_at_s = self._read_at_s, self._clock()
        # An answer that was long in coming says nothing of the time spent waiting.
        start_s = max(start_s, self._read_at_s - self.meter_loop.hung_after_s)
        self._readings.append(Reading(start_s, self._read_at_s, power_w))
        if power_w:
            span_s = self._read_at_s - start_s
            self.metered = self.metered[0] + power_w * span_s, self.metered[1] + span_s
            self.tally.add_power(power_w, span_s, self.scope == WALL)
            self.measured.set()

    def _open_meter(self) -> None:
        names, self._meter = self._settings.meters, None
        # A BMC that is restarting should not cost the host its curve, as a change to RAPL would.
        if names == AUTO_METERS and self.scope == WALL and self._failures < WALL_ATTEMPTS * REOPEN_AFTER:
            names = WALL_METERS
        self.meter_name, meter = open_meter(names, self._settings.meter_setup)
        if meter.scope != self.scope:
            self._readings.clear()
            self.samples.clear()
            self.power_w = None
        if self._settings.meter_lag_s is None:
            self._delay_s = meter.lag_s
        if self._settings.meter_setup.meter_window_s is None:
            self._window_s = meter.window_s
        self.lag_s = self._delay_s + self._window_s
        self._history.keep_s = self._history_s()
        self._meter, self.scope, self._failures = meter, meter.scope, 0
        self._read_at_s = self._clock()
