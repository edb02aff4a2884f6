"""What the user says about how to read a file: the flag `--read`, and a scenario's table `[read]`."""

import argparse
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nova_green.errors import InputError

MAX_KEY_PARTS = 3  # as in weather.ghi.unit


@dataclass(frozen=True)
class Choices:
    pairs: tuple[tuple[str, str], ...] = ()  # of two with the same key, the later one counts
    prefix: str = ""  # what the user writes in front of these keys

    def __bool__(self) -> bool:
        return bool(self.pairs)

    def get(self, key: str) -> str:
        return dict(self.pairs).get(key, "")

    def of(self, name: str) -> "Choices":
        """Those for one input, or for one quantity in a file."""
        start = f"{name}."
        inner = tuple((key.removeprefix(start), value) for key, value in self.pairs if key.startswith(start))
        return Choices(inner, self.prefix + start)

    def flag(self, key: str, value: str) -> str:
        """For a message, what the user would type."""
        return f"--read {self.prefix}{key}={value}"

    def refusal(self, path: Path, key: str, rule: str) -> InputError:
        return InputError(f"{path}: {self.prefix}{key} is {self.get(key)[:40]!r}, but must be {rule}")

    def allow(self, path: Path, keys: Iterable[str]) -> None:
        """Refuse any other key, which would have no effect."""
        known = list(keys)
        for key, _ in self.pairs:
            if key not in known:
                takes = f"the keys {', '.join(known)}" if known else "none, as its format fixes its columns"
                raise InputError(
                    f"{path}: {self.prefix + key!r} is not a key to read it by: it takes {takes}"
                )


NO_CHOICES = Choices()


def add_read_argument(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("--read", action="append", metavar="KEY=VALUE", help=text)


def from_flags(flags: Iterable[str] | None) -> Choices:
    pairs = []
    for flag in flags or ():
        key, _, value = (part.strip() for part in flag.partition("="))
        if not (key and value):
            raise InputError(f"--read is {flag!r}, but must be KEY=VALUE")
        pairs.append((key.lower(), value))
    return Choices(tuple(pairs))


def from_table(path: Path, table: Mapping[str, Any]) -> Choices:
    """From TOML, which turns a dotted key into tables within tables."""

    def pairs(keys: tuple[str, ...], value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, str) and value.strip():
            yield ".".join(keys).lower(), value.strip()
        elif isinstance(value, Mapping) and len(keys) < MAX_KEY_PARTS:
            for key, inner in value.items():
                yield from pairs((*keys, key), inner)
        else:
            raise InputError(f"{path}: {'.'.join(keys)!r} in [read] must be text in quotes")

    return Choices(tuple(pairs((), table)))
