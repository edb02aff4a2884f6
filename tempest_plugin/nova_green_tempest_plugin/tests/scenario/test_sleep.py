"""A real host is switched off, and a request for it switches it on."""

from tempest.lib import decorators, exceptions

from nova_green_tempest_plugin.services.base import Body
from nova_green_tempest_plugin.tests.base import CONF, new_name, wait_for
from nova_green_tempest_plugin.tests.host_base import NamedHostTest


# Other tests would put servers on the host.
@decorators.serial
class SleepTest(NamedHostTest):
    # With its trial, the host may start twice.
    TIMEOUT_SCALING_FACTOR = 4

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.nova_green.allow_sleep:
            raise cls.skipException("[nova_green] allow_sleep is false")

    @decorators.attr(type="slow")
    @decorators.idempotent_id("8df14198-6599-4af0-8c58-1aa71381c034")
    def test_a_boot_is_held_while_its_host_wakes(self) -> None:
        if self.operator.read("maintenance")["controller"]["mode"] != "act":
            self.skipTest("The controller is not in act mode, so it switches no host off")
        workers = self.operator.read("schedulers")["workers"]
        if not (workers and all(worker["holds"] for worker in workers)):
            self.skipTest("Not every scheduler holds requests")

        self.put_to_sleep()
        service = self.service()
        self.assertEqual(("down", "disabled"), (service["state"], service["status"]))
        self.assertRegex(service["disabled_reason"], "^nova-green:")

        server_id = self.create_server(self.os_admin, host=self.host)
        server = self.wait_until_active(self.os_admin, server_id, CONF.nova_green.power_timeout_s)
        self.assertEqual(self.host, server["OS-EXT-SRV-ATTR:host"])
        wait_for(
            "the record of the held request",
            lambda: [action["action"] for action in self.operator.read_all("actions", server=server_id)],
            lambda actions: {"request_held", "request_served"} <= set(actions),
        )
        self.assertFalse(self.wait_until_awake()["asleep_by_order"])
        service = self.service()
        self.assertEqual(("up", "enabled"), (service["state"], service["status"]))

    def service(self) -> Body:
        [service] = self.compute_services(host=self.host)
        return service

    def put_to_sleep(self) -> None:
        # The controller may not yet have seen that the server of an earlier test has left the host.
        wait_for("the order to sleep to be accepted", self.try_order, lambda refusal: not refusal)
        self.addCleanup(self.return_to_service)

        def has_settled(host: Body) -> bool:
            is_dropped = not (host["order"] or host["asleep_by_order"])
            return is_dropped or (host["phase"] == "asleep" and host["asleep_by_order"])

        host = wait_for(f"{self.host} to sleep", self.show_host, has_settled, CONF.nova_green.power_timeout_s)
        self.assertTrue(host["asleep_by_order"], f"The order was dropped: {host['actions']}")

    def try_order(self) -> str:
        """Why the order to sleep was refused, if it was."""
        try:
            self.operator.order_host(self.host, "sleep", reason=new_name("sleep"))
        except exceptions.Conflict as error:
            return error.resp_body["message"]
        return ""

    def return_to_service(self) -> None:
        self.operator.order_host(self.host, "wake", reason="the end of a tempest test")
        self.wait_until_awake()

    def wait_until_awake(self) -> Body:
        return wait_for(
            f"{self.host} to be awake",
            self.show_host,
            lambda host: host["phase"] == "awake",
            CONF.nova_green.power_timeout_s,
        )
