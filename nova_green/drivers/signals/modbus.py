"""A value in the registers of a Modbus TCP device."""

import contextlib
import math
import struct
from typing import Literal

from nova_green.drivers.modbus import NO_ANSWER, Connection, Device, check_words
from nova_green.drivers.signals import Sample, SignalError, Source

FORMATS = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
# What SunSpec, and most building controllers, send for a sensor that is absent or broken.
NO_VALUE = {"int16": (-(2**15), 2**15 - 1), "uint16": (2**16 - 1,)}
NO_VALUE |= {"int32": (-(2**31), 2**31 - 1), "uint32": (2**32 - 1,)}
MAX_EXPONENT = 10
MAX_REGISTERS = 125  # in one request, by section 6.3 of the Modbus application protocol
SPLIT_ATTEMPTS = 3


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
        no_value_is_zero: bool = False,
        no_answer_is_zero: bool = False,
    ) -> None:
        check_words(register=register, exponent_register=exponent_register)
        if not scale:
            raise ValueError("scale must not be 0")
        self._device = Device(address, device_id, timeout_s, SignalError)
        self._table, self._register, self._exponent_register = table, register, exponent_register
        self._type, self._scale, self._step = type, scale, 1 if word_order == "big" else -1
        self._no_value_is_zero, self._no_answer_is_zero = no_value_is_zero, no_answer_is_zero
        self._count = struct.calcsize(FORMATS[type]) // 2

    def read(self) -> Sample:
        with self._device.connected() as connection:
            try:
                words, exponent_word = self._read_together(connection)
            except NO_ANSWER:
                if self._no_answer_is_zero:
                    return Sample(0.0)
                raise
        value = _decode(self._type, words[:: self._step])
        if value in NO_VALUE.get(self._type, ()) or not math.isfinite(value):
            if self._no_value_is_zero:
                return Sample(0.0)
            raise SignalError(
                f"the register holds {value}, which stands for no value: for an inverter that does this at "
                "night, set no_value_is_zero"
            )
        exponent = _decode("int16", [exponent_word])
        if value == 0 and exponent in NO_VALUE["int16"]:
            return Sample(0.0)  # an inverter that sleeps may have no scale factor
        if abs(exponent) > MAX_EXPONENT:
            raise SignalError(f"exponent_register holds {exponent:g}, which is no power of ten in use")
        return Sample(value * self._scale * 10.0**exponent)

    def _read_together(self, connection: Connection) -> tuple[list[int], int]:
        """The value and its own exponent. Some inverters change the exponent with each new value."""
        table, value_at, exponent_at = self._table, self._register, self._exponent_register
        if exponent_at is None:
            return connection.read(table, value_at, self._count), 0
        first = min(value_at, exponent_at)
        span = max(value_at + self._count, exponent_at + 1) - first
        if span <= MAX_REGISTERS:
            with contextlib.suppress(SignalError):  # a device may refuse to read across two of its values
                words = connection.read(table, first, span)
                return words[value_at - first :][: self._count], words[exponent_at - first]
        after = connection.read(table, exponent_at)
        for _ in range(SPLIT_ATTEMPTS):
            before, words = after, connection.read(table, value_at, self._count)
            if (after := connection.read(table, exponent_at)) == before:
                return words, after[0]
        raise SignalError("exponent_register keeps changing, and cannot be read together with the value")


def _decode(kind: str, words: list[int]) -> float:
    value: float = struct.unpack(FORMATS[kind], struct.pack(f">{len(words)}H", *words))[0]
    return value
