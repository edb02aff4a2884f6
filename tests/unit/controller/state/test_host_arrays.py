"""From Nova's flavors and aggregates to the spare hosts that they need."""

import numpy as np
import pytest

from nova_green.controller.cloud.objects import Aggregate, Flavor, Provider, Service, Snapshot
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.core.flavors import needs_of, tie_to_host
from nova_green.core.sleep.headroom import Capacity, Demand, Group, split_by_resources
from nova_green.core.sleep.planner import Fleet, Planner, Situation
from nova_green.core.sleep.settings import ActivationSettings

PLAIN = {"VCPU": 256, "MEMORY_MB": 262_144, "DISK_GB": 500}
HOSTS = {
    "a-plain": (PLAIN, []),
    "b-plain": (PLAIN, []),
    "gpu": (PLAIN | {"VGPU": 4}, []),
    "large": (PLAIN | {"VCPU": 512}, []),
    "licensed": (PLAIN, ["CUSTOM_WINDOWS"]),
    "pinned": ({"PCPU": 64, "MEMORY_MB": 262_144, "DISK_GB": 500}, []),
    "ssd": (PLAIN, []),
}


def arrays_of(*flavors, aggregates=(), used=()):
    providers = {}
    for name, (total, traits) in HOSTS.items():
        cpus = total.get("PCPU") or total["VCPU"] // 4
        largest = total | ({"VCPU": cpus} if "VCPU" in total else {})
        providers[name] = Provider(
            name, cpus, total, {"VCPU": 4 * (name in used)}, largest, frozenset(traits)
        )
    services = {name: Service(name, name, "nova", True, True) for name in HOSTS}
    return HostArrays(Snapshot(services, providers, aggregates, flavors), {}, {})


def awake_for(*flavors, aggregates=(), used=()):
    """The hosts that an empty cloud keeps on. With no curves, ties go to the first name."""
    layout = arrays_of(*flavors, aggregates=aggregates, used=used)
    every, long_s = np.ones(len(HOSTS), bool), np.full(len(HOSTS), 1e6)
    fleet = Fleet(layout.capacity, np.ones(len(HOSTS)), every, ~every, ~every, ~every, every, long_s, long_s)
    planner, situation = (
        Planner(ActivationSettings(warm_up_s=0, evacuation_reserve=False)),
        Situation(0, 300, 0, 0),
    )
    plan = planner.plan(fleet, planner.demands(fleet, layout.groups, layout.shapes(), situation), situation)
    return {name for index, name in enumerate(layout.names) if index not in plan.sleep}


@pytest.mark.parametrize(
    ("vcpus", "extra_specs", "expected"),
    [
        (4, {"resources:VGPU": "1"}, {"gpu"}),
        (4, {"hw:cpu_policy": "dedicated"}, {"pinned"}),
        (4, {"trait:CUSTOM_WINDOWS": "required"}, {"licensed"}),
        (4, {"resources:CUSTOM_FPGA": "1"}, set()),
        # Overcommit gives the others 256 vCPUs, but no server may have more than a host's real CPUs.
        (96, {}, {"large"}),
    ],
)
def test_a_flavor_keeps_a_host_that_can_take_it(vcpus, extra_specs, expected):
    assert awake_for(Flavor("f", vcpus, 4096, 10, extra_specs)) == expected


def test_a_flavor_tied_to_an_aggregate():
    ssd = Aggregate(1, "ssd", frozenset(["ssd"]), {"disk": "nvme, ssd"})
    flavor = Flavor("f", 4, 4096, 10, {"aggregate_instance_extra_specs:disk": "ssd"})
    assert awake_for(flavor, aggregates=(ssd,)) == {"ssd"}


@pytest.mark.parametrize(
    ("metadata", "kept"), [({}, True), ({"tenant": "x"}, True), ({"green:managed": "true"}, False)]
)
def test_an_aggregate_has_its_own_spare_unless_it_is_only_ours(metadata, kept):
    aggregate = Aggregate(1, "some", frozenset(["ssd"]), metadata)
    assert ("ssd" in awake_for(Flavor("f", 4, 4096), aggregates=(aggregate,))) == kept


def test_a_pci_flavor_keeps_an_empty_host_in_each_group():
    cards = Aggregate(1, "cards", frozenset(["licensed", "ssd"]), {})
    flavor = Flavor("f", 4, 4096, 10, {"pci_passthrough:alias": "a100:1"})
    assert "ssd" in awake_for(flavor, aggregates=(cards,), used=["licensed"])


def test_a_host_group_keeps_its_name_when_other_hosts_gain_a_resource():
    total, every = np.array([[8.0, 0, 0], [8, 1, 0], [0, 0, 8]]), np.ones(3, bool)
    pools = split_by_resources(
        Capacity(("VCPU", "VGPU", "PCPU"), total, total, total), [Group("zone a", every)]
    )
    assert {pool.name for pool in pools} == {
        "zone a",
        "zone a (with VGPU)",
        "zone a (without VCPU, with PCPU)",
    }


