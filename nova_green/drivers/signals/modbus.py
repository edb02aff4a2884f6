"""A value in the registers of a Modbus TCP device."""

import struct
from typing import Literal

from nova_green.drivers.modbus import Device, check_words
from nova_green.drivers.signals import Sample, SignalError, Source

FORMATS = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
# What SunSpec, and most building controllers, send for a sensor that is absent or broken.
NO_VALUE = {"int16": (-(2**15), 2**15 - 1), "uint16": (2**16 - 1,)}
NO_VALUE |= {"int32": (-(2**31), 2**31 - 1), "uint32": (2**32 - 1,)}
MAX_EXPONENT = 10


class ModbusSource(Source):
    def __init__(
        self,
        *,
        address: str,
        register: int,
        table: Literal["holding", "input"] = "holding",
        type: Literal["int16", "uint16", "int32", "uint32", "float32"] = "int16",
        word_order: Literal["big", "little"] = "big",
        scale: float = 1.0,
        exponent_register: int | None = None,
        device_id: int = 1,
        timeout_s: float = 3.0,
    ) -> None:
        check_words(register=register, exponent_register=exponent_register)
        if not scale:
            raise ValueError("scale must not be 0")
        self._device = Device(address, device_id, timeout_s, SignalError)
        self._table, self._register, self._exponent_register = table, register, exponent_register
        self._type, self._scale, self._step = type, scale, 1 if word_order == "big" else -1

    def read(self) -> Sample:
        count, exponent = struct.calcsize(FORMATS[self._type]) // 2, 0.0
        with self._device.connected() as connection:
            words = connection.read(self._table, self._register, count)
            if self._exponent_register is not None:
                exponent = _decode("int16", connection.read(self._table, self._exponent_register))
        if abs(exponent) > MAX_EXPONENT:
            raise SignalError(f"exponent_register holds {exponent:g}, which is no power of ten in use")
        return Sample(_decode(self._type, words[:: self._step]) * self._scale * 10**exponent)


def _decode(kind: str, words: list[int]) -> float:
    (value,) = struct.unpack(FORMATS[kind], struct.pack(f">{len(words)}H", *words))
    if value in NO_VALUE.get(kind, ()):
        raise SignalError(f"the register holds {value}, which stands for no value")
    return float(value)
