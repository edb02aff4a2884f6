"""Adding up what the leader sees of its hosts, cycle by cycle, into hours."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from nova_green.accounts.hours import HOURS, OBSERVED, OFF, ON, Records, as_floats
from nova_green.core.units import HOUR_S, J_PER_KWH


class Seen(NamedTuple):
    """A host at one moment."""

    state: str = ON
    since_s: float = 0.0  # when the state began
    power_w: float | None = None  # a recent reading at the wall
    load: float = 0.0
    vcpus: float = 0.0
    ram_gb: float = 0.0
    is_drained: bool = False
    is_outside: bool = False
    is_shadow: bool = False
    advised_sleep_w: float = 0.0
    advised_moves_w: float = 0.0
    guest_cpus: float = 0.0
    guest_squares: float = 0.0

    def unwatched(self) -> "Seen":
        """What may be assumed of a time at which nobody looked."""
        return self._replace(power_w=None, advised_sleep_w=0.0, advised_moves_w=0.0)

    def per_second(self) -> list[float]:
        rates = {
            f"{self.state}_s": 1.0,
            f"{self.state}_read_s": self.power_w is not None,
            f"{self.state}_read_kwh": (self.power_w or 0.0) / J_PER_KWH,
            "drained_s": self.is_drained and self.state == OFF,
            "outside_s": self.is_outside,
            "shadow_s": self.is_shadow,
            "load_s": self.load * (self.state == ON),
            "vcpu_s": self.vcpus,
            "ram_gb_s": self.ram_gb,
            "guest_cpu_s": self.guest_cpus,
            "guest_squares_s": self.guest_squares,
            "advised_sleep_kwh": self.advised_sleep_w / J_PER_KWH,
            "advised_moves_kwh": self.advised_moves_w / J_PER_KWH,
        }
        return [rates.get(name, 0.0) for name in OBSERVED.names or ()]


def hours_between(start_s: float, end_s: float) -> Iterator[tuple[int, int, float, float]]:
    """The day, the hour of that day, and the part of the span that lies in it."""
    for hour in range(int(start_s // HOUR_S), int(np.ceil(end_s / HOUR_S))):
        yield *divmod(hour, HOURS), max(start_s, hour * HOUR_S), min(end_s, (hour + 1) * HOUR_S)


def observe_span(
    before: Mapping[str, Seen], now: Mapping[str, Seen], start_s: float, end_s: float
) -> dict[int, Records]:
    """By day, the `OBSERVED` hours of each host of `now`, in its order.

    A host that was not seen before counts as on until its present state began, so no sleep is assumed.
    """
    earlier = [before.get(host) or seen._replace(state=ON, power_w=None) for host, seen in now.items()]
    first, second = (np.array([seen.per_second() for seen in side]) for side in (earlier, now.values()))
    changed_s = np.full(len(now), (start_s + end_s) / 2)
    for row, (host, seen) in enumerate(now.items()):
        if seen.state != earlier[row].state and (start_s < seen.since_s or host not in before):
            changed_s[row] = seen.since_s
    days: dict[int, Records] = {}
    for day, hour, from_s, to_s in hours_between(start_s, end_s):
        if day not in days:
            days[day] = np.zeros((len(now), HOURS), OBSERVED)
        split_s = changed_s.clip(from_s, to_s)[:, None]
        as_floats(days[day])[:, hour] = first * (split_s - from_s) + second * (to_s - split_s)
    return days
