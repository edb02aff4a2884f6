"""Delimited text as people save it: any common separator, letter case, title rows and blank rows."""

import contextlib
import csv
import gzip
import itertools
import re
import zlib
from array import array
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.errors import InputError
from nova_green.formats.titles import matches, normalise, pattern_of
from nova_green.formats.values import bare_number, day_comes_first, decimal_mark, parse_number, parse_time

MAX_TEXT_CHARS = 512 * 2**20  # after decompression
MAX_LINE_CHARS = 64 * 2**10
MAX_TITLE_LINES = 50  # PVWatts has 31
MAX_LAYOUTS_NAMED = 4  # in a message
SEPARATORS = ",;\t|"
MAX_CELLS = 20_000_000  # about 1.3 GB in memory
MAX_UNIX_TIME_S = 1e11  # the year 5138 in seconds, and 1973 in milliseconds
UNITS = {"w": "w", "pct": "%", "s": "s", "gb": "gb"}  # by the ending of the column's name
SWITCHES = dict.fromkeys(("yes", "y", "true", "1", "1.0"), True) | dict.fromkeys(
    ("no", "n", "false", "0", "0.0"), False
)

UNNAMED = "unnamed"  # a first column without a name
NOT_DECODED = "\ufffd"  # stands for a byte that is not UTF-8
NOT_UTF_8 = "not UTF-8 text: save it as UTF-8 CSV"


class NoHeader(InputError):
    """`missing` is a column that the likeliest line lacks."""

    def __init__(self, message: str, missing: str = "") -> None:
        super().__init__(message)
        self.missing = missing


