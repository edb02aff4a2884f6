"""The default access policy. Every request here would change nothing, even if it were allowed."""

from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from nova_green_tempest_plugin.tests.base import GreenTest, new_name

OPERATORS_VIEWS = (
    "hosts",
    "actions",
    "decisions",
    "schedulers",
    "bookings",
    "headroom",
    "bursts",
    "plan",
    "sites",
    "maintenance",
    "removal",
)


class MemberAccessTest(GreenTest):
    credentials = ("primary", "admin")

    @decorators.attr(type="negative")
    @decorators.idempotent_id("ad8a0e78-77d0-4758-b73e-3bc9618fa1cd")
    def test_a_member_sees_nothing_of_hosts(self) -> None:
        for view in (*OPERATORS_VIEWS, "usage?by=host"):
            self.assert_refused(403, "forbidden", self.member.read, view)
        # The answer must not tell whether a host exists.
        show_host = self.os_primary.nova_green_v1.OperatorClient().show_host
        hosts = (self.compute_services()[0]["host"], new_name("host"))
        self.assertEqual(*(self.assert_refused(403, "forbidden", show_host, host) for host in hosts))

    @decorators.attr(type="negative")
    @decorators.idempotent_id("c4e8fe88-6977-489b-92b6-c653df8a07aa")
    def test_a_member_changes_nothing_of_the_cloud(self) -> None:
        client, host = self.os_primary.nova_green_v1.OperatorClient(), new_name("host")
        for order in ("wake", "sleep", "hold", "release"):
            self.assert_refused(403, "forbidden", client.order_host, host, order)
        self.assert_refused(403, "forbidden", client.clear_host, host)
        self.assert_refused(403, "forbidden", client.set_maintenance)
        self.assert_refused(403, "forbidden", client.create_booking)
        self.assert_refused(403, "forbidden", client.delete_booking, new_name("booking"))
        self.assert_refused(403, "forbidden", client.call, "POST", "bursts/forget", {})

    @decorators.attr(type="negative")
    @decorators.idempotent_id("c42aef18-f267-4a3f-ba0a-81f7e2213f9e")
    def test_a_member_cannot_ask_for_other_projects(self) -> None:
        for collection in ("jobs", "workflows", "pools", "usage"):
            self.assert_refused(403, "forbidden", self.member.read, collection, all_projects=True)
        self.assert_refused(403, "forbidden", self.member.read, "usage", project_id=self.admin.project_id)


class ReaderAccessTest(GreenTest):
    credentials = (["reader", "reader"],)

    @decorators.attr(type="negative")
    @decorators.idempotent_id("fecd5a71-b174-4848-ae66-77d3d0da3a67")
    def test_a_reader_may_look_but_not_change(self) -> None:
        reader = self.os_roles_reader.nova_green_v1.ProjectClient()
        roles = {role["name"] for role in reader.auth_provider.get_auth()[1]["roles"]}
        if roles != {"reader"}:
            self.skipTest(f"tempest has given the reader more roles: {', '.join(sorted(roles))}")
        for collection in ("jobs", "workflows", "pools", "usage"):
            self.assertIn(collection, reader.read(collection))
        for create in (reader.submit_job, reader.submit_workflow, reader.create_pool):
            self.assert_refused(403, "forbidden", create)
        for end in (reader.cancel_job, reader.cancel_workflow, reader.delete_pool):
            self.assert_refused(403, "forbidden", end, data_utils.rand_uuid())
