"""A real Ironic in front of the simulated BMCs: one service, with SQLite and no message broker.

Its power sync runs every minute, as by default, and cuts off a machine that was started behind its back.
Through Ironic only a Redfish BMC shows an identity. A host with an IPMI BMC needs `host vouch`.
"""

import contextlib
import json

import bcrypt
import requests

from tests.cloud.harness.openstack import answers
from tests.cloud.harness.processes import LOOPBACK, wait_until
from tests.cloud.harness.site import BIN, program

USER = "nova-green"
UNUSED_INTERFACES = ("bios", "console", "firmware", "inspect", "raid", "rescue", "vendor")


@contextlib.contextmanager
def running_ironic(site, machines, config=None):
    """The machines' BMCs must be running. Each gets a manageable node with its own name."""
    ironic = Ironic(site)
    try:
        for machine in machines:
            if machine.bmc.protocol == "redfish":
                _list_no_drives(site, machine)
        ironic.start(config)
        ironic.enrol(machines)
        yield ironic
    finally:
        ironic.close()


def _list_no_drives(site, machine):
    """Unless it is told of them, the emulator answers 500 for its drives, and Ironic retries for 30 s."""
    folder, bmc = f"hosts/{machine.name}", machine.bmc
    config = site.write(f"{folder}/emulator.conf", f"SUSHY_EMULATOR_STORAGE = { {machine.uuid: []} }\n")
    argv = program("redfish", site.state, machine.name, str(bmc.port), site.state / folder / "htpasswd")
    bmc.service.define(*argv, env={"SUSHY_EMULATOR_CONFIG": config}).restart()


def driver_info(machine):
    bmc = machine.bmc
    if bmc.protocol == "redfish":
        info = {"address": bmc.url, "system_id": f"/redfish/v1/Systems/{machine.uuid}", "auth_type": "basic"}
    else:
        info = {"address": bmc.address, "port": bmc.port, "cipher_suite": "3"}
    info |= {"username": bmc.username, "password": bmc.password}
    return {f"{bmc.protocol}_{key}": value for key, value in info.items()}


class Ironic:
    """A `host` is a machine or its name."""

    def __init__(self, site):
        self._site, self._port = site, site.port()
        self.url = f"http://{LOOPBACK}:{self._port}"
        self.config = None
        self.nodes = {}  # the UUID of each host's node
        self._name = f"ironic-{self._port}"
        self.database = site.state / f"{self._name}.sqlite"
        self.password_file = site.write("etc/ironic-password", site.password)
        argv = (BIN / "ironic", "--config-file", site.state / f"etc/{self._name}.conf")
        self.service = site.service(self._name, *argv, ready=lambda: answers(self.url))

    def start(self, config=None):
        """Afresh, with `config` on top. The nodes are kept."""
        self.config = config
        path = self._site.write_config(self._name, self._config(), config or {})
        if not self.database.exists():
            self._site.run("ironic-dbsync", BIN / "ironic-dbsync", "--config-file", path, "create_schema")
        self.service.restart()

    def close(self):
        self.service.kill()
        del self._site.services[self._name]

    def call(self, method, path, body=None):
        with requests.Session() as session:
            session.trust_env = False
            response = session.request(
                method,
                f"{self.url}/v1{path}",
                json=body,
                auth=(USER, self._site.password),
                headers={"X-OpenStack-Ironic-API-Version": "latest"},
                timeout=60,
            )
        assert response.ok, response.text
        return response.json() if response.content else None

    def enrol(self, machines):
        wait_until(lambda: self.call("GET", "/drivers")["drivers"], "Ironic's conductor")
        for machine in machines:
            body = {"name": machine.name, "driver": machine.bmc.protocol, "driver_info": driver_info(machine)}
            self.nodes[machine.name] = self.call("POST", "/nodes", body)["uuid"]
            self.call("PUT", f"/nodes/{machine.name}/states/provision", {"target": "manage"})
        for machine in machines:
            node = self.settled(machine)
            assert node["provision_state"] == "manageable", node["last_error"]

    def node(self, host):
        return self.call("GET", f"/nodes/{self.nodes[getattr(host, 'name', host)]}")

    def settled(self, host):
        """The node, once Ironic is doing nothing to it."""

        def check():
            node = self.node(host)
            is_busy = (
                node["reservation"] or node["target_power_state"] or node["provision_state"] == "verifying"
            )
            return not is_busy and node

        return wait_until(check, f"Ironic to finish with {host}")

    def power_state(self, host):
        """Ironic's record: "power on" or "power off"."""
        return self.node(host)["power_state"]

    def write_inventory(self, name, **swaps):
        """Write etc/NAME.toml. With `r740="r730"`, the host r740 is given the node of r730."""
        defaults = {
            "driver": "ironic",
            "address": self.url,
            "auth": "http_basic",
            "username": USER,
            "password_file": str(self.password_file),
        }
        lines = [
            "version = 1",
            "[defaults]",
            *(f"{key} = {json.dumps(one)}" for key, one in defaults.items()),
        ]
        for host in self.nodes:
            owner = swaps.get(host, host)
            lines += [f'[hosts."{host}"]', f'node = "{self.nodes[getattr(owner, "name", owner)]}"']
        return self._site.write(f"etc/{name.removesuffix('.toml')}.toml", "\n".join(lines) + "\n")

    def _config(self):
        digest = bcrypt.hashpw(self._site.password.encode(), bcrypt.gensalt(rounds=4)).decode()
        return {
            "DEFAULT": {
                "host": LOOPBACK,
                "my_ip": LOOPBACK,
                "state_path": self._site.state,
                "tempdir": self._site.state,
                "rpc_transport": "none",
                "auth_strategy": "http_basic",
                "http_basic_auth_user_file": self._site.write("etc/ironic-users", f"{USER}:{digest}\n"),
                "minimum_required_memory": 0,
                "enabled_hardware_types": "ipmi,redfish",
                "enabled_power_interfaces": "ipmitool,redfish",
                "enabled_management_interfaces": "ipmitool,redfish",
                "enabled_boot_interfaces": "pxe",
                "enabled_deploy_interfaces": "ramdisk",
                "enabled_network_interfaces": "noop",
                "enabled_storage_interfaces": "noop",
                **{f"enabled_{kind}_interfaces": f"no-{kind}" for kind in UNUSED_INTERFACES},
            },
            "api": {"host_ip": LOOPBACK, "port": self._port, "api_workers": 1},
            "conductor": {"automated_clean": False, "enable_mdns": False, "enable_health_monitoring": False},
            "database": {"connection": f"sqlite:///{self.database}", "sqlite_synchronous": False},
            "deploy": {"http_root": self._site.state / "ironic-http", "http_url": self.url},
            "dhcp": {"dhcp_provider": "none"},
            "ipmi": {"min_command_interval": 1, "command_retry_timeout": 5},
            "json_rpc": {"host_ip": LOOPBACK},
            "nova": {"send_power_notifications": False},
            "oslo_concurrency": {"lock_path": self._site.state / "ironic-locks"},
            "pxe": {"tftp_root": self._site.state / "ironic-tftp"},
            "redfish": {"connection_attempts": 1},
        }
