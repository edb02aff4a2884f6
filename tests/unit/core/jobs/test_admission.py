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
