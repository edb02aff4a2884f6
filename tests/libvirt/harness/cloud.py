"""The test cloud with Nova's libvirt driver, QEMU under software emulation, and real Neutron."""

from tests.cloud.harness.cloud import Cloud
from tests.libvirt.harness import guests, neutron
from tests.libvirt.harness.host import LibvirtHost
from tests.libvirt.harness.network import HOST_ADDRESSES, enter_private_network

FLAVOR = "tiny"


class LibvirtCloud(Cloud):
    """Making one takes the calling thread into a private network, for good."""

    def __init__(self):
        guests.linux_folder()  # while the machine's network can still be reached
        enter_private_network()
        # Guests under emulation take much of the CPU, and a heartbeat can be late.
        super().__init__(LibvirtHost, HOST_ADDRESSES, [neutron.DATABASE], service_down_time_s=40)
        self.neutron = neutron.Neutron(self)
        self.images = {}

    def create(self, image, user=None, **options):
        """Ask for a guest without waiting. Options are novaclient's."""
        return (user or self.admin).create(image=self.images[image], flavor=FLAVOR, **options)

    def wait(self, server, status="ACTIVE"):
        return self.admin.wait(server, status, timeout_s=240)

    def shown(self, host):
        """What `host show` gives."""
        return self.admin.session.get(f"{self.api_url}/v1/hosts/{host.name}").json()["host"]

    def reset(self, *args, **kwargs):
        super().reset(*args, **kwargs)
        for host in self.hosts.values():
            self.neutron.wait_agent(host)

    def _steps(self):
        own = {
            "neutron": (self.neutron.start_api, ("neutron-db", "broker")),
            "image": (lambda: self.images.update(guests.add_images(self.admin)), ("glance", "catalogue")),
            "flavors": (self._add_flavor, ("nova-api", "catalogue")),
        }
        for name, action, needs in super()._steps():
            if name == "neutron":
                yield "neutron-db", self.neutron.create_database, ("databases",)
                yield "neutron-rpc", self.neutron.start_rpc, ("neutron-db", "broker")
            yield name, *own.get(name, (action, needs))
        yield "network", self.neutron.add_network, ("neutron", "catalogue")

    def _add_flavor(self):
        self.admin.nova.flavors.create(FLAVOR, ram=192, vcpus=1, disk=1, flavorid=FLAVOR)
