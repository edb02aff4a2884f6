"""nova-green-compute on a modelled server. Arguments: STATE HOST, then those of nova-compute."""

# First, since it chooses between eventlet and threads.
import nova.cmd.compute  # noqa: F401  # isort: skip

import sys
import threading
import time

import numpy as np
from nova import context, exception, objects
from nova.compute import power_state

from nova_green.compute.main import main as compute_main
from nova_green.demo.hypervisor import ModelledDriver
from nova_green.server_models import ServerModel
from tests.cloud.harness.machine import Machine

MACHINE = Machine(*sys.argv[1:3])
MODEL = ServerModel(**MACHINE.read("model"))


class Driver(ModelledDriver):
    vcpus = MODEL.vcpus
    memory_mb = int(MODEL.ram_gb * 1024)
    local_gb = 4000

    def __init__(self, virtapi):
        super().__init__(virtapi)
        self._files_lock = threading.Lock()
        self._aborted = set()

    def init_host(self, host):
        super().init_host(host)
        # A real hypervisor keeps its guests while nova-compute restarts.
        guests = MACHINE.read("guests")
        for instance in objects.InstanceList.get_by_host(context.get_admin_context(), host, ["flavor"]):
            if instance.uuid in guests:
                super().spawn(None, instance, None, None, None, None, power_on=instance.vm_state != "stopped")
        self._publish()

    def spawn(self, *args, **kwargs):
        super().spawn(*args, **kwargs)
        self._publish()

    def destroy(self, *args, **kwargs):
        super().destroy(*args, **kwargs)
        self._publish()

    def get_host_cpu_stats(self):
        counters = super().get_host_cpu_stats()
        if (extra_load := MACHINE.read("extra_load")) != self.extra_load:
            self.extra_load = extra_load
            self._publish()
        return counters

    def live_migration(self, ctxt, instance, dest, post, recover, block_migration=False, migrate_data=None):
        self._aborted.discard(instance.uuid)
        started_s = time.monotonic()
        while time.monotonic() - started_s < (plan := MACHINE.read("migrations"))["duration_s"]:
            if instance.uuid in self._aborted:
                recover(ctxt, instance, dest, migrate_data, migration_status="cancelled")
                return
            time.sleep(0.1)
        if plan["fail"] == "crash":
            raise RuntimeError("the hypervisor broke off the migration")
        if plan["fail"]:
            recover(ctxt, instance, dest, migrate_data)
            # The libvirt driver raises libvirt's error after the rollback, so the server ends in ERROR.
            if plan["fail"] == "unreachable":
                raise RuntimeError("the hypervisor broke off the migration")
        else:
            post(ctxt, instance, dest, block_migration, migrate_data)

    def get_console_output(self, ctxt, instance):
        # With Nova's default settings, the libvirt driver finds no console of a stopped guest.
        if self.get_info(instance).state != power_state.RUNNING:
            raise exception.ConsoleNotAvailable()
        return MACHINE.read("console").encode()

    def _get_console_log_path(self, instance):
        return MACHINE.directory / "console"

    def _get_console_output_file(self, instance, path):
        return MACHINE.read("console").encode()

    def live_migration_abort(self, instance):
        self._aborted.add(instance.uuid)

    def post_live_migration(self, ctxt, instance, block_device_info, migrate_data=None):
        # Nova's fake driver would leave the guest running on the source too.
        self.destroy(ctxt, instance, None)

    def _publish(self):
        with self._files_lock:
            MACHINE.write("guests", sorted(self.instances))
            loads = np.linspace(0, 1, len(MODEL.power_w))
            MACHINE.write("power_w", round(np.interp(self.load, loads, MODEL.power_w)))


if __name__ == "__main__":
    del sys.argv[1:3]
    # Nova loads drivers from nova.virt only.
    sys.modules["nova.virt.modelled"] = sys.modules[__name__]
    compute_main()
