"""The ironic driver against a real Ironic and simulated BMCs. No other part of the cloud runs."""

import contextlib
import json
import sqlite3
import types
import uuid

import pytest

from nova_green.cli.main import main
from nova_green.drivers.power import BmcError, Identity
from nova_green.drivers.power.common import Deadline
from nova_green.drivers.power.inventory import load_inventory
from nova_green.drivers.power.ironic import IronicBmc
from nova_green.drivers.power.ironic_api import shared_login
from tests.cloud.harness.bmc import ipmi_bmc, redfish_bmc
from tests.cloud.harness.clients import User
from tests.cloud.harness.ironic import USER, driver_info, running_ironic
from tests.cloud.harness.machine import Machine
from tests.cloud.harness.openstack import REGION, OpenStack
from tests.cloud.harness.processes import Process, wait_until
from tests.cloud.harness.site import Site, merged

pytestmark = [pytest.mark.timeout(300), pytest.mark.neighbours]

# With no power sync, a record stays as stale as a test makes it.
NO_SYNC = {"conductor": {"sync_power_state_interval": 0, "node_locked_retry_attempts": 1}}


class Server(Machine):
    """Its operating system is `sleep`."""

    def __init__(self, site, name, make_bmc):
        super().__init__(site.state, name)
        self.uuid, self.serial = str(uuid.uuid4()), f"SN-{name}"
        site.write(f"hosts/{name}/dmi/product_uuid", self.uuid)
        site.write(f"hosts/{name}/dmi/product_serial", self.serial)
        for key, value in {"model": {"sleep_w": 8}, "guests": [], "power_w": 100, "inlet_c": 22}.items():
            self.write(key, value)
        self.system = Process(site.state, name)
        self.boot()
        self.bmc = make_bmc(site, self)
        self.bmc.service.spawn()

    def boot(self, ignores_button=False):
        self.system.kill()
        self.system.define("env", *["--ignore-signal=TERM"] * ignores_button, "sleep", "3600").spawn()
        (self.directory / "power.log").write_text("")

    @property
    def switches(self):
        return [record["action"] for record in self.power_log()]


@pytest.fixture(scope="module")
def site():
    with contextlib.closing(Site()) as site:
        yield site


@pytest.fixture(scope="module")
def servers(site):
    kinds = {"red": redfish_bmc, "other": redfish_bmc, "old": ipmi_bmc}
    servers = {name: Server(site, name, make_bmc) for name, make_bmc in kinds.items()}
    for server in servers.values():
        server.bmc.service.wait_ready()
    return servers


@pytest.fixture(scope="module")
def running(site, servers):
    with running_ironic(site, list(servers.values()), NO_SYNC) as ironic:
        yield ironic


def record(ironic, name, **columns):
    """Put a node in a state that only a deployment, a fault or another conductor would give it."""
    with contextlib.closing(sqlite3.connect(ironic.database, timeout=30)) as database, database:
        changes = ", ".join(f"{column} = ?" for column in columns)
        database.execute(f"UPDATE nodes SET {changes} WHERE name = ?", [*columns.values(), name])


@pytest.fixture
def reset(running, servers):
    """Every server is on, and its node is active."""
    clear = dict.fromkeys(("fault", "last_error", "reservation", "target_power_state"))
    for name, server in servers.items():
        server.boot()
        record(running, name, provision_state="active", power_state="power on", maintenance=False, **clear)
    return running


@pytest.fixture
def ironic(reset):
    if reset.config != NO_SYNC:
        reset.start(NO_SYNC)
    return reset


def driver(ironic, node, **keys):
    login = {"auth": "http_basic", "username": USER, "password": ironic.password_file.read_text}
    return IronicBmc(node=node, address=ironic.url, **login | keys)


@contextlib.contextmanager
def pointed(ironic, server, info):
    def point(value):
        ironic.call("PATCH", f"/nodes/{server.name}", [{"op": "add", "path": "/driver_info", "value": value}])

    point(info)
    try:
        yield
    finally:
        point(driver_info(server))


@pytest.mark.parametrize("name", ["red", "old"])
def test_a_host_stops_softly_and_starts_and_ironic_records_both(ironic, servers, name):
    bmc = load_inventory(ironic.write_inventory("plain"))[name]
    assert bmc.is_on()
    bmc.shut_down()
    wait_until(lambda: not bmc.is_on(), "the shutdown")
    assert not servers[name].is_on and ironic.power_state(name) == "power off"
    bmc.power_on()
    assert servers[name].is_on and ironic.power_state(name) == "power on"
    assert servers[name].switches == ["soft", "on"]


