"""Real Neutron: its API, its RPC server, and the settings of an Open vSwitch agent on each host.

There is one flat network, and no DHCP, router or metadata agent.
"""

from tests.cloud.harness.openstack import API_VHOST, PASTE_FILES
from tests.cloud.harness.processes import wait_until
from tests.cloud.harness.site import BIN
from tests.libvirt.harness.host_init import GUEST_BRIDGE, OVSDB
from tests.libvirt.harness.network import GUEST_CIDR, TESTER_ADDRESS

DATABASE = "neutron"
PHYSICAL_NETWORK = "guests"


class Neutron:
    def __init__(self, cloud):
        self._cloud, self._site = cloud, cloud.site
        self._url = cloud.openstack.endpoints["network"] + "/v2.0"
        self.network_id = None
        common = {
            "DEFAULT": {"transport_url": cloud.broker.url(API_VHOST), "state_path": self._site.state},
            "oslo_concurrency": {"lock_path": "$state_path/neutron-lock"},
            "securitygroup": {"firewall_driver": "noop"},
        }
        server = {
            "DEFAULT": {
                "core_plugin": "ml2",
                "api_paste_config": PASTE_FILES / "neutron/api-paste.ini",
                "dhcp_agent_notification": False,
                "rpc_workers": 1,
                "rpc_state_report_workers": 0,
                "send_events_interval": 1,
            },
            "database": {"connection": cloud.databases.url(DATABASE)},
            "ml2": {"mechanism_drivers": "openvswitch", "type_drivers": "flat,local"},
            "nova": cloud.openstack.auth_section,
        }
        self._config = self._site.write_config("neutron", common, server, cloud.openstack.authtoken_config)
        for host in cloud.hosts.values():
            agent = {
                "DEFAULT": {"host": host.name, "use_stderr": False},
                "agent": {"root_helper": "env", "polling_interval": 1},
                "ovs": {
                    "bridge_mappings": f"{PHYSICAL_NETWORK}:{GUEST_BRIDGE}",
                    "datapath_type": "netdev",
                    "of_listen_address": host.address,
                    "ovsdb_connection": OVSDB,
                },
            }
            self._site.write_config(f"agent-{host.name}", common, agent)

    def create_database(self):
        self._site.run(
            "neutron-db", BIN / "neutron-db-manage", "--config-file", self._config, "upgrade", "heads"
        )

    def start_api(self):
        env = {"OS_NEUTRON_CONFIG_FILES": self._config}
        self._cloud.openstack.serve("neutron", "load('neutron.wsgi.api')", env)

    def start_rpc(self):
        argv = (BIN / "neutron-rpc-server", "--config-file", self._config)
        broker = self._cloud.broker
        self._site.service(
            "neutron-rpc", *argv, ready=lambda: broker.consumers(API_VHOST, "q-plugin")
        ).start()

    def add_network(self):
        flat = {"provider:network_type": "flat", "provider:physical_network": PHYSICAL_NETWORK}
        self.network_id = self._add("network", name="shared", shared=True, **flat)["id"]
        subnet = {"cidr": GUEST_CIDR, "gateway_ip": TESTER_ADDRESS, "ip_version": 4, "enable_dhcp": False}
        self._add("subnet", network_id=self.network_id, **subnet)

    def port(self, server):
        [port] = self._list("ports", device_id=server.id)
        return port

    def wait_agent(self, host):
        wait_until(lambda: self._list("agents", host=host.name, alive=True), f"the agent of {host}", 180, 1)

    def expire_agent(self, host):
        """Have Neutron call a stopped host's agent dead now, instead of after its time of silence."""
        sql = "UPDATE agents SET heartbeat_timestamp = '2000-01-01' WHERE host = %s"
        self._cloud.databases.query(DATABASE, sql, host.name)

    def _add(self, kind, **fields):
        return self._cloud.admin.session.post(f"{self._url}/{kind}s", json={kind: fields}).json()[kind]

    def _list(self, kind, **query):
        return self._cloud.admin.session.get(f"{self._url}/{kind}", params=query).json()[kind]
