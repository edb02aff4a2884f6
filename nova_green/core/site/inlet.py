"""The thermal model for steps of any length, and the check of the inlet between a policy's decisions."""

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.thermal import AC, FULL_FAN, Room, thermostat

Values = Floats | float


def step(
    room: Room, setting: Values, outside_c: Values, it_w: Values, slots: Values
) -> tuple[Floats, Floats]:
    """After `slots`, the inlet is exp(first) * inlet + second. For one slot, that is `next_inlet_c`."""
    is_ac = np.equal(setting, AC)
    decay = np.where(is_ac, np.log(room.ac_inlet_gain), -room.fan_rate_per_pct * setting)
    # A room that exchanges no air is the limit of one that exchanges very little.
    decay = np.minimum(decay, -1e-12)
    by_ac = room.ac_outside_gain * outside_c + room.ac_heat_c_per_w * it_w + room.ac_offset_c
    by_fan = -np.expm1(decay) * outside_c + room.heat_c_per_w * it_w
    return decay * slots, np.where(is_ac, by_ac, by_fan) * np.expm1(decay * slots) / np.expm1(decay)


def inlet_after_c(
    room: Room, setting: float, inlet_c: float, outside_c: float, it_w: float, slots: float
) -> float:
    decay, added_c = step(room, setting, outside_c, it_w, slots)
    return float(np.exp(decay) * inlet_c + added_c)


def rechecked_setting(
    room: Room, setting: float, inlet_c: float, outside_c: float, it_w: float, margin_w: float, slots: float
) -> float:
    """`setting` if it holds the limit for the `slots` that remain, and otherwise a stronger one."""
    if setting == AC or inlet_after_c(room, setting, inlet_c, outside_c, it_w, slots) <= room.limit_c:
        return setting
    # Air that is warmer than the room's cannot help, however fast the fan.
    if outside_c >= inlet_c or setting == FULL_FAN:
        return AC
    return max(setting, thermostat(room, inlet_c, outside_c, it_w + margin_w))


def setting_above_limit(inlet_c: float, outside_c: float, fan_exhausted: bool) -> float:
    """The thermal model was wrong, so it is not trusted to find the least cooling that is enough."""
    return AC if fan_exhausted or outside_c >= inlet_c else FULL_FAN
