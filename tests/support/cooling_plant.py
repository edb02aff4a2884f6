"""A cooling controller and its room: a real Modbus TCP server in front of the thermal model."""

import asyncio
import threading
import time

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from nova_green.core.site.inlet import inlet_after_c
from nova_green.core.site.thermal import AC, Room, thermostat

FAN, AC_ON, WATCHDOG, CONTROL = range(4)
INLET, OUTSIDE, SOLAR = 10, 11, 12  # tenths of a degree, and watts
SIZE = 32
NO_VALUE = 0x8000
COIL_FUNCTIONS = (1, 5)


class ModbusDevice:
    """Holding and input registers are the same `words`. Use as a context manager."""

    def __init__(self):
        self.words, self.coils = [0] * SIZE, [False] * 16
        self.writes = []  # of (function, address, value)
        self.refused, self.ignored = set(), set()  # addresses that fail, or forget what is written
        self.delay_s = 0.0

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result(10)
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result(10)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def accessed(self, address, written):
        """Called before a register is read, and after `written` is stored."""

    async def _listen(self):
        bits = [[SimData(0, count=16, values=False, datatype=DataType.BITS)] for _ in range(2)]
        words = [[SimData(0, count=SIZE, datatype=DataType.REGISTERS)] for _ in range(2)]
        device = SimDevice(1, (*bits, *words), action=self._act)
        self._server = ModbusTcpServer(device, address=("127.0.0.1", 0))
        await self._server.serve_forever(background=True)
        self.address = f"127.0.0.1:{self._server.transport.sockets[0].getsockname()[1]}"

    async def _close(self):
        await self._server.shutdown()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()

    async def _act(self, function, start, address, count, registers, values):
        await asyncio.sleep(self.delay_s)
        if address in self.refused:
            return ExcCodes.DEVICE_FAILURE
        if values:
            self.writes.append((function, address, values[0]))
        if function in COIL_FUNCTIONS:
            self.coils[address] = values[0] if values else self.coils[address]
            return None
        if values and address not in self.ignored:
            self.words[address] = values[0]
        self.accessed(address, values[0] if values else None)
        registers[:SIZE] = self.words
        return None


class CoolingPlant(ModbusDevice):
    """It obeys its registers while told to and while its watchdog changes, and else runs a thermostat."""

    def __init__(self, watchdog_s, room=None):
        super().__init__()
        self.room, self.watchdog_s = room or Room(), watchdog_s
        self.inlet_c, self.outside_c, self.solar_w, self.it_w = 25.0, 15.0, 0.0, 2000.0
        self.inlet_broken = False
        self.beats, self._beat, self._beat_s = 0, None, -1e9

    @property
    def remote(self):
        return self.words[CONTROL] == 1 and time.monotonic() - self._beat_s < self.watchdog_s

    @property
    def commanded(self):
        return AC if self.words[AC_ON] else float(self.words[FAN])

    @property
    def setting(self):
        own = self.room._replace(limit_c=self.room.limit_c - 1)
        return self.commanded if self.remote else thermostat(own, self.inlet_c, self.outside_c, self.it_w)

    def advance(self, slots):
        self.inlet_c = inlet_after_c(self.room, self.setting, self.inlet_c, self.outside_c, self.it_w, slots)

    def accessed(self, address, written):
        if address == WATCHDOG and written not in (None, self._beat):
            self.beats, self._beat, self._beat_s = self.beats + 1, written, time.monotonic()
        self.words[INLET] = NO_VALUE if self.inlet_broken else round(self.inlet_c * 10)
        self.words[OUTSIDE], self.words[SOLAR] = round(self.outside_c * 10) & 0xFFFF, round(self.solar_w)
