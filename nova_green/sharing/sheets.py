"""Rows of usage as columns, with a number in place of each name. A large cloud has millions of them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats, Ints, Mask

# The columns of LABELS hold numbers of names, and all others hold amounts that can be added.
Sheet = dict[str, NDArray[Any]]
LABELS = ("host", "server", "project_id", "zone")
NOBODY = 0  # the number of the empty name


class Names:
    """A name keeps the number that it gets when it is first seen."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.listed = [""]
        self._numbers = {"": NOBODY}
        self.numbers(known)

    def number(self, name: str) -> int:
        return int(self.numbers([name])[0])

    def numbers(self, names: Iterable[str]) -> Ints:
        numbers, known = self._numbers, len(self._numbers)
        found = [numbers.setdefault(name, len(numbers)) for name in names]
        self.listed += reversed(list(itertools.islice(reversed(numbers), len(numbers) - known)))
        return np.array(found, np.int64)


def from_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]], names: Names) -> Sheet:
    cells = zip(*rows, strict=True) if rows else [()] * len(columns)
    return {
        column: names.numbers(values) if column in LABELS else np.array(values, np.float64)
        for column, values in zip(columns, cells, strict=True)
    }


def renumbered(sheet: Sheet, new_numbers: Ints) -> Sheet:
    return {column: new_numbers[values] if column in LABELS else values for column, values in sheet.items()}


def where(sheet: Sheet, keep: Mask) -> Sheet:
    return {column: values[keep] for column, values in sheet.items()}


def joined(first: Sheet, second: Sheet) -> Sheet:
    """With the columns of the first. One that the second lacks is filled with 0, which is also NOBODY."""
    length = len(second["energy_kwh"])
    return {
        column: np.concatenate([values, second.get(column, np.zeros(length, values.dtype))])
        for column, values in first.items()
    }


def distinct(labels: Ints) -> list[int]:
    return [int(number) for number in np.flatnonzero(np.bincount(labels))]


def sums(groups: Ints, amounts: Floats, count: int) -> Floats:
    return np.bincount(groups, amounts, count).astype(np.float64, copy=False)


def summed(sheet: Sheet, labels: Sequence[str], amounts: Sequence[str]) -> Sheet:
    """One row for each combination of the labels, in the order of their numbers."""
    groups = np.zeros(len(sheet["energy_kwh"]), np.int64)
    for label in labels:
        keys = groups * (sheet[label].max(initial=0) + 1) + sheet[label]
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return {label: sheet[label][firsts] for label in labels} | {
        amount: sums(groups, sheet[amount], len(firsts)) for amount in amounts
    }


def ratio(parts: Floats, wholes: Floats) -> Floats:
    """It is 0 where there is no whole."""
    return np.divide(parts, wholes, out=np.zeros(len(parts)), where=wholes > 0)


class Tally:
    """Sums by one label, over more sheets than would fit in memory together."""

    def __init__(self, label: str, amounts: Sequence[str]) -> None:
        self._label, self._amounts = label, amounts
        self._sums = np.zeros((len(amounts), 0))
        self._projects = np.zeros(0, np.int64)
        self._is_seen = np.zeros(0, np.bool_)

    def add(self, sheet: Sheet) -> None:
        keys = sheet[self._label]
        if (needed := keys.max(initial=0) + 1) > len(self._is_seen):
            more = 2 * needed - len(self._is_seen)
            self._sums = np.pad(self._sums, ((0, 0), (0, more)))
            self._projects, self._is_seen = (
                np.pad(self._projects, (0, more)),
                np.pad(self._is_seen, (0, more)),
            )
        for totals, amount in zip(self._sums, self._amounts, strict=True):
            np.add.at(totals, keys, sheet[amount])
        self._is_seen[keys] = True
        if self._label == "server":
            self._projects[keys] = sheet["project_id"]

    def rows(self, names: Names, after: str | None = None, limit: int | None = None) -> list[dict[str, Any]]:
        """In the order of their names. A server's row has its project too."""
        listed = names.listed
        keys = [key for key in np.flatnonzero(self._is_seen).tolist() if after is None or listed[key] > after]
        return [
            {self._label: listed[key]}
            | ({"project_id": listed[self._projects[key]]} if self._label == "server" else {})
            | dict(zip(self._amounts, self._sums[:, key].tolist(), strict=True))
            for key in sorted(keys, key=listed.__getitem__)[:limit]
        ]
