"""Nova's compute manager, with the sampler beside it. No failure of ours reaches Nova."""

import logging
from typing import Any

import nova.conf
import nova.rpc
from nova import exception
from nova.compute import manager
from nova.objects import service
from oslo_service import periodic_task

from nova_green import conf, stats
from nova_green.compute import console, private_nova
from nova_green.compute.instances import InstanceTracker
from nova_green.compute.reporting import controller_call
from nova_green.compute.sampler import Sampler
from nova_green.compute.settings import read_settings
from nova_green.conf.paths import sampler_mistakes
from nova_green.conf.spelling import warn_inside_nova

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

# With these, the machine that runs nova-compute is not the one that runs the guests.
REMOTE_DRIVERS = ("ironic.", "vmwareapi.", "zvm.")


class GreenComputeManager(manager.ComputeManager):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.green_sampler: Sampler | None = None
        try:
            # First, and in every mode: jobs need it even where nothing is sampled.
            console.serve_stopped_jobs(self.driver, exception.ConsoleNotAvailable)
            self._green_set_up()
        except Exception:
            LOG.exception("The nova-green sampler cannot be set up, so this is stock nova-compute")

    def _green_set_up(self) -> None:
        conf.register(CONF, conf.green, conf.sampler)
        conf.repair(CONF, conf.green, conf.sampler)
        warn_inside_nova(CONF)
        if CONF.green.mode.lower() == "off":
            LOG.info("Not sampling: [green] mode is off")
            return
        if (CONF.compute_driver or "").startswith(REMOTE_DRIVERS):
            LOG.warning("Not sampling: %s runs its guests on other machines", CONF.compute_driver)
            return
        for mistake in sampler_mistakes(CONF):
            LOG.warning("%s", mistake.text)
        settings = read_settings(CONF, self.host, lambda: self.driver.get_host_cpu_stats())
        instances = InstanceTracker(self.rt)
        sampler = Sampler(
            settings,
            lambda: private_nova.saved_vcpus_used(self.rt),
            controller_call(nova.rpc.TRANSPORT),
            lambda: len(self.driver.list_instance_uuids()),
            instances.guests,
            service.SERVICE_VERSION,
        )
        instances.on_change = sampler.note_guests
        private_nova.amend_resources(self.driver, lambda resources: _with_stats(resources, sampler))
        self.green_sampler = sampler

    def post_start_hook(self) -> None:
        super().post_start_hook()
        try:
            if self.green_sampler:
                self.green_sampler.start()
        except Exception:
            LOG.exception("The nova-green sampler cannot start")

    def cleanup_host(self) -> None:
        if self.green_sampler:
            self.green_sampler.stop()
        super().cleanup_host()

    @periodic_task.periodic_task
    def _green_watch_sampler(self, context: Any) -> None:
        """Nova runs its tasks one after another, so this one only looks: the sampler's threads do the I/O."""
        if self.green_sampler:
            self.green_sampler.log_status()


def _with_stats(resources: Any, sampler: Sampler) -> Any:
    try:
        theirs = {k: v for k, v in (resources.get("stats") or {}).items() if not k.startswith(stats.PREFIX)}
        return resources and {**resources, "stats": theirs | sampler.stats()}
    except Exception:
        LOG.exception("The nova-green stats cannot be published")
        return resources
