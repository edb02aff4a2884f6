"""What every route has in common: versions, tokens, request ids and the form of an error."""

import json

from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from nova_green_tempest_plugin.services.base import Body
from nova_green_tempest_plugin.tests.base import GreenTest

REQUEST_ID = "x-openstack-request-id"
REQUEST_ID_FORM = r"^req-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"


class VersionsTest(GreenTest):
    def read_without_token(self, path: str, status: int = 200) -> Body:
        response, text = self.member.raw_request(self.member.base_url.rpartition("/v1")[0] + path, "GET")
        self.assertEqual(status, response.status)
        self.assertRegex(response[REQUEST_ID], REQUEST_ID_FORM)
        return json.loads(text)

    @decorators.attr(type="smoke")
    @decorators.idempotent_id("981d1eab-7b8c-4a5a-94b7-a2947dabadeb")
    def test_the_versions_need_no_token(self) -> None:
        version = self.read_without_token("/v1")["version"]
        self.assertEqual("v1.0", version["id"])
        self.assertIn(version, self.read_without_token("/")["versions"])

    @decorators.idempotent_id("caf9aff7-65e0-4638-8ae2-20e5d92225b6")
    def test_the_description_needs_no_token(self) -> None:
        self.assertIn("post", self.read_without_token("/v1/openapi.json")["paths"]["/v1/jobs"])

    @decorators.idempotent_id("480dd348-7b03-4a7c-ad1f-b461398e18f9")
    def test_each_reply_has_a_request_id_of_its_own(self) -> None:
        sent = f"req-{data_utils.rand_uuid()}"
        ids = [self.member.get("jobs", headers={REQUEST_ID: sent})[0][REQUEST_ID] for _ in range(2)]
        for request_id in ids:
            self.assertRegex(request_id, REQUEST_ID_FORM)
        self.assertEqual(3, len({sent, *ids}))

    @decorators.attr(type="negative")
    @decorators.idempotent_id("d4a5f430-81de-4d1b-acc9-bb8c1f05052c")
    def test_other_routes_need_a_token(self) -> None:
        for route in ("hosts", "jobs", "pools", "usage"):
            self.assertEqual("unauthorized", self.read_without_token(f"/v1/{route}", 401)["error"]["code"])

    @decorators.attr(type="negative")
    @decorators.idempotent_id("8d444d36-33c5-4bc2-aaa5-a7de2c8f8f72")
    def test_an_unknown_route_is_not_found(self) -> None:
        self.assert_refused(404, "not_found", self.member.read, "no-such-route")

    @decorators.attr(type="negative")
    @decorators.idempotent_id("0d80600e-ab4c-46ad-9c2f-b41db65ba66d")
    def test_a_misspelt_or_bad_parameter_is_refused(self) -> None:
        for query in ("stat=running", "state=sleepy", "limit=0", "limit=1&limit=2", "marker=first"):
            self.assert_refused(400, "bad_request", self.member.read, f"jobs?{query}")
