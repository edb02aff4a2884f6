"""Bookings. Each starts days from now and is deleted at once, so it wakes no host."""

from datetime import UTC, datetime, timedelta
from typing import Any

from tempest.lib import decorators
from tempest.lib.common.utils import test_utils

from nova_green_tempest_plugin.services.base import Body
from nova_green_tempest_plugin.tests.base import CONF, GreenTest, in_days, new_name, wait_for

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class BookingsTest(GreenTest):
    credentials = ("admin",)

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.nova_green.allow_bookings:
            raise cls.skipException("[nova_green] allow_bookings is false")

    @classmethod
    def resource_setup(cls) -> None:
        super().resource_setup()
        cls.flavor = cls.os_admin.flavors_client.show_flavor(CONF.compute.flavor_ref)["flavor"]["name"]

    def book(self, **fields: Any) -> Body:
        usual = {"name": new_name("booking"), "flavor": self.flavor, "count": 1}
        booking = self.operator.create_booking(**usual | fields)["booking"]
        self.addCleanup(test_utils.call_and_ignore_notfound_exc, self.operator.delete_booking, booking["id"])
        return booking

    def listed(self) -> dict[str, Body]:
        return {booking["id"]: booking for booking in self.operator.read("bookings")["bookings"]}

    @decorators.idempotent_id("3828bd29-46f7-45f0-9b40-e0686d594171")
    def test_create_list_and_delete(self) -> None:
        start = in_days(30)
        booking = self.book(start=start, count=2)
        listed = self.listed()[booking["id"]]
        self.assertEqual((self.flavor, 2, start), (listed["flavor"], listed["count"], listed["next_start"]))

        self.operator.delete_booking(booking["name"])
        self.assertNotIn(booking["id"], self.listed())
        self.assert_refused(404, "booking_not_found", self.operator.delete_booking, booking["id"])
        actions = self.operator.read("actions", limit=100)["actions"]
        self.assertEqual(
            ["booking"] * 2, [one["action"] for one in actions if booking["name"] in one["reason"]]
        )

    @decorators.idempotent_id("db205c2c-0651-489e-8bba-030a89127672")
    def test_a_weekly_booking_follows_its_time_zone(self) -> None:
        day = datetime.now(UTC) + timedelta(days=4)
        # Tokyo is nine hours ahead of UTC all year.
        booking = self.book(weekly=f"{WEEKDAYS[day.weekday()]} 21:00", time_zone="Asia/Tokyo")
        self.assertEqual(f"{day:%Y-%m-%d}T12:00:00Z", booking["next_start"])

    @decorators.idempotent_id("88e49dd3-13c2-4c60-8b44-921e0697ec8f")
    def test_the_controller_reports_an_unknown_flavor(self) -> None:
        booking = self.book(start=in_days(30), flavor=new_name("flavor"))
        checked = wait_for("its check", lambda: self.listed()[booking["id"]], lambda shown: shown["checked"])
        self.assertIn("flavor", checked["problem"] or "")

    @decorators.attr(type="negative")
    @decorators.idempotent_id("eba4d20e-dc6e-4f50-8f90-fb01f2e55b4a")
    def test_a_name_is_taken_only_once(self) -> None:
        name = self.book(start=in_days(30))["name"]
        self.assert_refused(409, "conflict", self.book, name=name, start=in_days(31))

    @decorators.attr(type="negative")
    @decorators.idempotent_id("2f42a583-8271-47db-952e-ffaffd534348")
    def test_mistakes_are_refused(self) -> None:
        mistakes: list[Body] = [
            {},
            {"start": in_days(-1)},
            {"start": in_days(400)},
            {"start": in_days(30), "count": 0},
            {"start": in_days(30), "weekly": "Mon 09:00"},
            {"weekly": "Someday 09:00"},
            {"weekly": "Mon 09:00", "time_zone": "Nowhere/Town"},
        ]
        for fields in mistakes:
            self.assert_refused(400, "bad_request", self.book, **fields)
