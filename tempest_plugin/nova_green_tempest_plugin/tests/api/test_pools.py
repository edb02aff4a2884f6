"""Pools. Only a pool with no members gets a utility, so the controller resizes nothing."""

from typing import Any

from tempest.lib import decorators
from tempest.lib.common.utils import test_utils

from nova_green_tempest_plugin.services.base import Body
from nova_green_tempest_plugin.tests.base import GreenTest, new_name


class PoolsTest(GreenTest):
    credentials = ("primary", "alt", "admin")

    def create_pool(self, **fields: Any) -> Body:
        pool = self.member.create_pool(**{"name": new_name("pool")} | fields)["pool"]
        self.addCleanup(test_utils.call_and_ignore_notfound_exc, self.member.delete_pool, pool["id"])
        return pool

    @decorators.idempotent_id("44b4b40c-c64c-4615-bb1d-405b0caf0162")
    def test_create_change_and_delete(self) -> None:
        pool = self.create_pool(minimum=0, startup_s=90)
        self.assertIn(pool["id"], [one["id"] for one in self.member.read_all("pools")])
        self.member.update_pool(pool["id"], maximum=3)
        shown = self.member.show_pool(pool["name"])["pool"]
        expected = {"id": pool["id"], "minimum": 0, "maximum": 3, "startup_s": 90, "members": []}
        self.assertEqual(expected, {key: shown[key] for key in expected})

        self.member.delete_pool(pool["id"])
        self.assert_refused(404, "pool_not_found", self.member.show_pool, pool["id"])

    @decorators.idempotent_id("acc2aacd-b7d5-444d-afb7-426c944bd723")
    def test_a_server_joins_one_pool_of_its_own_project(self) -> None:
        server_id = self.create_server(self.os_primary)
        self.wait_until_active(self.os_primary, server_id)
        pool = self.create_pool(members=[server_id])
        self.assertEqual([server_id], [member["id"] for member in pool["members"]])
        self.assert_refused(400, "bad_request", self.create_pool, members=[server_id])

        self.assertEmpty(self.member.update_pool(pool["id"], remove_members=[server_id])["pool"]["members"])
        foreign_id = self.stranger.create_pool(name=new_name("pool"))["pool"]["id"]
        self.addCleanup(self.stranger.delete_pool, foreign_id)
        self.assert_refused(400, "bad_request", self.stranger.update_pool, foreign_id, members=[server_id])

    @decorators.idempotent_id("fedd603d-c791-4858-8d56-c5c4a43e76ad")
    def test_both_metrics_are_posted_together(self) -> None:
        pool_id, metrics = self.create_pool()["id"], {"demand_per_s": 120, "response_ms": 18}
        self.assertEqual(metrics, self.member.post_metrics(pool_id, **metrics)["metrics"])
        self.assert_refused(400, "bad_request", self.member.post_metrics, pool_id, demand_per_s=120)

    @decorators.idempotent_id("02266a6a-bf6f-4fdd-86c4-1429b13a15d7")
    def test_only_an_admin_sets_the_utility(self) -> None:
        pool_id, utility = self.create_pool()["id"], {"table": [0, 10, 15]}
        self.assert_refused(403, "forbidden", self.member.update_pool, pool_id, utility=utility)
        self.admin.update_pool(pool_id, utility=utility)
        self.assertEqual(utility, self.member.show_pool(pool_id)["pool"]["utility"])

    @decorators.attr(type="negative")
    @decorators.idempotent_id("9710fc2a-5b0c-4a8c-846c-4974bc776a8b")
    def test_another_project_can_neither_see_nor_change_it(self) -> None:
        pool_id, stranger = self.create_pool()["id"], self.stranger
        self.assertNotIn(pool_id, [pool["id"] for pool in stranger.read_all("pools")])
        for call in (stranger.show_pool, stranger.update_pool, stranger.delete_pool):
            self.assert_refused(404, "pool_not_found", call, pool_id)
        self.assert_refused(
            404, "pool_not_found", stranger.post_metrics, pool_id, demand_per_s=1, response_ms=1
        )

    @decorators.attr(type="negative")
    @decorators.idempotent_id("a7a195bd-a48b-4103-a581-6fa575618797")
    def test_mistakes_are_refused(self) -> None:
        self.assert_refused(409, "conflict", self.create_pool, name=self.create_pool()["name"])
        self.assert_refused(400, "bad_request", self.create_pool, minimum=2, maximum=1)
        self.assert_refused(400, "bad_request", self.create_pool, name="a/b")