@dataclass(frozen=True)
class Table:
    path: Path
    layout: int  # which of the layouts asked for matched
    cells: dict[str, Sequence[str]]  # by normalised column name
    lines: Sequence[int]  # each row's line in the file
    separator: str = ","
    titles: dict[str, str] = field(default_factory=dict)  # the columns' names as the file writes them
    above: tuple[str, ...] = ()  # the lines above the header
    converted: dict[str, Floats] = field(default_factory=dict)  # the numbers of columns in other units
    uses: tuple[str, ...] = ()  # which columns are read as what, in words

    def error(self, row: int, cause: str) -> InputError:
        encoding = f" (the file is {NOT_UTF_8})" if NOT_DECODED in cause else ""
        return InputError(f"{self.path}: row {self.lines[row]}: {cause}{encoding}")

    def require(self, valid: Mask, column: str, rule: str) -> None:
        """Refuse the first row that is not valid, as in "vcpus is '0', but must be positive"."""
        if not valid.all():
            row = int(np.argmin(valid))
            cell = repr(self.cells[column][row][:40])
            if column in self.converted:
                cell += f" in {self.title(column)!r}, which gives {self.converted[column][row]:g}"
            raise self.error(row, f"{column} is {cell}, but must be {rule}")

    def title(self, column: str) -> str:
        return self.titles.get(column, column)

    def take(self, rows: Sequence[int]) -> "Table":
        return replace(
            self,
            cells={name: [cells[row] for row in rows] for name, cells in self.cells.items()},
            lines=[self.lines[row] for row in rows],
            converted={name: values[list(rows)] for name, values in self.converted.items()},
        )

    def matching(self, pattern: str) -> list[str]:
        """Like `named`, but a name may also be written as joined words."""
        return [name for name in self.cells if matches(pattern, self.title(name) or name)]

    def column_named(self, text: str) -> str:
        """The column that a user means by its whole name, or by words that no other name has."""
        found = [normalise(text)] if normalise(text) in self.cells else self.matching(pattern_of(text))
        if len(found) != 1:
            titles = ", ".join(repr(self.title(name)[:60]) for name in (found or list(self.cells))[:20])
            raise InputError(f"{self.path}: {text!r} must name just one of the columns {titles}")
        return found[0]

    def names(self, column: str) -> list[str]:
        """Texts that tell things apart, and so must have lost no letter."""
        texts = self.texts(column)
        self.require(np.array([NOT_DECODED not in text for text in texts]), column, "a name")
        return texts

    def named(self, pattern: str) -> list[str]:
        return [name for name in self.cells if re.fullmatch(pattern, name)]

    def texts(self, column: str) -> list[str]:
        return [cell.strip() for cell in self.cells[column]]

    def numbers(self, column: str, optional: bool = False) -> Floats:
        """Finite numbers, with or without the column's unit. Where `optional`, an empty cell gives NaN."""
        values = self.converted[column].copy() if column in self.converted else self._plain_numbers(column)
        if values is None:
            bare = self._bare_numbers(column)
            mark = decimal_mark(bare.values()) or self._decimal_mark_elsewhere(column)
            values = self._convert(column, lambda cell: parse_number(bare[cell], mark))
        self.require(~np.isinf(values) if optional else np.isfinite(values), column, "a number")
        return values

    def switches(self, column: str, default: bool) -> Mask:
        """Yes or no, however a spreadsheet writes it. An empty cell, or no such column, gives the default."""
        if column not in self.cells:
            return np.full(len(self.lines), default)
        words = [SWITCHES.get(text.lower()) if text else default for text in self.texts(column)]
        self.require(np.array([word is not None for word in words]), column, "yes or no")
        return np.array(words, dtype=bool)

    def times(self, column: str, day_first: bool | None = None) -> Floats:
        """Unix seconds, from Unix seconds or milliseconds, or from dates (UTC unless they have an offset).

        `day_first` is the order of day and month if no date shows it.
        """
        first = bare_number(self.cells[column][0], "")
        if re.fullmatch(r"[+-]?[\d.,' ]+(e[+-]?\d+)?", first) and not re.match(r"\d+\.\d\d?\.", first):
            values = self.numbers(column)
            return np.where(values > MAX_UNIX_TIME_S, values / 1000, values)
        shown = day_comes_first(dict.fromkeys(self.texts(column)))
        order = day_first if shown is None else shown
        return self._convert(column, lambda cell: parse_time(cell.strip(), order))

    def _plain_numbers(self, column: str) -> Floats | None:
        """The quick way, for a column as programs write it."""
        # Where semicolons separate, 1.234 may well be a thousand and more.
        if self.separator == ";":
            return None
        try:
            return np.array([float(cell or "nan") for cell in self.cells[column]])
        except ValueError:
            return None

    def _bare_numbers(self, column: str) -> dict[str, str]:
        unit = UNITS.get(column.rpartition("_")[2], "")
        return {cell: bare_number(cell, unit) for cell in dict.fromkeys(self.cells[column])}

    def _decimal_mark_elsewhere(self, column: str) -> str | None:
        others = (text for name in self.cells if name != column for text in self._bare_numbers(name).values())
        commas = any("," in cell for cell in self.cells[column])
        if not commas and (self.separator != ";" or not any("." in cell for cell in self.cells[column])):
            return "."
        return decimal_mark(others)

    def _convert(self, column: str, parse: Callable[[str], float]) -> Floats:
        values = {}
        for cell in dict.fromkeys(self.cells[column]):
            try:
                values[cell] = parse(cell)
            except ValueError as error:
                row = self.cells[column].index(cell)
                raise self.error(row, f"{column} is {cell[:40]!r}, but {error}") from None
        return np.array([values[cell] for cell in self.cells[column]])


def read_table(path: Path, *layouts: Sequence[str]) -> Table:
    """Read a file, gzipped or not, whose header has all the columns of one of the layouts."""
    return find_header(path, layouts, lambda titles: list(map(normalise, titles)), expected_columns(layouts))


def expected_columns(layouts: Sequence[Sequence[str]]) -> str:
    if len(layouts) > MAX_LAYOUTS_NAMED:
        return f"the columns of a known format, such as {','.join(layouts[0])}"
    return "the columns " + " or ".join(",".join(layout) for layout in layouts)


def find_table(path: Path, patterns: Mapping[str, str]) -> Table:
    """For columns without fixed names. Each pattern must match one in full, and its key is an example."""
    return find_header(path, [list(patterns)], by_patterns(patterns), f"columns such as {','.join(patterns)}")


def by_patterns(patterns: Mapping[str, str]) -> Callable[[list[str]], list[str]]:
    return lambda titles: [key for key, one in patterns.items() if any(matches(one, t) for t in titles)]


def table_of(path: Path, names: Sequence[str], rows: Iterable[tuple[int, Sequence[str]]]) -> Table:
    """For a format without a header, from each row's line and fields."""
    flat: list[str] = []
    numbers = array("q")
    for number, row in rows:
        if len(row) < len(names) or "".join(row[len(names) :]).strip():
            raise InputError(f"{path}: row {number}: {len(row)} fields, but the format has {len(names)}")
        flat += row[: len(names)]
        numbers.append(number)
        if len(flat) > MAX_CELLS:
            raise InputError(f"{path}: row {number}: past the limit of {MAX_CELLS:,} cells")
    return Table(path, 0, _columns(path, list(names), flat, 1), numbers)


