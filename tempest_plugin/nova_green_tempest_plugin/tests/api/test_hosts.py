"""Hosts, and the controller's view of the whole cloud."""

import itertools

from tempest.lib import decorators

from nova_green_tempest_plugin.tests.base import GreenTest, in_days, new_name, wait_for
from nova_green_tempest_plugin.tests.host_base import NamedHostTest

ORDERS = ("wake", "sleep", "hold", "release")


class HostsTest(GreenTest):
    credentials = ("admin",)

    @decorators.attr(type="smoke")
    @decorators.idempotent_id("1e297869-5b9b-4bec-b899-bbc3633328d0")
    def test_a_controller_is_acting(self) -> None:
        controller = self.operator.read("hosts", limit=1)["controller"]
        self.assertTrue(controller["acting"], controller)
        self.assertIn(controller["mode"], ("advise", "act"))

    @decorators.attr(type="smoke")
    @decorators.idempotent_id("029dbfb9-6d43-4884-9b0c-7efa7984e356")
    def test_every_running_host_of_nova_is_listed(self) -> None:
        running = {service["host"] for service in self.compute_services() if service["state"] == "up"}
        self.assertNotEmpty(running)
        known = {host["host"] for host in self.operator.read_all("hosts") if host["state"] != "unknown"}
        self.assertEqual(set(), running - known)

    @decorators.idempotent_id("a0db711c-7d93-4586-aaf5-f0f219517797")
    def test_a_sampler_reports(self) -> None:
        wait_for(
            "a host's load",
            lambda: [host["load_pct"] for host in self.operator.read_all("hosts")],
            lambda loads_pct: any(load is not None and 0 <= load <= 100 for load in loads_pct),
        )

    @decorators.idempotent_id("93270cc3-e12a-488e-9b0d-a7c0d338343d")
    def test_show_host(self) -> None:
        listed = next(self.operator.read_all("hosts", limit=1))
        shown = self.operator.show_host(listed["host"])["host"]
        self.assertEqual({*listed, "actions"}, set(shown))
        for key in ("host", "zone", "managed"):
            self.assertEqual(listed[key], shown[key])

    @decorators.idempotent_id("547f3aac-4ba1-4906-87e6-3469f76ea0b0")
    def test_small_pages_give_the_same_hosts(self) -> None:
        self.assertEqual(1, len(self.operator.read("hosts", limit=1)["hosts"]))
        whole = self.operator.read("hosts", limit=10)["hosts"]
        paged = itertools.islice(self.operator.read_all("hosts", limit=1), 10)
        self.assertEqual([host["host"] for host in whole], [host["host"] for host in paged])

    @decorators.idempotent_id("9f6c997a-4eb8-4e2a-a927-cd2ee8901c4d")
    def test_the_headroom_has_its_reason(self) -> None:
        headroom = wait_for("the headroom", lambda: self.operator.read("headroom")["headroom"])
        self.assertIsInstance(headroom["lean"], bool)
        self.assertNotEmpty(headroom["why"])

    @decorators.idempotent_id("3576cb5e-4902-40cf-ba07-a9a05e9ee0b2")
    def test_the_other_views_name_the_controller(self) -> None:
        for view in ("bursts", "plan", "sites"):
            reply = self.operator.read(view)
            self.assertIn(view, reply)
            self.assertNotEmpty(reply["controller"]["name"])

    @decorators.attr(type="negative")
    @decorators.idempotent_id("98abcdd1-65bc-43de-8a6e-a2499f613ad7")
    def test_an_unknown_host_is_not_found(self) -> None:
        host = new_name("host")
        self.assert_refused(404, "host_not_found", self.operator.show_host, host)
        self.assert_refused(404, "host_not_found", self.operator.clear_host, host)
        for order in ORDERS:
            self.assert_refused(404, "host_not_found", self.operator.order_host, host, order)

    @decorators.attr(type="negative")
    @decorators.idempotent_id("5a68dfb3-b8c6-49c9-9707-85729ad415db")
    def test_a_hold_must_end_at_a_time_in_the_future(self) -> None:
        for until in ("soon", in_days(-1), in_days(1).removesuffix("Z"), in_days(400)):
            hold = (new_name("host"), "hold")
            self.assert_refused(400, "bad_request", self.operator.order_host, *hold, until=until)


class HoldTest(NamedHostTest):
    @decorators.idempotent_id("9c36cca0-86be-45ad-b12c-54ccf997788f")
    def test_hold_and_release(self) -> None:
        if self.show_host()["phase"] != "awake":
            self.skipTest(f"{self.host} is not awake, and a hold would switch it on")
        reason, until = new_name("hold"), in_days(1 / 24)
        self.addCleanup(self.operator.order_host, self.host, "release")
        self.operator.order_host(self.host, "hold", reason=reason, until=until)
        held = self.show_host()
        self.assertEqual(until, held["hold_until"])
        self.assertIn(reason, held["hold_reason"])
        actions = self.operator.read("actions", host=self.host, limit=20)["actions"]
        self.assertEqual({self.host}, {action["host"] for action in actions})
        self.assertEqual(
            ["order"], [action["action"] for action in actions if reason in action["reason"]][-1:]
        )

        self.operator.order_host(self.host, "release")
        self.assertIsNone(self.show_host()["hold_until"])
