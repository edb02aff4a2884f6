"""The room file: the thermal constants that `site calibrate` fitted, and how far they can be trusted."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from nova_green.core.site.thermal import Room
from nova_green.formats import schema, toml, validate
from nova_green.formats.atomic_write import write_output

VERSION = 1
# Wide enough for any real room, and such that no model divides by zero or runs away.
BOUNDS = {
    "fan_rate_per_pct": (1e-5, 1.0),
    "heat_c_per_w": (1e-10, 1.0),
    "fan_w_per_pct2": (-1e5, 1e5),
    "fan_w_per_pct": (-1e7, 1e7),
    "fan_base_w": (-1e8, 1e8),
    "min_fan_pct": (1.0, 100.0),
    "ac_inlet_gain": (0.001, 1.0),
    "ac_outside_gain": (0.0, 1.0),
    "ac_heat_c_per_w": (1e-10, 1.0),
    "ac_offset_c": (-50.0, 50.0),
    "ac_w": (0.0, 1e8),
    "limit_c": (10.0, 50.0),
}
CONSTANTS = {key: schema.number(*BOUNDS.get(key, ())) for key in Room._fields}
CALIBRATION = {"error_c": schema.number(0, 100), "fitted": schema.TEXTS}
ROOM_FILE = schema.table(
    {
        "version": schema.ANYTHING,
        "room": schema.TOML_TABLE | schema.table(CONSTANTS),
        "calibration": schema.TOML_TABLE | schema.table(CALIBRATION, required=CALIBRATION),
    }
)


class RoomFile(NamedTuple):
    room: Room
    error_c: float | None = None  # of one slot's prediction, held out; None if the room was never fitted
    fitted: tuple[str, ...] = ()  # the constants that a log determined


def read_room(path: Path) -> Room:
    """A constant that the file leaves out is Parasol's."""
    return read_room_file(path).room


def read_room_file(path: Path) -> RoomFile:
    return toml.read_toml(path, VERSION, _build)


def checked_constants(table: Mapping[str, Any]) -> dict[str, float]:
    """Raises ValueError."""
    validate.check(dict(table), schema.table(CONSTANTS))
    return {key: float(value) for key, value in table.items()}


def write_room_file(path: Path, content: RoomFile) -> None:
    """A reader sees the old file or the new one, never a part."""
    lines = ["# Written by `nova-green site calibrate`. See docs/admin/site.md.", f"version = {VERSION}"]
    lines += ["", "[room]"]
    for key, value in content.room._asdict().items():
        lines.append(f"{key} = {float(value)!r}" + ("" if key in content.fitted else "  # assumed"))
    if content.error_c is not None:
        lines += ["", "[calibration]", f"error_c = {float(content.error_c)!r}"]
        lines.append(f"fitted = {json.dumps(content.fitted)}")
    write_output(path, "".join(f"{line}\n" for line in lines).encode())


def _build(document: dict[str, Any]) -> RoomFile:
    validate.check(document, ROOM_FILE)
    constants = {key: float(value) for key, value in document.get("room", {}).items()}
    if "calibration" not in document:
        return RoomFile(Room(**constants))
    error_c, fitted = document["calibration"]["error_c"], document["calibration"]["fitted"]
    if lacking := [key for key in fitted if key not in constants]:
        raise ValueError(f"calibration: fitted names {lacking[0]!r}, which is not in [room]")
    return RoomFile(Room(**constants), float(error_c), tuple(fitted))