def split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def first_lines(path: Path) -> list[str]:
    """Enough of a file to tell its format."""
    with contextlib.closing(read_lines(path)) as lines:
        return list(itertools.islice(lines, MAX_TITLE_LINES))


def find_header(
    path: Path, layouts: Sequence[Sequence[str]], found: Callable[[list[str]], list[str]], expected: str
) -> Table:
    """The table below the first line in which `found` sees all the columns of a layout."""
    above: list[str] = []
    most, nearest, lacks = 0, 1, list[str]()
    with contextlib.closing(read_lines(path)) as lines:
        for number, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES), 1):
            for separator in SEPARATORS:
                titles = [title.strip() for title in split_line(line, separator)]
                present = found(titles)
                for index, layout in enumerate(layouts):
                    missing = [name for name in layout if name not in present]
                    # One name may hold the words of several columns.
                    if not missing and len(titles) >= min(len(layout), 2):
                        header = list(map(normalise, titles))
                        cells, numbers = _read_rows(path, header, lines, separator, number)
                        written = {UNNAMED: ""} | dict(zip(header, titles, strict=True))
                        return Table(path, index, cells, numbers, separator, written, tuple(above))
                    if missing and len(layout) - len(missing) > most:
                        most, nearest, lacks = len(layout) - len(missing), number, missing
            above.append(line.strip())
    if above and NOT_DECODED in above[nearest - 1]:
        raise NoHeader(f"{path}: {NOT_UTF_8}, with {expected}")
    cause = f" ({','.join(lacks)} missing)" if lacks else ""
    raise NoHeader(f"{path}: row {nearest}: no header with {expected}{cause}", "".join(lacks[:1]))


def read_lines(path: Path, most_chars: int = MAX_LINE_CHARS) -> Generator[str, None, None]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    total = 0
    try:
        # Publishers write the names of places and units in Latin-1, where no reader needs those letters.
        with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="") as file:
            for number in itertools.count(1):
                line = file.readline(most_chars + 1)
                total += len(line)
                if len(line) > most_chars:
                    raise InputError(f"{path}: row {number}: longer than {most_chars} characters")
                if total > MAX_TEXT_CHARS:
                    raise InputError(f"{path}: row {number}: past the limit of {MAX_TEXT_CHARS >> 20} MiB")
                if not line:
                    return
                yield line
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _read_rows(
    path: Path, header: list[str], lines: Iterator[str], separator: str, above: int
) -> tuple[dict[str, Sequence[str]], Sequence[int]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    width = len(header)
    # One flat list: a list for each row would keep the garbage collector busy for most of the time.
    flat: list[str] = []
    numbers = array("q")
    end = above
    try:
        for row in reader:
            number, end = end + 1, above + reader.line_num
            if end > number and any(cell.count(separator) >= width - 1 > 0 for cell in row if "\n" in cell):
                raise InputError(f"{path}: row {number}: a quote is not closed")
            if not "".join(row).strip() or (row[0].startswith("#") and len(row) < width):
                continue
            # Files that were joined repeat their header.
            if normalise(row[0]) == header[0] and list(map(normalise, row)) == header:
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise InputError(f"{path}: row {number}: {len(row)} fields, but the header has {width}")
                row = (row + [""] * width)[:width]
            flat += row
            numbers.append(number)
            if len(flat) > MAX_CELLS:
                raise InputError(f"{path}: row {number}: past the limit of {MAX_CELLS:,} cells")
    except csv.Error as error:
        raise InputError(f"{path}: row {end + 1}: a quote is not closed ({error})") from error
    if not numbers:
        raise InputError(f"{path}: row {above}: no rows below the header")
    if not header[0] and UNNAMED not in header and any(flat[::width]):
        header = [UNNAMED, *header[1:]]
    return _columns(path, header, flat, above), numbers


def _columns(path: Path, header: list[str], flat: list[str], line: int) -> dict[str, Sequence[str]]:
    columns: dict[str, Sequence[str]] = {}
    for index, name in enumerate(header):
        cells = flat[index :: len(header)]
        if name and columns.setdefault(name, cells) != cells:
            raise InputError(f"{path}: row {line}: two different columns are named {name}")
    return columns
