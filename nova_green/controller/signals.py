"""A signal: a source with its unit, its plausible range and its expiry, polled on a thread of its own."""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from nova_green.core.site.series import Series
from nova_green.drivers.signals import SignalError, Source
from nova_green.drivers.signals.presets import Preset

LOG = logging.getLogger(__name__)

MAX_CLOCK_SKEW_S = 60.0
MAX_RETRY_S = 600.0  # after a failed poll. Forecast.Solar allows no more than 12 in an hour


@dataclass(frozen=True)
class SignalConfig:
    source: Source
    unit: str  # the one that nova-green uses, which `factor` and `offset` lead to
    factor: float
    offset: float
    least: float  # in our unit, as is the next
    most: float
    expiry_s: float
    interval_s: float
    stuck_after_s: float = math.inf
    failing_expiry_s: float = math.inf  # a shorter expiry, which applies while its polls fail


class Observation(NamedTuple):
    value: float | None = None  # the last good one
    time_s: float | None = None
    problem: str = ""  # why the latest poll failed

    def fresh(self, now_s: float, expiry_s: float) -> float | None:
        # The clock may have been set back.
        return self.value if self.time_s is not None and abs(now_s - self.time_s) <= expiry_s else None


class Signal:
    def __init__(self, name: str, config: SignalConfig, clock: Callable[[], float]) -> None:
        self.name, self.config, self._clock = name, config, clock
        self.latest = Observation()
        self._series: Series | None = None  # of the latest good poll, in our unit
        self._changed_s = 0.0

    @property
    def tried(self) -> bool:
        """Whether a poll has ended, with or without a value."""
        return self.latest != Observation()

    @property
    def expiry_s(self) -> float:
        return min(self.config.expiry_s, self.config.failing_expiry_s if self.latest.problem else math.inf)

    def observation(self, now_s: float) -> Observation:
        """The latest, with the value that its series has by now."""
        latest, series = self.latest, self._series
        if series is None or (value := series.at(now_s)) is None:
            # A preset has no other value, whereas an entry of a driver's timetable holds until it expires.
            return latest._replace(value=None) if isinstance(self.config.source, Preset) else latest
        return latest._replace(value=value)

    def series(self, now_s: float) -> Series | None:
        """None if the source gives none, or if it is stale."""
        return None if self.latest.fresh(now_s, self.expiry_s) is None else self._series

    def start(self, stopping: threading.Event) -> None:
        def run() -> None:
            self.poll()
            while not stopping.wait(
                min(self.config.interval_s, MAX_RETRY_S if self.latest.problem else math.inf)
            ):
                self.poll()

        threading.Thread(target=run, name=f"signal-{self.name}", daemon=True).start()

    def follow_step(self, step_s: float) -> None:
        """Keep the age of the latest value, unless it was read after the clock stepped."""
        latest, now_s = self.latest, self._clock()
        if latest.time_s is not None and abs(now_s - step_s - latest.time_s) < abs(now_s - latest.time_s):
            self.latest = latest._replace(time_s=latest.time_s + step_s)
            self._changed_s += step_s

    def poll(self) -> None:
        before = self.latest
        try:
            self.latest = self._read()
        except SignalError as error:
            self.latest = before._replace(problem=str(error))
        except Exception as error:  # its text might hold a secret
            self.latest = before._replace(problem=f"the driver failed ({type(error).__name__})")
        if bool(self.latest.problem) != bool(before.problem):
            LOG.warning("The %s signal: %s", self.name, self.latest.problem or "it works again")

    def _read(self) -> Observation:
        # The time is taken first, because a slow answer may have been measured when it was asked for.
        config, asked_s = self.config, self._clock()
        # A driver that was written for 0.1.0 may have only `read`, and no base class.
        read = getattr(config.source, "read_with_series", lambda: (config.source.read(), None))
        (raw, time_s), series = read()
        value = raw * config.factor + config.offset
        if not config.least <= value <= config.most:
            raise SignalError(f"{value:g} {config.unit} is not from {config.least:g} to {config.most:g}")
        if time_s is not None and not 0 < time_s <= self._clock() + MAX_CLOCK_SKEW_S:
            raise SignalError("its time is in the future or is not valid: check the source's clock")
        if value != self.latest.value:
            self._changed_s = asked_s
        elif asked_s - self._changed_s > config.stuck_after_s:
            raise SignalError(f"it has not changed for {config.stuck_after_s:g} s")
        if series:
            values = series.values * config.factor + config.offset
            series = series._replace(values=values).where((values >= config.least) & (values <= config.most))
        self._series = series
        return Observation(value, asked_s if time_s is None else min(time_s, asked_s))