def test_a_flavor_too_large_for_any_disk_may_still_boot_from_a_volume():
    assert awake_for(Flavor("f", 96, 4096, 9000)) == {"large"}


def test_extra_specs_replace_or_add_resources():
    specs = {"resources:VCPU": "0", "resources:CUSTOM_A": "1", "resources1:VGPU": "1", "resources2:VGPU": "2"}
    assert needs_of(4, 512, 0, specs).resources == {"MEMORY_MB": 512, "CUSTOM_A": 1, "VGPU": 3}


@pytest.mark.parametrize(
    ("extra_specs", "tie"),
    [({"resources:VGPU": "1"}, "VGPU"), ({"hw:mem_encryption": "False", "hw:cpu_policy": "dedicated"}, "")],
)
def test_what_ties_a_server_to_its_host(extra_specs, tie):
    assert tie_to_host(extra_specs) == tie


@pytest.mark.parametrize(("off_s", "woken"), [(299, []), (300, [1])])
def test_while_some_capacity_is_left_a_spare_waits_for_its_rest(off_s, woken):
    total, awake = np.full((2, 1), 8.0), np.array([True, False])
    capacity, none, times_s = (
        Capacity(("VCPU",), total, 0 * total, total),
        np.zeros(2, bool),
        np.full(2, off_s),
    )
    fleet = Fleet(capacity, np.ones(2), awake, none, ~awake, none, ~none, times_s, times_s)
    room = Demand("burst", ~none, np.array([4.0]), 3)
    assert list(Planner(ActivationSettings()).plan(fleet, [room], Situation(0, 300, 0, 0)).wake) == woken


def aggregate(metadata, name="some", hosts=("a-plain",)):
    return Aggregate(1, name, frozenset(hosts), metadata)


PROJECTS = aggregate({"filter_tenant_id": "p1, p2", "filter_tenant_id_more": "p3"})
LICENSED = aggregate({"trait:CUSTOM_WINDOWS": "required"})
LEASED = aggregate({"blazar:owner": "p1", "p2": "blazar:project", "availability_zone": "blazar_1"})
FREE_HOSTS = aggregate({}, "freepool")


@pytest.mark.parametrize("isolating", [PROJECTS, LICENSED, LEASED, FREE_HOSTS])
def test_an_isolated_host_is_no_spare_for_the_others(isolating):
    flavor = Flavor("f", 4, 4096)
    assert awake_for(flavor, aggregates=(isolating,)) - awake_for(flavor) == {"b-plain"}


@pytest.mark.parametrize(
    ("aggregates", "extra_specs", "project", "is_open"),
    [
        ([aggregate({"ssd": "true", "trait:CUSTOM_A": "forbidden"})], {}, "p1", True),
        ([PROJECTS], {}, "p2", True),
        ([PROJECTS], {}, "p3", True),
        ([PROJECTS], {}, "p4", False),
        ([PROJECTS], {}, None, False),
        ([PROJECTS, aggregate({"filter_tenant_id": "p4"})], {}, "p4", True),
        ([LICENSED], {}, "p1", False),
        ([LICENSED], {"trait:CUSTOM_WINDOWS": "required"}, None, True),
        ([LICENSED, PROJECTS], {"trait:CUSTOM_WINDOWS": "required"}, "p4", False),
        ([LEASED], {}, "p1", True),
        ([LEASED], {}, "p2", True),
        ([LEASED], {}, "p3", False),
        ([aggregate({"availability_zone": "blazar_1"})], {}, None, False),
        ([FREE_HOSTS], {}, "p1", False),
        ([FREE_HOSTS], {"blazar:preemptible": "True"}, "p1", True),
        ([FREE_HOSTS], {"aggregate_instance_extra_specs:reservation": "r"}, "p1", True),
    ],
)
def test_which_requests_an_isolated_host_is_open_to(aggregates, extra_specs, project, is_open):
    hosts = arrays_of(aggregates=aggregates).open_to(Flavor("f", 4, 4096, 0, extra_specs), project)
    assert hosts.tolist() == [is_open] + [True] * 6


def test_a_minimum_of_awake_hosts_comes_from_metadata_and_a_bad_one_is_logged_once(caplog):
    values = {"good": " 2", "none": "0", "negative": "-1", "words": "two"}
    aggregates = [aggregate({"green:min_awake_hosts": value}, name) for name, value in values.items()]
    for _ in range(2):
        [(group, count)] = arrays_of(aggregates=aggregates).min_awake
        assert (group.name, group.hosts.sum(), count) == ("aggregate good", 1, 2)
    assert [record.args[1] for record in caplog.records] == ["negative", "words"]
