"""What is recorded about an ordinary server."""

from tempest.lib import decorators

from nova_green_tempest_plugin.services import ProjectClient
from nova_green_tempest_plugin.services.base import Body
from nova_green_tempest_plugin.tests.base import CONF, GreenTest, in_days, wait_for


def usage_by(by: str, client: ProjectClient, **query: str) -> dict[str, Body]:
    # Since yesterday, because a month may end during the test.
    rows = client.read_all("usage", by=by, since=in_days(-1).partition("T")[0], **query)
    return {row[by]: row for row in rows}


class BootTest(GreenTest):
    credentials = ("primary", "alt", "admin")

    def boot(self) -> Body:
        """A member's server, as the admin sees it."""
        return self.wait_until_active(self.os_admin, self.create_server(self.os_primary))

    @decorators.idempotent_id("a5086645-c4c8-444a-a85e-f02d811b5858")
    def test_a_boot_is_explained(self) -> None:
        serving = [
            one for one in self.compute_services() if (one["state"], one["status"]) == ("up", "enabled")
        ]
        if len(serving) < 2:
            self.skipTest("Nova calls no weigher while fewer than two hosts are in service")
        server = self.boot()
        decision, *_ = wait_for(
            "the weigher's decision, which needs two hosts that could take the server",
            lambda: self.operator.read("decisions", server=server["id"])["decisions"],
        )
        self.assertEqual((server["id"], server["flavor"]["vcpus"]), (decision["server"], decision["vcpus"]))
        ranks = {candidate["host"]: candidate["rank"] for candidate in decision["candidates"]}
        self.assertEqual(1, ranks[decision["preferred"]])
        # Nova's choice is known only if GreenWeigher is the last weigher.
        self.assertIn(decision["host"], (server["OS-EXT-SRV-ATTR:host"], None))
        workers = self.operator.read("schedulers")["workers"]
        self.assertIn(decision["scheduler"], [worker["scheduler"] for worker in workers])

    @decorators.attr(type="slow")
    @decorators.idempotent_id("d8fda017-0503-4530-acb9-7f1c5d79a35f")
    def test_a_server_appears_in_the_usage_of_its_project(self) -> None:
        if not CONF.nova_green.usage_timeout_s:
            self.skipTest("[nova_green] usage_timeout_s is 0")
        server = self.boot()
        row = wait_for(
            "the server's energy, which needs a meter on its host",
            lambda: usage_by("server", self.member).get(server["id"], {}),
            timeout_s=CONF.nova_green.usage_timeout_s,
        )
        self.assertEqual(self.member.project_id, row["project_id"])
        self.assertGreater(row["energy_kwh"], 0)
        self.assertNotIn(server["id"], usage_by("server", self.stranger))
        hosts = usage_by("host", self.admin, project_id=self.member.project_id)
        self.assertGreaterEqual(hosts[server["OS-EXT-SRV-ATTR:host"]]["energy_kwh"], row["energy_kwh"])
