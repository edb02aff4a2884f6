"""What an operator sees of a running cloud: its import, its decisions, its energy and its metrics."""

import csv
import json
import re
import time

import pytest
import requests

from nova_green.core.placement.lifetimes import project_number
from nova_green_sim.cloud.scenario import find_scenario
from tests.cloud.harness.clients import host_of
from tests.cloud.harness.cloud import GREEN_DATABASE
from tests.cloud.harness.openstack import CELLS
from tests.cloud.harness.processes import LOOPBACK, wait_until


def test_import_only_reads_and_finds_deleted_servers_and_the_best_curves(curves, cloud, tmp_path):
    for cell in ("cell0", *CELLS):
        cloud.databases.query(cell, "UPDATE instances SET updated_at = '2020-01-01' WHERE deleted")
    old = cloud.admin.create(vcpus=8, host="r820", meta={"green:movable": "false"})
    gone, kept = cloud.member.create(vcpus=2), cloud.member.create(vcpus=4)
    for server in (old, gone, kept):
        cloud.admin.wait(server)
    cloud.admin.delete(gone)
    cloud.databases.query(
        "cell1", "UPDATE instances SET created_at = created_at - INTERVAL 3 DAY WHERE uuid = %s", old.id
    )
    aggregate = cloud.admin.nova.aggregates.create("known", None)
    aggregate.set_metadata({"green:power_curve": ",".join(map(str, range(100, 111)))})
    aggregate.add_host("r820")
    api = cloud.services["nova-api"]
    since = api.mark()

    done = cloud.cli("import", "cloud", "--out", tmp_path / "with", "--days", 1)
    assert done.items() >= {"hosts": 5, "curves": {"measured": 5}, "servers": 3, "ended": 1}.items()
    fleet, trace = find_scenario(done["scenario"]).load()
    by_size = {vcpus: vm for vm, vcpus in enumerate(trace.vcpus)}
    assert trace.age_s[by_size[8]] == pytest.approx(2 * 86_400, abs=600) and not trace.movable[by_size[8]]
    assert cloud.hosts["r820"].is_true_curve(fleet.curves_w[trace.host[by_size[8]]])
    assert sorted(zip(fleet.vcpus, fleet.ram_gb, strict=True)) == sorted(
        one.model[1:3] for one in cloud.hosts.values()
    )
    assert trace.project[by_size[2]] == project_number(project := cloud.member.session.get_project_id())
    text = "".join(path.read_text() for path in (tmp_path / "with").iterdir())
    assert not any(name in text for name in (project, cloud.member.session.get_user_id(), gone.id, "server-"))

    # As on a cloud that has nothing of ours.
    (ours,) = cloud.admin.keystone.get("/services?type=nova-green").json()["services"]
    cloud.admin.keystone.patch(f"/services/{ours['id']}", json={"service": {"enabled": False}})
    try:
        done = cloud.run_cli("import", "cloud", "--out", tmp_path / "without")
    finally:
        cloud.admin.keystone.patch(f"/services/{ours['id']}", json={"service": {"enabled": True}})
    assert json.loads(done.stdout)["curves"] == {"assumed": 4, "aggregate": 1}, done.stderr
    with (tmp_path / "without/fleet.csv").open() as file:
        assert [row["w0"] for row in csv.DictReader(file) if row["curve"] == "aggregate"] == ["100"]
    assert set(re.findall(r"^request: (\w+)", api.log(since), re.MULTILINE)) == {"GET"}


def test_a_server_is_explained_and_charged_for_its_host(curves, cloud):
    def get(path):
        return cloud.admin.session.get(f"{cloud.api_url}/v1/{path}").json()

    port = cloud.site.port()
    cloud.start_controller({"green_controller": {"metrics_port": port, "carbon_g_per_kwh": 500}})
    # A sampler learns the carbon intensity from a reply, and may still be waiting for the last controller's.
    sql, started_s = "SELECT JSON_VALUE(report, '$.time_s') + 0 FROM host_reports", time.time()
    wait_until(
        lambda: min(cloud.databases.query(GREEN_DATABASE, sql))[0] > started_s,
        "every host to report",
        timeout_s=120,
        interval_s=0.5,
    )
    # The curve is steepest near idle, so the load of the last test's servers would lower the added watts.
    cloud.wait_load(lambda share: share < 0.01, "no load", cloud.hosts["r7425"])
    server = cloud.admin.wait(cloud.member.create(vcpus=32))
    host = cloud.hosts[host_of(server)]
    # A scheduler that has found no controller in an earlier test waits before it tries again.
    wait_until(
        lambda: get(f"decisions?server={server.id}")["decisions"],
        "the decision",
        timeout_s=90,
        interval_s=0.5,
    )
    rows = cloud.cli("explain", server.name)
    assert (rows[0]["event"], rows[0]["host"], {row["host"] for row in rows}) == (
        "chosen",
        host.name,
        set(cloud.hosts),
    )
    assert rows[0]["added_w"] == pytest.approx(73, abs=15)  # a quarter of an r7425

    sql = "SELECT 1 FROM energy_usage WHERE server = %s"
    wait_until(lambda: cloud.databases.query(GREEN_DATABASE, sql, server.id), "its usage", interval_s=0.5)
    own = {
        row["server"]: row
        for row in cloud.cli("usage", "--since", "2020-01-01", env=cloud.member.environment)
    }
    assert own[server.id]["co2_kg"] == pytest.approx(own[server.id]["energy_kwh"] / 2, abs=1e-6)

    with requests.Session() as session:
        session.trust_env = False
        page = session.get(f"http://{LOOPBACK}:{port}/metrics", timeout=30).text
    assert f'nova_green_host_power_watts{{host="{host.name}",scope="wall"}}' in page
    cloud.services["controller"].kill()
    totals = [
        sum(row["energy_kwh"] for row in get(f"usage?all_projects=true&since=2020-01-01&by={by}")["usage"])
        for by in ("host", "project", "server")
    ]
    assert totals == pytest.approx([totals[0]] * 3) and totals[0] > own[server.id]["energy_kwh"] > 0
