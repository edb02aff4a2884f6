"""Where the benchmarks find public data, and how they print results."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

DATA = Path(os.environ.get("NOVA_GREEN_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def data_file(name: str) -> Path:
    path = DATA / name
    if not path.exists():
        sys.exit(f"{path} is missing: set NOVA_GREEN_DATA to the directory of public data sets")
    return path


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, ready for the docs."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)
