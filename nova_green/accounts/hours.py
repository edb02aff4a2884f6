"""What is kept for each hour, as numpy records. The database's revision versions these layouts."""

import zlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nova_green.core.power import CURVE_POINTS

Records: TypeAlias = NDArray[np.void]

HOURS = 24  # of a day, in UTC
STORED = np.dtype("<f4")


def _layout(*names: str) -> np.dtype:
    return np.dtype([(name, float) for name in names])


# Of one host, from its sampler. Only a meter of the whole server counts.
SAMPLED = _layout("energy_kwh", "metered_s", "load_s", "running_s")

# A host is in one of these at any time. It is `switching` while it boots or shuts down.
STATES = ON, SWITCHING, OFF = "on", "switching", "off"

# Of one host, from the leader. Each field is a sum over time.
OBSERVED = _layout(
    # The time in each state, the part of it for which there was a recent reading, and the energy of that.
    *(f"{state}_{part}" for state in STATES for part in ("s", "read_s", "read_kwh")),
    "drained_s",  # off, after our moves had emptied it
    "outside_s",  # down, or disabled by someone else, so that stock Nova could not have used it either
    "shadow_s",  # while the weigher was in shadow mode
    "load_s",
    "vcpu_s",
    "ram_gb_s",
    "guest_cpu_s",  # the sum of its servers' busy CPUs, where that is known
    "guest_squares_s",  # and of their squares
    "advised_sleep_kwh",
    "advised_moves_kwh",
)

# Of one host, for a whole day.
MACHINE = np.dtype(
    [
        *_layout("cpus", "vcpus", "ram_gb", "sleep_w").descr,
        ("curve_w", float, CURVE_POINTS),
        # The loads between which the curve was measured, and its relative errors inside and beyond them.
        *_layout("low", "high", "error", "error_beyond").descr,
    ]
)

# Of one zone. The saving is the baseline less what was used. Sleep and consolidation are parts of it.
ACCOUNT = _layout(
    "covered_s",
    "baseline_kwh",
    "used_kwh",
    "metered_kwh",
    "error_kwh",  # half the width of the saving's interval
    "sleep_kwh",
    "consolidation_kwh",
    "would_save_kwh",
)

# Of one zone, as sums that the leader adds to. A signal's mean is its sum divided by its seconds.
NOTED = _layout("deferral_kwh", "price", "price_s", "carbon", "carbon_s")


def saved_by_cause(sums: Mapping[str, Any]) -> dict[str, Any]:
    """Placement is what the other causes leave unexplained."""
    sleep_kwh, consolidation_kwh = sums["sleep_kwh"], sums["consolidation_kwh"]
    return {
        "placement": sums["baseline_kwh"] - sums["used_kwh"] - sleep_kwh - consolidation_kwh,
        "sleep": sleep_kwh,
        "consolidation": consolidation_kwh,
        "deferral": sums["deferral_kwh"],
    }


def as_floats(records: Records) -> NDArray[np.float64]:
    """A view with one more axis, for the fields."""
    return records.view(float).reshape(*records.shape, -1)


def added(first: Records, second: Records) -> Records:
    return (as_floats(first) + as_floats(second)).view(first.dtype)[..., 0]


def pack(records: Records) -> bytes:
    """A field's like bytes are put side by side, since they often repeat from hour to hour."""
    values = np.ascontiguousarray(as_floats(np.ascontiguousarray(records)).T, STORED)
    return zlib.compress(values.view(np.uint8).reshape(-1, STORED.itemsize).T.tobytes())


def unpack(packed: bytes | None, layout: np.dtype, count: int = HOURS) -> Records:
    """Zeros if nothing has been stored."""
    if not packed:
        return np.zeros(count, layout)
    planes = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(STORED.itemsize, -1)
    values = np.ascontiguousarray(planes.T).view(STORED).reshape(-1, count).T
    return np.ascontiguousarray(values, float).view(layout)[:, 0]