def test_a_wake_during_a_shutdown_follows_it(ironic, servers):
    bmc = driver(ironic, "red")
    bmc.shut_down()
    bmc.power_on()
    assert servers["red"].is_on and servers["red"].switches == ["soft", "on"]


def test_a_stale_record_skips_no_wake_and_a_running_host_is_left_alone(ironic, servers):
    bmc = driver(ironic, "red")
    bmc.power_on()
    assert servers["red"].switches == []
    servers["red"].system.kill()
    assert ironic.power_state("red") == "power on"
    bmc.power_on()
    assert servers["red"].is_on


def test_a_host_that_ignores_the_shutdown_is_not_cut_off(ironic, servers):
    servers["red"].boot(ignores_button=True)
    bmc = driver(ironic, "red", shutdown_timeout_s=1)
    bmc.shut_down()
    assert "soft power off" in ironic.settled("red")["last_error"]
    assert bmc.is_on() and servers["red"].is_on and servers["red"].switches == ["soft"]


def test_a_power_on_that_fails_after_ironic_accepted_it_is_reported(ironic, servers):
    with pointed(
        ironic, servers["red"], driver_info(servers["red"]) | {"redfish_system_id": "/redfish/v1/No"}
    ):
        with pytest.raises(BmcError, match="could not switch it on"):
            driver(ironic, "red").power_on()
        ironic.settled("red")


def test_a_locked_node_is_tried_again_and_judged_again(ironic, servers, monkeypatch):
    def while_waiting(**columns):
        record(ironic, "red", reservation="another-conductor")
        monkeypatch.setattr(
            "nova_green.drivers.power.ironic._pause",
            lambda *_: record(ironic, "red", reservation=None, **columns),
        )

    while_waiting(provision_state="rescue")
    with pytest.raises(BmcError, match="'rescue'"):
        driver(ironic, "red").shut_down()
    assert servers["red"].switches == []
    record(ironic, "red", provision_state="active")
    while_waiting()
    driver(ironic, "red").shut_down()
    assert ironic.settled("red")["power_state"] == "power off"


@pytest.mark.parametrize(
    "columns, words",
    [
        ({"maintenance": True}, "maintenance"),
        ({"provision_state": "wait call-back"}, "wait call-back"),
        ({"provision_state": "rescue"}, "rescue"),
    ],
)
def test_a_node_that_someone_else_uses_is_not_switched(ironic, servers, columns, words):
    record(ironic, "red", **columns)
    bmc = driver(ironic, "red")
    for call in (bmc.identity, bmc.shut_down, bmc.power_on):
        with pytest.raises(BmcError, match=words):
            call()
    assert ironic.settled("red") and servers["red"].switches == []


def test_maintenance_that_ironic_set_for_a_silent_bmc_delays_no_wake(ironic, servers):
    servers["red"].system.kill()
    record(ironic, "red", maintenance=True, fault="power failure")
    bmc = driver(ironic, "red")
    with pytest.raises(BmcError, match="does not follow its power"):
        bmc.is_on()
    bmc.power_on()
    assert servers["red"].is_on


def test_a_switch_that_a_dead_conductor_left_unfinished_delays_no_wake(ironic, servers):
    servers["red"].system.kill()
    record(ironic, "red", target_power_state="power off")
    driver(ironic, "red").power_on()
    assert servers["red"].is_on


def test_the_identity_is_that_of_the_bmc_to_which_the_node_now_leads(ironic, servers):
    red, other = servers["red"], servers["other"]
    assert load_inventory(ironic.write_inventory("swap", red=other, other=red))["red"].identity().uuids == (
        other.uuid,
    )
    bmc = driver(ironic, "red")
    assert bmc.identity() == Identity((red.uuid,))
    with pointed(ironic, red, driver_info(other)):
        with pytest.raises(BmcError, match="another BMC"):
            bmc.shut_down()
        assert bmc.identity() == Identity((other.uuid,))
    assert other.switches == []


def test_ipmi_shows_no_identity_and_what_is_vouched_for_changes_with_the_nodes_bmc(ironic, servers):
    bmc, old = driver(ironic, "old"), servers["old"]
    assert bmc.identity() == Identity()
    vouched = bmc.endpoint
    with pointed(ironic, old, driver_info(old) | {"ipmi_port": servers["red"].bmc.port}):
        bmc.identity()
        assert bmc.endpoint not in (vouched, None)
    bmc.identity()
    assert bmc.endpoint == vouched


