"""Where the benchmarks find public data, and how they run their parts and print results."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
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


def run_parts(every: Iterable[Callable[[], bool]], names: Sequence[str], usage: str | None) -> int:
    """Run the named parts, or all of them. The exit status is 1 if one missed its target."""
    parts = {part.__name__: part for part in every}
    if set(names) - parts.keys():
        sys.exit(usage)
    missed = [name for name in names or parts if not parts[name]()]
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery target is met")
    return 1 if missed else 0
