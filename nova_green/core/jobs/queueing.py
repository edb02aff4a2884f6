"""How long jobs would wait for each other if all of them were let go now."""

from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats

PACKED_SHARE = 0.7  # of the capacity that jobs could have, the share that a long queue is sure to use


class Work(NamedTuple):
    """For each job."""

    share: Floats  # of the capacity that jobs could have
    run_s: Floats  # that is left


def is_crowded(queued: Work, running: Work) -> bool:
    """Whether there are more jobs than could run at once."""
    return bool(running.share.sum() + queued.share.sum() > 1)


def queueing_s(queued: Work, running: Work, until_s: Floats) -> Floats:
    """For each queued job, in order. A running job counts only for the time until that job's deadline."""
    order = np.argsort(running.run_s)
    ends_s = np.append(0.0, running.run_s[order])
    # The work that the running jobs have done by each of their ends.
    still_held = running.share[order][::-1].cumsum()[::-1]
    done_s = np.append(0.0, (still_held * np.diff(ends_s)).cumsum())
    work_s = queued.share * queued.run_s
    ahead_s = np.interp(until_s, ends_s, done_s) + work_s.cumsum() - work_s
    must_wait = running.share.sum() + queued.share.cumsum() > 1
    return np.where(must_wait, ahead_s / PACKED_SHARE, 0.0)
