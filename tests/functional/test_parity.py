"""The simulator's results mean something only if real Nova picks the same hosts."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from nova import context, objects

from nova_green import stats
from nova_green.core.placement.features import FORECAST_FEATURES
from nova_green.core.placement.lifetimes import AGE_BINS, Cohorts, cohort_keys, project_number
from nova_green.demo.cloud import GREEN_NOVA_CONF, InProcessCloud
from nova_green.policy.file import Policy
from nova_green_sim.cloud import engine, placing
from nova_green_sim.cloud.engine import world_of
from nova_green_sim.cloud.run import find_policy, simulate
from nova_green_sim.inputs.fleet import fleet_of
from nova_green_sim.inputs.trace import trace_of
from tests.support.host_states import MODELS
from tests.support.policies import linear_model

pytestmark = pytest.mark.slow

HOSTS = [MODELS[name] for name in ("hpc-node", "r730", "r730", "r7425")]
# The best host fills, a tie is broken, the fuller twin wins, and departures make room on the best again.
ARRIVAL_S, LIFETIME_S, VCPUS = np.array(
    [(0, 45, 64), (10, 99, 48), (20, 35, 48), (30, 99, 64), (40, 99, 24), (50, 99, 48), (60, 99, 64)], float
).T
TRACE = trace_of(ARRIVAL_S, LIFETIME_S, VCPUS, 2 * VCPUS)
AS_SIMULATED = "load_limit_pct = 100\n"


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    with InProcessCloud(tmp_path_factory.mktemp("cloud")) as cloud:
        cloud.flags(reserved_host_memory_mb=0)
        cloud.flags(interval_s=10, report_interval_s=60, group="green_sampler")
        for number, model in enumerate(HOSTS):
            cloud.add_host(f"host{number}", model)
            # With nothing measured, load is what is allocated and curves are as declared, as when simulated.
            sampler = cloud.computes[f"host{number}"].manager.green_sampler
            sampler.stats = lambda whole=sampler.stats: {
                k: v for k, v in whole().items() if k == stats.GUESTS_KEY
            }
            aggregate = cloud.admin_api.post_aggregate({"aggregate": {"name": f"curve{number}"}})["id"]
            metadata = {stats.CURVE_METADATA_KEY: ",".join(map(str, model.power_w))}
            cloud.admin_api.api_post(
                f"/os-aggregates/{aggregate}/action", {"set_metadata": {"metadata": metadata}}
            )
            cloud.admin_api.add_host_to_aggregate(aggregate, f"host{number}")
        cloud.publish_stats()
        yield cloud


@pytest.mark.parametrize("policy", ["efficient", "cheapest", "learned"])
def test_nova_and_the_simulator_pick_the_same_hosts(cloud, policy):
    cloud.delete_servers()
    cloud.restart_scheduler(GREEN_NOVA_CONF.read_text().replace("= learned", f"= {policy}") + AS_SIMULATED)
    living, picked = {}, []
    for vm, arrival_s in enumerate(TRACE.arrival_s):
        for gone in [other for other in living if TRACE.end_s[other] <= arrival_s]:
            cloud._delete_server(living.pop(gone))
        (living[vm],) = cloud.boot(int(TRACE.vcpus[vm]))
        picked.append(living[vm]["OS-EXT-SRV-ATTR:host"])

    world = world_of(fleet_of(HOSTS, 1), TRACE)
    assert picked == [f"host{host}" for host in simulate(world, find_policy(policy)).host_of]
    assert len(set(picked)) >= 3
    assert "stands in" not in cloud.stdlog.logger.output


def test_the_weigher_has_the_simulators_features_and_loads_no_server(cloud, tmp_path, monkeypatch):
    # Host, vCPUs and hours of age. Only a host's oldest four count, and the last of these will have left.
    residents = [(0, 2, 900), (0, 2, 50), (0, 2, 9), (0, 2, 3), (0, 8, 0.2), (1, 8, 30), (2, 8, 200)]
    cloud.delete_servers()
    made = []
    for host, vcpus, age_h in residents:
        (server,) = cloud.boot(vcpus, zone=f"nova:host{host}")
        created = datetime.fromisoformat(server["created"]) - timedelta(hours=age_h)
        with context.target_cell(context.get_admin_context(), cloud.cell_mappings["cell1"]) as cell:
            made.append(instance := objects.Instance.get_by_uuid(cell, server["id"]))
            instance.created_at = created
            instance.save()
    cloud.publish_stats()
    cloud._delete_server({"id": made[-1].uuid})
    cloud.publish_stats()

    project = project_number(made[0].project_id)
    keys = cohort_keys(np.array([0, 0, project]), np.array([0, 2.0, 8.0]), np.array([0, 4.0, 16.0]))
    remaining_s = np.outer([1, 3, 9000], np.arange(1, AGE_BINS + 1) ** 2.0)
    (tmp_path / "p.onnx").write_bytes(
        model := linear_model(cohorts=Cohorts(keys, remaining_s, np.array([0.5, 0.2, 0.1])))
    )
    settings = GREEN_NOVA_CONF.read_text().replace("= learned", f"= {tmp_path}/p.onnx") + AS_SIMULATED
    cloud.restart_scheduler(settings + "[filter_scheduler]\ntrack_instance_changes = false\n")
    weigher, seen, loads = cloud.scheduler_service.manager.host_manager.weighers[-1], {}, []
    weigh, score, load = weigher.weigh_objects, Policy.score, objects.Instance.obj_load_attr

    def spy(weighed, spec):
        seen["hosts"] = [one.obj.host for one in weighed]
        seen["bare"] = [
            server for one in weighed for server in one.obj.instances.values() if "vcpus" not in server
        ]
        with monkeypatch.context() as patch:
            patch.setattr(Policy, "score", lambda policy, rows: seen.update(rows=rows) or score(policy, rows))
            patch.setattr(
                objects.Instance, "obj_load_attr", lambda one, name: loads.append(name) or load(one, name)
            )
            return weigh(weighed, spec)

    monkeypatch.setattr(weigher, "weigh_objects", spy)
    cloud.boot(8)

    host, vcpus, age_h = np.array([*residents[:-1], (-1, 8, 0)]).T.copy()
    trace = trace_of(np.append(np.zeros(len(host) - 1), 1), np.full(len(host), np.inf), vcpus, 2 * vcpus)
    trace = trace._replace(host=host.astype(int), age_s=3600 * age_h, project=np.full(len(host), project))
    world = world_of(fleet_of(HOSTS, 1), trace)
    known = engine.lifetime_table(Policy(model, "p").cohorts, trace)
    expected = placing.next_features(world, engine.initial_state(world), known, np.inf, engine.NOWHERE)
    assert seen["rows"][np.argsort(seen["hosts"])] == pytest.approx(expected, abs=1e-5)
    stays = expected[:, FORECAST_FEATURES.index("stay")]
    assert stays[1] > stays[0] > stays[2] == 0 and expected[
        0, FORECAST_FEATURES.index("expected_use")
    ] == pytest.approx(0.1)
    # Nova gave the weigher servers that are only an id, and any look at one would have loaded it.
    assert len(seen["bare"]) == len(residents) - 1 and not loads
