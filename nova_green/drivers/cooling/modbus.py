"""A cooling controller on Modbus TCP, with its register map from the site file."""

import itertools
import math

from nova_green.core.site.thermal import AC, FULL_FAN
from nova_green.drivers.cooling import Cooling, CoolingError
from nova_green.drivers.modbus import MAX_WORD, Connection, Device, check_words

MAX_BEAT = 2**15 - 1  # positive, whether or not the device reads it as signed


class ModbusCooling(Cooling):
    def __init__(
        self,
        *,
        address: str,
        fan_register: int,
        fan_full_value: int = 100,
        ac_register: int | None = None,
        ac_coil: int | None = None,
        ac_on_value: int = 1,
        ac_off_value: int = 0,
        watchdog_register: int | None = None,
        watchdog_value: int | None = None,
        control_register: int | None = None,
        remote_value: int = 1,
        local_value: int = 0,
        write_multiple: bool = False,
        device_id: int = 1,
        timeout_s: float = 3.0,
    ) -> None:
        registers = {
            "fan_register": fan_register,
            "ac_register": ac_register,
            "watchdog_register": watchdog_register,
            "control_register": control_register,
        }
        check_words(**registers, ac_coil=ac_coil, ac_on_value=ac_on_value, ac_off_value=ac_off_value)
        check_words(watchdog_value=watchdog_value, remote_value=remote_value, local_value=local_value)
        for first, second in itertools.combinations(registers, 2):
            if registers[first] is not None and registers[first] == registers[second]:
                raise ValueError(f"{first} and {second} are the same register")
        if not 1 <= fan_full_value <= MAX_WORD:
            raise ValueError(f"fan_full_value must be from 1 to {MAX_WORD}")
        if ac_register is not None and ac_coil is None:
            self._ac = "holding", ac_register
        elif ac_coil is not None and ac_register is None:
            self._ac = "coil", ac_coil
        else:
            raise ValueError("give one of ac_register and ac_coil")
        if ac_on_value == ac_off_value or (ac_coil is not None and ac_on_value + ac_off_value != 1):
            raise ValueError("ac_on_value and ac_off_value must differ, and be 0 and 1 for a coil")
        if remote_value == local_value:
            raise ValueError("remote_value and local_value must differ")
        self._device = Device(address, device_id, timeout_s, CoolingError)
        self._fan, self._fan_full = fan_register, fan_full_value
        self._ac_on, self._ac_off = ac_on_value, ac_off_value
        self._watchdog, self._watchdog_value, self._beat = watchdog_register, watchdog_value, 0
        self._control, self._remote, self._local = control_register, remote_value, local_value
        self._multiple = write_multiple
        self.has_watchdog, self.can_hand_back = watchdog_register is not None, control_register is not None

    def apply(self, setting: float) -> None:
        assert self._watchdog is not None
        uses_ac = setting == AC
        speed = 0 if uses_ac else math.ceil(setting * self._fan_full / FULL_FAN)
        fan = "holding", self._fan, speed
        ac = *self._ac, self._ac_on if uses_ac else self._ac_off
        self._beat = self._beat % MAX_BEAT + 1
        with self._device.connected() as connection:
            # What starts comes first, so that a failure between the two leaves the room cooled.
            for table, address, value in (ac, fan) if uses_ac else (fan, ac):
                self._ensure(connection, table, address, value)
            beat = self._beat if self._watchdog_value is None else self._watchdog_value
            connection.write("holding", self._watchdog, beat, self._multiple)
            if self._control is not None:
                self._ensure(connection, "holding", self._control, self._remote)

    def hand_back(self) -> None:
        assert self._control is not None
        with self._device.connected() as connection:
            self._ensure(connection, "holding", self._control, self._local)

    def _ensure(self, connection: Connection, table: str, address: int, value: int) -> None:
        """Some controllers keep settings in flash memory, which needless writes would wear out."""
        if connection.read(table, address) != [value]:
            connection.write(table, address, value, self._multiple)
            if (kept := connection.read(table, address)[0]) != value:
                raise CoolingError(f"the device holds {kept} at {address}, after {value} was written")
