"""How busy VMs are over time: series from the Bitbrains trace, or a generated stand-in."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Ints
from nova_green.core.units import HOUR_S
from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.formats.columns import read_columns, tell_columns
from nova_green.formats.delimited import read_table
from nova_green.formats.notes import doubt

SAMPLE_S = 300.0
MAX_SAMPLES = 20_000_000
UNITS = {"duration": "ms", "cpu_usage": "mhz", "cpu_capacity": "mhz"}


class CpuUse(NamedTuple):
    """Series of the share of its vCPUs that a VM keeps busy, end to end. VM n follows series n mod all."""

    shares: Floats
    starts: Ints  # of each series, and then the end of the last


CONSTANT = CpuUse(np.zeros(0), np.zeros(1, dtype=np.int64))  # no series: the trace's `busy_cpus` hold


def share_at(use: CpuUse, vms: Ints, samples_lived: Ints) -> Floats:
    """VM n begins at sample n of its series, and wraps round. The simulator compiles this with numba."""
    series = vms % (len(use.starts) - 1)
    start = use.starts[series]
    return use.shares[start + (vms + samples_lived) % (use.starts[series + 1] - start)]


def read_cpu_use(path: Path, choices: Choices = NO_CHOICES) -> CpuUse:
    """A series for each id, in the order of their first rows. A long row counts as several samples."""
    table = read_columns(path, [("id", "duration", "cpu_usage")], choices, ("cpu_capacity",), UNITS)
    ids, used_mhz = table.names("id"), table.numbers("cpu_usage")
    table.require(used_mhz >= 0, "cpu_usage", "at least 0")
    samples = table.numbers("duration") / 1000 / SAMPLE_S
    table.require(samples > 0, "duration", "above 0 ms")
    if np.median(samples) < 0.01:
        advice = choices.flag("duration.unit", "s")
        doubt(path, f"duration is usually {np.median(samples) * SAMPLE_S:g} s: for seconds, give {advice}")
    samples = np.maximum(samples.round(), 1)
    table.require(samples.cumsum() <= MAX_SAMPLES, "duration", f"within {MAX_SAMPLES:,} samples in all")

    sizes = table if "cpu_capacity" in table.cells else read_table(_meta_file(path), ("id", "cpu_capacity"))
    capacity_mhz = sizes.numbers("cpu_capacity")
    sizes.require(capacity_mhz > 0, "cpu_capacity", "above 0")
    if sizes is not table:
        by_id = dict(zip(sizes.texts("id"), capacity_mhz.tolist(), strict=True))
        table.require(np.array([name in by_id for name in ids]), "id", f"listed in {sizes.path.name}")
        capacity_mhz = np.array([by_id[name] for name in ids])

    if np.median(used_mhz / capacity_mhz) > 2:
        doubt(path, "cpu_usage is usually far above cpu_capacity: check that both are in MHz")
    tell_columns(table)
    numbers: dict[str, int] = {}
    series = np.array([numbers.setdefault(name, len(numbers)) for name in ids])
    order = np.lexsort((table.times("timestamp"), series) if "timestamp" in table.cells else (series,))
    shares = np.minimum(used_mhz / capacity_mhz, 1.0)[order].repeat(samples[order].astype(np.int64))
    return CpuUse(shares, np.append(0, np.bincount(series, samples).cumsum()).astype(np.int64))


def _meta_file(path: Path) -> Path:
    stem, found, _ = path.name.rpartition("_cpu.csv")
    meta = path.with_name(f"{stem}_meta.csv")
    if not (found and meta.is_file()):
        raise InputError(f"{path}: needs a cpu_capacity column, or NAME_meta.csv beside NAME_cpu.csv")
    return meta


def generate_cpu_use(rng: np.random.Generator, series: int = 50, samples: int = 8640) -> CpuUse:
    """Like the Bitbrains VMs: most are nearly idle, a few are busy, and the mean is near 9%."""
    typical = np.geomspace(0.06, 1, series)[::-1] ** 6 * 0.85 + 0.01
    hours = np.arange(samples) * SAMPLE_S / HOUR_S
    knots = np.arange(hours[-1] + 1)
    swings = np.array([np.interp(hours, knots, rng.normal(size=len(knots))) for _ in range(series)])
    shares = np.minimum(rng.permutation(typical)[:, None] * np.exp(0.9 * swings), 1.0)
    return CpuUse(shares.ravel(), np.arange(series + 1) * samples)
