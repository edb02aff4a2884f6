"""The task within the real cycle."""

from unittest import mock

import pytest

from nova_green import conf as options
from nova_green.controller.agentless.task import AgentlessTask
from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.objects import CURVE_AGGREGATE_PREFIX, Aggregate
from nova_green.controller.cycle import Cycle
from nova_green.db.host_reports import GUEST_USES
from nova_green.prometheus.live import HostReading, Readings, Source
from tests.support.toy_cloud import TICK_S, InlineSteps, ToyCloud


class StockCloud(ToyCloud):
    def __init__(self):
        super().__init__(1, mode="advise")
        self.broker_down = True  # so no sampler reports
        options.register(self.conf, options.prometheus, options.controller)
        self.conf.set_override("interval_s", 0.1, "green_prometheus")
        self.source, self.nova = (mock.create_autospec(kind, instance=True) for kind in (Source, Gateway))
        self.nova.pages.return_value = ()
        store = self.cycle.store
        tasks = [AgentlessTask(store, self.nova, self.source, self.conf)]
        peers = self, self.bmcs, self.conf, self.failed_builds, InlineSteps()
        self.cycle = Cycle("toy", store, *peers, lambda: self.now_s, self._run_hooks, tasks=tasks)

    def scrape(self, **values):
        self.source.read.return_value = Readings({"h0": HostReading(0.5, 1, guests_age_s=1, **values)})
        self.run(TICK_S)


@pytest.mark.parametrize(("guests", "kept"), [(None, ["a"]), (1, ["a"]), (0, [])])
def test_a_servers_use_is_forgotten_only_when_its_host_is_seen_empty(guests, kept):
    cloud = StockCloud()
    cloud.scrape(guests=1, guest_cpus={"a": 2.0})
    cloud.scrape(guests=guests)
    assert cloud.source.read.call_count == 2
    assert list(GUEST_USES.load(cloud.database)["h0"].by_server) == kept


def test_the_aggregates_are_those_that_the_cycle_has_listed():
    cloud = StockCloud()
    cloud.aggregates.append(broken := Aggregate(9, f"{CURVE_AGGREGATE_PREFIX}1", frozenset(), {}))
    cloud.scrape()
    assert cloud.nova.method_calls == [mock.call.delete_aggregate(broken)]
