"""Reading the whole cloud: how many calls it takes, and that it agrees with Placement's inventories."""

import itertools
from collections import Counter

import pytest

from nova_green.controller.cloud.objects import Provider
from tests.support.mock_nova import SCHEDULER, MockNova, MockProvider, host_name, inventory

INVENTORIES = "GET /placement/resource_providers/ID/inventories"


def from_inventories(host):
    total, used, largest, cpus = Counter(), Counter(), Counter(), 0
    for provider in host.tree:
        cpus += provider.total("VCPU") + provider.total("PCPU")
        for name, one in provider.inventories.items():
            total[name] += provider.capacity(name)
            used[name] += provider.used[name]
            largest[name] += one["max_unit"]
    return Provider(host.tree[0].uuid, cpus, total, used, largest, frozenset(host.traits(host.tree[0])))


def calls_to_observe(mock, gateway):
    gateway.session.get_token()
    mock.calls.clear()
    assert gateway.observe().providers == {name: from_inventories(host) for name, host in mock.hosts.items()}
    return mock.calls


def fill(host, extra=0):
    root = host.tree[0]
    root.used = Counter({name: root.capacity(name) + extra for name in root.inventories})
    root.generation += 1


@pytest.mark.parametrize(("hosts", "pages"), [(3, 1), (250, 3)])
def test_calls_grow_by_pages(hosts, pages):
    with MockNova(hosts, asleep_share=0.5, page_size=100) as mock:
        assert calls_to_observe(mock, mock.gateway()).total() == 4 + pages


def test_no_choice_of_unmapped_hosts_hides_the_others():
    with MockNova(5, page_size=2) as mock:
        for mapped in itertools.product([True, False], repeat=4):
            for host, is_mapped in zip(mock.hosts.values(), mapped, strict=False):
                host.mapped = is_mapped
            gateway = mock.gateway()
            expected = {host.name for host in mock.hosts.values() if host.mapped}
            assert gateway.observe().providers.keys() == gateway.observe().providers.keys() == expected


def test_an_unmapped_host_costs_one_more_call_in_a_cycle():
    with MockNova(3) as mock:
        mock.hosts[host_name(0)].mapped, gateway = False, mock.gateway()
        gateway.observe()
        mock.calls.clear()
        gateway.observe()
        assert mock.calls["GET /compute/os-hypervisors/detail"] == 2


def test_only_what_nova_does_not_list_costs_a_call_and_only_once():
    with MockNova(7) as mock:
        mixed, dedicated, diskless, with_gpu, custom, other_driver, _ = mock.hosts.values()
        for host in (mixed, dedicated):
            host.tree[0].inventories["PCPU"] = inventory(48)
        del dedicated.tree[0].inventories["VCPU"], diskless.tree[0].inventories["DISK_GB"]
        with_gpu.tree += [MockProvider({"VGPU": inventory(4)}), MockProvider({})]
        custom.tree[0].inventories["CUSTOM_LICENCE"] = inventory(10, max_unit=1)
        other_driver.hypervisor_type = "VMware vCenter Server"
        other_driver.tree[0].inventories["VCPU"] = inventory(256, max_unit=32)
        gateway = mock.gateway()
        assert [calls_to_observe(mock, gateway)[INVENTORIES] for _ in range(2)] == [3, 0]


@pytest.mark.parametrize(("full", "listings"), [(2, 2), (12, 1)])
def test_a_full_host_is_read_again_only_if_it_may_have_changed(full, listings):
    with MockNova(full) as mock:
        for host in mock.hosts.values():
            fill(host)
        gateway, first = mock.gateway(), mock.hosts[host_name(0)]
        unchanged = 4 + 4 + listings  # Nova's four listings, and the four probes
        assert calls_to_observe(mock, gateway).total() == unchanged + 3 * full
        assert calls_to_observe(mock, gateway).total() == unchanged
        fill(first, extra=2)
        assert calls_to_observe(mock, gateway).total() == unchanged + 3
        # A deleted server changes no generation.
        for freed in (1, 8):
            first.tree[0].used.subtract(dict.fromkeys(first.tree[0].used, freed))
            calls_to_observe(mock, gateway)


def test_a_host_of_the_mock_sleeps_and_wakes():
    with MockNova(2, asleep_share=0.5) as mock:
        gateway, name = mock.gateway(), host_name(1)
        snapshot = gateway.observe()
        service, provider = snapshot.services[name], snapshot.providers[name].uuid
        assert snapshot.schedulers == {SCHEDULER} and service.disabled_by_us and not service.up
        assert gateway.occupant(name, provider) == ""
        gateway.session.put(f"{mock.url}/mock/hosts/{name}", json={"up": True})
        gateway.enable(service)
        assert gateway.service(name).up and gateway.service(name).enabled and gateway.is_offered(provider)
        gateway.disable(service)
        assert gateway.service(name).disabled_by_us and not gateway.is_offered(provider)
