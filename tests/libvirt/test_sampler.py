"""The sampler beside a real libvirtd, which asks for a password as Kolla's does."""

from nova_green import stats
from nova_green.core.records import LOAD_FROM_PROC
from tests.cloud.harness.cloud import GREEN_DATABASE
from tests.cloud.harness.processes import wait_until
from tests.libvirt.harness.host import SASL_HOST


def assert_busy_pays_more(cloud, busy, idle):
    """Shared out by vCPUs, the two would pay the same."""

    def booked_kwh():
        sql = "SELECT server, SUM(energy_kwh) FROM energy_usage GROUP BY server"
        found = dict(cloud.databases.query(GREEN_DATABASE, sql))
        return [found.get(server.id, 0) for server in (busy, idle)]

    def after(last):
        return wait_until(lambda: (now := booked_kwh())[1] > last[1] and now, "the next accounts", 120, 0.5)

    # The first two may cover a time before the call.
    first = after(after(booked_kwh()))
    busy_kwh, idle_kwh = (now - then for now, then in zip(after(after(first)), first, strict=True))
    assert busy_kwh > 1.02 * idle_kwh


def test_a_host_is_known_by_the_firmware_that_libvirt_shows_after_a_login(cloud):
    assert "authentication failed" in cloud.hosts[SASL_HOST].virsh("list", password=False).stderr
    for host in cloud.hosts.values():
        sql = "SELECT report FROM host_reports WHERE host = %s"
        [(report,)] = cloud.databases.query(GREEN_DATABASE, sql, host.name)
        assert host.uuid in report and host.serial in report


def test_a_busy_guest_pays_more_than_an_idle_one_also_after_libvirtd_restarts(cloud):
    host = cloud.hosts[SASL_HOST]

    def problem():
        return cloud.shown(host)["sensor_problem"] or ""

    asked = [cloud.create(image, host=host.name) for image in ("busy", "idle")]
    busy, idle = (cloud.wait(server) for server in asked)
    wait_until(lambda: stats.read_load(cloud.host_stats(host)).share > 0.02, "the busy guest's load")
    assert_busy_pays_more(cloud, busy, idle)
    assert not problem()

    host.stop_daemon("libvirtd")
    wait_until(lambda: LOAD_FROM_PROC in problem(), "the fall-back to be shown", interval_s=0.5)
    host.start_daemons()
    wait_until(lambda: not problem(), "libvirt to be in use again", 120, 0.5)
    assert_busy_pays_more(cloud, busy, idle)
    wait_until(lambda: cloud.admin.compute_services()[host.name].status == "enabled", "Nova to enable it")

    cloud.admin.delete(busy)
    rows = cloud.cli("usage", "--since", "2020-01-01", "--by", "server")
    assert {busy.id, idle.id} <= {row["server"] for row in rows if row["energy_kwh"] > 0}
