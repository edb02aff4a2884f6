"""One Modbus TCP device, for the signal and cooling drivers."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ConnectionException, ModbusException

from nova_green.errors import GreenError

DEFAULT_PORT = 502
MAX_WORD = 0xFFFF
NO_ANSWER = ModbusException, OSError  # what a connection raises, unless the device has refused
# Section 7 of the Modbus application protocol.
REFUSALS = {
    1: "illegal function",
    2: "illegal address",
    3: "illegal value",
    4: "device failure",
    6: "device busy",
    10: "gateway path unavailable",
    11: "no answer behind the gateway",
}


def check_words(**values: int | None) -> None:
    for key, value in values.items():
        if value is not None and not 0 <= value <= MAX_WORD:
            raise ValueError(f"{key} must be from 0 to {MAX_WORD}")


class Device:
    def __init__(self, address: str, device_id: int, timeout_s: float, failure: type[GreenError]) -> None:
        try:
            url = urlsplit(f"//{address}")
            if re.search(r"[@\s?#/]", address) or not url.hostname or url.port == 0:
                raise ValueError
        except ValueError:
            raise ValueError("address must be HOST or HOST:PORT, with an IPv6 address in brackets") from None
        if not 0 <= device_id <= 255:
            raise ValueError("device_id must be from 0 to 255")
        self._host, self._port = url.hostname, url.port or DEFAULT_PORT
        self._device_id, self._timeout_s, self._failure = device_id, timeout_s, failure

    @contextlib.contextmanager
    def connected(self) -> Iterator["Connection"]:
        """A connection for each use: devices have few, and a late answer must not meet the next request."""
        client = ModbusTcpClient(self._host, port=self._port, timeout=self._timeout_s, retries=0)
        try:
            yield Connection(client, self._device_id, self._failure)
        except (ConnectionException, OSError):
            raise self._failure("the Modbus device cannot be reached") from None
        except ModbusException:
            raise self._failure(f"no Modbus answer within {self._timeout_s:g} s") from None
        finally:
            client.close()


class Connection:
    def __init__(self, client: ModbusTcpClient, device_id: int, failure: type[GreenError]) -> None:
        self._client, self._device_id, self._failure = client, device_id, failure

    def read(self, table: str, address: int, count: int = 1) -> list[int]:
        """`table` is holding, input or coil."""
        client = self._client
        readers: dict[str, Any] = {
            "holding": client.read_holding_registers,
            "input": client.read_input_registers,
            "coil": client.read_coils,
        }
        answer = readers[table](address, count=count, device_id=self._device_id)
        self._check(answer, "read", table, address)
        words = [int(bit) for bit in answer.bits[:count]] if table == "coil" else answer.registers
        if len(words) != count:
            raise self._failure(f"the device gave {len(words)} values at {address}, not {count}")
        return words

    def write(self, table: str, address: int, value: int, multiple: bool = False) -> None:
        """`multiple` picks function 16, as some devices lack function 6."""
        if table == "coil":
            answer = self._client.write_coil(address, bool(value), device_id=self._device_id)
        elif multiple:
            answer = self._client.write_registers(address, [value], device_id=self._device_id)
        else:
            answer = self._client.write_register(address, value, device_id=self._device_id)
        self._check(answer, "write", table, address)

    def _check(self, answer: Any, verb: str, table: str, address: int) -> None:
        if answer.isError():
            cause = REFUSALS.get(answer.exception_code, f"code {answer.exception_code}")
            what = table if table == "coil" else f"{table} register"
            raise self._failure(f"the device refuses to {verb} {what} {address}: {cause}")
