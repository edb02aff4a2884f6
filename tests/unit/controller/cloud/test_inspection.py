"""What the gateway learns of a server from Neutron, Cinder and Glance."""

from collections import Counter

import pytest
import requests

from nova_green.controller.cloud.gateway import Gateway
from nova_green.core.flavors import needs_of
from tests.unit.controller.cloud.test_gateway import NOVA, SERVER

NEUTRON, CINDER, GLANCE = "https://neutron.test", "https://cinder.test/v3", "https://glance.test"
ADDRESSES = {"addresses": {"net": [{"addr": "192.0.2.1"}]}}
VOLUMES = {"os-extended-volumes:volumes_attached": [{"id": "v"}]}
SILENCES = [{"status_code": 503}, {"status_code": 403}, {"json": {}}, {"exc": requests.ConnectTimeout}]


@pytest.fixture
def full(log_in, requests_mock):
    requests_mock.get(f"{NEUTRON}/v2.0/ports", json={"ports": []})
    return Gateway(log_in({"network": NEUTRON, "volumev3": CINDER, "image": GLANCE}), "internal", None)


@pytest.fixture
def read(requests_mock):
    """The server with these fields, having checked that a listing and a single read agree on it."""

    def read(gateway, fields):
        entry = SERVER | {"image": {"id": "i", "properties": {}}} | fields
        requests_mock.get(f"{NOVA}/servers/detail", json={"servers": [entry]})
        requests_mock.get(f"{NOVA}/servers/s", json={"server": entry})
        server = gateway.server("s")
        assert gateway.servers() == [server]
        return server

    return read


def port(name, vnic_type, server="s"):
    return {"id": name, "device_id": server, "binding:vnic_type": vnic_type}


def cpus(server):
    flavor = server.flavor
    needs = needs_of(flavor.vcpus, 0, 0, flavor.extra_specs)
    return needs.resources


@pytest.mark.parametrize(
    "vnic_type",
    [
        "direct",
        "direct-physical",
        "vdpa",
        "remote-managed",
        "accelerator-direct",
        "accelerator-direct-physical",
        "new",
    ],
)
def test_a_port_that_is_passed_through_ties_its_server(full, read, requests_mock, vnic_type):
    assert not read(full, {}).tie
    requests_mock.get(
        f"{NEUTRON}/v2.0/ports?device_id=s", json={"ports": [port("p", "normal"), port("q", vnic_type)]}
    )
    assert f"its port q has the type {vnic_type}," in read(full, {}).tie


@pytest.mark.parametrize("vnic_type", ["normal", "macvtap", "virtio-forwarder"])
def test_a_virtual_port_does_not(full, read, requests_mock, vnic_type):
    requests_mock.get(
        f"{NEUTRON}/v2.0/ports", json={"ports": [port("p", vnic_type), port("q", "direct", "t")]}
    )
    assert not read(full, ADDRESSES).tie


@pytest.mark.parametrize("answer", SILENCES)
def test_a_silent_neutron_is_doubt_and_is_logged_once(full, read, requests_mock, caplog, answer):
    requests_mock.get(f"{NEUTRON}/v2.0/ports", **answer)
    assert "Neutron does not answer" in read(full, {}).tie
    assert caplog.text.count("Neutron gives no answer") == 1


def test_so_is_a_neutron_on_another_interface(full, read):
    catalogue = full.session.auth.get_access(full.session).service_catalog.catalog
    next(one for one in catalogue if one["type"] == "network")["endpoints"][0]["interface"] = "public"
    assert "Neutron does not answer" in read(full, {}).tie


def test_so_is_an_address_without_a_port(full, read):
    assert "Neutron shows no port" in read(full, ADDRESSES).tie


def test_a_cloud_needs_only_the_services_that_its_servers_use(gateway, read):
    assert not read(gateway, {"image": {"id": "i"}}).tie
    assert "Cinder does not answer" in read(gateway, VOLUMES).tie
    assert "Neutron shows no port" in read(gateway, ADDRESSES).tie


