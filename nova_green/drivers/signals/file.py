"""A file that some program of the operator's keeps current."""

import os
from pathlib import Path

from nova_green.core.site.series import Series
from nova_green.drivers.signals import Sample, SignalError, Source
from nova_green.drivers.signals.documents import MAX_BYTES, Pointers


class FileSource(Source):
    def __init__(
        self, *, path: Path, value_at: str = "", time_at: str | None = None, time_zone: str | None = None
    ) -> None:
        self._path, self._pointers = path, Pointers(value_at, time_at, time_zone)

    def read(self) -> Sample:
        return self.read_with_series()[0]

    def read_with_series(self) -> tuple[Sample, Series | None]:
        data, written_s = read_file(self._path)
        value, time_s = self._pointers.sample(data)
        return Sample(value, written_s if time_s is None else time_s), self._pointers.series(data)


def read_file(path: Path) -> tuple[bytes, float]:
    """Its content, cut off just past the limit, and when it was written."""
    try:
        # Opening a pipe or a device could wait for ever.
        if not path.is_file():
            raise SignalError("there is no such file")
        with path.open("rb") as file:
            written_s = os.fstat(file.fileno()).st_mtime
            return file.read(MAX_BYTES + 1), written_s
    except OSError as error:
        raise SignalError(f"the file cannot be read: {error.strerror}") from None
