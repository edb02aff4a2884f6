"""The file in which the counts that the controller does not have yet outlast the process."""

import contextlib
import glob
import json
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nova_green import rpc
from nova_green.compute.usage import Saved, Unsent
from nova_green.core.usage import SampledHour, Usage
from nova_green.errors import first_line
from nova_green.formats import schema
from nova_green.formats.atomic_write import write_output
from nova_green.formats.validate import check

LOG = logging.getLogger(__name__)

VERSION = 1
MIN_PAUSE_S = 0.1  # between two writes. If it is near the time between readings, the file falls behind
STOP_TIMEOUT_S = 2.0


def _row(*columns: schema.Schema) -> schema.Schema:
    return {"type": "array", "prefixItems": list(columns), "minItems": len(columns), "maxItems": len(columns)}


def _object(**properties: schema.Schema) -> schema.Schema:
    """Other keys are ignored, so that a later release can add some."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def _or_null(value: schema.Schema) -> schema.Schema:
    return {"anyOf": [{"type": "null"}, value]}


_DATE, _AMOUNT = schema.whole_number(-(10**9), 10**9), schema.number(0, 1e12)
_COUNTS = {
    "is_wall": schema.SWITCH,
    "rows": schema.list_of(_row(_DATE, schema.TEXT, schema.TEXT, *[_AMOUNT] * 4), most=rpc.MAX_USAGE_ROWS),
    "hours": schema.list_of(_row(_DATE, *[_AMOUNT] * 4), most=rpc.MAX_USAGE_HOURS),
}
SCHEMA = _object(
    version=schema.whole_number(VERSION, VERSION),
    acknowledged=_or_null(schema.name(32)),
    batch=_or_null(_object(id=schema.name(32), **_COUNTS)),
    unsent=schema.list_of(_object(**_COUNTS)),
)


def load_usage(path: Path) -> Saved | None:
    """None if there is no file, or if it cannot be used."""
    with contextlib.suppress(OSError):
        for partial in path.parent.glob(f".{glob.escape(path.name)}.*"):  # of a write that was cut short
            partial.unlink()
    try:
        fields = json.loads(path.read_bytes())
        check(fields, SCHEMA)
        return Saved(fields["acknowledged"], fields["batch"], [_unsent(one) for one in fields["unsent"]])
    except FileNotFoundError:
        return None
    except Exception:
        LOG.warning("Ignoring %s, which is not a readable usage file of version %d", path, VERSION)
        return None


def _unsent(fields: dict[str, Any]) -> Unsent:
    rows, hours = [Usage(*row) for row in fields["rows"]], [SampledHour(*row) for row in fields["hours"]]
    return Unsent(fields["is_wall"], rows, hours)


class UsageWriter:
    """Writes on a thread of its own, so that a slow disk delays no reading."""

    def __init__(self, path: Path, saved: Callable[[], Saved], measured: threading.Event) -> None:
        """It writes whenever `measured` is set."""
        self._path, self._saved, self._measured = path, saved, measured
        self._lock = threading.Lock()  # so that an older state never replaces a newer one
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="green-usage", daemon=True)
        self.problem = ""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """It writes once more, but does not wait long for a disk that hangs."""
        self._stopped.set()
        self._measured.set()
        if self._thread.is_alive():
            self._thread.join(STOP_TIMEOUT_S)

    def write(self) -> None:
        with self._lock:
            try:
                saved = self._saved()
                unsent = [one._asdict() for one in saved.unsent]
                fields = {"version": VERSION, **saved._asdict(), "unsent": unsent}
                write_output(self._path, json.dumps(fields).encode() + b"\n", mode=0o600)
                self.problem = ""
            except Exception as error:
                self.problem = f"not saved ({first_line(error)})"

    def _run(self) -> None:
        while not self._stopped.is_set():
            self._measured.wait()
            self._measured.clear()
            self.write()
            self._stopped.wait(MIN_PAUSE_S)
        self.write()
