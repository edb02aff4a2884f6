"""Power meters: stevedore drivers in the `nova_green.meters` namespace."""

import abc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stevedore import named

from nova_green.core.power import MAX_POWER_W
from nova_green.core.sampling import CpuTimes
from nova_green.core.scopes import WALL
from nova_green.errors import GreenError

WALL_METERS = ("hwmon", "ipmi")
AUTO_METERS = (*WALL_METERS, "rapl")


class MeterError(GreenError):
    """The meter is absent or gave no usable reading."""


def uptime_s() -> float:
    """A clock that never steps and, unlike time.monotonic, runs on while the host is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@dataclass(frozen=True)
class MeterSetup:
    """What a meter is built from. The fields from `ipmi_command` on are options of [green_sampler]."""

    cpu_times: Callable[[], CpuTimes]
    clock: Callable[[], float] = uptime_s
    sysfs: Path = Path("/sys")
    seed: str = ""
    ipmi_command: str = "ipmitool"
    ipmi_timeout_s: float = 30.0
    ipmi_sensors: Sequence[str] = ()
    ipmi_trust_deactivated: bool = False
    model_power_w: Sequence[float] = ()
    model_noise_w: float = 0.0
    exporter_url: str | None = None
    meter_window_s: float | None = None
    kepler_chassis: str | None = None


class Meter(abc.ABC):
    """Built from a MeterSetup, and raises MeterError there if the host has no such meter.

    One thread uses it, and may wait for as long as it likes. Under eventlet that thread is green, so a call
    that blocks outside Python goes through `native.off_hub`.
    """

    scope = WALL
    lag_s = 0.0
    window_s = 0.0  # each reading is the mean power over this long

    @abc.abstractmethod
    def read_w(self) -> float:
        """Watts now or, from an energy counter, since the last call."""


def plausible_w(power_w: float) -> float:
    # Servers without a sensor report 0 W, which would make them the scheduler's favourites.
    if not 0 < power_w <= MAX_POWER_W:
        raise MeterError(f"a reading of {power_w:g} W is not plausible")
    return power_w


def open_meter(names: Sequence[str], setup: MeterSetup) -> tuple[str, Meter]:
    """The first of the named meters that works. The error gives the reason for each."""
    reasons = []
    for name in names:
        try:
            drivers: named.NamedExtensionManager[Any] = named.NamedExtensionManager(
                "nova_green.meters", [name], on_missing_entrypoints_callback=lambda names: None
            )
            if name not in drivers:
                raise MeterError("no such meter driver is installed")
            return name, drivers[name].plugin(setup)
        except (MeterError, OSError, ValueError) as error:
            reasons.append(f"{name}: {error}")
    raise MeterError("; ".join(reasons))
