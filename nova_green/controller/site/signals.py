"""A signal: a source with its unit, its plausible range and its expiry, polled on a thread of its own."""

import logging
import math
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from nova_green.drivers.signals import SignalError, Source

LOG = logging.getLogger(__name__)

MAX_CLOCK_SKEW_S = 60.0


class Quantity(NamedTuple):
    unit: str
    units: Mapping[str, tuple[float, float]]  # the factor and offset that lead from each to `unit`
    least: float
    most: float


TEMPERATURES = {"C": (1.0, 0.0), "F": (5 / 9, -160 / 9), "K": (1.0, -273.15)}
POWERS = {"W": (1.0, 0.0), "kW": (1e3, 0.0), "MW": (1e6, 0.0)}
CARBON = {"g/kWh": (1.0, 0.0), "kg/MWh": (1.0, 0.0), "kg/kWh": (1e3, 0.0), "lb/MWh": (0.45359237, 0.0)}
QUANTITIES = {
    # An inverter draws a little at night.
    "solar": Quantity("W", POWERS, -1e4, 1e9),
    # A sensor that is absent reads zero, and zero watts is missing data.
    "inlet": Quantity("C", TEMPERATURES, 0.1, 70.0),
    "outside": Quantity("C", TEMPERATURES, -60.0, 60.0),
    "it_power": Quantity("W", POWERS, 1.0, 1e9),
    "carbon": Quantity("g/kWh", CARBON, 0.0, 2000.0),
    "price": Quantity("", {}, -1e6, 1e6),
}


def conversion(name: str, unit: Any) -> tuple[str, float, float]:
    """Our unit for a signal, and the factor and offset that lead there. Raises ValueError."""
    quantity, unit = QUANTITIES[name], unit.removeprefix("\u00b0") if isinstance(unit, str) else ""
    if name == "price":
        if match := re.fullmatch(r"([^/\s]{1,10})/([kM])Wh", unit):
            return f"{match[1]}/kWh", 1.0 if match[2] == "k" else 1e-3, 0.0
        raise ValueError("unit must be a currency for each kWh or MWh, such as EUR/MWh")
    if unit not in quantity.units:
        raise ValueError(f"unit must be one of {', '.join(quantity.units)}")
    return quantity.unit, *quantity.units[unit]


@dataclass(frozen=True)
class SignalConfig:
    source: Source
    unit: str  # ours
    factor: float
    offset: float
    least: float  # in our unit, as is the next
    most: float
    expiry_s: float
    interval_s: float
    stuck_after_s: float = math.inf
    failing_expiry_s: float = math.inf  # while its polls fail


class Observation(NamedTuple):
    value: float | None = None  # the last good one
    time_s: float | None = None
    problem: str = ""  # with the latest attempt

    def fresh(self, now_s: float, expiry_s: float) -> float | None:
        # The clock may have been set back.
        return self.value if self.time_s is not None and abs(now_s - self.time_s) <= expiry_s else None


class Signal:
    def __init__(self, name: str, config: SignalConfig, clock: Callable[[], float]) -> None:
        self.name, self.config, self._clock = name, config, clock
        self.latest = Observation()
        self._changed_s = 0.0

    @property
    def tried(self) -> bool:
        return self.latest != Observation()

    @property
    def expiry_s(self) -> float:
        return min(self.config.expiry_s, self.config.failing_expiry_s if self.latest.problem else math.inf)

    def start(self, stopping: threading.Event) -> None:
        def run() -> None:
            self.poll()
            while not stopping.wait(self.config.interval_s):
                self.poll()

        threading.Thread(target=run, name=f"signal-{self.name}", daemon=True).start()

    def poll(self) -> None:
        before = self.latest
        try:
            self.latest = self._read()
        except SignalError as error:
            self.latest = before._replace(problem=str(error))
        except Exception as error:  # its text might hold a secret
            self.latest = before._replace(problem=f"the driver failed ({type(error).__name__})")
        if bool(self.latest.problem) != bool(before.problem):
            LOG.warning("The %s signal: %s", self.name, self.latest.problem or "it is back")

    def _read(self) -> Observation:
        # A slow answer may be as old as the question.
        config, asked_s = self.config, self._clock()
        raw, time_s = config.source.read()
        value = raw * config.factor + config.offset
        if not config.least <= value <= config.most:
            raise SignalError(f"{value:g} {config.unit} is not from {config.least:g} to {config.most:g}")
        if time_s is not None and not 0 < time_s <= self._clock() + MAX_CLOCK_SKEW_S:
            raise SignalError("its time is in the future, or no time at all: check the source's clock")
        if value != self.latest.value:
            self._changed_s = asked_s
        elif asked_s - self._changed_s > config.stuck_after_s:
            raise SignalError(f"it has not changed for {config.stuck_after_s:g} s")
        return Observation(value, asked_s if time_s is None else min(time_s, asked_s))
