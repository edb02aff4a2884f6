"""Real Nova with nova-green-scheduler, hosts that can be put to sleep, and a stand-in for the leader."""

import json
import threading
import uuid
from unittest import mock

import nova.rpc
import oslo_messaging
from nova import objects
from nova.servicegroup import api as servicegroup
from nova.virt import fake
from oslo_messaging.rpc import client as rpc_client

from nova_green import rpc
from nova_green.core.records import DISABLED_REASON
from nova_green.core.sleep.holds import Candidate, HeldRequest, assign
from nova_green.demo.cloud import GREEN_NOVA_CONF
from tests.support.waiting import eventually

MANAGER = "nova_green.scheduler_main.make_manager"
DEVICE = {"vendor_id": "10de", "product_id": "20b0"}
SETTINGS = GREEN_NOVA_CONF.read_text().replace(
    ",GreenFilter", ",NUMATopologyFilter,PciPassthroughFilter,GreenFilter"
)
SETTINGS = f"[scheduler]\nenable_isolated_aggregate_filtering = true\n{SETTINGS}"
REAL_CASTS = {
    kind: kind.cast for kind in (rpc_client._BaseCallContext, rpc_client._CallContext, rpc_client.RPCClient)
}
REAL_PREPARE = rpc_client.RPCClient.prepare


class Driver(fake.FakeDriver):
    vcpus, memory_mb, local_gb = 8, 32768, 1000


class SpecialDriver(Driver):
    """It has two NUMA cells of four CPUs, and two devices."""

    def get_available_resource(self, nodename):
        cells = [
            objects.NUMACell(
                id=n,
                cpuset=set(range(4 * n, 4 * n + 4)),
                pcpuset=set(),
                memory=16384,
                cpu_usage=0,
                memory_usage=0,
                pinned_cpus=set(),
                siblings=[{cpu} for cpu in range(4 * n, 4 * n + 4)],
                mempages=[objects.NUMAPagesTopology(size_kb=4, total=2**22, used=0, reserved=0)],
                socket=n,
            )
            for n in range(2)
        ]
        common = {"status": "available", "dev_type": "type-PCI", "parent_addr": None, "label": "gpu"}
        devices = [DEVICE | common | {"address": f"0000:0{n}:00.0", "numa_node": n} for n in range(2)]
        return super().get_available_resource(nodename) | {
            "numa_topology": objects.NUMATopology(cells=cells)._to_json(),
            "pci_passthrough_devices": json.dumps(devices),
        }


class FakeLeader:
    """It says WAIT until `go` is set. It then turns on the hosts that each request needs, and says GO."""

    target = oslo_messaging.Target(version=rpc.VERSION)

    def __init__(self, off):
        self._off, self._lock = off, threading.Lock()
        self.reset()

    def reset(self):
        self.go, self.reply = True, None
        self.calls, self.first, self.held, self.ended = [], {}, {}, []

    def hold_request(self, context, request):
        with self._lock:
            self.calls.append(request)
            self.first.setdefault(request["id"], request)
            if not request["can_wait"]:
                return {"status": "refuse", "reason": "Hosts are waking up.", "retry_after_s": 119.5}
            candidates = [Candidate(*one) for one in request["candidates"]]
            self.held[request["id"]] = HeldRequest(
                request["count"], candidates, request["group"], request["together"]
            )
            if self.reply or not self.go:
                return self.reply or {"status": "wait"}
            parts = dict(zip(self.held, assign(list(self.held.values())), strict=True))[request["id"]]
            hosts = [part.candidate.host for part in parts]
            self._off.difference_update(hosts)
            return {"status": "go", "hosts": hosts} if hosts else {"status": "wait"}

    def end_hold(self, context, id, outcome, reason):
        with self._lock:
            self.held.pop(id, None)
            self.ended.append(outcome)

    def offered(self):
        """The candidates of the only request, as it first came."""
        (request,) = self.first.values()
        return {one[0]: Candidate(*one) for one in request["candidates"]}


