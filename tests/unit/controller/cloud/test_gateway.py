"""Every call of the gateway: what it sends, and what it makes of the answer."""

import logging
import re

import pytest
import requests
from oslo_middleware import request_id

from nova_green import rpc
from nova_green.controller.cloud.job_servers import JobServerClient
from nova_green.controller.cloud.objects import (
    DISABLED_TRAIT,
    DRAINING_AGGREGATE,
    Aggregate,
    CloudError,
    Flavor,
    Hypervisor,
    LastMove,
    Migration,
    ServerGroup,
    Service,
)
from nova_green.controller.cloud.servers import ShelveClient
from nova_green.core.records import DISABLED_REASON, OVERHEATED_REASON

NOVA, PLACEMENT = "https://nova.test", "https://placement.test"
SERVICE = Service("id-a", "a", "z", True, True, "", False, "then")
SERVICE_ENTRY = {"id": "id-a", "host": "a", "zone": "z", "state": "up", "status": "enabled"}
SERVICE_ENTRY |= {
    "binary": "nova-compute",
    "disabled_reason": None,
    "forced_down": False,
    "updated_at": "then",
}
IN_A_DEAD_CELL = {"host": "b", "binary": "nova-compute", "status": "UNKNOWN"}
SERVER = {
    "id": "s",
    "flavor": {"original_name": "f", "vcpus": 2, "ram": 512, "disk": 10, "ephemeral": 5, "swap": 1},
    "image": {"id": "i"},
    "created": "1970-01-01T00:01:00Z",
    "status": "ACTIVE",
    "locked": False,
    "metadata": {"key": "the user's secret"},
    "OS-EXT-SRV-ATTR:host": "a",
    "OS-EXT-STS:task_state": None,
}


def sent(mock):
    return [
        (one.method, one.url.removeprefix(NOVA), one.json() if one.body else None)
        for one in mock.request_history
    ]


def urls(mock):
    return [url for _, url, _ in sent(mock)]


def fault(status, message="No."):
    return {"status_code": status, "json": {"someFault": {"code": status, "message": message}}}


def with_next(key, entries, marker):
    link = {"rel": "next", "href": f"https://front-end.test/list?marker={marker}"}
    return {"json": {key: entries, f"{key}_links": [link]}}


def aggregate_entry(number, name, hosts):
    return {"id": number, "name": name, "hosts": hosts, "metadata": {}}


@pytest.fixture
def one_host(requests_mock):
    node = {"id": "p", "service": {"host": "a"}, "hypervisor_type": "QEMU", "hypervisor_version": 9}
    node["cpu_info"] = {"arch": "x86_64", "vendor": "AMD", "features": ["avx"]}
    flavor = {"name": "f", "vcpus": 2, "ram": 512, "disk": 10, "OS-FLV-EXT-DATA:ephemeral": 5}
    summary = {"root_provider_uuid": "p", "resources": {"VCPU": {"capacity": 32, "used": 4}}, "traits": ["T"]}
    for url, body in {
        f"{NOVA}/os-services": {"services": [SERVICE_ENTRY]},
        f"{NOVA}/os-hypervisors/detail": {"hypervisors": [node]},
        f"{NOVA}/os-aggregates": {"aggregates": [aggregate_entry(1, "rack", ["a"])]},
        f"{NOVA}/flavors/detail?is_public=none": {"flavors": [flavor]},
        f"{NOVA}/servers?all_tenants=1&host=a": {"servers": []},
        f"{NOVA}/os-migrations?host=a": {"migrations": []},
        f"{PLACEMENT}/allocation_candidates": {"provider_summaries": {"p": summary}},
        f"{PLACEMENT}/resource_providers/p/inventories": {
            "inventories": {"VCPU": {"total": 8, "max_unit": 8}}
        },
        f"{PLACEMENT}/resource_providers?in_tree=p": {"resource_providers": [{"uuid": "p"}]},
        f"{PLACEMENT}/resource_providers/p/allocations": {"allocations": {}},
    }.items():
        requests_mock.get(url, json=body)


