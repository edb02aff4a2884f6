import numpy as np
import pytest

from nova_green.core.jobs.admission import Admission, Destination, JobShape, Queue, Running, Timing
from nova_green.core.jobs.free_capacity import FreeCapacity
from nova_green.core.sleep.headroom import Capacity


@pytest.mark.parametrize(("ram_mb", "is_due"), [(4, False), (50, True)])
def test_a_queue_is_as_long_as_its_scarcest_resource_makes_it(ram_mb, is_due):
    total, every, count = np.full((10, 2), 100.0), np.ones(10, dtype=bool), 160
    free = FreeCapacity(
        Capacity(("VCPU", "MEMORY_MB"), total, 0 * total, total), every, ~every, np.ones(10), ()
    )
    zeros = np.zeros(count, dtype=int)
    queue = Queue(zeros, zeros, zeros + 9 * 3600.0, zeros * 0.0, zeros + 3600.0)
    shapes, none = (
        [JobShape("job", np.array([4.0, ram_mb]), every)],
        Running(zeros[:0], total[:0], total[:0, 0]),
    )
    admission = Admission(
        queue, shapes, [Destination(every, True)], free, none, Timing(0, 120, 0, 0, 600, 0), None
    )
    assert bool(admission.offer()) == is_due


@pytest.mark.parametrize(("large_jobs", "offered"), [(7, 7), (8, None)])
def test_small_jobs_are_released_past_only_so_many_that_find_no_host(large_jobs, offered):
    total, every = np.full((1000, 1), 8.0), np.ones(1000, dtype=bool)
    free = FreeCapacity(Capacity(("VCPU",), total, total / 8, total), every, ~every, np.ones(1000), ())
    zeros = np.zeros(large_jobs + 1, dtype=int)
    queue = Queue(zeros, np.append(zeros[1:], 1), zeros + 9e4, zeros * 0.0, zeros + 60.0)
    shapes = [JobShape(str(size), np.array([size]), every) for size in (8.0, 1.0)]
    site, none = Destination(every, True, release=1.0), Running(zeros[:0], total[:0], total[:0, 0])
    offer = Admission(queue, shapes, [site], free, none, Timing(0, 120, 0, 0, 600, 0), None).offer()
    assert (offer and offer.job) == offered
