"""Actions, decisions and usage. The scenarios check what is recorded for a real server."""

import itertools

from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from nova_green_tempest_plugin.tests.base import GreenTest, new_name

RECORDS = ("actions", "decisions")


class RecordsTest(GreenTest):
    credentials = ("primary", "admin")

    @decorators.idempotent_id("4b71b2d8-a605-42d7-b878-a3a9d00012da")
    def test_actions_are_listed_newest_first(self) -> None:
        ids = [action["id"] for action in itertools.islice(self.operator.read_all("actions", limit=2), 10)]
        if len(ids) < 2:
            self.skipTest("The cloud has recorded fewer than two actions")
        self.assertEqual(sorted(set(ids), reverse=True), ids)

    @decorators.idempotent_id("035611b0-e1dd-4e80-9989-b9a7f417ae81")
    def test_nothing_is_recorded_for_an_unknown_server_or_host(self) -> None:
        for records in RECORDS:
            self.assertEmpty(list(self.operator.read_all(records, server=data_utils.rand_uuid())))
            self.assertEmpty(list(self.operator.read_all(records, host=new_name("host"))))

    @decorators.attr(type="negative")
    @decorators.idempotent_id("e27ee1e4-6586-4737-a2ce-d237c1d6c284")
    def test_a_server_must_be_given_by_its_id(self) -> None:
        for records in RECORDS:
            self.assert_refused(400, "bad_request", self.operator.read, records, server="web0")

    @decorators.idempotent_id("19ba94c7-c6fd-485d-bfe8-a0940982fd88")
    def test_usage_begins_on_the_first_of_the_month(self) -> None:
        reply = self.member.read("usage", until="2020-02-20")
        self.assertEqual(("2020-02-01", "2020-02-20", []), (reply["since"], reply["until"], reply["usage"]))

    @decorators.idempotent_id("f3fe869d-391f-48a8-a7c4-43515bf1f16e")
    def test_a_member_sees_the_usage_of_no_other_project(self) -> None:
        for by in ("project", "server"):
            projects = {row["project_id"] for row in self.member.read_all("usage", by=by)}
            self.assertEqual(set(), projects - {self.member.project_id})

    @decorators.attr(type="negative")
    @decorators.idempotent_id("717d8921-eea2-47e8-9e61-3610715e1847")
    def test_a_bad_period_or_grouping_of_usage_is_refused(self) -> None:
        for query in ("since=yesterday", "until=2026-02-30", "since=2026-03-02&until=2026-03-01", "by=rack"):
            self.assert_refused(400, "bad_request", self.member.read, f"usage?{query}")
