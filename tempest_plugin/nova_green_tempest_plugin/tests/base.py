"""The base of every test: its clients, waiting, refusals and servers."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, TypeVar

from tempest import config, test
from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils, test_utils

from nova_green_tempest_plugin.services import OperatorClient, ProjectClient
from nova_green_tempest_plugin.services.base import Body

CONF = config.CONF
COMPUTE_MICROVERSION = "2.74"  # the first in which a boot can name its host

T = TypeVar("T")


def new_name(kind: str) -> str:
    return data_utils.rand_name(f"green-{kind}", prefix=CONF.resource_name_prefix)


def in_days(days: float) -> str:
    """A time in the form that the API returns."""
    return f"{datetime.now(UTC) + timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"


def wait_for(
    what: str, look: Callable[[], T], is_done: Callable[[T], object] = bool, timeout_s: int = 0
) -> T:
    """The first result of `look` that satisfies `is_done`. The default timeout is `build_timeout`."""
    timeout_s = timeout_s or CONF.nova_green.build_timeout
    seen: list[T] = []

    def check() -> object:
        seen[:] = [look()]
        return is_done(seen[0])

    if not test_utils.call_until_true(check, timeout_s, CONF.nova_green.build_interval):
        raise exceptions.TimeoutException(f"Waited {timeout_s} s for {what}, and last saw {seen[0]!r}")
    return seen[0]


class GreenTest(test.BaseTestCase):
    """Each client exists if `credentials` names its user: primary, alt or admin."""

    credentials: Sequence[Any] = ("primary",)

    member: ClassVar[ProjectClient]
    stranger: ClassVar[ProjectClient]  # a member of another project
    admin: ClassVar[ProjectClient]
    operator: ClassVar[OperatorClient]  # the admin too

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.service_available.nova_green:
            raise cls.skipException("[service_available] nova_green is false")

    @classmethod
    def setup_credentials(cls) -> None:
        # No test logs in to a guest, so no project needs a network.
        cls.set_network_resources()
        super().setup_credentials()

    @classmethod
    def setup_clients(cls) -> None:
        super().setup_clients()
        if "primary" in cls.credentials:
            cls.member = cls.os_primary.nova_green_v1.ProjectClient()
        if "alt" in cls.credentials:
            cls.stranger = cls.os_alt.nova_green_v1.ProjectClient()
        if "admin" in cls.credentials:
            cls.admin = cls.os_admin.nova_green_v1.ProjectClient()
            cls.operator = cls.os_admin.nova_green_v1.OperatorClient()

    @classmethod
    def resource_setup(cls) -> None:
        super().resource_setup()
        cls.setup_api_microversion_fixture(compute_microversion=COMPUTE_MICROVERSION)

    def assert_refused(
        self, status: int, code: str, call: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> str:
        """Returns the error's message."""
        try:
            reply = call(*args, **kwargs)
        except exceptions.ClientRestClientException as error:
            body = error.resp_body
            self.assertEqual((status, status, code), (error.resp.status, body["status"], body["code"]), body)
            return body["message"]
        raise self.failureException(f"{args} {kwargs} was not refused, and returned {reply}")

    def compute_services(self, **query: str) -> list[Body]:
        return self.os_admin.services_client.list_services(binary="nova-compute", **query)["services"]

    def create_server(self, manager: Any, **fields: Any) -> str:
        """Ask for a server that is deleted after the test, and return its id."""
        usual = {"imageRef": CONF.compute.image_ref, "flavorRef": CONF.compute.flavor_ref, "networks": "none"}
        server = manager.servers_client.create_server(name=new_name("server"), **usual, **fields)["server"]
        self.addCleanup(self.delete_server, manager, server["id"])
        return server["id"]

    def wait_until_active(self, manager: Any, server_id: str, timeout_s: int = 0) -> Body:
        server = wait_for(
            f"server {server_id} to be built",
            lambda: manager.servers_client.show_server(server_id)["server"],
            lambda shown: shown["status"] != "BUILD",
            timeout_s,
        )
        self.assertEqual("ACTIVE", server["status"], server.get("fault"))
        return server

    def server_exists(self, manager: Any, server_id: str) -> bool:
        found = test_utils.call_and_ignore_notfound_exc(manager.servers_client.show_server, server_id)
        # Nova keeps a deleted server for a while if it has a reclaim_instance_interval.
        return bool(found) and found["server"]["status"] != "SOFT_DELETED"

    def delete_server(self, manager: Any, server_id: str) -> None:
        test_utils.call_and_ignore_notfound_exc(manager.servers_client.delete_server, server_id)
        wait_for(f"server {server_id} to be deleted", lambda: not self.server_exists(manager, server_id))
