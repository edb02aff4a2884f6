"""An import covers the time up to the import itself, and says when that is too short."""

import json
import time
from datetime import UTC, datetime

import pytest

from nova_green_sim.cloud.scenario import find_scenario
from nova_green_sim.importing import commands
from tests.support.commands import run_command
from tests.support.report_pages import shown

AGE_S = 660
INVENTORIES = {
    "VCPU": {"total": 4, "reserved": 0, "allocation_ratio": 1.0},
    "MEMORY_MB": {"total": 8192, "reserved": 0, "allocation_ratio": 1.0},
}


def server(created_s):
    created = datetime.fromtimestamp(created_s, UTC).isoformat()
    return {
        "id": created,
        "tenant_id": "acme",
        "status": "ACTIVE",
        "flavor": {"vcpus": 4, "ram": 4096},
        "created": created,
        "OS-SRV-USG:launched_at": created,
        "OS-EXT-STS:vm_state": "active",
        "OS-EXT-SRV-ATTR:host": "a",
    }


@pytest.fixture
def import_cloud(monkeypatch, tmp_path, capsys):
    """Two hosts of 50 W idle and 100 W full. A server fills the first at once, and the second after 30 s."""
    now_s, curve = time.time(), {"green:power_curve": ",".join(map(str, range(50, 101, 5)))}
    replies = {
        "aggregates": [{"name": "all", "hosts": ["a", "b"], "metadata": curve}],
        "resource_providers": [{"uuid": name} for name in "ab"],
        "hypervisors": [{"id": name, "service": {"host": name}, "hypervisor_type": "QEMU"} for name in "ab"],
        "inventories": INVENTORIES,
        "servers": [server(now_s - AGE_S), server(now_s - AGE_S + 30)],
        "services": [],
        "server_groups": [],
        "migrations": [],
    }
    monkeypatch.setattr(commands, "open_cloud", lambda name: None)
    monkeypatch.setattr(commands, "Client", lambda *_: None)
    monkeypatch.setattr(commands, "_our_hosts", lambda client: {})
    monkeypatch.setattr(commands, "get_json", lambda *_: replies)
    return lambda *flags: run_command(capsys, "import", "cloud", "--out", tmp_path / "cloud", *flags)


def test_a_cloud_of_eleven_minutes_is_simulated_whole_and_with_a_warning(import_cloud, tmp_path, capsys):
    imported = import_cloud()
    scenario, report = imported.out["scenario"], tmp_path / "report.html"
    span_s = find_scenario(scenario).load()[1].span_s
    assert AGE_S <= span_s < AGE_S + 29 and imported.out["servers"] == 2

    done = run_command(capsys, "simulate", scenario, "--hold", "--report", report)
    assert done.out[0]["energy_kwh"] == pytest.approx((200 * span_s - 50 * 30) / 3.6e6, rel=1e-3)
    # The row that closes the trace fits on neither host.
    assert {(row["requests"], row["refused"], row["held"]) for row in done.out} == {(2, 0, 0)}
    text = shown(report.read_text())
    for output in (imported.err, done.err, text):
        assert "only 11 minutes, which is too short" in output
        assert "--deferrable-pct" not in output
    assert "Too early to say" in text and "0 requests refused" in text


def test_the_period_of_a_log_ends_with_its_last_event(import_cloud, tmp_path):
    payload = {"instance_id": "a", "vcpus": 1, "memory_mb": 1024, "tenant_id": "acme"}
    payload["launched_at"] = start = "2020-03-01 00:00:00"
    end = "2020-03-04 00:00:00"
    events = [
        {"event_type": "compute.instance.update", "timestamp": at, "payload": payload | fields}
        for at, fields in ((start, {"state": "active"}), (end, {"state": "deleted", "deleted_at": end}))
    ]
    (tmp_path / "nova.log").write_text(json.dumps(events))
    done = import_cloud("--notifications", tmp_path / "nova.log")
    assert done.out["days"] == 3 and "too short" not in done.err
