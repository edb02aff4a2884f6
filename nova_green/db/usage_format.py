"""The bytes of a block of usage. Nothing is rounded, and the schema's revision versions this layout.

It is a line of JSON and then the columns, all deflated. The line has the columns' names, the number of rows,
and the names that the labels stand for. Each column is written as the first bytes of all its values, then the
second bytes, and so on, because the bytes that hold exponents and small numbers then repeat.
"""

import json
import zlib
from collections.abc import Sequence

import numpy as np

from nova_green.sharing.sheets import LABELS, Sheet

# A part is often its whole. It is then written as WHOLE, which no amount can be.
PARTS = {
    "metered_kwh": "energy_kwh",
    "partial_kwh": "energy_kwh",
    "rated_kwh": "energy_kwh",
    "unmetered_vcpu_h": "vcpu_h",
}
WHOLE = -np.inf


def _type_of(column: str) -> np.dtype:
    return np.dtype("<u4" if column in LABELS else "<f8")


def encode(sheet: Sheet, names: Sequence[str] = ()) -> bytes:
    # A column of zeros is only named.
    written = [column for column, values in sheet.items() if values.any()]
    rows = len(next(iter(sheet.values()), ()))
    header = {"columns": list(sheet), "written": written, "rows": rows, "names": list(names)}
    planes = [json.dumps(header, separators=(",", ":")).encode() + b"\n"]
    for column in written:
        values = sheet[column]
        if column in PARTS:
            values = np.where(values == sheet[PARTS[column]], WHOLE, values)
        planes += map(bytes, values.astype(_type_of(column)).view(np.uint8).reshape(rows, -1).T)
    # With a flush after each, bytes that are as good as random are stored plainly, and are quick to read.
    packer = zlib.compressobj()
    return b"".join(packer.compress(plane) + packer.flush(zlib.Z_BLOCK) for plane in planes) + packer.flush()


def decode(data: bytes) -> tuple[Sheet, list[str]]:
    plain = zlib.decompress(data)
    offset = plain.index(b"\n") + 1
    header = json.loads(plain[:offset])
    rows, sheet = header["rows"], {}
    for column in header["columns"]:
        values = np.zeros(rows, _type_of(column))
        if column in header["written"]:
            for plane in values.view(np.uint8).reshape(rows, -1).T:
                plane[:] = np.frombuffer(plain, np.uint8, rows, offset)
                offset += rows
        sheet[column] = values.astype(np.int64) if column in LABELS else values
    for part in PARTS.keys() & header["written"]:
        sheet[part] = np.where(sheet[part] == WHOLE, sheet[PARTS[part]], sheet[part])
    return sheet, header["names"]
