"""A mock keystone, Nova and Placement over HTTP on loopback, for a cloud of any size.

Use `MockNova` as a context manager, or run `python -m tests.support.mock_nova --hosts N`. Once ready, that
prints the options for `[green_nova]` as one line of JSON. Any password is accepted. Its own routes are:

    GET /mock/calls          the calls so far, counted by method and route
    PUT /mock/hosts/NAME     {"up": true} makes a host's nova-compute report, as after a power-on
"""

import argparse
import contextlib
import json
import re
import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from keystoneauth1 import fixture, identity, session

from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.objects import DISABLED_TRAIT
from nova_green.core.records import DISABLED_REASON

LOOPBACK = "127.0.0.1"
SCHEDULER = "control"
FLAVOR_VCPUS = (1, 2, 4, 8, 16, 32)
# About as many as a libvirt host has, so that the replies have their real size.
TRAITS = ["COMPUTE_NODE", *(f"CUSTOM_HYPERVISOR_FEATURE_{number}" for number in range(60))]
CPU_INFO = {"arch": "x86_64", "model": "Cascadelake-Server", "vendor": "Intel"}
CPU_INFO |= {"topology": {"cells": 2, "sockets": 1, "cores": 16, "threads": 2}}
CPU_INFO |= {"features": [f"flag{number}" for number in range(110)]}
ID = r"([^/]+)"


def host_name(number):
    return f"host{number:05}"


def inventory(total, reserved=0, allocation_ratio=1.0, max_unit=None):
    limits = {"min_unit": 1, "max_unit": max_unit or total, "step_size": 1}
    return {"total": total, "reserved": reserved, "allocation_ratio": allocation_ratio, **limits}


@dataclass
class MockProvider:
    inventories: dict
    used: Counter = field(default_factory=Counter)
    generation: int = 1
    uuid: str = field(default_factory=lambda: str(uuid.uuid4()))

    def capacity(self, name):
        one = self.inventories[name]
        return int((one["total"] - one["reserved"]) * one["allocation_ratio"])

    def has_spare(self, name):
        return name in self.inventories and self.used[name] < self.capacity(name)

    def total(self, name):
        return self.inventories[name]["total"] if name in self.inventories else 0


@dataclass
class MockHost:
    name: str
    tree: list  # of providers, the root first
    up: bool = True
    disabled_reason: str | None = None
    hypervisor_type: str = "QEMU"
    mapped: bool = True  # to a cell
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def traits(self, provider):
        if provider is not self.tree[0]:
            return []
        return TRAITS if self.disabled_reason is None else [*TRAITS, DISABLED_TRAIT]


