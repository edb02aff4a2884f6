"""The measure of cost, and the rule that places by it."""

import numpy as np
import pytest

from nova_green.core import cost
from nova_green.core.placement.cheapest import cheapest
from nova_green.core.placement.lifetimes import FOR_EVER_S, Forecast
from nova_green.core.placement.rules import Hosts, Request
from nova_green.core.units import HOUR_S, WEEK_S


def hosts(*rows):
    """Each row is (CPUs, GB, idle W, full W, vCPUs in use), at 4:1, with 4 GB and 5% of a CPU for a vCPU."""
    cpus, ram_gb, idle_w, full_w, used = np.array(rows, dtype=float).T
    return Hosts(cpus, 0.05 * used, 4 * cpus, used, ram_gb, 4 * used, np.linspace(idle_w, full_w, 11).T)


def chosen(among, awake_s, **known):
    awake_s = np.array(awake_s, dtype=float)
    return int(
        cheapest(among, Request(2, 8, 0.1), Forecast(awake_s, HOUR_S, np.nan, awake_s, **known)).argmax()
    )


def test_the_resource_that_binds_decides_which_host_is_cheap():
    many_cpus_or_much_memory = hosts((128, 256, 100, 300, 0), (32, 512, 100, 300, 0))
    asleep = np.zeros(2, dtype=bool)
    by_memory = cost.filled_w_per_vcpu(many_cpus_or_much_memory, cost.Mix(4.0, 0.05), asleep)
    assert by_memory == pytest.approx([100 / 64 + 0.05 * 200 / 128, 100 / 128 + 0.05 * 200 / 32])
    by_cpu = cost.filled_w_per_vcpu(many_cpus_or_much_memory, cost.Mix(1.0, 1.0), asleep)
    assert by_cpu == pytest.approx([300 / 128, 300 / 32])


def test_idle_watts_are_free_on_a_host_that_is_awake_anyway():
    both = hosts((64, 256, 300, 400, 8), (64, 256, 50, 250, 8))
    assert chosen(both, [HOUR_S, HOUR_S]) == 1
    assert chosen(both, [FOR_EVER_S, HOUR_S]) == 0


def test_a_server_that_cannot_move_joins_its_kind_and_one_that_can_takes_the_cheaper_host():
    dear_but_pinned_or_cheap = hosts((64, 256, 100, 1000, 8), (64, 256, 20, 100, 8))
    assert chosen(dear_but_pinned_or_cheap, [WEEK_S, 0], consolidated=True, movable=False) == 0
    assert chosen(dear_but_pinned_or_cheap, [WEEK_S, 0], consolidated=True, movable=True) == 1


def test_a_busy_server_cares_for_the_slope_and_an_idle_one_for_the_idle_watts():
    flat_or_steep, mix = hosts((64, 256, 200, 250, 8), (64, 256, 50, 400, 8)), cost.Mix(4.0, 0.05)
    busy, idle = (cost.w_per_vcpu(flat_or_steep, mix, 2, use, np.ones(2)) for use in (1.0, 0.0))
    assert (busy.argmin(), idle.argmin()) == (0, 1)
