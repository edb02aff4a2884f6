"""What a compute host tells the scheduler, through the `stats` of its compute node.

Nova turns every value into a string. Readers treat whatever they cannot parse as missing, so that hosts
and schedulers can be upgraded in any order. A key never changes its meaning: a new meaning gets a new key.
"""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.cohorts import NOBODY, OLDEST
from nova_green.core.power import SCOPES, is_physical

PREFIX = "green_"
CURVE_KEY = "green_curve"  # "SCOPE:W0,W10,...,W100"
LOAD_KEY = "green_load"  # "UNIX_TIME_S,LOAD_SHARE,GUEST_VCPUS"
SITE_KEY = "green_site"  # "UNIX_TIME_S,RANK": 0 for the greenest site, or `SILENT_SITE`
GUESTS_KEY = "green_guests"  # "CREATED_UNIX_TIME_S:COHORT_KEY,...": its oldest anchors
STATUS_KEY = "green_status"  # for people: the state of the meter and the curve

# On an aggregate, for its hosts that publish no curve.
CURVE_METADATA_KEY = "green:power_curve"
# On the aggregate in which the controller keeps the hosts that it is emptying.
DRAINING_METADATA_KEY = "green:draining"

# As ranks, these come after every site that is heard.
UNKNOWN_SITE, SILENT_SITE = 1000, 1001

# The scheduler reads every host's values for every request. This covers a cloud of 10,000 hosts twice over.
CACHED_VALUES = 20_000


class Curve(NamedTuple):
    scope: str
    power_w: tuple[float, ...]


class Load(NamedTuple):
    time_s: float
    share: float  # of all the host's CPUs, from 0 to 1
    # Nova's `vcpus_used` when the load was measured. Anything above it came later and is not in `share`.
    vcpus_used: float


def format_curve(scope: str, power_w: Sequence[float]) -> str:
    return f"{scope}:" + ",".join(f"{watts:.1f}" for watts in power_w)


def format_load(load: Load) -> str:
    return f"{load.time_s:.0f},{load.share:.3f},{load.vcpus_used:.0f}"


def format_guests(guests: Iterable[tuple[float, int]]) -> str:
    """From the time of creation and the cohort's key of every server."""
    return ",".join(f"{created_s:.0f}:{key}" for created_s, key in sorted(guests)[:OLDEST])


def parse_watts(text: str) -> tuple[float, ...] | None:
    """Eleven comma-separated watts, as in `green:power_curve`, if they make a physical curve."""
    try:
        power_w = tuple(map(float, text.split(",")))
    except ValueError:
        return None
    return power_w if is_physical(np.array(power_w)) else None


def read_curve(stats: Mapping[str, object]) -> Curve | None:
    return _parse_curve(str(stats.get(CURVE_KEY)))


def read_load(stats: Mapping[str, object]) -> Load | None:
    return _parse_load(str(stats.get(LOAD_KEY)))


def read_guests(stats: Mapping[str, object]) -> bytes:
    """`OLDEST` pairs of int64, padded with `NOBODY`: bytes are the quickest to join for many hosts."""
    return _parse_guests(str(stats.get(GUESTS_KEY)))


def read_site_rank(stats: Mapping[str, object], now_s: float, max_age_s: float) -> int:
    try:
        time_s, rank = map(int, str(stats.get(SITE_KEY)).split(","))
        return rank if abs(now_s - time_s) <= max_age_s and 0 <= rank <= SILENT_SITE else UNKNOWN_SITE
    except (ValueError, OverflowError):
        return UNKNOWN_SITE


@functools.lru_cache(maxsize=CACHED_VALUES)
def _parse_curve(text: str) -> Curve | None:
    scope, _, watts = text.partition(":")
    power_w = parse_watts(watts) if scope in SCOPES else None
    return Curve(scope, power_w) if power_w else None


@functools.lru_cache(maxsize=CACHED_VALUES)
def _parse_load(text: str) -> Load | None:
    try:
        time_s, share, vcpus_used = map(float, text.split(","))
    except ValueError:
        return None
    valid = math.isfinite(time_s) and 0 <= share <= 1 and 0 <= vcpus_used < math.inf
    return Load(time_s, share, vcpus_used) if valid else None


@functools.lru_cache(maxsize=CACHED_VALUES)
def _parse_guests(text: str) -> bytes:
    pairs = np.full((OLDEST, 2), NOBODY, dtype=np.int64)
    try:
        found = np.array(
            [list(map(int, pair.split(":"))) for pair in text.split(",")[:OLDEST]], dtype=np.int64
        )
    except (ValueError, OverflowError):
        return pairs.tobytes()
    if found.shape[1] == 2 and (found >= 0).all():
        pairs[: len(found)] = found
    return pairs.tobytes()