class MockNova:
    """The last `asleep_share` of the hosts are off, empty and disabled by us. The others are partly in use.

    Every call takes `call_delay_s`. A listing takes `page_delay_s` more for each `page_size` entries, or part
    of that, even where the API has no pages. All hosts are in one managed aggregate.
    """

    def __init__(self, hosts, asleep_share=0.0, call_delay_s=0.0, page_delay_s=0.0, page_size=1000, port=0):
        self.call_delay_s, self.page_delay_s, self.page_size = call_delay_s, page_delay_s, page_size
        self.calls, self._lock = Counter(), threading.Lock()
        self.hosts = {}
        for number in range(hosts):
            sizes = {"VCPU": (64, 2, 4.0), "MEMORY_MB": (262_144, 4096), "DISK_GB": (1800, 20)}
            root = MockProvider({name: inventory(*size) for name, size in sizes.items()})
            host = self.hosts[host_name(number)] = MockHost(host_name(number), [root])
            if number < round(hosts * (1 - asleep_share)):
                root.used.update(VCPU=96, MEMORY_MB=196_608, DISK_GB=480)
            else:
                host.up, host.disabled_reason = False, DISABLED_REASON
        self._server = _Server((LOOPBACK, port), _Handler)
        self._server.mock = self
        self.url = f"http://{LOOPBACK}:{self._server.server_port}"
        self._routes = {
            ("GET", "/identity/v3"): lambda _: {"version": fixture.V3Discovery(f"{self.url}/identity/v3")},
            ("POST", "/identity/v3/auth/tokens"): self._token,
            ("GET", "/compute/os-services"): self._services,
            ("PUT", "/compute/os-services/ID"): self._update_service,
            ("GET", "/compute/os-hypervisors/detail"): self._hypervisors,
            ("GET", "/compute/os-aggregates"): self._aggregates,
            ("GET", "/compute/flavors/detail"): lambda _: {"flavors": list(map(_flavor, FLAVOR_VCPUS))},
            ("GET", "/compute/servers"): lambda _: {"servers": []},
            ("GET", "/compute/servers/detail"): lambda _: {"servers": []},
            ("GET", "/compute/os-server-groups"): lambda _: {"server_groups": []},
            ("GET", "/compute/os-migrations"): lambda _: {"migrations": []},
            ("GET", "/placement/allocation_candidates"): self._candidates,
            ("GET", "/placement/resource_providers"): self._providers,
            **{
                ("GET", f"/placement/resource_providers/ID/{part}"): (
                    lambda _, uuid, part=part: self._provider_part(uuid, part)
                )
                for part in ("inventories", "usages", "traits", "allocations")
            },
            ("GET", "/mock/calls"): lambda _: dict(self.calls),
            ("PUT", "/mock/hosts/ID"): self._set_up,
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    @property
    def credentials(self):
        login = {"user_id": "controller", "password": "any", "project_id": "service"}
        return {"auth_url": f"{self.url}/identity/v3", **login}

    def gateway(self):
        login = session.Session(identity.v3.Password(**self.credentials))
        login.session.trust_env = False
        return Gateway(login, "internal", None)

    def answer(self, method, path, arguments):
        """The body of the reply. Raises LookupError if there is no such route or object."""
        for (verb, route), handle in self._routes.items():
            if verb == method and (match := re.fullmatch(route.replace("ID", ID), path)):
                if not route.startswith("/mock/"):
                    with self._lock:
                        self.calls[f"{method} {route}"] += 1
                    time.sleep(self.call_delay_s)
                return handle(arguments, *match.groups())
        raise LookupError(path)

    def _slowly(self, entries):
        time.sleep(self.page_delay_s * -(-len(entries) // self.page_size))
        return entries

    def _token(self, _):
        token = fixture.V3Token(user_id="controller")
        token.set_project_scope(id="service")
        for kind, path in {"compute": "compute", "placement": "placement", "identity": "identity/v3"}.items():
            url = f"{self.url}/{path}"
            token.add_service(kind).add_standard_endpoints(public=url, internal=url)
        return token

    def _set_up(self, body, name):
        self.hosts[name].up = body["up"]
        return {}

    def _services(self, query):
        scheduler = _service(MockHost(SCHEDULER, [])) | {"binary": "nova-scheduler", "zone": "internal"}
        hosts = (host for host in self.hosts.values() if query.get("host", host.name) == host.name)
        entries = [scheduler, *map(_service, hosts)]
        wanted = [one for one in entries if all(one[key] == value for key, value in query.items())]
        return {"services": self._slowly(wanted)}

    def _update_service(self, body, service_id):
        host = {host.id: host for host in self.hosts.values()}[service_id]
        host.disabled_reason = body.get("disabled_reason", "") if body["status"] == "disabled" else None
        host.tree[0].generation += 1
        return {"service": _service(host)}

    def _hypervisors(self, query):
        hosts = list(self.hosts.values())
        if pattern := query.get("hypervisor_hostname_pattern"):
            found = [host for host in hosts if re.search(pattern.replace("_", "."), host.name)]
            return {"hypervisors": self._slowly([_hypervisor(host) for host in found if host.mapped])}
        start = [host.tree[0].uuid for host in hosts].index(query["marker"]) + 1 if "marker" in query else 0
        # Nova cuts the page first, and then drops the nodes of unmapped hosts.
        page = self._slowly(
            [_hypervisor(host) for host in hosts[start : start + self.page_size] if host.mapped]
        )
        if len(page) < self.page_size:
            return {"hypervisors": page}
        link = {"rel": "next", "href": f"{self.url}/compute/os-hypervisors/detail?marker={page[-1]['id']}"}
        return {"hypervisors": page, "hypervisors_links": [link]}

    def _aggregates(self, _):
        entry = {"id": 1, "name": "managed", "availability_zone": None, "hosts": list(self.hosts)}
        return {"aggregates": [entry | {"metadata": {"green:managed": "true"}}]}

    def _candidates(self, query):
        name = query["resources"].removesuffix(":1")
        requests, summaries = [], {}
        for host in self.hosts.values():
            able = [provider.uuid for provider in host.tree if provider.has_spare(name)]
            requests += [
                {"allocations": {one: {"resources": {name: 1}}}, "mappings": {"": [one]}} for one in able
            ]
            for provider in host.tree if able else ():
                resources = {
                    one: {"capacity": provider.capacity(one), "used": provider.used[one]}
                    for one in provider.inventories
                }
                summary = {"resources": resources, "traits": host.traits(provider)}
                summaries[provider.uuid] = summary | _family(host, provider)
        return {"allocation_requests": self._slowly(requests), "provider_summaries": summaries}

    def _providers(self, query):
        root = query.get("in_tree")
        entries = [
            {"uuid": one.uuid, "name": host.name, "generation": one.generation, **_family(host, one)}
            for host in self.hosts.values()
            if root in (None, host.tree[0].uuid)
            for one in host.tree
        ]
        for entry in entries:
            parts = ("self", "inventories", "usages", "aggregates", "traits", "allocations")
            entry["links"] = [
                {"rel": one, "href": f"/resource_providers/{entry['uuid']}/{one}"} for one in parts
            ]
        return {"resource_providers": self._slowly(entries)}

    def _provider_part(self, uuid, part):
        found = [(host, one) for host in self.hosts.values() for one in host.tree if one.uuid == uuid]
        host, provider = found[0]
        parts = {
            "inventories": provider.inventories,
            "usages": {name: provider.used[name] for name in provider.inventories},
            "traits": host.traits(provider),
            "allocations": {host.id: {"resources": +provider.used}} if +provider.used else {},
        }
        return {part: parts[part], "resource_provider_generation": provider.generation}


def _family(host, provider):
    root = host.tree[0].uuid
    return {"root_provider_uuid": root, "parent_provider_uuid": None if provider.uuid == root else root}


def _states(host):
    status = "enabled" if host.disabled_reason is None else "disabled"
    return {"state": "up" if host.up else "down", "status": status}


def _service(host):
    heartbeat = datetime.now(UTC) if host.up else datetime(2020, 1, 1)
    return _states(host) | {
        "id": host.id,
        "binary": "nova-compute",
        "host": host.name,
        "zone": "nova",
        "disabled_reason": host.disabled_reason,
        "forced_down": False,
        "updated_at": heartbeat.replace(tzinfo=None).isoformat(timespec="microseconds"),
    }


def _hypervisor(host):
    root = host.tree[0]
    free_disk_gb = root.total("DISK_GB") - root.used["DISK_GB"]
    return _states(host) | {
        "id": root.uuid,
        "hypervisor_hostname": host.name,
        "hypervisor_type": host.hypervisor_type,
        "hypervisor_version": 8_002_002,
        "host_ip": LOOPBACK,
        "service": {"id": host.id, "host": host.name, "disabled_reason": host.disabled_reason},
        "vcpus": root.total("VCPU"),
        "memory_mb": root.total("MEMORY_MB"),
        "local_gb": root.total("DISK_GB"),
        "vcpus_used": root.used["VCPU"],
        "memory_mb_used": root.used["MEMORY_MB"],
        "local_gb_used": root.used["DISK_GB"],
        "free_ram_mb": root.total("MEMORY_MB") - root.used["MEMORY_MB"],
        "free_disk_gb": free_disk_gb,
        "disk_available_least": free_disk_gb,
        "current_workload": 0,
        "running_vms": root.used["VCPU"] // 4,
        "cpu_info": CPU_INFO,
    }


def _flavor(vcpus):
    sizes = {"vcpus": vcpus, "ram": 2048 * vcpus, "disk": 20, "swap": 0, "OS-FLV-EXT-DATA:ephemeral": 0}
    return {"id": f"c{vcpus}", "name": f"c{vcpus}", "extra_specs": {}, **sizes}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def _reply(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        arguments = json.loads(sent) if sent else dict(parse_qsl(url.query))
        try:
            status, body = 200, self.server.mock.answer(self.command, url.path.rstrip("/"), arguments)
        except LookupError as error:
            status, body = 404, {"itemNotFound": {"code": 404, "message": f"Not found: {error}"}}
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("X-Subject-Token", "token")
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = _reply

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hosts", type=int, required=True)
    for option in ("--asleep-share", "--call-delay-s", "--page-delay-s"):
        parser.add_argument(option, type=float, default=0.0)
    parser.add_argument("--page-size", type=int, default=1000)
    parser.add_argument("--port", type=int, default=0)
    with contextlib.suppress(KeyboardInterrupt), MockNova(**vars(parser.parse_args())) as mock:
        print(json.dumps({"auth_type": "v3password", **mock.credentials}), flush=True)
        threading.Event().wait()
