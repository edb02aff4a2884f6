"""Nova's API, conductor, scheduler and computes, Placement and our controller, all in this process.

Nova's own functional fixtures supply in-memory databases and messaging, and stand-ins for the other
OpenStack services. Import `nova_green.demo.bootstrap` first.
"""

import functools
import logging
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import fixtures
import nova.conf
import nova.config
import nova.context
from nova.tests import fixtures as nova_fixtures
from nova.tests.functional import integrated_helpers
from nova.virt import fake

from nova_green import conf
from nova_green.controller.rpc.service import RpcService
from nova_green.db.database import Database
from nova_green.demo import private_nova_tests
from nova_green.demo.hypervisor import ModelledDriver
from nova_green.errors import GreenError
from nova_green.server_models import ServerModel

CONF = nova.conf.CONF

GREEN_NOVA_CONF = Path(__file__).with_name("nova.conf")
BASE_NOVA_CONF = """
[DEFAULT]
state_path = {directory}
cpu_allocation_ratio = 1.0

[wsgi]
api_paste_config = {prefix}/etc/nova/api-paste.ini

[api]
response_validation = ignore

[notifications]
notification_format = unversioned

[quota]
driver = nova.quota.NoopQuotaDriver

[green_sampler]
meter = model
load_source = driver
model_noise_w = 4
interval_s = 0.1
smoothing_s = 0
report_interval_s = 1

[green_controller]
refit_interval_s = 1
"""
CALIBRATION_LOADS = (0.2, 0.4, 0.6, 0.8, 1.0, 0.9, 0.7, 0.5, 0.3, 0.1, 0.0)
CALIBRATION_STEP_S = 0.8
TIMEOUT_S = 60


class _SharedProcessDriver(ModelledDriver):
    """Nova keeps one node UUID for a process, so hosts that share one take theirs from their names."""

    get_available_resource = fake.FakeDriver.get_available_resource
    get_nodenames_by_uuid = fake.FakeDriver.get_nodenames_by_uuid


class InProcessCloud(integrated_helpers.ProviderUsageBaseTestCase):
    """A context manager. It is a test case only because that is how Nova packages its fixtures."""

    __test__ = False
    compute_driver = "fake.FakeDriver"  # replaced for each host by `add_host`
    scheduler_service: Any

    def __init__(self, directory: Path) -> None:
        super().__init__("setUp")
        self._directory = directory
        self._nova_conf = directory / "nova.conf"
        self._flavors: dict[int, str] = {}

    def __enter__(self) -> "InProcessCloud":
        self._write_conf("")
        conf.register(CONF, conf.green, conf.sampler, conf.controller)
        try:
            parse_args = functools.partial(self._parse_args, nova.config.parse_args)
            self.useFixture(fixtures.MonkeyPatch("nova.config.parse_args", parse_args))
            # Placement's fixture sets up logging again, to stdout.
            self.useFixture(fixtures.MonkeyPatch("oslo_log.log.setup", lambda *args, **kwargs: None))
            for poison in private_nova_tests.POISON_FIXTURES:
                self.useFixture(fixtures.MonkeyPatch(f"nova.tests.fixtures.{poison}", fixtures.Fixture))
            self.setUp()
            self._undo_test_settings()
            database = Database(f"sqlite:///{self._directory}/nova-green.sqlite")
            database.upgrade()
            self.database, self.controller = database, RpcService(CONF, database)
            self.controller.start()
            self.addCleanup(self.controller.stop)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.doCleanups()

    def _parse_args(self, original: Any, argv: list[str], **kwargs: Any) -> None:
        original(argv, **kwargs | {"default_config_files": [str(self._nova_conf)]})

    def _undo_test_settings(self) -> None:
        private_nova_tests.slow_down_idle_threads()
        logging.getLogger().setLevel(logging.INFO)
        CONF.clear_override("build_failure_weight_multiplier", "filter_scheduler")
        self.useFixture(nova_fixtures.CastAsCallFixture(self))

    def _write_conf(self, settings: str) -> None:
        base = BASE_NOVA_CONF.format(directory=self._directory, prefix=sys.prefix)
        self._nova_conf.write_text(base + settings)

    def restart_scheduler(self, settings: str, manager: str | None = None) -> None:
        """As an operator would: put these lines at the end of nova.conf, and restart nova-scheduler.

        `manager` is the dotted path of what builds its manager, if that is not Nova's own.
        """
        self.scheduler_service.stop()
        self._write_conf(settings)
        CONF.reload_config_files()
        self.scheduler_service = self.start_service("scheduler", manager=manager)

    def add_host(self, name: str, model: ServerModel) -> None:
        size = {"vcpus": model.vcpus, "memory_mb": int(model.ram_gb * 1024), "local_gb": 2000}
        driver = type("Driver", (_SharedProcessDriver,), size)
        self.flags(model_power_w=model.power_w, group="green_sampler")
        with fixtures.MonkeyPatch("nova.virt.driver.load_compute_driver", lambda api, _: driver(api)):
            self.computes[name] = self.start_service(
                "compute", host=name, manager="nova_green.compute.manager.GreenComputeManager"
            )

    def calibrate(self) -> None:
        """Step the load of every host, and wait until the scheduler can see their fitted curves."""
        managers = [compute.manager for compute in self.computes.values()]
        deadline_s = time.monotonic() + TIMEOUT_S
        while not all(manager.green_sampler.curve for manager in managers):
            if time.monotonic() > deadline_s:
                raise GreenError(f"no curves after {TIMEOUT_S} s: {managers[0].green_sampler.status()}")
            for load in CALIBRATION_LOADS:
                for manager in managers:
                    manager.driver.extra_load = load
                time.sleep(CALIBRATION_STEP_S)
            time.sleep(CONF.green_sampler.report_interval_s + CONF.green_controller.refit_interval_s)
        self.publish_stats()

    def publish_stats(self) -> None:
        """Run the resource audit, which the fixtures do not run periodically."""
        for compute in self.computes.values():
            compute.manager.update_available_resource(nova.context.get_admin_context())

    def boot(self, vcpus: int, count: int = 1, zone: str | None = None) -> Sequence[dict[str, Any]]:
        """The new servers, once they have left BUILD. Each has 2 GB for a vCPU."""
        if vcpus not in self._flavors:
            self._flavors[vcpus] = private_nova_tests.create_flavor(self, vcpus, 2048 * vcpus)
        body = private_nova_tests.server_request(self, self._flavors[vcpus], zone)
        body |= {"min_count": count, "return_reservation_id": True}
        reservation = self.api.post_server({"server": body})
        deadline_s = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline_s:
            servers = self.api.get_servers(search_opts=reservation)
            if all(server["status"] != "BUILD" for server in servers):
                return list(servers)
            time.sleep(0.3)
        raise GreenError(f"a server was still building after {TIMEOUT_S} s")

    def delete_servers(self) -> None:
        for server in self.api.get_servers(detail=False):
            private_nova_tests.delete_server(self, server)
