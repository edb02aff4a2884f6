#!/usr/bin/env python3
"""Check nova-green on a running cloud, with an admin's OS_* variables or --os-cloud.

It boots four small servers without networks, makes one aggregate, and removes them again.
The exit status is 0 if all is well, 1 if not, and 77 if the weigher cannot be checked.
That is so if the cloud has only one host, or if the host to steer to is over the load limit.
"""

import argparse
import contextlib
import sys
import time
import uuid
from collections.abc import Callable
from typing import Any

from keystoneauth1 import adapter, exceptions

from nova_green.api_command import add_cloud_option
from nova_green.cli.base import seconds
from nova_green.client import Client, open_cloud
from nova_green.errors import GreenError

UNCHECKED = 77
MICROVERSION = "2.53"
HOST = "OS-EXT-SRV-ATTR:host"
# Enough to win from any rank, even against Nova's build-failure weigher.
FAVOUR = {"green_weight_multiplier": "1e9"}
# Nova tells the scheduler of a changed aggregate by a cast, which nothing acknowledges.
AGGREGATE_DELAY_S = 1.0
# The scheduler sends its decisions to the controller each second.
DECISION_DELAY_S = 10.0
POLL_S = 0.4


class Unchecked(Exception):
    """The cloud gives the weigher no choice."""


class Smoke:
    def __init__(self, args: argparse.Namespace) -> None:
        cloud = open_cloud(args.os_cloud)
        where = {"interface": cloud.get_interface(), "region_name": cloud.get_region_name() or None}
        self._args, self._green = args, Client(cloud, None)
        self._glance = adapter.Adapter(cloud.get_session(), "image", **where)
        self._nova = adapter.Adapter(
            cloud.get_session(), "compute", default_microversion=MICROVERSION, **where
        )
        self._name = f"nova-green-smoke-{uuid.uuid4().hex[:8]}"

    def run(self) -> None:
        services = self._nova.get("/os-services?binary=nova-compute").json()["services"]
        hosts = sorted(s["host"] for s in services if (s["status"], s["state"]) == ("enabled", "up"))
        if not hosts:
            raise GreenError("no compute host is enabled and up")
        self._wait(self._controller_problem)
        print("ok: the API answers, and a controller is running")
        self._wait(lambda: self._sampler_problem(hosts))
        print(f"ok: the controller has reports from the sampler of {', '.join(hosts)}")
        if len(hosts) == 1:
            raise Unchecked(
                "Nova calls no weigher if there is only one host. Add a subnode, or use VIRT_DRIVER=fake"
            )
        with contextlib.ExitStack() as undo:
            self._check_weigher(hosts, undo)
        print("ok: GreenWeigher steers servers")

    def _controller_problem(self) -> str | None:
        acting = self._green.call("GET", "maintenance")["controller"]["acting"]
        return None if acting else "no controller is running"

    def _sampler_problem(self, hosts: list[str]) -> str | None:
        rows = [row for page in self._green.pages("hosts") for row in page["hosts"]]
        silent = set(hosts) - {row["host"] for row in rows if row["curve_status"]}
        return f"no sampler has reported from {', '.join(sorted(silent))}" if silent else None

    def _check_weigher(self, hosts: list[str], undo: contextlib.ExitStack) -> None:
        """Let Nova choose a host, then steer three servers to another by metadata that only we read.

        Between equal hosts, spreading may send two of them there, but not all. Packing sends none.
        """
        request = self._request()
        first = self._boot(request, undo)[HOST]
        favoured = next(host for host in hosts if host != first)

        created = self._nova.post("/os-aggregates", json={"aggregate": {"name": self._name}})
        path = f"/os-aggregates/{created.json()['aggregate']['id']}"
        undo.callback(self._nova.delete, path)
        self._nova.post(f"{path}/action", json={"set_metadata": {"metadata": FAVOUR}})
        self._nova.post(f"{path}/action", json={"add_host": {"host": favoured}})
        undo.callback(self._nova.post, f"{path}/action", json={"remove_host": {"host": favoured}})
        time.sleep(AGGREGATE_DELAY_S)

        for _ in range(3):
            server = self._boot(request, undo)
            if server[HOST] == favoured:
                continue
            if favoured in self._dropped_for_load(server["id"]):
                raise Unchecked(
                    f"{favoured} is over the load limit, so GreenFilter kept a server from it. "
                    "Try again when it is less busy"
                )
            raise GreenError(
                f"GreenWeigher is not in effect: a server went to {server[HOST]}, not {favoured}. "
                f"Check weight_classes and [green] mode, and that {favoured} has free capacity"
            )

    def _dropped_for_load(self, server_id: str) -> list[str]:
        """The hosts that the filter dropped. Without our weigher, there may never be a record."""
        deadline_s = time.monotonic() + DECISION_DELAY_S
        while time.monotonic() < deadline_s:
            for decision in self._green.call("GET", "decisions", params={"server": server_id})["decisions"]:
                return decision["over_limit"] if decision["mode"] == "on" else []
            time.sleep(POLL_S)
        return []

    def _request(self) -> dict[str, Any]:
        images = self._glance.get("/v2/images?status=active&sort=size:asc").json()["images"]
        # Kernels and ramdisks do not boot alone.
        images = [image for image in images if image["disk_format"] not in ("aki", "ari")]
        flavors = self._nova.get("/flavors/detail").json()["flavors"]
        flavors.sort(key=lambda flavor: (flavor["vcpus"], flavor["ram"]))
        return {
            "name": self._name,
            "imageRef": _pick("image", images, self._args.image),
            "flavorRef": _pick("flavor", flavors, self._args.flavor),
            "networks": "none",
        }

    def _boot(self, request: dict[str, Any], undo: contextlib.ExitStack) -> dict[str, Any]:
        path = f"/servers/{self._nova.post('/servers', json={'server': request}).json()['server']['id']}"
        undo.callback(self._delete, path)
        server: dict[str, Any] = {}

        def problem() -> str | None:
            server.update(self._nova.get(path).json()["server"])
            if server["status"] == "ERROR":
                raise GreenError(f"a server failed to boot: {server.get('fault', {}).get('message')}")
            return None if server["status"] == "ACTIVE" else f"a server is still in {server['status']}"

        self._wait(problem)
        return server

    def _delete(self, path: str) -> None:
        self._nova.delete(path)
        self._wait(lambda: f"{path} is not deleted" if self._nova.get(path, raise_exc=False).ok else None)

    def _wait(self, problem: Callable[[], str | None]) -> None:
        deadline_s = time.monotonic() + self._args.timeout
        while text := problem():
            if time.monotonic() >= deadline_s:
                raise GreenError(f"after {self._args.timeout:g} s, {text}")
            time.sleep(POLL_S)


def _pick(kind: str, found: list[dict[str, Any]], wanted: str | None) -> str:
    for item in found:
        if wanted is None or wanted in (item["id"], item["name"]):
            return item["id"]
    raise GreenError(f"there is no {kind} {wanted or 'to boot with'}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_cloud_option(parser)
    parser.add_argument("--image", help="Boot the image with this name or id. The default is the smallest.")
    parser.add_argument("--flavor", help="Use the flavor with this name or id. The default is the smallest.")
    parser.add_argument(
        "--timeout",
        type=seconds,
        default=180,
        metavar="S",
        help="Fail if one step takes more than this many seconds. The default is 180.",
    )
    try:
        Smoke(parser.parse_args()).run()
    except Unchecked as reason:
        print(f"unchecked: {reason}")
        return UNCHECKED
    except (GreenError, exceptions.ClientException) as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
