"""Delimited text as people save it: any common separator, letter case, title rows and blank rows."""

import csv
import gzip
import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nova_green.core.placement import Mask
from nova_green.core.power import Floats
from nova_green.errors import InputError

MAX_TEXT_CHARS = 512 * 2**20  # after decompression
MAX_LINE_CHARS = 64 * 2**10
MAX_TITLE_LINES = 30
SEPARATORS = ",;\t|"
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}


@dataclass(frozen=True)
class Table:
    path: Path
    layout: int  # which of the layouts asked for matched
    cells: dict[str, Sequence[str]]  # by normalised column name
    lines: Sequence[int]  # each row's line in the file

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}: row {self.lines[row]}: {cause}")

    def require(self, valid: Mask, column: str, rule: str) -> None:
        """Refuse the first row that is not valid, as in "vcpus is '0', but must be positive"."""
        if not valid.all():
            row = int(np.argmin(valid))
            raise self.error(row, f"{column} is {self.cells[column][row][:40]!r}, but must be {rule}")

    def texts(self, column: str) -> list[str]:
        return [cell.strip() for cell in self.cells[column]]

    def numbers(self, column: str, optional: bool = False) -> Floats:
        """Finite numbers. Where `optional`, an empty cell gives NaN."""
        values = np.empty(len(self.lines))
        for row, text in enumerate(self.texts(column)):
            try:
                values[row] = np.nan if text.lower() in MISSING else float(text)
            except ValueError:
                raise self.error(row, f"{column} is {text[:40]!r}, but must be a number") from None
        self.require(~np.isinf(values) if optional else np.isfinite(values), column, "a number")
        return values


def read_table(path: Path, *layouts: Sequence[str]) -> Table:
    """Read a file, gzipped or not, whose header has all the columns of one of the layouts."""
    lines = _read_lines(path)
    for number, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES), 1):
        for separator in SEPARATORS:
            header = [_normalise(name) for name in next(csv.reader([line], delimiter=separator), [])]
            for index, layout in enumerate(layouts):
                if set(layout) <= set(header):
                    return _read_rows(path, index, header, csv.reader(lines, delimiter=separator), number)
    expected = " or ".join(",".join(layout) for layout in layouts)
    raise InputError(f"{path}: row 1: no header with the columns {expected}")


def _normalise(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _read_lines(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    total = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            for number in itertools.count(1):
                line = file.readline(MAX_LINE_CHARS + 1)
                total += len(line)
                if len(line) > MAX_LINE_CHARS:
                    raise InputError(f"{path}: row {number}: longer than {MAX_LINE_CHARS} characters")
                if total > MAX_TEXT_CHARS:
                    raise InputError(f"{path}: row {number}: past the limit of {MAX_TEXT_CHARS >> 20} MiB")
                if not line:
                    return
                yield line
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text: save it as UTF-8 CSV") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _read_rows(path: Path, layout: int, header: list[str], reader: Iterator[list[str]], above: int) -> Table:
    rows, lines = [], []
    for number, row in enumerate(reader, above + 1):
        if any(cell.strip() for cell in row):
            if any(cell.strip() for cell in row[len(header) :]):
                raise InputError(f"{path}: row {number}: {len(row)} fields, but the header has {len(header)}")
            rows.append(row + [""] * (len(header) - len(row)))
            lines.append(number)
    if not rows:
        raise InputError(f"{path}: row {above}: no rows below the header")
    return Table(path, layout, dict(zip(header, zip(*rows, strict=False), strict=False)), lines)
