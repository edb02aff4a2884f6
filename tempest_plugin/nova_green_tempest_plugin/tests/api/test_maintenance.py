"""Maintenance, which is a setting of the whole cloud."""

from tempest.lib import decorators

from nova_green_tempest_plugin.tests.base import CONF, GreenTest, new_name


class ShowMaintenanceTest(GreenTest):
    credentials = ("admin",)

    @decorators.idempotent_id("4d32de7c-90b8-4fb4-b55a-6df317ac8ccf")
    def test_users_are_told_whether_jobs_can_start(self) -> None:
        shown = self.operator.read("maintenance")
        dispatching = self.admin.read("jobs", limit=1)["dispatching"]
        self.assertIs(shown["controller"]["acting"] and not shown["on"], dispatching)

    @decorators.attr(type="negative")
    @decorators.idempotent_id("855af5a0-e7a7-4ae4-8b96-f0b2f6683124")
    def test_a_change_must_say_on_or_off(self) -> None:
        self.assert_refused(400, "bad_request", self.operator.set_maintenance, reason="undecided")


# It would hold up the jobs of other tests.
@decorators.serial
class SetMaintenanceTest(GreenTest):
    credentials = ("admin",)

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.nova_green.allow_maintenance:
            raise cls.skipException("[nova_green] allow_maintenance is false")

    @decorators.idempotent_id("99dddca3-8e86-49c0-a4e8-b95ffff40abc")
    def test_on_and_off(self) -> None:
        if self.operator.read("maintenance")["on"]:
            self.skipTest("Maintenance is already on, and the test would end it")
        reason = new_name("maintenance")
        self.addCleanup(self.operator.set_maintenance, on=False)
        self.operator.set_maintenance(on=True, reason=reason)
        shown = self.operator.read("maintenance")
        self.assertEqual((True, reason), (shown["on"], shown["reason"]))
        self.assertFalse(self.admin.read("jobs", limit=1)["dispatching"])
        actions = self.operator.read("actions", limit=100)["actions"]
        self.assertIn("maintenance", [action["action"] for action in actions if reason in action["reason"]])

        self.operator.set_maintenance(on=False)
        self.assertFalse(self.operator.read("maintenance")["on"])
        self.assertTrue(self.admin.read("jobs", limit=1)["dispatching"])
