"""The planner alone, on small clouds that do at once what it says."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nova_green.core.sleep.bursts import Burst
from nova_green.core.sleep.headroom import BURST_MARGIN, Capacity, Demand, Group, Shape
from nova_green.core.sleep.planner import AwakeMinimum, Fleet, Planner, Situation
from nova_green.core.sleep.settings import ActivationSettings

RESOURCES = ("VCPU", "MEMORY_GB", "VGPU", "PCPU")
PLAIN, HUGE, GPU, PINNED = (64, 256, 0, 0), (256, 1024, 0, 0), (64, 256, 4, 0), (0, 256, 0, 64)
SMALL = (2, 4, 0, 0)
AT_ONCE = ActivationSettings(
    min_empty_s=0, min_on_s=0, min_off_s=0, warm_up_s=0, max_sleeps_per_hour=999, max_wakes_per_hour=999
)
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


class Cloud:
    def __init__(self, hosts, w_per_cpu=None, flavors=(SMALL,), groups=(), **options):
        self.total, self.count = np.array(hosts, dtype=float), len(hosts)
        self.used, self.awake = np.zeros_like(self.total), np.ones(self.count, dtype=bool)
        self.w_per_cpu = np.array(np.arange(2, self.count + 2) if w_per_cpu is None else w_per_cpu, float)
        self.everywhere = self.mask(range(self.count))
        self.groups = [Group("zone a", self.everywhere)]
        self.groups += [Group(f"group {n}", self.mask(hosts)) for n, hosts in enumerate(groups)]
        self.shapes = [Shape(str(size), np.array(size, float), self.everywhere) for size in flavors]
        self.planner = Planner(replace(AT_ONCE, **options))
        self.now_s, self.wake_s = 0.0, 300.0
        self.holding, self.firm = False, []

    def mask(self, hosts):
        return np.isin(np.arange(self.count), list(hosts))

    def cycle(self, urgent=(), sleeps=0, wakes=0, **changes):
        self.now_s += 30
        capacity, nobody = Capacity(RESOURCES, self.total, self.used, self.total), ~self.everywhere
        roles = self.awake, nobody, ~self.awake, nobody, self.everywhere
        fleet = Fleet(capacity, self.w_per_cpu, *roles, *np.full((2, self.count), 3600.0))._replace(**changes)
        situation = Situation(self.now_s, self.wake_s, sleeps, wakes, urgent, (), self.holding, self.firm)
        self.urgent_wakes = self.planner.plan_urgent(fleet, situation)
        self.demands = self.planner.demands(fleet, self.groups, self.shapes, situation)
        plan = self.planner.plan(fleet, self.demands, situation)
        self.awake = (self.awake | self.mask(plan.wake)) & ~self.mask(plan.sleep)
        return plan

    def settle(self):
        for _ in range(12):
            plan = self.cycle()
            if not plan.wake and not plan.sleep:
                return set(np.flatnonzero(self.awake).tolist())
        pytest.fail("the planner never comes to rest")

    def room(self, size, hosts):
        asked = size > 0
        return ((self.total - self.used)[hosts][:, asked] / size[asked] + 1e-9).min(axis=1).astype(int).sum()

    def burst_vcpus(self):
        return sum(d.size[0] * d.pieces for d in self.demands if "burst" in d.reason) / BURST_MARGIN


def test_each_group_keeps_its_own_best_spare_and_shares_it():
    assert Cloud([PLAIN] * 6).settle() == {0}
    assert Cloud([PLAIN] * 6, groups=[(2, 3), (4, 5)]).settle() == {2, 4}


def test_a_group_that_appears_later_gets_a_spare():
    cloud = Cloud([PLAIN] * 4)
    cloud.settle()
    cloud.groups.append(Group("new", cloud.mask([2, 3])))
    assert cloud.settle() == {2}


@pytest.mark.parametrize(
    ("host", "flavor"), [(GPU, (2, 4, 1, 0)), (PINNED, (0, 4, 0, 8)), (HUGE, (200, 800, 0, 0))]
)
def test_a_special_flavor_keeps_a_wasteful_host_awake(host, flavor):
    awake = Cloud([PLAIN, PLAIN, host, host], flavors=(SMALL, flavor)).settle()
    assert awake & {2, 3} == {2}


def test_a_small_flavor_confined_by_a_trait_is_not_covered_by_a_large_one():
    cloud = Cloud([PLAIN] * 4, flavors=(PLAIN,))
    cloud.shapes.append(Shape("confined", np.array(SMALL, float), cloud.mask([3])))
    assert 3 in cloud.settle()


def test_a_large_flavor_covers_small_ones_only_while_it_has_capacity():
    cloud = Cloud([PLAIN, PLAIN, HUGE], flavors=(SMALL, PLAIN, HUGE), evacuation_reserve=False)
    cloud.cycle()
    assert [tuple(demand.size) for demand in cloud.demands] == [HUGE]
    cloud = Cloud([PLAIN, PLAIN, HUGE], flavors=(SMALL, PLAIN, HUGE), evacuation_reserve=False)
    cloud.used[2] = HUGE
    assert cloud.settle() == {0, 2}


@pytest.mark.parametrize(("reserve", "awake"), [(True, {0, 1, 2, 3, 5}), (False, {5})])
def test_the_fullest_host_can_be_evacuated(reserve, awake):
    cloud = Cloud([PLAIN] * 5 + [HUGE], evacuation_reserve=reserve)
    cloud.used[5] = 180, 360, 0, 0
    assert cloud.settle() == awake


def test_an_efficient_sleeper_replaces_a_wasteful_spare_without_a_gap():
    cloud = Cloud([PLAIN] * 3, w_per_cpu=(6, 2, 4))
    cloud.awake = cloud.mask([0])
    first = cloud.cycle()
    assert (list(first.wake), first.sleep) == ([1], {})
    assert cloud.settle() == {1}


def test_a_waking_host_is_neither_woken_twice_nor_relied_on():
    cloud = Cloud([PLAIN] * 3)
    cloud.awake = cloud.mask([2])
    plan = cloud.cycle(waking=cloud.mask([0]), asleep=cloud.mask([1]))
    assert (plan.wake, plan.sleep) == ({}, {})


def test_noisy_curves_of_one_model_cause_no_swaps():
    cloud, rng = Cloud([PLAIN] * 12), np.random.default_rng(0)
    cloud.used[:2] = 60, 120, 0, 0
    seen = set()
    for _ in range(50):
        cloud.w_per_cpu = rng.normal(3, 0.06, 12)
        seen.add(frozenset(cloud.settle()))
    assert len(seen) == 1


@pytest.mark.parametrize("option", ["min_on_s", "min_empty_s", "warm_up_s"])
def test_nothing_sleeps_too_soon(option):
    assert len(Cloud([PLAIN] * 3, **{option: 3601}).settle()) == 3


def test_the_budget_of_sleeps_goes_to_the_worst_hosts():
    assert set(Cloud([PLAIN] * 6, max_sleeps_per_hour=5).cycle(sleeps=3).sleep) == {4, 5}


def test_the_budget_holds_back_failed_builds_but_nothing_holds_back_the_last_capacity():
    def woken(failed, wakes, min_off_s):
        cloud = Cloud([PLAIN] * 3, max_wakes_per_hour=2, min_off_s=min_off_s)
        cloud.awake = cloud.mask([])
        urgent = [Demand("failed", cloud.mask([2]), np.array(SMALL, float), 1)] * failed
        return list(cloud.cycle(urgent, wakes=wakes).wake)

    assert woken(failed=0, wakes=2, min_off_s=0) == [0]
    assert woken(failed=0, wakes=0, min_off_s=3601) == [0]
    assert woken(failed=2, wakes=0, min_off_s=3601) == [2]
    assert woken(failed=1, wakes=2, min_off_s=3601) == [0]


def test_long_sleepers_wake_one_at_a_time():
    cloud = Cloud([PLAIN] * 4, max_sleep_s=5000)
    cloud.settle()
    assert list(cloud.cycle(state_s=np.array([9000, 6000, 7000, 100.0])).wake) == [2]


@pytest.mark.parametrize(("wake_s", "vcpus"), [(60, 3 * 4), (300, 11 * 4)])
def test_bursts_follow_the_wake_time_survive_a_restart_and_fade(wake_s, vcpus):
    cloud = Cloud([HUGE] * 3, evacuation_reserve=False, burst_history_h=2)
    cloud.wake_s = wake_s
    for _ in range(20):
        cloud.used[0] += 4, 8, 0, 0
        cloud.cycle()
    assert cloud.burst_vcpus() == pytest.approx(vcpus)
    cloud.planner = Planner(cloud.planner.settings, json.loads(json.dumps(cloud.planner.to_saved())))
    cloud.cycle()
    assert cloud.burst_vcpus() == pytest.approx(vcpus)
    cloud.now_s += 2 * 3600
    cloud.cycle()
    assert cloud.burst_vcpus() == 0


def random_cloud(seed):
    """It has just had a burst."""
    rng = np.random.default_rng(seed)
    count = rng.integers(3, 25)
    cloud = Cloud(
        rng.choice([PLAIN, PLAIN, PLAIN, HUGE, GPU, PINNED], count),
        w_per_cpu=rng.choice([2.0, 3.0, 3.1, 5.0, 7.0], count),
        flavors=rng.choice([SMALL, PLAIN, (8, 200, 0, 0), (2, 4, 1, 0), (0, 4, 0, 8), (200, 400, 0, 0)], 4),
        groups=[rng.choice(count, rng.integers(1, count)) for _ in range(rng.integers(4))],
    )
    cloud.shapes[0] = cloud.shapes[0]._replace(hosts=rng.random(count) < 0.5)
    cloud.used = np.floor(cloud.total * (rng.random(count) * (rng.random(count) < 0.3))[:, None])
    cloud.cycle()
    cloud.used = np.minimum(np.floor(cloud.used * 1.5), cloud.total)
    cloud.awake = cloud.used.any(axis=1) | (rng.random(count) < 0.6)
    return cloud


@seeded
@given(st.integers(0, 10**6))
def test_no_sleep_takes_capacity_that_is_needed(seed):
    cloud = random_cloud(seed)
    for _ in range(3):
        before = cloud.awake
        plan = cloud.cycle()
        assert not cloud.used[list(plan.sleep)].any()
        for _, hosts, size, pieces, _ in (demand for demand in cloud.demands if not demand.efficient):
            had = cloud.room(size, hosts & before)
            assert cloud.room(size, hosts & before & cloud.awake) >= min(pieces, had)


@seeded
@given(st.integers(0, 10**6))
@example(224)  # a better spare was woken, found to be one too many, and woken again
@example(505)  # two good spares took turns, while the wasteful one stayed for another pool
def test_steady_load_comes_to_rest_with_capacity_for_every_flavor_in_every_group(seed):
    cloud = random_cloud(seed)
    cloud.settle()
    for group in cloud.groups:
        for _, size, hosts in cloud.shapes:
            able = group.hosts & hosts
            assert bool(cloud.room(size, able & cloud.awake)) == bool(cloud.room(size, able))


def with_bursts(*vcpus_by_hour, **options):
    cloud = Cloud([PLAIN] * 8, evacuation_reserve=False, **options)
    for hour, vcpus in enumerate(vcpus_by_hour):
        cloud.now_s, cloud.used[0, 0] = hour * 3600.0, 0
        cloud.cycle()
        cloud.used[0, 0] = vcpus
        cloud.cycle()
    return cloud


def test_the_headroom_is_lean_only_while_requests_are_held():
    cloud = with_bursts(8, 16, 60, lean_burst_quantile=0.5)
    wanted = []
    for cloud.holding in (False, True, False):
        cloud.cycle()
        wanted += [demand.size[0] * demand.pieces for demand in cloud.demands if "burst" in demand.reason]
    assert wanted == [90, 16, 90]


def test_without_lean_bursts_held_requests_are_the_only_headroom():
    cloud = with_bursts(8, 16, 60, lean_bursts=False)
    cloud.holding = True
    cloud.cycle()
    assert not [demand for demand in cloud.demands if "burst" in demand.reason or demand.efficient]


def test_while_requests_are_held_no_host_stays_on_for_a_flavor():
    cloud = Cloud([PLAIN, PLAIN, HUGE], flavors=(SMALL, (128, 512, 0, 0)))
    assert 2 in cloud.settle()
    cloud.holding = True
    assert cloud.settle() == {0}, "Nova refuses requests for a zone that has no enabled host"
    cloud.holding = False
    assert 2 in cloud.settle()


@pytest.mark.parametrize(("reserve", "awake"), [(True, {0, 1}), (False, {0})])
def test_a_lean_headroom_keeps_the_evacuation_reserve(reserve, awake):
    cloud = Cloud([PLAIN] * 4, evacuation_reserve=reserve)
    cloud.holding, cloud.used[0] = True, (16, 64, 0, 0)
    assert cloud.settle() == awake


def test_firm_minimums_overlap_and_their_hosts_serve_as_spares():
    cloud = Cloud([PLAIN] * 6)
    cloud.firm = [
        AwakeMinimum.of_hosts("three in the zone", cloud.everywhere, 3),
        AwakeMinimum.of_hosts("two in the rack", cloud.mask([3, 4, 5]), 2),
    ]
    assert cloud.settle() == {0, 3, 4}
    assert cloud.cycle().kept == {0: "three in the zone", 3: "two in the rack", 4: "two in the rack"}
    del cloud.firm[0]
    assert cloud.settle() == {3, 4}


def test_a_firm_minimum_wakes_what_there_is_whatever_the_budget():
    cloud = Cloud([PLAIN] * 4, max_wakes_per_hour=0)
    cloud.settle()
    cloud.firm = [AwakeMinimum.of_hosts("the operator's", cloud.mask([1, 2]), 5)]
    assert cloud.cycle().wake == {1: "the operator's", 2: "the operator's"}


def test_a_waking_host_does_not_yet_relieve_one_that_a_firm_minimum_keeps():
    cloud = Cloud([PLAIN] * 3, flavors=())
    cloud.firm = [AwakeMinimum.of_hosts("one", cloud.everywhere, 1)]
    plan = cloud.cycle(awake=cloud.mask([2]), waking=cloud.mask([0]), asleep=cloud.mask([1]))
    assert plan == ({}, {}, {2: "one"})


def test_the_urgent_plan_has_only_the_urgent_wakes():
    cloud = Cloud([PLAIN] * 4)
    cloud.settle()
    cloud.firm = [AwakeMinimum.of_hosts("all", cloud.everywhere, 4)]
    plan = cloud.cycle([Demand("a build failed", cloud.mask([2, 3]), np.array(SMALL, float), 1)])
    assert cloud.urgent_wakes == {2: "a build failed"}
    assert plan.wake == {1: "all", 2: "a build failed", 3: "all"}


def test_bursts_are_listed_by_group_and_hour():
    assert with_bursts(8, 0, 60).planner.bursts() == [
        Burst("zone a", 0, {"VCPU": 8}),
        Burst("zone a", 2, {"VCPU": 60}),
    ]


@pytest.mark.parametrize("next_cycle_s", [3700, 7200])
def test_a_forgotten_burst_does_not_come_back_but_a_new_one_counts(next_cycle_s):
    cloud = with_bursts(8, 60)
    cloud.wake_s = 7200
    cloud.planner.forget_burst("zone a", 1)
    cloud.now_s = next_cycle_s
    cloud.cycle()
    assert cloud.planner.bursts() == [Burst("zone a", 0, {"VCPU": 8})]
    assert cloud.burst_vcpus() == pytest.approx(8)
    cloud.used[1, 0] = 20
    cloud.cycle()
    assert cloud.burst_vcpus() == pytest.approx(20)


def test_forgetting_leaves_other_groups_and_hours_alone():
    peaks = {"aggregate a/b/VCPU": [[5, 4.0], [6, 2.0]], "aggregate a/VCPU": [[5, 1.0]]}
    planner = Planner(AT_ONCE, {"version": 1, "watched_s": 0.0, "bursts": peaks})
    planner.forget_burst("aggregate a/b", 5)
    planner.forget_burst("aggregate a", 7)
    assert planner.bursts() == [Burst("aggregate a", 5, {"VCPU": 1}), Burst("aggregate a/b", 6, {"VCPU": 2})]
