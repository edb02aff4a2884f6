"""Time and memory of GreenWeigher beside Nova's default weighers, through Nova's own weight handler."""

import random
import statistics
import sys
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

import nova.conf
from nova.scheduler import weights

from nova_green import stats
from nova_green.core.placement.lifetimes import OLDEST
from tests.support.host_states import MODELS, aggregate, declared, host_state, numa, request_spec

REPEATS = 9


def cloud(size, measured=True):
    """Hosts as libvirt reports them: NUMA cells, two aggregates, a load, servers and a curve."""
    rng = random.Random(size)
    zone = aggregate(availability_zone="nova")
    by_model = {name: (declared(name), numa(model.vcpus)._to_json()) for name, model in MODELS.items()}
    for number in range(size):
        model = rng.choice(list(MODELS))
        guests = [(time.time() - rng.uniform(0, 1e7), rng.getrandbits(62)) for _ in range(OLDEST)]
        state = host_state(
            f"host-{number}",
            model,
            used=rng.randrange(60),
            scale=rng.uniform(0.9, 1.1),
            load=rng.random() / 2,
            aggregates=[zone, by_model[model][0]],
            numa_topology=by_model[model][1],
            stats={stats.GUESTS_KEY: stats.format_guests(guests), stats.SLEEP_KEY: stats.DRAINED},
        )
        if not measured:
            del state.stats[stats.CURVE_KEY]
        yield state


def cpu_ms(weighers, states):
    handler, spec = weights.HostWeightHandler(), request_spec()
    start_s = time.process_time()
    handler.get_weighed_objects(weighers, states, spec)
    return (time.process_time() - start_s) * 1000


def main():
    nova.conf.CONF([], default_config_files=[])
    clouds = {
        (size, curves): list(cloud(size, curves == "own"))
        for curves in ("own", "aggregates'")
        for size in (1000, 10_000)
    }
    stock = [weigher() for weigher in weights.all_weighers()]
    cpu_ms(stock, clouds[10_000, "own"])
    stock_bytes = psutil.Process().memory_info().rss

    from nova_green.scheduler import GreenWeigher

    ours = [GreenWeigher()]
    assert ours[0]._watched.current(), "the shipped policy did not load"
    print("hosts | curves | default weighers, ms | ours, ms | ratio (target 0.15) | added MB (target 100)")
    met = True
    for (size, curves), states in clouds.items():
        runs = [(cpu_ms(stock, states), cpu_ms(ours, states)) for _ in range(REPEATS)]
        stock_ms, ours_ms = map(statistics.median, zip(*runs, strict=True))
        added_mb = (psutil.Process().memory_info().rss - stock_bytes) / 1e6
        print(
            f"{size} | {curves} | {stock_ms:.0f} | {ours_ms:.1f} | {ours_ms / stock_ms:.3f} | {added_mb:.0f}"
        )
        met &= ours_ms <= 0.15 * stock_ms and added_mb <= 100
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
