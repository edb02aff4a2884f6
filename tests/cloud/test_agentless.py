"""A mixed cloud. Two hosts run stock nova-compute, are scraped by Prometheus, and belong to Ironic."""

import contextlib
import json
import socket
import time
from datetime import UTC, datetime, timedelta

import pytest

from nova_green import stats
from nova_green.controller.cloud.objects import CURVE_AGGREGATE_PREFIX
from nova_green.core.records import Event, Phase
from nova_green.db.host_reports import REPORTS, VIEWS
from tests.cloud.harness.agentless import exporting, scraping, stock_computes
from tests.cloud.harness.clients import host_of
from tests.cloud.harness.ironic import running_ironic
from tests.cloud.harness.processes import LOOPBACK
from tests.cloud.test_consolidation import EAGER
from tests.cloud.test_holds import wait_leader

STOCK = ("r740", "r730")
SLEEPER = "r740"

pytestmark = pytest.mark.neighbours


def start(rig, url, inventory, **options):
    prometheus = {"url": url, "interval_s": 1, "rate_window_s": 3, "timeout_s": 600, "publish_curves": True}
    more = {"green_prometheus": prometheus, "green_controller": {"refit_interval_s": 2}}
    return rig.start(inventory=inventory, more=more, veto_hold_s=3600, **options)


def published(rig, name):
    aggregates = [one for one in rig.nova.aggregates.list() if name in one.hosts]
    ours = [one.metadata for one in aggregates if one.name.startswith(CURVE_AGGREGATE_PREFIX)]
    return len(ours) == 1 and stats.parse_watts(ours[0][stats.CURVE_METADATA_KEY])


def learn_curves(cloud, rig):
    hosts = [cloud.hosts[name] for name in STOCK]

    def are_true():
        return all((curve_w := published(rig, host.name)) and is_near(curve_w, host) for host in hosts)

    def is_near(curve_w, host):
        return curve_w == pytest.approx(host.model.power_w, abs=0.1 * host.model.power_w[-1])

    def sweep():
        for share in (0.1, 0.3, 0.6, 0.8, 1.0, 0.0):
            for host in hosts:
                host.set_extra_load(share)
            time.sleep(5)

    rig.wait(lambda: are_true() or sweep(), "true curves in Nova's aggregates", timeout_s=200)
    assert not any(stats.CURVE_KEY in cloud.host_stats(host) for host in hosts)


def weigher_has_the_curve(cloud, rig):
    """A young curve is fitted and published again and again, so the weigher may have had another."""
    probe = cloud.member.boot(vcpus=1)
    sql = "SELECT decision FROM decisions WHERE server = %s"
    [(decision,)] = rig.wait(lambda: cloud.databases.query("nova_green", sql, probe.id), "the decision")
    [idle_w] = [one["idle_w"] for one in json.loads(decision)["candidates"] if one["host"] == SLEEPER]
    if (curve_w := published(rig, SLEEPER)) and idle_w == pytest.approx(curve_w[0], rel=0.1):
        return True
    cloud.member.delete(probe)
    return False


def expect_no_sleep(rig, why):
    rig.seed(SLEEPER, hold_until_s=0.0, since_s=0.0)

    def stays_awake():
        return why in "; ".join(VIEWS.load(rig.database)[SLEEPER].awake_because)

    rig.wait(stays_awake, f"it to stay awake, as {why}")
    rig.wait_cycles(5)
    rig.wait_phase(Phase.AWAKE, SLEEPER)
    assert not [name for name in STOCK if rig.switched(name)]


@pytest.mark.timeout(900)
def test_stock_hosts_get_curves_are_emptied_and_sleep_and_wake_through_ironic(cloud, rig, tmp_path):
    hosts = [cloud.hosts[name] for name in STOCK]
    with contextlib.ExitStack() as stack:
        exporters = stack.enter_context(exporting(hosts))
        url = stack.enter_context(scraping(exporters, tmp_path))
        forget = stack.enter_context(stock_computes(rig, hosts))
        ironic = stack.enter_context(running_ironic(cloud.site, hosts))
        inventory = ironic.write_inventory("ironic")
        start(rig, url, ironic.write_inventory("swapped", r740="r730", r730="r740"))
        rig.wait_cycles(3)  # the broker may still have held the samplers' last reports
        forget()

        # The weigher of a scheduler that was never restarted has the curve.
        learn_curves(cloud, rig)
        rig.wait(lambda: weigher_has_the_curve(cloud, rig), "the weigher to have the curve", timeout_s=90)

        # Each is in the cell of its neighbours, which have samplers.
        def cells():
            return {name: report.cell for name, report in REPORTS.load(rig.database).items()}

        rig.wait(
            lambda: cells()["r740"] == cells()["r7425"] != cells()["r730"] == cells()["hpc-node"], "the cells"
        )
        shown = cloud.cli("host", "show", SLEEPER)
        assert (shown["report_source"], shown["sensor_problem"]) == ("prometheus", None)

        rig.seed(SLEEPER, hold_until_s=2e10, hold_reason="not yet")
        cloud.admin.manage(SLEEPER, "r7425")
        expect_no_sleep(rig, "the BMC is not shown to be this host's")

        exporters.stuck = {}
        start(rig, url, inventory)
        expect_no_sleep(rig, "its guests cannot be counted")
        rig.seed(SLEEPER, hold_until_s=2e10)
        exporters.stuck = None

        server = cloud.admin.boot(vcpus=4, host=SLEEPER)
        sql = "SELECT 1 FROM energy_usage WHERE server = %s AND host = %s AND vcpu_h > 0"
        rig.wait(
            lambda: cloud.databases.query("nova_green", sql, server.id, SLEEPER), "its usage", timeout_s=90
        )
        cloud.databases.query("cell1", "UPDATE instances SET created_at = UTC_TIMESTAMP() - INTERVAL 30 DAY")
        rig.seed(SLEEPER, hold_until_s=0.0, since_s=0.0)
        start(rig, url, inventory, consolidation=EAGER)
        rig.wait(lambda: rig.record(SLEEPER).phase == Phase.ASLEEP, "its sleep", timeout_s=180)
        assert host_of(rig.nova.servers.get(server.id)) == "r7425"
        assert (ironic.settled(SLEEPER)["power_state"], rig.switched(SLEEPER)) == ("power off", ["soft"])
        # Midnight may just have passed.
        days = {f"{datetime.now(UTC) - timedelta(minutes=ago):%Y-%m-%d}" for ago in (0, 15)}
        hours = [one for day in days for one in cloud.cli("host", "energy", SLEEPER, "--day", day)]
        assert any(one["metered_kwh"] and one["on_s"] for one in hours)

        # This Prometheus takes each query, and would keep it waiting for ten minutes.
        hung = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        start(rig, f"http://{LOOPBACK}:{hung.getsockname()[1]}", inventory)
        wait_leader(rig)
        held = cloud.admin.create(vcpus=1, host=SLEEPER)
        rig.wait_request(Event.REQUEST_HELD, held)
        assert host_of(cloud.admin.wait(held, "ACTIVE")) == SLEEPER
        assert (ironic.settled(SLEEPER)["power_state"], rig.switched(SLEEPER)) == ("power on", ["soft", "on"])
        rig.wait_phase(Phase.AWAKE, SLEEPER)
    rig.start()