def test_a_wrong_password_and_a_wrong_node_are_named(ironic):
    with pytest.raises(BmcError, match="HTTP 401: check the login"):
        driver(ironic, "red", password=lambda: "wrong").is_on()
    with pytest.raises(BmcError, match="HTTP 401"):
        driver(ironic, "red", auth="noauth").is_on()
    with pytest.raises(BmcError, match="Node nobody could not be found"):
        driver(ironic, "nobody").is_on()


def test_a_cloud_as_bifrost_writes_it(ironic, site):
    auth = f"{{username: {USER}, password: '{site.password}'}}"
    text = f"clouds:\n  bifrost:\n    auth_type: http_basic\n    endpoint: {ironic.url}\n    auth: {auth}\n"
    assert IronicBmc(node="red", cloud="bifrost", clouds_file=site.write("etc/clouds.yaml", text)).is_on()


def imported(path, *flags):
    assert main(["inventory", "import", "--no-nova", f"--output={path}", *flags]) == 0
    return load_inventory(path)


def test_an_imported_inventory_reaches_each_node(ironic, servers, site, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("nova_green.drivers.power.importing.from_ironic.PAGE_SIZE", 2)
    record(ironic, "other", provision_state="available")
    login = f"--username={USER}", f"--password-file={ironic.password_file}"
    bmcs = imported(tmp_path / "out.toml", f"--from-ironic={ironic.url}/v1/", *login)
    assert list(bmcs) == ["old", "red"] and "'available'" in capsys.readouterr().out
    assert bmcs["red"].identity() == Identity((servers["red"].uuid,))
    assert site.password not in (tmp_path / "out.toml").read_text()


@pytest.mark.long
def test_the_power_sync_undoes_a_direct_switch_and_none_of_ours(reset, servers):
    ironic = reset
    red, other = servers["red"], servers["other"]
    ironic.start({"conductor": {"sync_power_state_interval": 1}})
    driver(ironic, "red").shut_down()
    wait_until(lambda: ironic.power_state(red) == "power off", "the shutdown")
    # The second time shows that a whole round of the sync has begun and ended since.
    for _ in range(2):
        other.system.kill()
        wait_until(lambda: other.is_on, "Ironic to force the power back")
        ironic.settled(other)
    assert not red.is_on and red.switches == ["soft"]


@pytest.mark.long
def test_an_ironic_with_no_authentication(reset, servers, tmp_path):
    reset.start(merged(NO_SYNC, {"DEFAULT": {"auth_strategy": "noauth"}}))
    bmc = imported(tmp_path / "out.toml", f"--from-ironic={reset.url}")["red"]
    bmc.shut_down()
    bmc.power_on()
    assert servers["red"].is_on and servers["red"].switches == ["soft", "on"]


@pytest.mark.long
def test_keystone_gives_the_address_and_a_new_token_for_a_revoked_one(reset, servers, site, tmp_path):
    ironic = reset
    databases = types.SimpleNamespace(url=lambda name: f"sqlite:///{site.state}/{name}.sqlite")
    openstack = OpenStack(site, None, databases, None)
    openstack.start_keystone()
    keystone = User(openstack.credentials()).keystone
    service = keystone.post("/services", json={"service": {"type": "baremetal"}}).json()["service"]
    endpoint = {"service_id": service["id"], "interface": "public", "region_id": REGION, "url": ironic.url}
    keystone.post("/endpoints", json={"endpoint": endpoint})
    auth = {key: value for key, value in openstack.credentials().items() if not key.startswith("project")}
    clouds = site.write(
        "etc/keystone.yaml", json.dumps({"clouds": {"ours": {"auth": auth | {"system_scope": "all"}}}})
    )
    uncached = {"keystone_authtoken": {"token_cache_time": -1}, "DEFAULT": {"auth_strategy": "keystone"}}
    ironic.start(merged(NO_SYNC, openstack.authtoken_config, uncached))
    bmc = imported(tmp_path / "out.toml", "--from-ironic=ours", f"--clouds-file={clouds}")["red"]
    assert bmc.identity() == Identity((servers["red"].uuid,))
    token = shared_login("ours", clouds).prepare(Deadline(30))[1]["headers"]["X-Auth-Token"]
    keystone.delete("/auth/tokens", headers={"X-Subject-Token": token})
    servers["red"].system.kill()
    bmc.power_on()
    assert servers["red"].is_on
    assert shared_login("ours", clouds).prepare(Deadline(30))[1]["headers"]["X-Auth-Token"] != token
