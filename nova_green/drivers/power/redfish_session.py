"""One Redfish login, over sushy's connector. A BMC has few session slots, so none may be leaked.

PRIVATE API of sushy: every use of it is here, and tests/unit/test_private_parts.py checks it.
"""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import requests
from sushy import connector, exceptions

from nova_green.drivers.power import BmcError, Secret
from nova_green.drivers.power.common import Deadline

ROOT = "/redfish/v1/"
MAX_REDIRECTS = 2
LOGOUT_WAIT_S = 2.0

Auth = Callable[[requests.PreparedRequest], requests.PreparedRequest]


class HttpError(BmcError):
    def __init__(self, method: str, path: str, status: int) -> None:
        hint = ": check the username, password and role" if status in (401, 403) else ""
        super().__init__(f"the BMC answered {method} {path} with HTTP {status}{hint}")
        self.status = status


@dataclass(frozen=True)
class _Session:
    token: str = field(repr=False)  # sushy logs it
    path: str

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["X-Auth-Token"] = self.token
        return request


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def link(value: Any, *keys: str) -> str | None:
    return dig(value, *keys, "@odata.id")


class Login:
    """Requests run side by side. Only logging in and out takes turns."""

    def __init__(
        self,
        url: str,
        username: str,
        password: Secret,
        verify: bool | str,
        connect_timeout_s: float,
        read_timeout_s: float,
    ) -> None:
        self._url, self._username, self._password = url, username, password
        self._timeouts_s = connect_timeout_s, read_timeout_s
        # To sushy, 1 means a single attempt. Retries are ours, so that they keep to the deadline.
        self._connector = connector.Connector(url, verify=verify, server_side_retries=1)
        self._lock = threading.Lock()
        self._auth: Auth | None = None

    def get(self, deadline: Deadline, path: str) -> Any:
        return self.request(deadline, "GET", path).json()

    def request(self, deadline: Deadline, method: str, path: str, body: Any = None) -> requests.Response:
        """Tried a second time if the session has expired, or if a GET fails."""
        retry = True
        while True:
            with deadline.holding(self._lock):
                reused = self._auth is not None
                auth = self._auth = self._auth or self._log_in(deadline)
            try:
                return self._send(deadline, method, path, auth, body)
            except BmcError as error:
                status = error.status if isinstance(error, HttpError) else 500
                again = status >= 500 and method == "GET"
                if status == 401:
                    self._forget(deadline, auth, reused)
                    again = reused or isinstance(auth, _Session)
                if not (retry and again):
                    if status >= 500:
                        self._log_out(deadline)
                    raise
            retry = False

    def close(self) -> None:
        self._log_out(Deadline(LOGOUT_WAIT_S))

    def _basic(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        return requests.auth.HTTPBasicAuth(self._username.encode(), self._password().encode())(request)

    def _log_in(self, deadline: Deadline) -> Auth:
        # Some have no sessions, some refuse them (iDRAC 8), and some have no slot left.
        with contextlib.suppress(HttpError):
            root = self._send(deadline, "GET", ROOT, lambda request: request).json()
            if sessions := link(root, "Links", "Sessions"):
                credentials = {"UserName": self._username, "Password": self._password()}
                self._auth = self._basic  # stays if the answer is lost, as that session cannot be closed
                response = self._send(deadline, "POST", sessions, lambda request: request, credentials)
                if token := response.headers.get("X-Auth-Token"):
                    return _Session(token, response.headers.get("Location") or link(response.json()) or "")
        return self._basic

    def _forget(self, deadline: Deadline, refused: Auth, reused: bool) -> None:
        with deadline.holding(self._lock):
            if self._auth is not refused:
                return  # another thread was first
            self._auth = None
            if isinstance(refused, _Session) and not reused:
                # It hands out tokens that it does not honour, and each would take up a slot.
                self._auth = self._basic
                with contextlib.suppress(BmcError):
                    if refused.path:
                        self._send(deadline, "DELETE", refused.path, self._basic)

    def _log_out(self, deadline: Deadline) -> None:
        """A session that cannot be closed is kept, and used again when the BMC is back."""
        with contextlib.suppress(BmcError), deadline.holding(self._lock):
            if isinstance(session := self._auth, _Session) and session.path:
                self._send(Deadline(min(deadline.left_s(), LOGOUT_WAIT_S)), "DELETE", session.path, session)
                self._auth = None

    def _send(
        self, deadline: Deadline, method: str, path: str, auth: Auth, body: Any = None
    ) -> requests.Response:
        for _ in range(1 + MAX_REDIRECTS):
            # Only the path of a link or redirect is followed, so the login goes to no other server.
            path = "/" + urlsplit(path).path.lstrip("/")
            timeouts_s = tuple(min(timeout_s, deadline.left_s()) for timeout_s in self._timeouts_s)
            try:
                response = getattr(self._connector, method.lower())(
                    self._url + path,
                    data=body,
                    auth=auth,
                    timeout=timeouts_s,
                    allow_redirects=False,
                    server_side_retries_left=0,
                )
            except exceptions.HTTPError as error:
                raise HttpError(method, path, error.status_code) from None
            except exceptions.ConnectionError as error:
                raise BmcError(f"{self._url}: {_cause(error.__context__)}") from None
            except (AttributeError, TypeError):  # sushy's, on an error whose body is not Redfish's
                raise HttpError(method, path, 500) from None
            if not response.is_redirect:
                return response
            path = response.headers["Location"]
        raise BmcError(f"{self._url} keeps redirecting: check the address, and whether it needs https")


def _cause(error: BaseException | None) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "TLS failed: check that its certificate names this address and is signed by ca_file"
    if isinstance(error, requests.exceptions.ReadTimeout):
        return "no answer in time"
    return "cannot connect"
