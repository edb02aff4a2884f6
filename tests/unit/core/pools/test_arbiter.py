import itertools
import math

import numpy as np
import pytest

from nova_green.core.pools.arbiter import Claim, arbitrate, best_split
from nova_green.core.pools.utility import (
    HybridValuer,
    Metrics,
    ModelValuer,
    ResponseUtility,
    SarsaValuer,
    Valuer,
)

UTILITY = ResponseUtility()


@pytest.mark.parametrize("most", [4, 30])
def test_the_programme_equals_brute_force(most):
    rng = np.random.default_rng(most)
    for _ in range(150 // most * 4):
        sizes = rng.choice([1, 2, 3, 8], rng.integers(1, 4)).tolist()
        values = [rng.normal(0.3, 1, rng.integers(2, most + 1)).cumsum() for _ in sizes]
        for own in values:
            own[: rng.integers(0, 2)] = -np.inf
        capacity = sum(sizes) + rng.uniform(0, 3 * most)

        def total(counts, values=values, sizes=sizes, capacity=capacity):
            fits = np.dot(counts, sizes) <= capacity
            return sum(own[count] for own, count in zip(values, counts, strict=True)) if fits else -np.inf

        best = max(map(total, itertools.product(*(range(len(own)) for own in values))))
        assert total(best_split(values, sizes, capacity)) == pytest.approx(best)


def test_the_utility_and_the_model_are_the_papers():
    assert UTILITY.of(np.array(47.0)) == pytest.approx(200 / (1 + math.exp(7 / 5)) - 100)
    model = ModelValuer(UTILITY, 5, rate_per_s=1.0)
    # 50 requests a second on each server, answered in 20 ms, mean a service rate of 100.
    values = model.values(Metrics(150.0, 20.0, 3))
    assert values[:4] == pytest.approx([-100, -100, 0, UTILITY.of(np.array(20.0))])


def test_sarsa_starts_from_the_papers_heuristic_and_takes_its_step():
    sarsa = SarsaValuer(UTILITY, 5, 100.0, 325.0)
    before = sarsa.values(Metrics(101.0, 10.0, 0)).copy()
    assert before[1:] == pytest.approx(200 - 1.2 * 101.25 / np.arange(1, 6))
    sarsa.settle(5)
    sarsa.values(Metrics(1.0, 40.0, 5))
    sarsa._repair, sarsa.visits[40, 5] = lambda *_: None, 80
    future = sarsa.table[0, 2]
    sarsa.settle(2)
    assert sarsa.table[40, 5] == pytest.approx(before[5] + 0.2 / 2 * (0 + 0.5 * future - before[5]))


def test_a_bad_result_lowers_the_value_of_fewer_servers_and_of_more_demand():
    sarsa = SarsaValuer(UTILITY, 5, 100.0, 325.0)
    before = sarsa.table.copy()
    for _ in range(5):
        sarsa.values(Metrics(101.0, 500.0, 4))
        sarsa.settle(4)
    lowered = sarsa.table < before
    assert lowered[40, 3] and lowered[50, 4] and not lowered[40, 5] and not lowered[30, 4]


def test_the_hybrid_starts_as_the_model_and_explores_only_beside_its_best():
    hybrid, metrics = HybridValuer(UTILITY, 9, 100.0, 325.0), Metrics(150.0, 20.0, 3)
    assert np.ptp(hybrid.values(metrics) - ModelValuer(UTILITY, 9, 100.0).values(metrics)) < 1e-9
    rng = np.random.default_rng(0)
    assert {hybrid.explore(4, 1, 9, rng) for _ in range(50)} == {3, 5}


@pytest.mark.parametrize("lag", [0, 3])
def test_the_hybrid_times_the_start_of_a_server(lag):
    hybrid = HybridValuer(UTILITY, 5, 100.0, 325.0)
    for serving, count in [(1, 1), (1, 2), *[(1, 2)] * lag, (2, 2), (2, 1), (1, 1)]:
        hybrid.values(Metrics(50.0, 20.0, serving))
        hybrid.settle(count)
    assert hybrid.learned()["lag"] == lag


def test_an_overloaded_pool_does_not_seem_fast():
    model = ModelValuer(UTILITY, 5, 100.0)
    model.values(Metrics(300.0, 1000.0, 1))
    assert model.rate_per_s == 100
    model.values(Metrics(60.0, 1000.0, 1))
    assert model.rate_per_s == 61


@pytest.mark.parametrize(
    ("costs", "servers"), [({}, 3), ({"server_cost": 6.0}, 1), ({"server_cost": 6.0, "switch_cost": 2.0}, 2)]
)
def test_energy_and_switching_are_paid_for(costs, servers):
    claim = Claim(Valuer([0, 10, 15, 17], 5), None, current=2, least=0, most=5, **costs)
    assert arbitrate([claim], math.inf, None)[0].servers == servers


def test_exploring_keeps_to_the_capacity_and_to_every_minimum():
    rng, counts = np.random.default_rng(0), set()
    for _ in range(300):
        webs = [
            Claim(SarsaValuer(UTILITY, 6, 100.0, 325.0), Metrics(9.0, 11.0, 1), 1, 1, 6, 2) for _ in range(2)
        ]
        split = tuple(
            verdict.servers for verdict in arbitrate([*webs, Claim(Valuer([0, 5], 3), None, 1, 1, 3)], 9, rng)
        )
        assert min(split) >= 1 and np.dot(split, (2, 2, 1)) <= 9
        counts.add(split)
    assert len(counts) > 2
