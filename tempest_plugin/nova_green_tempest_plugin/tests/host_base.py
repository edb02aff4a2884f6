"""The base of the tests that give orders to the one host that tempest.conf names."""

from nova_green_tempest_plugin.services.base import Body
from nova_green_tempest_plugin.tests.base import CONF, GreenTest


class NamedHostTest(GreenTest):
    credentials = ("admin",)

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.nova_green.test_host:
            raise cls.skipException("[nova_green] test_host names no host")

    def setUp(self) -> None:
        super().setUp()
        self.host: str = CONF.nova_green.test_host
        shown = self.show_host()
        if shown["hold_until"] or shown["order"] or shown["asleep_by_order"]:
            self.skipTest(f"{self.host} has a hold or an order, which the test would replace")

    def show_host(self) -> Body:
        return self.operator.show_host(self.host)["host"]