def test_observe(gateway, one_host, requests_mock):
    snapshot = gateway.observe()
    assert snapshot.services == {"a": SERVICE}
    provider = snapshot.providers["a"]
    assert (provider.cpus, provider.total, provider.used, provider.traits) == (
        8,
        {"VCPU": 32},
        {"VCPU": 4},
        {"T"},
    )
    assert snapshot.aggregates == (Aggregate(1, "rack", frozenset("a"), {}),)
    assert snapshot.flavors == (Flavor("f", 2, 512, 15),)
    assert snapshot.hypervisors == {"a": Hypervisor("QEMU", 9, "x86_64 AMD", frozenset(["avx"]))}
    versions = {one.hostname: one.headers["OpenStack-API-Version"] for one in requests_mock.request_history}
    assert versions == {"nova.test": "compute 2.87", "placement.test": "placement 1.36"}


def test_hypervisors_are_not_listed_while_a_cell_is_down(gateway, one_host, requests_mock):
    gateway.observe()
    requests_mock.get(f"{NOVA}/os-services", json={"services": [SERVICE_ENTRY, IN_A_DEAD_CELL]})
    requests_mock.get(f"{NOVA}/os-hypervisors/detail", **fault(500))
    snapshot = gateway.observe()
    assert (snapshot.unreachable, list(snapshot.providers)) == ({"b"}, ["a"])


def test_a_scheduler_is_up_if_any_of_its_records_is(gateway, one_host, requests_mock):
    others = [
        SERVICE_ENTRY | {"binary": f"nova-{binary}", "host": host, "state": state}
        for binary, host, state in [
            ("scheduler", "a", "up"),
            ("scheduler", "a", "down"),
            ("scheduler", "retired", "down"),
            ("conductor", "c", "up"),
        ]
    ]
    requests_mock.get(f"{NOVA}/os-services", json={"services": [SERVICE_ENTRY, *others]})
    snapshot = gateway.observe()
    assert (snapshot.schedulers, snapshot.services, snapshot.unreachable) == ({"a"}, {"a": SERVICE}, set())


def test_services(gateway, requests_mock):
    requests_mock.get(f"{NOVA}/os-services", json={"services": [SERVICE_ENTRY, IN_A_DEAD_CELL]})
    assert gateway.services() == ({"a": SERVICE}, {"b"})
    assert gateway.service("a") == SERVICE
    assert urls(requests_mock) == [
        "/os-services?binary=nova-compute",
        "/os-services?host=a&binary=nova-compute",
    ]
    headers = requests_mock.last_request.headers
    assert (headers["Accept"], headers["X-OpenStack-Nova-API-Version"]) == ("application/json", "2.87")
    with pytest.raises(CloudError, match="Nova does not list b"):
        gateway.service("b")


@pytest.mark.parametrize(
    ("method", "body"),
    [
        ("enable", {"status": "enabled"}),
        ("disable", {"status": "disabled", "disabled_reason": DISABLED_REASON}),
        ("disable_overheated", {"status": "disabled", "disabled_reason": OVERHEATED_REASON}),
    ],
)
def test_changing_a_service(gateway, requests_mock, method, body):
    requests_mock.put(f"{NOVA}/os-services/id-a", [{"json": {"service": SERVICE_ENTRY}}, fault(404)])
    getattr(gateway, method)(SERVICE)
    assert sent(requests_mock) == [("PUT", "/os-services/id-a", body)]
    with pytest.raises(CloudError, match="HTTP 404"):
        getattr(gateway, method)(SERVICE)


def test_is_offered_and_holdings(gateway, requests_mock):
    answers = [{"json": {"traits": traits}} for traits in ([], [DISABLED_TRAIT])]
    requests_mock.get(f"{PLACEMENT}/resource_providers/p/traits", answers)
    assert [gateway.is_offered("p"), gateway.is_offered("p")] == [True, False]
    requests_mock.get(f"{PLACEMENT}/allocations/s", json={"allocations": {"p": {}, "q": {}}})
    assert gateway.holdings("s") == {"p", "q"}


