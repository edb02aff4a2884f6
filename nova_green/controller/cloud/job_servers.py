"""The calls to Nova and keystone that jobs need. A temporary failure is raised as CloudError."""

import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from keystoneauth1 import adapter, exceptions, identity, plugin, session

from nova_green.controller.cloud.gateway import Gateway, cloud_errors
from nova_green.controller.cloud.objects import CloudError
from nova_green.controller.cloud.servers import ServerClient, one_line, refusal_of
from nova_green.core.jobs.records import Job
from nova_green.core.units import HOUR_S
from nova_green.transport import Transport

TAG = "nova-green-job"
CONSOLE_LINES = 2000  # of a running guest
CONSOLE_TIMEOUT_S = 20.0  # Nova itself waits a minute for a dead host
CLOCK_SKEW_S = HOUR_S
NEEDS_PASSWORD = "Jobs need `auth_type = password` in the controller's [green_nova]"
_MARK = re.compile(r"nova-green job ([0-9a-f-]{36}), launch ([0-9a-f]+)")


class Refused(Exception):
    """No server was created. The text may quote the user's request, so it is for the job and not the log."""

    def __init__(self, message: str, over_quota: bool = False) -> None:
        super().__init__(message)
        self.over_quota = over_quota


class ConsoleError(CloudError):
    """Nova did not show a console. `http_status` is None if no answer came."""

    def __init__(self, http_status: int | None) -> None:
        answer = f"HTTP {http_status}" if http_status else "no answer"
        super().__init__(f"Nova does not show its server's console ({answer})")
        self.http_status = http_status
        self.is_permanent = http_status in (404, 501)


class JobServer(NamedTuple):
    id: str
    status: str  # UNKNOWN if its cell does not answer
    project_id: str = ""
    job: str = ""
    launch: str = ""
    task_state: str | None = None
    host: str | None = None
    zone: str | None = None
    locked: bool = False
    fault: str = ""
    metadata: dict[str, str] = {}  # noqa: RUF012  (never changed)


def mark(job: Job) -> str:
    """For the server's description. Unlike its tags and metadata, that outlives the server."""
    return f"nova-green job {job.id}, launch {job.launch}"


