"""The simulator's results mean something only if real Nova picks the same hosts."""

import numpy as np
import pytest

from nova_green import stats
from nova_green.demo.cloud import GREEN_NOVA_CONF, InProcessCloud
from nova_green_sim.engine import world_of
from nova_green_sim.fleet import fleet_of
from nova_green_sim.run import find_policy, simulate
from nova_green_sim.trace import trace_of
from tests.support.host_states import MODELS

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
        for number, model in enumerate(HOSTS):
            cloud.add_host(f"host{number}", model)
            # With nothing measured, load is what is allocated and curves are as declared, as when simulated.
            cloud.computes[f"host{number}"].manager.green_sampler.stats = dict
            aggregate = cloud.admin_api.post_aggregate({"aggregate": {"name": f"curve{number}"}})["id"]
            metadata = {stats.CURVE_METADATA_KEY: ",".join(map(str, model.power_w))}
            cloud.admin_api.api_post(
                f"/os-aggregates/{aggregate}/action", {"set_metadata": {"metadata": metadata}}
            )
            cloud.admin_api.add_host_to_aggregate(aggregate, f"host{number}")
        cloud.publish_stats()
        yield cloud


@pytest.mark.parametrize("policy", ["efficient", "learned"])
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
