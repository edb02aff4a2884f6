"""Each guest's CPU time, from its sampler to the controller's database."""

import pytest

from nova_green import stats
from nova_green.compute.guest_use import GuestUseMeter
from nova_green.core.records import HostView
from nova_green.db.host_reports import GUEST_USES, VIEWS
from tests.unit.compute.test_host_reports import Pair


def test_the_usual_use_outlasts_a_burst_a_restart_and_an_absent_libvirt():
    meter, cpu_s = GuestUseMeter(300), 0.0
    for step in range(289):
        meter.add(300 * step, {"a": (cpu_s := cpu_s + 150)})
    assert meter.unsent == {"a": [0.5, 0.5, 86_400]}
    meter.add(86_700, {})
    meter.add(87_000, {"a": 1200.0, "new": 5.0})
    assert meter.unsent == {"a": [2.0, pytest.approx(0.5 + 1.5 * 600 / 86_400, abs=1e-3), 87_000]}


def test_it_is_stored_and_what_no_host_could_do_is_dropped(tmp_path):
    pair = Pair(tmp_path)
    pair.cpu_s = {"a": 0.0, "b": 0.0}
    pair.report()
    pair.cpu_s = {"a": 15.0, "b": 1e6}
    pair.report()
    assert GUEST_USES.load(pair.database)["a"].by_server == {"a": [1.5, 1.5, 10]}


@pytest.mark.parametrize(
    ("view", "published"),
    [({}, None), ({"anchors": []}, stats.DRAINED), ({"never_sleeps": True}, stats.NEVER_SLEEPS)],
)
def test_the_weigher_is_told_whether_a_host_can_be_emptied(tmp_path, view, published):
    pair = Pair(tmp_path)
    VIEWS.save(pair.database, {"a": HostView(pair.now_s, **view)})
    pair.report()
    assert pair.sampler.stats().get(stats.SLEEP_KEY) == published