def test_occupant(gateway, one_host, requests_mock):
    assert gateway.occupant("a", "p") == ""
    ended = with_next("migrations", [{"id": 1, "status": "done"}], "its-uuid")
    requests_mock.get(f"{NOVA}/os-migrations?host=a", **ended)
    running = {"migrations": [{"status": "running", "instance_uuid": "m"}]}
    requests_mock.get(f"{NOVA}/os-migrations?host=a&marker=its-uuid", json=running)
    requests_mock.get(f"{NOVA}/servers/m", json={"server": SERVER | {"OS-EXT-STS:task_state": "migrating"}})
    assert gateway.occupant("a", "p") == "migration of server m"
    requests_mock.get(f"{NOVA}/servers?all_tenants=1&host=a", json={"servers": [{"id": "s"}]})
    assert gateway.occupant("a", "p") == "server s"
    requests_mock.get(f"{PLACEMENT}/resource_providers/p/allocations", json={"allocations": {"c": {}}})
    assert gateway.occupant("a", "p") == "allocation of c"
    requests_mock.get(f"{PLACEMENT}/resource_providers?in_tree=p", json={"resource_providers": []})
    with pytest.raises(CloudError, match="Placement does not know a"):
        gateway.occupant("a", "p")


@pytest.mark.parametrize("record", ["accepted", "queued", "running", "pre-migrating", "finished"])
@pytest.mark.parametrize(
    ("status", "task_state", "vetoes"),
    [
        ("ACTIVE", None, False),
        ("SHUTOFF", None, False),
        ("ERROR", None, False),
        ("MIGRATING", "migrating", True),
        ("REBUILD", "rebuilding", True),
        ("VERIFY_RESIZE", None, True),
    ],
)
def test_an_unended_migration_counts_only_while_its_server_moves(
    gateway, one_host, requests_mock, record, status, task_state, vetoes
):
    entry = {"uuid": "u", "status": record, "instance_uuid": "m"}
    requests_mock.get(f"{NOVA}/os-migrations?host=a", json={"migrations": [entry]})
    requests_mock.get(f"{NOVA}/os-migrations?host=a&marker=u", json={"migrations": []})
    server = SERVER | {"status": status, "OS-EXT-STS:task_state": task_state}
    requests_mock.get(f"{NOVA}/servers/m", json={"server": server})
    assert bool(gateway.occupant("a", "p")) == vetoes


def test_a_migration_behind_a_short_page_is_found(gateway, one_host, requests_mock):
    pages = [
        [{"uuid": status, "status": status, "instance_uuid": "m"}] for status in ("confirmed", "running")
    ]
    requests_mock.get(f"{NOVA}/os-migrations?host=a", [{"json": {"migrations": page}} for page in pages])
    requests_mock.get(f"{NOVA}/servers/m", **fault(404))
    assert gateway.occupant("a", "p") == "migration of server m"


