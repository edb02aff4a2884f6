import math

import pytest

from nova_green_sim.cloud.engine import world_of
from nova_green_sim.importing import constraints, curves
from nova_green_sim.importing.cloud_reader import Host
from nova_green_sim.inputs.fleet import read_fleet
from nova_green_sim.inputs.server_history import ServerHistory, trace_csv, trace_of_histories
from nova_green_sim.inputs.trace_formats import read_trace

ZONES = {"a": "east", "b": "west", "c": "west", "d": "west"}
REPLIES = {
    "services": [{"host": host, "binary": "nova-compute", "zone": zone} for host, zone in ZONES.items()]
    + [{"host": "a", "binary": "nova-conductor", "zone": "internal"}],
    "aggregates": [
        {"name": "secret-ssd", "hosts": ["b"], "metadata": {"ssd": "true"}},
        {"name": "curve", "hosts": ["c"], "metadata": {"green:power_curve": "1"}},
    ],
    "server_groups": [
        {"id": "apart", "policy": "anti-affinity", "members": ["0", "1"]},
        {"id": "together", "policy": "affinity", "members": ["2", "3"]},
    ],
}


def test_what_the_apis_show_reaches_the_simulator_without_names(tmp_path):
    def get(service, path, query, microversion):
        return {key: [] if query.get("offset") else value for key, value in REPLIES.items()}

    hosts = [Host(name, "X", 32, 4.0, 128.0, 1.0, None) for name in ZONES]
    histories = [
        ServerHistory(number, math.inf, 1, 1, "p", host, id=str(number), stopped=host == "a", disk_gb=20)
        for number, host in enumerate("abcc")
    ]
    ours = {name: {"managed": name != "d"} for name in ZONES}
    hosts, histories = constraints.with_constraints(get, hosts, histories, ours)
    (tmp_path / "fleet.csv").write_bytes(curves.fleet_csv(curves.choose(hosts, {}, {})))
    (tmp_path / "trace.csv").write_bytes(trace_csv(trace_of_histories(histories, 0, {})))
    assert not any(name in path.read_text() for path in tmp_path.iterdir() for name in ("secret", "west"))

    world = world_of(read_fleet(tmp_path / "fleet.csv"), read_trace(tmp_path / "trace.csv")[1])
    allowed = world.constraints.allowed[world.constraints.needs]
    assert [row.nonzero()[0].tolist() for row in allowed] == [[0], [1], [2, 3], [2, 3]]
    assert world.fleet.never_sleeps.tolist() == [True, False, False, True]
    assert world.constraints.group.tolist() == [0, 0, -1, -1]
    assert world.trace.movable.tolist() == [True, True, False, False]
    assert (world.trace.stopped.tolist(), set(world.trace.disk_gb)) == ([True, False, False, False], {20})


@pytest.mark.parametrize(("completed", "pct"), [(38, 5.0), (3, None)])
def test_the_share_of_failed_moves_needs_enough_of_them(completed, pct):
    statuses = ["completed"] * completed + ["error", "failed", "cancelled", "running"]
    assert (
        constraints.failed_moves_pct(lambda *_: {"migrations": [{"status": s} for s in statuses]}, 0) == pct
    )