class SleepingCloud:
    """Each host has 8 vCPUs."""

    HOSTS = ("a", "b", "c", "special")

    def __init__(self, cloud, patch):
        self.cloud, self.api, self.off = cloud, cloud.api, set()
        # The API must return while a request is held.
        for kind, cast in REAL_CASTS.items():
            patch.setattr(kind, "cast", cast)
        patch.setattr(rpc_client.RPCClient, "prepare", REAL_PREPARE)
        patch.setattr(
            servicegroup.API,
            "service_is_up",
            lambda _, one: not (one["host"] in self.off or one["forced_down"]),
        )
        alias = DEVICE | {"name": "gpu", "device_type": "type-PCI"}
        cloud.flags(device_spec=[json.dumps(DEVICE)], alias=[json.dumps(alias)], group="pci")
        for host in self.HOSTS:
            driver = SpecialDriver if host == "special" else Driver
            with mock.patch(
                "nova.virt.driver.load_compute_driver", lambda api, _, driver=driver: driver(api)
            ):
                cloud.computes[host] = cloud.start_service("compute", host=host)
        self._services = {one["host"]: one["id"] for one in self.api.get_services(binary="nova-compute")}
        self.nodes = {host: cloud._get_provider_uuid_by_host(host) for host in self.HOSTS}
        self._reasons, self._flavors = {}, {}
        self.leader = FakeLeader(self.off)
        self.start_leader()
        self.restart_scheduler()

    def start_leader(self):
        self._server = oslo_messaging.get_rpc_server(
            nova.rpc.TRANSPORT, rpc.leader_target("leader"), [self.leader]
        )
        self._server.start()

    def stop_leader(self):
        self._server.stop()
        self._server.wait()

    def restart_scheduler(self, settings=""):
        self.cloud.restart_scheduler(SETTINGS + settings, MANAGER)

    def reset(self):
        """The services stay as they are, since each change takes long. A test begins with `leave_awake`."""
        self.off.clear()
        for server in self.api.get_servers(detail=False):
            self.api.delete_server(server["id"])
        eventually(lambda: not (self.api.get_servers(detail=False) or self.used_vcpus()), interval_s=0.3)
        self.leader.reset()

    def force_down(self, host, forced_down=True):
        self.api.put_service(self._services[host], {"forced_down": forced_down})

    def sleep(self, *hosts, reason=DISABLED_REASON):
        for host in hosts:
            if self._reasons.get(host) != reason:
                self.off.discard(host)
                self.api.put_service(self._services[host], {"status": "disabled", "disabled_reason": reason})
            self._reasons[host] = reason
            self.off.add(host)

    def leave_awake(self, *awake, reason=DISABLED_REASON):
        for host in awake:
            self.off.discard(host)
            if self._reasons.pop(host, None):
                self.api.put_service(self._services[host], {"status": "enabled"})
        self.sleep(*(host for host in self.HOSTS if host not in awake), reason=reason)

    def flavor(self, vcpus, specs=None):
        key = (vcpus, str(specs))
        if key not in self._flavors:
            self._flavors[key] = self.cloud._create_flavor(
                vcpu=vcpus, memory_mb=1024, ephemeral=0, extra_spec=specs
            )
        return self._flavors[key]

    def create(self, vcpus, count=1, specs=None, group=None, **fields):
        """The ids of the new servers, at once."""
        body = self.cloud._build_server(flavor_id=self.flavor(vcpus, specs), networks="none")
        body |= {"min_count": count, "return_reservation_id": True, **fields}
        hints = {"os:scheduler_hints": {"group": group}} if group else {}
        reservation = self.api.post_server({"server": body, **hints})
        return [server["id"] for server in self.api.get_servers(detail=False, search_opts=reservation)]

    def image(self, properties):
        model = self.cloud.glance.show(None, next(iter(self.cloud.glance.images)))
        return self.cloud.glance.create(None, model | {"id": str(uuid.uuid4()), "properties": properties})[
            "id"
        ]

    def group(self, policy):
        return self.api.post_server_groups({"name": uuid.uuid4().hex, "policy": policy})["id"]

    def settled(self, server, *statuses):
        def look():
            found = self.api.get_server(server)
            is_done = (
                found["status"] in (statuses or ("ACTIVE", "ERROR")) and not found["OS-EXT-STS:task_state"]
            )
            return is_done and found

        return eventually(look, timeout_s=60, interval_s=0.3)

    def hosts(self, servers):
        found = [self.settled(server) for server in servers]
        faults = [server["fault"] for server in found if "fault" in server]
        assert not faults, faults
        return sorted(server["OS-EXT-SRV-ATTR:host"] for server in found)

    def fault(self, servers):
        (message,) = {self.settled(server, "ERROR")["fault"]["message"] for server in servers}
        return message.removeprefix("No valid host was found.").strip()

    def used_vcpus(self):
        used = {host: self.cloud._get_provider_usages(node)["VCPU"] for host, node in self.nodes.items()}
        return {host: vcpus for host, vcpus in used.items() if vcpus}