@pytest.mark.parametrize("status", ["BUILD", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE"])
def test_servers_behind_a_page_that_lost_a_duplicate_are_found_once(gateway, requests_mock, status):
    twice = SERVER | {"status": status}
    pages = [[twice], [twice, SERVER | {"id": "t"}], []]
    requests_mock.get(f"{NOVA}/servers/detail", [{"json": {"servers": page}} for page in pages])
    assert [server.id for server in gateway.servers()] == ["s", "t"]


def test_a_marker_that_is_ignored_does_not_make_a_listing_endless(gateway, requests_mock):
    requests_mock.get(f"{NOVA}/servers/detail", json={"servers": [SERVER | {"status": "BUILD"}]})
    assert len(gateway.servers()) == 1


def test_servers_come_from_every_page_and_are_not_logged(gateway, requests_mock, caplog):
    caplog.set_level(logging.DEBUG)
    first = with_next("servers", [{"id": "in a dead cell"}, SERVER], "s")
    last = {"json": {"servers": [SERVER | {"id": "t", "image": ""}]}}
    json_type = {"headers": {"Content-Type": "application/json"}}
    requests_mock.get(f"{NOVA}/servers/detail", [first | json_type, last | json_type])
    found = [(one.id, one.flavor.disk_gb, one.created_s) for one in gateway.servers("a")]
    assert found == [("s", 16, 60), ("t", 6, 60)]
    path = "/servers/detail?all_tenants=1&host=a"
    assert urls(requests_mock) == [path, f"{path}&marker=s"]
    assert "secret" not in caplog.text


def test_server(gateway, requests_mock):
    requests_mock.get(f"{NOVA}/servers/s", [{"json": {"server": SERVER}}, fault(404), fault(403)])
    assert gateway.server("s").host == "a"
    assert gateway.server("s") is None
    with pytest.raises(CloudError, match="HTTP 403"):
        gateway.server("s")


def test_a_404_from_keystone_does_not_mean_that_a_server_is_gone(gateway, requests_mock):
    gateway.session.invalidate()
    requests_mock.post("https://keystone.test/v3/auth/tokens", status_code=404)
    with pytest.raises(CloudError):
        gateway.server("s")


def test_server_groups(gateway, requests_mock):
    group = {"policy": "affinity", "members": ["s"]}
    requests_mock.get(
        f"{NOVA}/os-server-groups", [{"json": {"server_groups": [group] * n}} for n in (2, 1, 0)]
    )
    assert gateway.server_groups() == [ServerGroup("affinity", frozenset("s"))] * 3
    path = "/os-server-groups?all_projects=True"
    assert urls(requests_mock) == [path, f"{path}&offset=2", f"{path}&offset=3"]


def test_live_migrations(gateway, requests_mock):
    entry = {"id": 1, "uuid": "m", "status": "running", "dest_compute": "b"}
    requests_mock.get(f"{NOVA}/os-migrations", json={"migrations": [entry]})
    assert gateway.live_migrations("s") == [Migration(1, "m", "running", "b")]
    assert urls(requests_mock) == ["/os-migrations?instance_uuid=s&migration_type=live-migration"]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ({"status_code": 202}, ""),
        *[(fault(status), "No.") for status in (400, 403, 404, 409)],
        ({"status_code": 403, "reason": "Forbidden", "text": "<html>"}, "Forbidden"),
        (fault(409, ""), "Unknown Error"),
    ],
)
def test_live_migrate(gateway, requests_mock, answer, reason):
    requests_mock.post(f"{NOVA}/servers/s/action", **answer)
    assert gateway.live_migrate("s", "b") == reason
    body = {"os-migrateLive": {"host": "b", "block_migration": "auto"}}
    assert sent(requests_mock) == [("POST", "/servers/s/action", body)]


def test_our_migrations_have_request_ids_that_nova_accepts(gateway, requests_mock):
    requests_mock.post(f"{NOVA}/servers/s/action", status_code=202)
    for _ in range(2):
        gateway.live_migrate("s", "b")
    ids = {one.headers[request_id.INBOUND_HEADER] for one in requests_mock.request_history}
    assert len(ids) == 2
    assert all(re.match(request_id.ID_FORMAT, one) and one.startswith(rpc.OWN_REQUEST_PREFIX) for one in ids)


def test_last_move(gateway, requests_mock):
    server = {"json": {"server": SERVER | {"OS-EXT-AZ:availability_zone": "z", "tenant_id": "p"}}}
    requests_mock.get(f"{NOVA}/servers/s", [server, fault(404), server])
    entry = {"migration_type": "evacuation", "status": "error", "dest_compute": "b"}
    answers = [{"json": {"migrations": entries}} for entries in ([entry], [entry], [])]
    requests_mock.get(f"{NOVA}/os-migrations?instance_uuid=s&limit=1", answers)
    move = LastMove("evacuation", "error", "a", "b", Flavor("f", 2, 512, 16), "z", "p")
    assert [gateway.last_move("s") for _ in answers] == [move, None, None]


def test_a_migration_that_may_have_started_is_an_error(gateway, requests_mock):
    requests_mock.post(f"{NOVA}/servers/s/action", **fault(500))
    with pytest.raises(CloudError):
        gateway.live_migrate("s", "b")


