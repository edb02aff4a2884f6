"""The compute hosts: each a nova-green-compute process, a modelled server and a BMC."""

import contextlib
import uuid

import numpy as np

from nova_green.server_models import SERVER_MODELS
from tests.cloud.harness.bmc import ipmi_bmc, redfish_bmc
from tests.cloud.harness.machine import Machine
from tests.cloud.harness.openstack import NOVA_TEMPLATE
from tests.cloud.harness.site import program

# A host is named after its server model. Each cell has efficient and wasteful hosts, and both kinds of BMC.
LAYOUT = {
    "r7425": ("cell1", ipmi_bmc),
    "r740": ("cell1", redfish_bmc),
    "r820": ("cell1", ipmi_bmc),
    "r730": ("cell2", redfish_bmc),
    "hpc-node": ("cell2", ipmi_bmc),
}
MODELS = {model.name: model for model in SERVER_MODELS}
NORMAL_MIGRATIONS = {"duration_s": 0, "fail": False}


class Host(Machine):
    def __init__(self, site, broker, openstack, name):
        super().__init__(site.state, name)
        self._site = site
        self.model = MODELS[name]
        self.cell, make_bmc = LAYOUT[name]
        self.uuid = str(uuid.uuid4())
        self.serial = f"SN-{name.upper()}"
        self.dmi_path = site.write(f"hosts/{name}/dmi/product_uuid", self.uuid + "\n").parent
        (self.dmi_path / "product_serial").write_text(self.serial + "\n")
        (self.directory / "instances").mkdir()
        self.write("model", self.model._asdict())
        self.write("guests", [])
        self.write("power_w", round(self.model.sleep_w))
        self.reset()
        self.bmc = make_bmc(site, self)
        self._nova_config = openstack.nova_config(self.cell)
        self.service = self._define_service(ready=lambda: broker.consumers(self.cell, f"compute.{name}"))

    def __repr__(self):
        return self.name

    def configure(self, config=None):
        """Write the host's nova.conf with `config` on top. It applies from the next start."""
        own = {
            "DEFAULT": {
                "host": self.name,
                "state_path": self.directory,
                "compute_driver": "modelled.Driver",
                "cpu_allocation_ratio": 1.0,
                "graceful_shutdown_timeout": 1,
                "reserved_host_memory_mb": 0,
                # A reply lost in a broker restart holds up the host's heartbeat for this long.
                "rpc_response_timeout": 15,
                "update_resources_interval": 5,
            },
            # Nova counts a server deleted while it builds as a failed build, and would shun the host in
            # every later test.
            "compute": {"consecutive_build_service_disable_threshold": 0},
            "green_sampler": {
                "meter": "model",
                "load_source": "driver",
                "model_power_w": ",".join(map(str, self.model.power_w)),
                "model_noise_w": 2,
                "interval_s": 0.2,
                "report_interval_s": 2,
                "usage_interval_s": 4,
                "meter_lag_s": 0,
                "smoothing_s": 0,
                "dmi_path": self.dmi_path,
            },
        }
        return self._site.write_config(self.name, self._nova_config, own, config or {})

    @property
    def guests(self):
        """The UUIDs of the servers that the hypervisor holds, whatever Nova believes."""
        return self.read("guests")

    def is_true_curve(self, power_w):
        return np.allclose(power_w, self.model.power_w, atol=0.06 * self.model.power_w[-1])

    def set_extra_load(self, share):
        """Add CPU load that no guest accounts for."""
        self.write("extra_load", share)

    def set_inlet_c(self, inlet_c):
        self.write("inlet_c", inlet_c)

    @contextlib.contextmanager
    def migrations(self, duration_s=0, fail=False):
        """Make live migrations from this host slow, or fail. One still under way at the end completes.

        Nova rolls a failure back, unless `fail` is "crash". With "unreachable", it then sets ERROR.
        """
        self.write("migrations", {"duration_s": duration_s, "fail": fail})
        try:
            yield
        finally:
            self.write("migrations", NORMAL_MIGRATIONS)

    def reset(self):
        self.set_extra_load(0)
        self.set_inlet_c(22)
        self.write("migrations", NORMAL_MIGRATIONS)
        self.write("console", "")
        (self.directory / "power.log").write_text("")

    def guests_cut_off(self):
        """The guests that were here when the BMC switched the host off, or arrived as it shut down."""
        guests, off = set(), False
        for record in self.power_log():
            if off or record["action"] != "on":
                guests.update(record["guests"])
            off = record["action"] != "on"
        return guests | set(self.guests if off else ())

    def _define_service(self, ready):
        argv = program("compute", self._site.state, self.name, "--config-file", self.configure())
        return self._site.service(self.name, *argv, ready=ready, template=NOVA_TEMPLATE)