class JobServerClient(ServerClient):
    def __init__(self, gateway: Gateway) -> None:
        super().__init__(gateway)
        self._keystone = Transport(self._admin, "identity", log=True, version="3", **gateway.where)

    @cloud_errors()
    def can_use_trusts(self) -> bool:
        """keystone gives an application credential no token for a trust, nor lets it delete one."""
        return self._password_login() is not None

    @cloud_errors()
    def as_user(self, trust_id: str) -> Transport:
        """It logs in anew: keystone may forbid exchanging our token, and its expiry would carry over."""
        admin, login = self._admin, self._password_login()
        if login is None:
            raise CloudError(NEEDS_PASSWORD)
        auth = identity.v3.Auth(login.auth_url, login.auth_methods, trust_id=trust_id)
        user = session.Session(
            auth, session=admin.session, verify=admin.verify, cert=admin.cert, timeout=admin.timeout
        )
        try:
            user.get_token()
        except (exceptions.Unauthorized, exceptions.Forbidden, exceptions.NotFound) as error:
            # keystone may be refusing our own password, and that must not fail every job.
            if self._keystone.get(f"/OS-TRUST/trusts/{trust_id}", raise_exc=False).status_code == 404:
                raise Refused("its trust has expired or been removed") from None
            if isinstance(error, exceptions.Forbidden):
                raise Refused(f"keystone refuses its trust: {one_line(error.message)}") from None
            raise
        return self._compute(user)

    @cloud_errors()
    def create(self, user: adapter.Adapter, body: dict[str, Any]) -> str:
        """After a CloudError, the server may or may not exist."""
        response = user.post("/servers", json=body, log=False)
        if response.ok:
            return str(response.json()["server"]["id"])
        if response.status_code not in (400, 403, 404, 409, 413):
            raise CloudError(f"Nova answered a create call with HTTP {response.status_code}")
        message = refusal_of(response)
        over_quota = response.status_code != 400 and "quota" in message.lower()
        raise Refused(f"Nova refused it: {message}", over_quota)

    @cloud_errors()
    def tagged(self) -> list[JobServer]:
        return [
            _server(entry)
            for entry in self._gateway.pages("/servers/detail", "servers", all_tenants=1, tags=TAG)
        ]

    @cloud_errors()
    def changed(self, project_id: str, since_s: float) -> list[JobServer]:
        """The project's servers that have changed since then, including the deleted ones."""
        query = {"changes-since": f"{datetime.fromtimestamp(since_s - CLOCK_SKEW_S, UTC):%Y-%m-%dT%H:%M:%SZ}"}
        entries = self._gateway.pages(
            "/servers/detail", "servers", all_tenants=1, project_id=project_id, **query
        )
        return [_server(entry) for entry in entries]

    @cloud_errors()
    def get(self, server: str) -> JobServer:
        response = self._call("GET", f"/servers/{server}", 404)
        return _server(response.json()["server"]) if response.ok else JobServer(server, "DELETED")

    def console(self, server: str, lines: int | None = CONSOLE_LINES) -> str:
        """Its last lines, or with None all that the hypervisor gives. Each failure is a ConsoleError."""
        body = {"os-getConsoleOutput": {} if lines is None else {"length": lines}}
        try:
            with cloud_errors():
                response = self._nova.post(f"/servers/{server}/action", json=body, timeout=CONSOLE_TIMEOUT_S)
                if response.ok:
                    return str(response.json()["output"])
        except CloudError as error:
            raise ConsoleError(None) from error
        raise ConsoleError(response.status_code)

    @cloud_errors()
    def had_stopped(self, server: str) -> bool:
        """Whether a deleted or shelved server was shut down at that time, or Nova no longer knows.

        Nova records a `stop` also when the guest powers itself off. It lists the latest action first.
        """
        response = self._call("GET", f"/servers/{server}/os-instance-actions", 404)
        if not response.ok:
            return True
        actions = (entry["action"] for entry in response.json()["instanceActions"])
        return next((action for action in actions if action in ("stop", "start", "reboot")), "") == "stop"

    @cloud_errors()
    def stop(self, server: str) -> None:
        self._call("POST", f"/servers/{server}/action", 404, 409, json={"os-stop": None})

    @cloud_errors()
    def delete(self, server: str) -> None:
        self._call("DELETE", f"/servers/{server}", 404)

    @cloud_errors()
    def shelve(self, server: str) -> str:
        """Nova's reason if it refuses, else ""."""
        # First, as the tags of a shelved server cannot be changed, and it would be listed for ever.
        self._call("DELETE", f"/servers/{server}/tags/{TAG}", 404)
        return refusal_of(self._act(server, "shelve"))

    @cloud_errors()
    def remove_trust(self, trust_id: str) -> None:
        response = self._keystone.delete(f"/OS-TRUST/trusts/{trust_id}", raise_exc=False)
        if not response.ok and response.status_code != 404:
            remedy = "" if self.can_use_trusts() else f". {NEEDS_PASSWORD}"
            raise CloudError(f"keystone does not remove a trust: HTTP {response.status_code}{remedy}")

    def _password_login(self) -> Any:
        """The controller's login for version 3 of keystone, or None if it is not by password."""
        login: Any = self._admin.auth
        if isinstance(login, identity.Password):
            at_auth_url: Any = plugin.AUTH_INTERFACE
            url = login.get_endpoint(self._admin, interface=at_auth_url, version=(3, 0))
            login = login.create_plugin(self._admin, (3, 0), url or login.auth_url)
        methods: list[Any] = getattr(login, "auth_methods", [])
        is_password = len(methods) == 1 and isinstance(methods[0], identity.v3.PasswordMethod)
        # With a trust of its own, the controller would be known as that trust's user.
        return login if is_password and not login.trust_id else None


def _server(entry: dict[str, Any]) -> JobServer:
    marked = _MARK.match(entry.get("description") or "")
    return JobServer(
        entry["id"],
        entry["status"],
        entry["tenant_id"],
        job=marked[1] if marked else "",
        launch=marked[2] if marked else "",
        task_state=entry.get("OS-EXT-STS:task_state"),
        host=entry.get("OS-EXT-SRV-ATTR:host"),
        zone=entry.get("OS-EXT-AZ:availability_zone"),
        locked=entry.get("locked", False),
        fault=one_line(entry.get("fault", {}).get("message", "")),
        metadata=entry.get("metadata", {}),
    )
