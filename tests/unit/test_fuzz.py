"""Seeded mutations of good files. `make fuzz` runs the same parsers for longer, guided by coverage."""

import gzip
import os
import random
import re

import pytest

from nova_green.formats import delimited
from tests.support.parsers import PARSERS, try_parser

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 100))
PIECES = [
    "",
    "0",
    "-1",
    "1e308",
    "-1e308",
    "1e-320",
    "9" * 30,
    "nan",
    "inf",
    "null",
    "true",
    "[]",
    "{}",
    "[[1]]",
    '"',
    '""',
]
PIECES += [
    ",",
    ";",
    "\t",
    "\n",
    "\r",
    "\0",
    "\ufeff",
    "\u0663",
    "\u00b2",
    "=1",
    "0001-01-01",
    "9999-12-31T23:59:59-23:00",
    "~x",
]


def mutated(text, rng):
    tokens = re.findall(r"[\w.:+-]+|\W", text)
    for _ in range(rng.choice((1, 1, 2, 4))):
        at = rng.randrange(len(tokens))
        tokens[at : at + rng.choice((0, 1, 1, 1, 5))] = [rng.choice(rng.choice((PIECES, PIECES, tokens)))]
    return "".join(tokens).encode()


@pytest.mark.parametrize("name", PARSERS)
def test_any_input_gives_a_result_or_one_line_that_names_the_file(name, tmp_path):
    good, rng = PARSERS[name][1], random.Random(name)
    assert try_parser(name, good.encode(), tmp_path)
    nested = [opening * 30_000 for opening in (b"[", b'{"a":', b"<a>", b"version = 1\na = " + b"[")]
    for data in (b"", b"\xff\xfe\0", *nested, *(mutated(good, rng) for _ in range(ROUNDS))):
        try:
            try_parser(name, data, tmp_path)
        except Exception as error:
            error.add_note(f"from {data[:400]!r}")
            raise


@pytest.mark.parametrize("name", ["trace.csv", "notifications.json", "vmtable.csv", "fleet.csv", "pv.csv"])
def test_the_limit_on_size_is_that_after_decompression(name, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_TEXT_CHARS", 2**20)
    read, good = PARSERS[name]
    (path := tmp_path / f"{name}.gz").write_bytes(gzip.compress(good.encode() + (b" " * 1000 + b"\n") * 2000))
    with pytest.raises(Exception, match=r"\.gz: row \d+: past the limit of 1 MiB"):
        read(path)
