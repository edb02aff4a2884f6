"""The time from a held request, or a failed build, to the power-on command, while the controller is busy.

benchmarks/wakes.py [HOSTS]     10,000 by default; exits 1 if a hold takes 2 s or more

The leader, its SQLite database and its RPC endpoint are real. Messages go through oslo.messaging's driver for
one process, Nova and Placement are a mock with slow pages in another process, and BMCs only note the time.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from pathlib import Path
from unittest import mock

sys.path.append(str(Path(__file__).parents[1]))

import oslo_messaging
import requests
from common import print_table
from oslo_config import cfg

from nova_green import rpc
from nova_green.controller import leader_service
from nova_green.controller.cloud.gateway import open_gateway
from nova_green.controller.cloud.notifications import FailedBuild
from nova_green.controller.cloud.objects import Flavor
from nova_green.core.records import HostRecord, HostReport, Phase
from nova_green.db import host_reports, hosts, settings
from nova_green.db.database import Database
from nova_green.drivers.power import Identity
from tests.support.mock_nova import host_name

CALL_DELAY_S, PAGE_DELAY_S = 0.02, 0.5
CANDIDATES = 200
LIMIT_S = 2.0


class Bmc:
    powered_on = threading.Semaphore(0)

    def __init__(self, number):
        self.uuid = str(uuid.uuid5(uuid.NAMESPACE_DNS, host_name(number)))

    def is_on(self):
        return False

    def power_on(self):
        self.powered_on.release()

    def identity(self):
        return Identity((self.uuid,))

    def close(self):
        pass


class Cloud:
    """Half of the hosts sleep."""

    def __init__(self, count, folder):
        self.sleepers = [host_name(number) for number in range(count // 2, count)]
        delays = f"--call-delay-s={CALL_DELAY_S}", f"--page-delay-s={PAGE_DELAY_S}"
        command = [sys.executable, "-m", "tests.support.mock_nova", f"--hosts={count}", "--asleep-share=0.5"]
        self.nova = subprocess.Popen(
            [*command, *delays], stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]
        )
        self.login = json.loads(self.nova.stdout.readline())
        self.bmcs = {host_name(number): Bmc(number) for number in range(count)}
        self.database = Database(f"sqlite:///{folder}/green.sqlite")
        self.database.upgrade()
        self._fill_database()
        lines = ["[DEFAULT]", "transport_url = fake://", "[green_nova]"]
        lines += [f"{key} = {value}" for key, value in self.login.items()]
        lines += [
            "[green_activation]",
            "mode = act",
            "inventory = none",
            "interval_s = 1",
            "sensor_interval_s = 0",
        ]
        lines += [f"coordination_url = file://{folder}/lock", "max_wakes_per_hour = 1000"]
        Path(folder, "green.conf").write_text("\n".join(lines))
        self.conf = cfg.ConfigOpts()
        self.conf(["--config-file", f"{folder}/green.conf"])
        transport = oslo_messaging.get_rpc_transport(self.conf)
        self.scheduler = oslo_messaging.get_rpc_client(transport, rpc.leader_target(), timeout=30)

    def _fill_database(self):
        now_s, asleep = time.time(), set(self.sleepers)
        with self.database.transaction():
            for name in self.bmcs:
                phase = Phase.ASLEEP if name in asleep else Phase.AWAKE
                record = HostRecord(name, phase=phase, since_s=now_s, wake_s=300.0, prepared=name in asleep)
                hosts.save_record(self.database, record, leader=None)
            reports = {name: HostReport(now_s, "cell", bmc.uuid, guests=0) for name, bmc in self.bmcs.items()}
            host_reports.REPORTS.save(self.database, reports)

    def start_leader(self):
        with mock.patch.object(leader_service, "load_inventory", return_value=self.bmcs):
            self.leader = leader_service.LeaderService(self.conf, self.database, open_gateway(self.conf))
        self.leader.start()

    def hold_s(self):
        """Each request offers a host that no earlier one has woken, so it needs a power-on of its own."""
        request_id, names = uuid.uuid4().hex, self.sleepers[-CANDIDATES:]
        self.sleepers.remove(names[0])
        candidates = [[name, 1, 1, True, False] for name in names]
        request = {"id": request_id, "project_id": "p", "servers": [request_id], "count": 1, "can_wait": True}
        started_s = time.monotonic()
        self.scheduler.call({}, "hold_request", request=request | {"candidates": candidates})
        taken_s = self._until_power_on_s(started_s)
        self.scheduler.cast({}, "end_hold", id=request_id, outcome="deleted")
        return taken_s

    def failed_build_s(self):
        started_s, builds = time.monotonic(), self.leader._failed_builds
        builds.put_back(FailedBuild(time.time(), uuid.uuid4().hex, Flavor("big", 60, 200_000), None))
        self.leader._on_failed_build()
        return self._until_power_on_s(started_s)

    def _until_power_on_s(self, started_s):
        if not Bmc.powered_on.acquire(timeout=120):
            sys.exit("No host was powered on")
        return time.monotonic() - started_s

    def has_finished_a_cycle(self):
        return bool(settings.load_setting(self.database, settings.STATUS))

    def calls(self):
        counts = requests.get(self.login["auth_url"].replace("identity/v3", "mock/calls"), timeout=30).json()
        return sum(
            count for route, count in counts.items() if "identity" not in route and "mock" not in route
        )


def measure(count, scenario):
    with tempfile.TemporaryDirectory() as folder:
        cloud = Cloud(count, folder)
        try:
            return scenario(cloud)
        finally:
            cloud.leader.stop()
            cloud.nova.terminate()


def holds(cloud):
    open_gateway(cloud.conf).observe()
    calls = cloud.calls()
    cloud.start_leader()
    first_s = [cloud.hold_s()]
    while not cloud.has_finished_a_cycle():
        first_s.append(cloud.hold_s())
        time.sleep(0.5)
    later_s = []
    for _ in range(30):
        later_s.append(cloud.hold_s())
        time.sleep(0.5)
    return calls, first_s, later_s


def failed_builds(cloud):
    cloud.start_leader()
    return cloud.failed_build_s()


def main(count=10_000):
    calls, first_s, later_s = measure(count, holds)
    cases = {
        f"a hold during the first cycle, {count:,} hosts": first_s,
        f"a hold during later cycles, {count:,} hosts": later_s,
        "a failed build as the controller starts, 1,000 hosts": [measure(1000, failed_builds)],
    }
    rows = [
        (case, len(each), f"{statistics.median(each):.2f}", f"{max(each):.2f}")
        for case, each in cases.items()
    ]
    print_table("Seconds until the power-on command", ("case", "tries", "median", "longest"), rows)
    print(f"\nOne reading of the cloud takes {calls} calls")
    return max(first_s + later_s) < LIMIT_S


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
