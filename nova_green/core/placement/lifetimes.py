"""What a policy has learned of servers like this one: how long they stay, and how busy they are.

A cohort is the servers of one project and one size. The simulator compiles `stays_s` with numba.
"""

import hashlib
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats
from nova_green.core.units import HOUR_S, MINUTE_S, WEEK_S

Keys = NDArray[np.int64]

# How long a host will be needed is estimated from this many of its oldest servers. Where servers are
# consolidated, only the unmovable servers count. Elsewhere all of them do.
OLDEST = 4
AGE_BINS = 18  # bin n begins at an age of 2**n - 1 minutes
FIRST_BIN_S = MINUTE_S
SIZE_BITS, RAM_BITS = 31, 18
NO_PROJECT = EVERYONE = 0
NOBODY = -1  # in place of a row, where a host has no more servers


class Cohorts(NamedTuple):
    """A row for each cohort, project and size that was seen often enough. The first is of all servers."""

    keys: Keys  # ascending
    remaining_s: Floats  # [row, age bin]
    use: Floats  # the share of their vCPUs that they keep busy, or NaN


class Forecast(NamedTuple):
    stay_s: Floats  # by candidate: until its present servers are expected to have left
    lifetime_s: float  # of the request
    use: float  # the share of the request's vCPUs that will be busy, or NaN where nothing is known
    # By candidate: how long it must stay awake whatever is placed now. It is 0 if all its servers can move.
    awake_s: Floats = np.zeros(0)
    consolidated: bool = False  # the controller empties hosts by moving servers
    movable: bool = False  # and it could move this one


NOTHING_KNOWN = Cohorts(np.zeros(1, dtype=np.int64), np.full((1, AGE_BINS), HOUR_S), np.full(1, np.nan))
FOR_EVER_S = 1e9
# With nothing to go by, a server is expected to stay about as long again as it has, for up to a week.
_BY_AGE_S = np.minimum((2.0 ** np.arange(AGE_BINS) - 1) * FIRST_BIN_S + 3 * HOUR_S, WEEK_S)
BY_AGE = NOTHING_KNOWN._replace(remaining_s=_BY_AGE_S[None, :])


def project_number(project: str) -> int:
    """From a project's id or its pseudonym, which is all that traces, stats and policy files hold."""
    if not project:
        return NO_PROJECT
    if re.fullmatch("p[0-9a-f]{8}", project):
        return int(project[1:], 16)
    return int(hashlib.sha256(project.encode(errors="replace")).hexdigest()[:8], 16)


def pseudonym(number: int) -> str:
    return "" if number == NO_PROJECT else f"p{number:08x}"


def cohort_keys(projects: Keys, vcpus: Floats, ram_gb: Floats) -> Keys:
    half_gb = np.minimum(np.round(2 * ram_gb), 2**RAM_BITS - 1).astype(np.int64)
    size = np.minimum(vcpus, 2 ** (SIZE_BITS - RAM_BITS) - 1).astype(np.int64) << RAM_BITS | half_gb
    return projects << SIZE_BITS | size


def wider_keys(keys: Keys) -> tuple[Keys, Keys]:
    """The keys of the same size in any project, and of any size in the same project."""
    return keys & (2**SIZE_BITS - 1), keys >> SIZE_BITS << SIZE_BITS


def rows_of(cohorts: Cohorts, keys: Keys) -> Keys:
    """The most specific row that is known for each key."""
    rows = np.zeros(keys.shape, dtype=np.int64)
    if len(cohorts.keys) > 1:
        for wanted in (*wider_keys(keys), keys):
            at = np.minimum(np.searchsorted(cohorts.keys, wanted), len(cohorts.keys) - 1)
            rows = np.where((cohorts.keys[at] == wanted) & (wanted != EVERYONE), at, rows)
    return rows


def stays_s(remaining_s: Floats, rows: Keys, ages_s: Floats) -> Floats:
    """The longest remaining lifetime on each host. Each has `OLDEST` elements in `rows` and `ages_s`."""
    bins = np.minimum(np.log2(np.maximum(ages_s, 0.0) / FIRST_BIN_S + 1), AGE_BINS - 1).astype(np.int64)
    each_s = remaining_s.ravel()[np.maximum(rows, 0) * AGE_BINS + bins] * (rows != NOBODY)
    longest_s = each_s[::OLDEST].copy()
    for place in range(1, OLDEST):
        longest_s = np.maximum(longest_s, each_s[place::OLDEST])
    return longest_s