@pytest.mark.parametrize(
    ("answer", "tie"),
    [
        ({"json": {"volume": {"id": "v", "encrypted": True}}}, "its volume v is encrypted"),
        ({"status_code": 404}, "Cinder does not show it"),
        *[(answer, "Cinder does not answer") for answer in SILENCES],
    ],
)
def test_only_a_volume_that_is_known_to_be_plain_may_move(full, read, requests_mock, answer, tie):
    requests_mock.get(f"{CINDER}/volumes/v", json={"volume": {"id": "v", "encrypted": False}})
    assert not read(full, VOLUMES).tie
    requests_mock.get(f"{CINDER}/volumes/v", **answer)
    assert tie in read(full, VOLUMES).tie
    assert not read(full, {}).tie


@pytest.mark.parametrize("source", ["nova", "glance", "hidden in glance", "cinder"])
def test_the_properties_of_the_image_are_found(full, read, requests_mock, source):
    properties = {"hw_cpu_policy": "dedicated", "hw_tpm_version": "2.0"}
    fields = {"image": {"id": "i", "properties": properties}}
    if "glance" in source:
        fields = {"image": {"id": "i"}}
        requests_mock.get(f"{GLANCE}/v2/images", json={"images": []})
        query = f"id=in:i&visibility=all&os_hidden={'hidden' in source}"
        requests_mock.get(f"{GLANCE}/v2/images?{query}", json={"images": [{"id": "i", **properties}]})
    if source == "cinder":
        fields = VOLUMES | {"image": "", "OS-EXT-SRV-ATTR:root_device_name": "/dev/vda"}
        volume = {"id": "v", "encrypted": False, "volume_image_metadata": properties}
        volume["attachments"] = [{"server_id": "s", "device": "/dev/vda"}]
        requests_mock.get(f"{CINDER}/volumes/v", json={"volume": volume})
        assert not read(full, fields | {"OS-EXT-SRV-ATTR:root_device_name": "/dev/vdb"}).tie
    server = read(full, fields)
    assert (server.tie, cpus(server)) == ("its image has hw_tpm_version", {"PCPU": 2})


def test_an_older_nova_is_asked_only_once_for_what_it_cannot_show(gateway, requests_mock):
    requests_mock.get(f"{NOVA}/servers/s", [{"status_code": 406}, {"json": {"server": SERVER}}])
    assert gateway.server("s") == gateway.server("s")
    versions = [one.headers["OpenStack-API-Version"] for one in requests_mock.request_history]
    assert versions == ["compute 2.98", "compute 2.87", "compute 2.87"]


def test_calls_grow_by_pages_and_not_by_servers(full, requests_mock):
    names = [f"s{number}" for number in range(1200)]
    servers = [
        SERVER | {"id": name, "os-extended-volumes:volumes_attached": [{"id": name}]} for name in names
    ]
    requests_mock.get(f"{NOVA}/servers/detail", json={"servers": servers})
    first = {"ports": [port(name, "normal", name) for name in names[:1000]]}
    first["ports_links"] = [{"rel": "next", "href": f"{NEUTRON}/v2.0/ports?marker=s999"}]
    requests_mock.get(f"{NEUTRON}/v2.0/ports?limit=1000", json=first)
    requests_mock.get(f"{NEUTRON}/v2.0/ports?marker=s999", json={"ports": [port("p", "direct", "s1100")]})
    volumes = [{"id": name, "encrypted": name == "s7"} for name in names]
    requests_mock.get(f"{CINDER}/volumes/detail?all_tenants=1", json={"volumes": volumes})
    requests_mock.get(f"{GLANCE}/v2/images", json={"images": [{"id": "i"}]})
    assert [server.id for server in full.servers() if server.tie] == ["s7", "s1100"]
    calls = Counter(one.hostname for one in requests_mock.request_history)
    assert calls == {"nova.test": 1, "neutron.test": 2, "cinder.test": 1, "glance.test": 1}
