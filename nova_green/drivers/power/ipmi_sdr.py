"""A BMC's list of sensors, from its SDR repository (IPMI 2.0, sections 33 and 43).

pyghmi decodes each record, but its own reader will not do. It never returns from a name in 6-bit ASCII, fails
on one in Latin-1, follows a circle of records for ever, and shares one list among BMCs that look alike.
"""

from typing import Any, NamedTuple

from pyghmi.ipmi import fru, sdr

from nova_green.drivers.power import BmcError
from nova_green.drivers.power.ipmi_session import event_constants

REPOSITORY_INFO, RESERVE, GET_RECORD = (0x0A, 0x20), (0x0A, 0x22), (0x0A, 0x23)
SENSOR_READING = (0x04, 0x2D)
BMC_ADDRESS = 0x20
LAST_ID, WHOLE_RECORD, FULL_SENSOR = 0xFFFF, 0xFF, 1
HEADER_BYTES, NAME_AT, MAX_RECORD_BYTES = 5, 48, 80
RESERVATION_LOST, TOO_LONG = 0xC5, (0xC7, 0xC8, 0xCA, 0xFF)
PIECES_BYTES = (WHOLE_RECORD, 32, 16, 8, HEADER_BYTES)
MAX_RECORDS = 2000
MAX_RESERVATIONS = 5  # for one piece
UNSIGNED, ONES_COMPLEMENT, TWOS_COMPLEMENT = range(3)  # the fourth format has no number
SCANNING, UNAVAILABLE = 0x40, 0x20
UNITS = {1: "C", 2: "F", 6: "W"}
# Of table 43-13: processors, drives, memory, cards and fans.
PART_ENTITIES = (0x03, 0x04, 0x08, 0x0B, 0x1A, 0x1D, 0x1E, 0x20, 0x41)
SUPPLY_ENTITY = 0x0A


class Sensor(NamedTuple):
    name: str
    unit: str
    entity: int
    entry: sdr.SDREntry

    def read(self, call: Any) -> float | None:
        """A sensor without thresholds can have a number too, as HPE's Power Meter does."""
        entry = self.entry
        response = call.raw_command(*SENSOR_READING, (entry.sensor_number,), entry.sensor_lun)
        data = response["data"]
        if response["code"] or len(data) < 2 or data[1] & (SCANNING | UNAVAILABLE) != SCANNING:
            return None
        signed = {ONES_COMPLEMENT: sdr.ones_complement, TWOS_COMPLEMENT: sdr.twos_complement}
        raw = signed[entry.numeric_format](data[0], 8) if entry.numeric_format in signed else data[0]
        try:
            value = float(entry.decode_value(call, raw))
        except (ArithmeticError, LookupError, TypeError, ValueError):  # its formula has no result
            return None
        return (value - 32) / 1.8 if self.unit == "F" else value


def _name(record: bytes) -> str:
    coding, text = record[NAME_AT - 1] >> 6, record[NAME_AT:][: record[NAME_AT - 1] & 0x1F]
    if coding == 2:
        name = fru.unpack6bitascii(bytearray(text + bytes(-len(text) % 3)))
    else:
        name = text.decode("latin-1")
    return str(name).partition("\0")[0].strip()


def _sensor(record: bytes) -> Sensor | None:
    """None unless it gives watts or degrees."""
    # Another controller's sensor would need bridging, and its number means something else here.
    if len(record) < NAME_AT or record[3] != FULL_SENSOR or record[5] != BMC_ADDRESS:
        return None
    is_plain_number = record[20] >> 6 <= TWOS_COMPLEMENT and not record[20] & 0x3F  # no rate or percentage
    if not (is_plain_number and record[21] in UNITS):
        return None
    try:
        entry = sdr.SDREntry(bytearray(record[:NAME_AT]), event_constants())
    except (LookupError, NotImplementedError):
        return None
    return Sensor(_name(record), UNITS[record[21]], record[8], entry)


class Repository:
    """One thread uses it at a time. If a call's time runs out, the next goes on from the same record."""

    def __init__(self) -> None:
        self._pieces_bytes: tuple[int, ...] = PIECES_BYTES
        self._reservation = b"\0\0"
        self._start(None)

    def _start(self, stamp: bytes | None) -> None:
        self._stamp, self._next_id = stamp, 0
        self._seen: set[int] = set()
        self._sensors: dict[tuple[int, int], Sensor | None] = {}

    def sensors(self, call: Any) -> list[Sensor]:
        is_finished = self._next_id == LAST_ID or len(self._seen) >= MAX_RECORDS
        if is_finished or not self._seen:
            data = bytes(call.raw_command(*REPOSITORY_INFO)["data"])
            stamp = data[1:3] + data[5:13]  # the number of records, and the times of the last changes
            if stamp != self._stamp or (self._next_id == LAST_ID and not self._sensors):
                self._start(stamp)
        while self._next_id != LAST_ID:
            if len(self._seen) >= MAX_RECORDS:
                raise BmcError(f"the BMC lists more than {MAX_RECORDS} records")
            following, record = self._record(call)
            self._seen.add(self._next_id)
            self._next_id = LAST_ID if following in self._seen else following
            if sensor := _sensor(record):
                key = sensor.entry.sensor_lun, sensor.entry.sensor_number
                # If two sensors have one number, it is not known whose reading that gives.
                first = self._sensors.setdefault(key, sensor)
                if first and first.name != sensor.name:
                    self._sensors[key] = None
        return list(filter(None, self._sensors.values()))

    def _record(self, call: Any) -> tuple[int, bytes]:
        """The id of the record after it, and as much of it as is of use."""
        following, record = self._piece(call, 0, WHOLE_RECORD)
        if len(record) < HEADER_BYTES or record[3] != FULL_SENSOR:
            return following, b""
        length = min(HEADER_BYTES + record[4], MAX_RECORD_BYTES)
        while len(record) < length:
            if not (piece := self._piece(call, len(record), length - len(record))[1]):
                break
            record += piece
        return following, record[:length]

    def _piece(self, call: Any, offset: int, wanted: int) -> tuple[int, bytes]:
        reservations = 0
        while True:
            count = min(wanted, self._pieces_bytes[0])
            if offset == 0 and count != WHOLE_RECORD:
                count = HEADER_BYTES  # to ask for more than a record has is an error
            request = *self._reservation, *self._next_id.to_bytes(2, "little"), offset, count
            response = call.raw_command(*GET_RECORD, request)
            if not response["code"] and len(data := bytes(response["data"])) >= 2:
                return int.from_bytes(data[:2], "little"), data[2:]
            if response["code"] == RESERVATION_LOST and reservations < MAX_RESERVATIONS:
                reservations += 1
            elif response["code"] in TOO_LONG and self._pieces_bytes[1:]:
                self._pieces_bytes = self._pieces_bytes[1:]
            else:
                self._pieces_bytes = PIECES_BYTES
                self._start(None)
                raise BmcError(f"the BMC does not give its list of sensors (code {response['code']:#04x})")
            self._reservation = bytes(call.raw_command(*RESERVE)["data"][:2]).ljust(2, b"\0")
