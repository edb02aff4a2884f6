"""What a compute host tells the scheduler, through the `stats` of its compute node.

Nova turns every value into a string. Readers treat whatever they cannot parse as missing, so that hosts
and schedulers can be upgraded in any order. A key never changes its meaning: a new meaning gets a new key.
"""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.placement.lifetimes import NOBODY, OLDEST, Keys
from nova_green.core.power import CURVE_POINTS, is_plausible
from nova_green.core.scopes import SCOPES, WALL

PREFIX = "green_"
CURVE_KEY = "green_curve"  # "SCOPE:W0,W10,...,W100"
LOAD_KEY = "green_load"  # "UNIX_TIME_S,LOAD_SHARE,GUEST_VCPUS"
SITE_KEY = "green_site"  # "UNIX_TIME_S,RANK": 0 for the greenest site, or `SILENT_SITE`
GUESTS_KEY = "green_guests"  # "CREATED_UNIX_TIME_S:COHORT_KEY,...": its oldest unmovable servers
SLEEP_KEY = "green_sleep"  # `NEVER_SLEEPS`, `DRAINED`, or missing if it is neither or no controller has said
STATUS_KEY = "green_status"  # for people: the state of the meter and the curve

NEVER_SLEEPS = "never"
DRAINED = "drained"  # consolidation may empty it

# On an aggregate, for its hosts that publish no curve.
CURVE_METADATA_KEY = "green:power_curve"
# Beside it, on the aggregates in which the controller publishes curves. Those outrank the operator's.
MEASURED_METADATA_KEY = "green:measured"
# On the aggregate in which the controller keeps the hosts that it is emptying.
DRAINING_METADATA_KEY = "green:draining"

# As ranks, these come after every site whose state is known.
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


def parse_watts(text: str, scope: str = WALL) -> tuple[float, ...] | None:
    """Eleven comma-separated watts, as in `green:power_curve`, if a real machine could have them."""
    try:
        power_w = tuple(map(float, text.split(",")))
    except ValueError:
        return None
    return power_w if is_plausible(np.array(power_w), scope) else None


def read_curve(stats: Mapping[str, object]) -> Curve | None:
    return _parse_curve(str(stats.get(CURVE_KEY)))


def read_load(stats: Mapping[str, object]) -> Load | None:
    return _parse_load(str(stats.get(LOAD_KEY)))


def curves_of(published: Sequence[Mapping[str, object]]) -> tuple[Floats, Floats]:
    """For each host, the scope's place in `SCOPES` and the watts: -1 and NaN where it has no curve."""
    rows = np.frombuffer(_joined(published, CURVE_KEY, _pack_curve)).reshape(-1, 1 + CURVE_POINTS)
    return rows[:, 0], rows[:, 1:]


def loads_of(published: Sequence[Mapping[str, object]]) -> Floats:
    """A row for each host with the fields of `Load`, or NaN."""
    return np.frombuffer(_joined(published, LOAD_KEY, _pack_load)).reshape(-1, len(Load._fields))


def guests_of(published: Sequence[Mapping[str, object]]) -> Keys:
    """`OLDEST` rows for each host, of a time of creation and a cohort's key, padded with `NOBODY`."""
    return np.frombuffer(_joined(published, GUESTS_KEY, _pack_guests), np.int64).reshape(-1, 2)


def read_site_rank(stats: Mapping[str, object], now_s: float, max_age_s: float) -> int:
    try:
        time_s, rank = map(int, str(stats.get(SITE_KEY)).split(","))
        return rank if abs(now_s - time_s) <= max_age_s and 0 <= rank <= SILENT_SITE else UNKNOWN_SITE
    except (ValueError, OverflowError):
        return UNKNOWN_SITE


def _parse_curve(text: str) -> Curve | None:
    scope, _, watts = text.partition(":")
    power_w = parse_watts(watts, scope) if scope in SCOPES else None
    return Curve(scope, power_w) if power_w else None


def _parse_load(text: str) -> Load | None:
    try:
        time_s, share, vcpus_used = map(float, text.split(","))
    except ValueError:
        return None
    valid = math.isfinite(time_s) and 0 <= share <= 1 and 0 <= vcpus_used < math.inf
    return Load(time_s, share, vcpus_used) if valid else None


def _joined(published: Sequence[Mapping[str, object]], key: str, pack: Callable[[str], bytes]) -> bytes:
    """Cached bytes are the quickest way from many hosts' text to one array."""
    return b"".join(map(pack, map(str, [stats.get(key) for stats in published])))


@functools.lru_cache(maxsize=CACHED_VALUES)
def _pack_curve(text: str) -> bytes:
    curve = _parse_curve(text)
    row = (SCOPES.index(curve.scope), *curve.power_w) if curve else (-1, *[math.nan] * CURVE_POINTS)
    return np.array(row, dtype=np.float64).tobytes()


@functools.lru_cache(maxsize=CACHED_VALUES)
def _pack_load(text: str) -> bytes:
    return np.array(_parse_load(text) or Load(math.nan, math.nan, math.nan)).tobytes()


@functools.lru_cache(maxsize=CACHED_VALUES)
def _pack_guests(text: str) -> bytes:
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
