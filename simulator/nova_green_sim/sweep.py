"""`--seeds` and `--sweep`: one comparison for each combination of some keys of a scenario."""

import itertools
import math
import tomllib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from nova_green.errors import InputError
from nova_green_sim.scenario_file import CHANGES
from nova_green_sim.workers import Workers

MAX_POINTS = 1000

Rows = list[dict[str, Any]]


def points_of(sweeps: Sequence[str], seeds: int | None, first_seed: int | None) -> list[dict[str, Any]]:
    axes: dict[str, Sequence[Any]] = {}
    if seeds is not None:
        if not 1 <= seeds <= MAX_POINTS:
            raise InputError(f"--seeds is {seeds}, but must be from 1 to {MAX_POINTS}")
        axes["seed"] = range(first_seed or 0, (first_seed or 0) + seeds)
    for sweep in sweeps:
        key, _, values = (part.strip() for part in sweep.partition("="))
        if not (key and values) or key in (*axes, "base"):
            raise InputError(f"--sweep is {sweep!r}, but must be KEY=VALUE,VALUE..., once for each key")
        axes[key] = [_value(text.strip()) for text in values.split(",")]
    if (count := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise InputError(f"the sweep has {count} points, but the limit is {MAX_POINTS}")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def sweep(
    compare: Callable[[dict[str, Any]], Rows],
    overrides: Mapping[str, Any],
    points: Sequence[Mapping[str, Any]],
    workers: Workers,
) -> Rows:
    """Every point's rows, led by its values. `compare` takes overrides, and hands its runs to `workers`."""
    if "seed" in points[0]:
        overrides = {**overrides, "seed": None}
    for key in points[0]:
        if overrides.get(key) is not None:
            raise InputError(f"{key} is both swept and set by a flag")

    def at(point: Mapping[str, Any]) -> Rows:
        return [{**point, **row} for row in compare({**overrides, CHANGES: point})]

    # The first alone, which finds most mistakes at once. Threads only keep the workers supplied.
    rows = at(points[0])
    threads = ThreadPoolExecutor(workers.count)
    try:
        rows += itertools.chain.from_iterable(threads.map(at, points[1:]))
    finally:
        threads.shutdown(cancel_futures=True)
    columns = max(rows, key=len)
    return [{column: row.get(column) for column in columns} for row in rows]


def _value(text: str) -> Any:
    """As a scenario file would hold it, but that text needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text
