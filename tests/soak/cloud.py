"""The test cloud, set to run for long on little CPU, with our database and curves on a small disk."""

import functools
import subprocess
from unittest import mock

from nova_green.db.database import Database
from tests.cloud.harness.cloud import Cloud
from tests.cloud.harness.hosts import Host
from tests.cloud.harness.openstack import answers
from tests.cloud.harness.processes import ROOT, Process, Service
from tests.cloud.harness.site import BIN, merged

DISK = ROOT / ".cloud/soak-disk"
DATABASE = DISK / "database/nova-green.sqlite"
DATABASE_CONFIG = {"green_database": {"connection": f"sqlite:///{DATABASE}"}}
CONTROLLERS = ("controller", "second")
# The most wasteful host, which the controller would like best to switch off.
UNMANAGED = "r820"
PATIENCE_S = 600
MAX_HOLD_S = 240

ACTING = {
    "green_controller": {"refit_interval_s": 30},
    "green_activation": {
        "mode": "act",
        "interval_s": 5,
        "warm_up_s": 0,
        "min_empty_s": 10,
        "min_on_s": 30,
        "min_off_s": 20,
        "settle_s": 15,
        "retry_s": 10,
        "wake_time_s": 30,
        "wake_timeout_s": 180,
        "shutdown_timeout_s": 180,
        "veto_hold_s": 30,
        "manual_hold_s": 30,
        "breaker_window_s": 90,
        "max_sleeps_per_hour": 1000,
        "max_wakes_per_hour": 1000,
        "evacuation_reserve": False,
        "sensor_interval_s": 120,
    },
    "green_consolidation": {
        "mode": "act",
        "plan_interval_s": 20,
        "min_gain_wh": 1,
        "max_moves_per_hour": 1000,
        "move_timeout_s": 180,
        "move_timeout_s_per_gb": 0,
    },
    "green_jobs": {"lead_s": 10, "settle_s": 120},
}
CALM_HOST = {
    "DEFAULT": {"report_interval": 5, "update_resources_interval": 20},
    "green_sampler": {"interval_s": 2, "report_interval_s": 10, "usage_interval_s": 60},
}


def mount_disk():
    """Call this in a mount namespace of the run's own, with which the disk ends."""
    DISK.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "soak", DISK], check=True)
    DATABASE.parent.mkdir()
    database = Database(DATABASE_CONFIG["green_database"]["connection"])
    database.upgrade()
    database.close()


class SoakHost(Host):
    def configure(self, config=None):
        (state_path := DISK / self.name).mkdir(exist_ok=True)
        own = {
            "state_path": state_path,
            "instances_path": self.directory / "instances",
            "rpc_response_timeout": 45,
            "running_deleted_instance_poll_interval": 60,
        }
        return super().configure(merged({"DEFAULT": own}, config or {}))


class SoakCloud(Cloud):
    def __init__(self):
        super().__init__(SoakHost, service_down_time_s=45)

    def __enter__(self):
        # A test may fail on a very busy machine and be run again, but an hour's run should wait.
        with (
            mock.patch.object(Service, "wait_ready", _patient(Service.wait_ready)),
            mock.patch.object(Process, "run", _patient(Process.run)),
        ):
            return super().__enter__()

    def controller_config(self, name="controller"):
        return merged(super().controller_config(name), DATABASE_CONFIG)

    def start_scheduler(self):
        return super().start_scheduler({"green": {"max_hold_s": MAX_HOLD_S, "max_controller_silence_s": 120}})

    def start_api(self):
        config = {"green_api": {"bind_port": self._api_port}}
        path = self.site.write_config("green-api", config, DATABASE_CONFIG, self.openstack.authtoken_config)
        argv = (BIN / "nova-green-api", "--config-file", path)
        self.site.service("green-api", *argv, ready=lambda: answers(self.api_url)).restart()

    def prepare(self, tally):
        """Learn the curves, slow the samplers down, and let two controllers act."""
        insist(tally, "learn the curves", self.learn_curves)
        for host in self.hosts.values():
            host.service.kill()
            host.set_extra_load(0)
            # Long enough for a fault to meet one.
            host.write("migrations", {"duration_s": 4, "fail": False})
            host.configure(CALM_HOST)
            Process.spawn(host.service)
        for host in self.hosts.values():
            insist(tally, f"start {host}", host.service.start)
        aggregate = self.admin.nova.aggregates.create("managed", None)
        aggregate.set_metadata({"green:managed": "true"})
        for name in self.hosts.keys() - {UNMANAGED}:
            aggregate.add_host(name)
        for name in CONTROLLERS:
            insist(tally, f"start {name}", functools.partial(self.start_controller, ACTING, name))

    def call(self, user, method, path, **body):
        """Call our API."""
        return user.session.request(f"{self.api_url}/v1/{path}", method, json=body or None).json()


def insist(tally, what, action, attempts=6):
    for _ in range(attempts - 1):
        with tally.trying(what):
            return action()
    return action()


def _patient(method):
    return functools.partialmethod(method, timeout_s=PATIENCE_S)
