"""What a site policy is told of the jobs that wait."""

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.features import DEADLINE_SCALE_S, Waiting
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.units import HOUR_S


def waiting_of(jobs: Floats, cores: Floats, until_s: Floats, job_s: float, running_cores: float) -> Waiting:
    """For each job, soonest first: what it counts for, its share of the site, and when it is due."""
    if not jobs.any():
        return Waiting(running_cores=running_cores)
    late, due = until_s <= 0, until_s <= SLOT_S
    return Waiting(
        deferred_jobs=jobs.sum(),
        deferred_cores=cores.sum(),
        earliest_s=min(until_s[jobs > 0].min(), DEADLINE_SCALE_S),
        late_jobs=jobs[late].sum(),
        late_cores=cores[late].sum(),
        due_jobs=jobs[due].sum(),
        due_cores=cores[due].sum(),
        cores_1h=cores[until_s <= HOUR_S].sum(),
        cores_3h=cores[until_s <= 3 * HOUR_S].sum(),
        cores_6h=cores[until_s <= 6 * HOUR_S].sum(),
        job_s=job_s,
        latest_s=max(until_s[jobs > 0].max(), 0.0),
        running_cores=running_cores,
        cores_per_h=(cores.cumsum() * HOUR_S / np.maximum(until_s, HOUR_S)).max(),
    )