def test_mark_draining_creates_the_aggregate(gateway, requests_mock):
    for path in ("/os-aggregates", "/os-aggregates/7/action"):
        requests_mock.post(NOVA + path, json={"aggregate": {"id": 7}})
    gateway.mark_draining({"a"}, None)
    assert sent(requests_mock) == [
        ("POST", "/os-aggregates", {"aggregate": {"name": DRAINING_AGGREGATE, "availability_zone": None}}),
        ("POST", "/os-aggregates/7/action", {"set_metadata": {"metadata": {"green:draining": "true"}}}),
        ("POST", "/os-aggregates/7/action", {"add_host": {"host": "a"}}),
    ]


def test_mark_draining_tolerates_only_a_change_that_was_made_already(gateway, requests_mock):
    aggregate = Aggregate(7, DRAINING_AGGREGATE, frozenset("ab"), {"green:draining": "true"})
    requests_mock.post(f"{NOVA}/os-aggregates/7/action", [fault(404), fault(409)])
    gateway.mark_draining({"b", "c"}, aggregate)
    assert [body for _, _, body in sent(requests_mock)] == [
        {"remove_host": {"host": "a"}},
        {"add_host": {"host": "c"}},
    ]
    with pytest.raises(CloudError, match="HTTP 409"):
        gateway.mark_draining({"b"}, aggregate)


def test_remove_draining_aggregate(gateway, requests_mock):
    rack, ours = aggregate_entry(1, "rack", ["a"]), aggregate_entry(7, DRAINING_AGGREGATE, ["a"])
    requests_mock.get(
        f"{NOVA}/os-aggregates", [{"json": {"aggregates": one}} for one in ([rack, ours], [rack])]
    )
    requests_mock.post(f"{NOVA}/os-aggregates/7/action", json={"aggregate": ours})
    requests_mock.delete(f"{NOVA}/os-aggregates/7")
    assert gateway.remove_draining_aggregate()
    assert sent(requests_mock)[1:] == [
        ("POST", "/os-aggregates/7/action", {"remove_host": {"host": "a"}}),
        ("DELETE", "/os-aggregates/7", None),
    ]
    assert not gateway.remove_draining_aggregate()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (
            fault(503, "Not\nnow.") | {"headers": {"X-Compute-Request-Id": "r"}},
            "Not now. (HTTP 503) (Request-ID: r)",
        ),
        ({"status_code": 500, "json": {"message": "Broken."}}, "Broken. (HTTP 500)"),
        ({"text": "<html>"}, "an answer that is not Nova's"),
        ({"json": {}}, "an answer that is not Nova's"),
        ({"exc": requests.exceptions.ConnectTimeout}, "timed out"),
    ],
)
def test_every_failure_is_a_cloud_error(gateway, requests_mock, answer, message):
    requests_mock.get(f"{NOVA}/os-services", **answer)
    with pytest.raises(CloudError) as caught:
        gateway.services()
    assert message in str(caught.value)


def test_an_error_about_a_users_server_does_not_quote_nova(gateway, requests_mock):
    requests_mock.delete(f"{NOVA}/servers/s", [fault(404), fault(500, "secret")])
    JobServerClient(gateway).delete("s")
    with pytest.raises(CloudError, match=r"^Nova answered DELETE /servers/s with HTTP 500$"):
        JobServerClient(gateway).delete("s")


def test_the_last_shelve_is_sought_on_every_page(gateway, requests_mock):
    pages = [[{"action": name, "request_id": f"r-{name}", "user_id": "u"}] for name in ("stop", "shelve")]
    path = "/servers/s/os-instance-actions"
    requests_mock.get(NOVA + path, [{"json": {"instanceActions": page}} for page in (*pages, [])])
    assert ShelveClient(gateway).last_shelve("s") == ("r-shelve", "u")
    assert urls(requests_mock) == [path, f"{path}?marker=r-stop"]
    assert ShelveClient(gateway).last_shelve("s") == ("", "")
