"""Stock nova-compute on a modelled server. Arguments: STATE HOST, then those of nova-compute."""

# First, since it chooses between eventlet and threads.
import nova.cmd.compute  # isort: skip

import sys
import threading
import time

from tests.cloud.harness.programs import compute


class Driver(compute.Driver):
    def init_host(self, host):
        super().init_host(host)
        threading.Thread(target=self._keep_counters, daemon=True).start()

    def _keep_counters(self):
        """As a kernel does, for node_exporter."""
        while True:
            compute.MACHINE.write("cpu", self.get_host_cpu_stats())
            time.sleep(0.1)


if __name__ == "__main__":
    del sys.argv[1:3]
    sys.modules["nova.virt.modelled"] = sys.modules[__name__]
    nova.cmd.compute.main()
