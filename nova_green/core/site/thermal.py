"""How a room's inlet temperature follows its cooling: equations 5 to 7 of GreenDRL (Zhang et al. 2022).

A setting is one number: `OFF`, a fan speed in whole percent, or `AC`. The simulator compiles this module.
"""

import math
from typing import NamedTuple

SLOT_S = 300.0  # every constant below is for one step of this length
OFF, FULL_FAN, AC = 0.0, 100.0, 101.0
PARASOL_PEAK_W = 32 * 130.0  # the IT watts that the defaults of `Room` are sized for


class Room(NamedTuple):
    """The defaults are our own calibration of Parasol, whose constants are not published."""

    fan_rate_per_pct: float = 0.02
    heat_c_per_w: float = 0.0009
    fan_w_per_pct2: float = 0.0485
    fan_w_per_pct: float = -0.67
    fan_base_w: float = 7.0
    min_fan_pct: float = 15.0
    ac_inlet_gain: float = 0.6
    ac_outside_gain: float = 0.05
    ac_heat_c_per_w: float = 0.0005
    ac_offset_c: float = 6.0
    ac_w: float = 2300.0
    limit_c: float = 30.0

    def scaled(self, times: float) -> "Room":
        """A room that does as much for `times` the IT watts, and draws `times` as much."""
        return self._replace(
            heat_c_per_w=self.heat_c_per_w / times,
            ac_heat_c_per_w=self.ac_heat_c_per_w / times,
            fan_w_per_pct2=self.fan_w_per_pct2 * times,
            fan_w_per_pct=self.fan_w_per_pct * times,
            fan_base_w=self.fan_base_w * times,
            ac_w=self.ac_w * times,
        )


def next_inlet_c(room: Room, setting: float, inlet_c: float, outside_c: float, it_w: float) -> float:
    """After one slot in which the servers draw `it_w` on average."""
    if setting == AC:
        kept_c = room.ac_inlet_gain * inlet_c + room.ac_outside_gain * outside_c
        return kept_c + room.ac_heat_c_per_w * it_w + room.ac_offset_c
    exchanged = 1 - math.exp(-room.fan_rate_per_pct * setting)
    return inlet_c + exchanged * (outside_c - inlet_c) + room.heat_c_per_w * it_w


def cooling_w(room: Room, setting: float) -> float:
    if setting == AC:
        return room.ac_w
    if setting == OFF:
        return 0.0
    return (room.fan_w_per_pct2 * setting + room.fan_w_per_pct) * setting + room.fan_base_w


def heat_budget_w(room: Room, setting: float, inlet_c: float, outside_c: float) -> float:
    """The most that the servers may draw for the slot to end within the limit. It can be negative."""
    headroom_c = room.limit_c - next_inlet_c(room, setting, inlet_c, outside_c, 0.0)
    return headroom_c / (room.ac_heat_c_per_w if setting == AC else room.heat_c_per_w)


def thermostat(room: Room, inlet_c: float, outside_c: float, it_w: float) -> float:
    """The lowest fan speed with which the slot ends within the limit, else the AC."""
    excess_c = inlet_c + room.heat_c_per_w * it_w - room.limit_c
    if excess_c <= 0:
        return OFF
    if excess_c >= inlet_c - outside_c:
        return AC
    speed = math.ceil(-math.log(1 - excess_c / (inlet_c - outside_c)) / room.fan_rate_per_pct)
    return AC if speed > FULL_FAN else max(float(speed), room.min_fan_pct)


def setting_of(room: Room, effort: float) -> float:
    """GreenDRL's mapping, as a share: off below the fan's least speed, and the AC above 1."""
    if effort > 1:
        return AC
    speed = float(math.floor(FULL_FAN * max(effort, 0.0) + 0.5))
    return speed if speed >= room.min_fan_pct else OFF
