"""What real Nova can tell of the servers that a host has had."""

import time
from types import SimpleNamespace
from urllib.parse import urlencode

from nova_green.controller.cloud.gateway import MICROVERSION
from nova_green.controller.cloud.tenancy import projects_on
from nova_green.demo.cloud import InProcessCloud
from tests.support.host_states import MODELS


def test_servers_that_have_just_left_are_confirmed_and_others_are_not(tmp_path):
    with InProcessCloud(tmp_path) as cloud:
        for name in "ab":
            cloud.add_host(name, MODELS["r730"])
        stays, deleted, moved, moved_and_deleted, shelved = (
            cloud.boot(1, zone="nova:a")[0] for _ in range(5)
        )
        [stranger] = cloud.boot(1, zone="nova:b")
        cloud.api.microversion = MICROVERSION

        def get(path, **query):
            return cloud.api.api_get(f"{path}?{urlencode(query)}").body

        for server in (moved, moved_and_deleted):
            body = {"os-migrateLive": {"host": "b", "block_migration": "auto"}}
            cloud.api.post_server_action(server["id"], body)
            cloud._wait_for_server_parameter(server, {"OS-EXT-SRV-ATTR:host": "b", "status": "ACTIVE"})
        cloud.api.post_server_action(shelved["id"], {"shelve": None})
        cloud._wait_for_server_parameter(shelved, {"OS-EXT-SRV-ATTR:host": None})
        for server in (deleted, moved_and_deleted):
            cloud._delete_server(server)

        nova = SimpleNamespace(get=get, pages=lambda path, key, **query: get(path, **query)[key], service=str)
        expected = {
            one["id"]: one["tenant_id"] for one in (stays, deleted, moved, moved_and_deleted, shelved)
        }
        claimed = {*expected, stranger["id"], "invented"}
        assert projects_on(nova, "a", claimed, time.time()) == expected
        assert projects_on(nova, "a", claimed, time.time() + 7200).keys() == {stays["id"]}
