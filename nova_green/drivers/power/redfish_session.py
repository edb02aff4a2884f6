"""One Redfish login. A BMC has few session slots, so none may be leaked.

BMCs say in many ways that a session is gone: with any status, with a login page, or by closing the
connection. So every failure of a request is taken for that, and the request is tried with a new login.
"""

import contextlib
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import requests

from nova_green.drivers.power import BmcError, Secret, redfish_http
from nova_green.drivers.power.common import Deadline
from nova_green.drivers.power.password import Password
from nova_green.drivers.power.redfish_http import check_answer, json_in

ROOT = "/redfish/v1/"
LOGOUT_WAIT_S = 2.0
MAX_TRIES = 3  # with the old session, with a new one, and with basic authentication
MAX_UNCLOSED = 2
RISK_A_SESSION_S = 120.0  # past that number, since a session may be the only way in
REFUSED = (401, 403)


@dataclass(eq=False)
class _Session:
    token: str = field(repr=False)  # sushy logs it
    path: str | None
    has_worked: bool = False

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["X-Auth-Token"] = self.token
        return request


@dataclass(eq=False)
class _Basic:
    username: str
    password: str = field(repr=False)
    # A BMC that works with sessions may have basic authentication turned off.
    refusal_means_wrong_password: bool
    has_worked: bool = False

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        return requests.auth.HTTPBasicAuth(self.username.encode(), self.password.encode())(request)


def _anonymous(request: requests.PreparedRequest) -> requests.PreparedRequest:
    return request


def _has_status(error: BmcError, *statuses: int) -> bool:
    return isinstance(error, redfish_http.HttpError) and error.status in statuses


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
        self._send = redfish_http.Service(url, verify, connect_timeout_s, read_timeout_s).send
        self._username, self._password = username, Password(password)
        self._lock = threading.Lock()
        self._auth: _Session | _Basic | None = None
        self._unclosed: list[_Session] = []  # given up, but perhaps still open on the BMC
        self._sessions_path: str | None = None
        self._gives_sessions = False
        self._asked_for_session_s = 0.0

    def get(self, deadline: Deadline, path: str, keys: Collection[str] = ()) -> Any:
        """A resource that must be there, and that has one of the `keys`."""
        return self.request(deadline, "GET", path, keys=keys).json()

    def peek(self, deadline: Deadline, path: str) -> requests.Response:
        """A resource that may be absent or broken, so its failure says nothing about the login."""
        return self._send(deadline, "GET", path, self._current(deadline))

    def request(
        self, deadline: Deadline, method: str, path: str, body: Any = None, keys: Collection[str] = ()
    ) -> requests.Response:
        """Only a GET is sent again, or a request that the BMC has plainly refused."""
        failures: list[BmcError] = []
        while True:
            auth = self._current(deadline)
            try:
                response = self._send(deadline, method, path, auth, body)
                check_answer(response, method, path, keys)
            except BmcError as error:
                is_basic = isinstance(auth, _Basic)
                is_wrong_password = method == "GET" and self._shows_wrong_password(auth, error)
                # Even if the time is up, the next call must not begin with this login.
                with contextlib.suppress(BmcError), Deadline(LOGOUT_WAIT_S).holding(self._lock):
                    self._give_up(deadline, auth, error, is_wrong_password)
                is_last = is_wrong_password or len(failures) + 1 == MAX_TRIES or (is_basic and bool(failures))
                if not is_last and (method == "GET" or _has_status(error, *REFUSED)):
                    failures.append(error)
                    continue
                # That basic authentication is turned off is not the cause.
                if failures and is_basic and not is_wrong_password and _has_status(error, *REFUSED):
                    raise failures[-1] from None
                raise
            if not auth.has_worked:
                with contextlib.suppress(BmcError), deadline.holding(self._lock):
                    self._note_working(deadline, auth)
            return response

    def close(self) -> None:
        deadline = Deadline(LOGOUT_WAIT_S)
        with contextlib.suppress(BmcError), deadline.holding(self._lock):
            if isinstance(self._auth, _Session):
                self._unclosed.insert(0, self._auth)
            self._auth = None
            self._unclosed = [one for one in self._unclosed if not self._log_out(deadline, one, one)]

    def _current(self, deadline: Deadline) -> _Session | _Basic:
        with deadline.holding(self._lock):
            self._auth = self._auth or self._log_in(deadline)
            return self._auth

    @staticmethod
    def _shows_wrong_password(auth: _Session | _Basic, error: BmcError) -> bool:
        """A page in place of JSON does not, because a BMC that is starting sends one too."""
        return (
            _has_status(error, *REFUSED)
            and isinstance(auth, _Basic)
            and auth.refusal_means_wrong_password
            and not auth.has_worked
        )

    # The lock is held in all of the following.

    def _log_in(self, deadline: Deadline) -> _Session | _Basic:
        """Some BMCs have no sessions, some refuse them (iDRAC 8), and some have no slot left."""
        password = self._password.for_login(deadline)
        with contextlib.suppress(redfish_http.HttpError, redfish_http.WrongAnswer):
            root = json_in(self._send(deadline, "GET", ROOT, _anonymous))
            self._sessions_path = redfish_http.link(root, "Links", "Sessions") or self._sessions_path
        self._close_old_sessions(deadline)
        is_refused = False
        is_due = time.monotonic() - self._asked_for_session_s > RISK_A_SESSION_S
        if self._sessions_path and (len(self._unclosed) < MAX_UNCLOSED or is_due):
            self._asked_for_session_s = time.monotonic()
            del self._unclosed[:-MAX_UNCLOSED]
            credentials = {"UserName": self._username, "Password": password}
            try:
                response = self._send(deadline, "POST", self._sessions_path, _anonymous, credentials)
            except redfish_http.NoAnswer:
                self._unclosed.append(_Session("", None))  # the BMC may have opened one
            except BmcError as error:
                is_refused = _has_status(error, 400, *REFUSED) or isinstance(error, redfish_http.WrongAnswer)
            else:
                if token := response.headers.get("X-Auth-Token"):
                    self._gives_sessions = True
                    path = redfish_http.as_path(response.headers.get("Location"))
                    return _Session(token, path or redfish_http.link(json_in(response)))
                is_refused = True
        return _Basic(self._username, password, is_refused or not self._gives_sessions)

    def _note_working(self, deadline: Deadline, auth: _Session | _Basic) -> None:
        auth.has_worked, self._gives_sessions = True, isinstance(auth, _Session)
        self._password.note_accepted()
        # The BMC is well now, so a session that it will not close is one that it has lost.
        self._close_old_sessions(deadline)
        self._unclosed.clear()

    def _give_up(
        self, deadline: Deadline, auth: _Session | _Basic, error: BmcError, is_wrong_password: bool
    ) -> None:
        if self._auth is not auth:
            return  # another thread was first
        self._auth = None
        if isinstance(auth, _Basic):
            if is_wrong_password:
                self._password.note_refused(auth.password)
            if _has_status(error, *REFUSED) and len(self._unclosed) >= MAX_UNCLOSED:
                del self._unclosed[0]  # only a session can get in, so one more must be risked
        elif auth.has_worked:
            self._unclosed.append(auth)
        else:
            # Some hand out tokens that they do not honour, and each would take up a slot.
            self._unclosed.append(auth)
            basic = self._auth = _Basic(self._username, self._password(), False)
            # Only a new session may be closed by another login. An old one's id may be someone else's now.
            if any(self._log_out(_briefly(deadline), auth, by, gone=(404,)) for by in (auth, basic)):
                self._unclosed.remove(auth)

    def _close_old_sessions(self, deadline: Deadline) -> None:
        self._unclosed = [one for one in self._unclosed if not self._log_out(_briefly(deadline), one, one)]

    def _log_out(
        self,
        deadline: Deadline,
        session: _Session,
        auth: redfish_http.Auth,
        gone: Collection[int] = (*REFUSED, 404),
    ) -> bool:
        """Whether the session is known to be closed."""
        if not session.path:
            return False
        try:
            check_answer(self._send(deadline, "DELETE", session.path, auth), "DELETE", session.path)
        except BmcError as error:
            return _has_status(error, *gone)
        return True


def _briefly(deadline: Deadline) -> Deadline:
    """A logout that hangs must leave time for the request itself."""
    return Deadline(min(LOGOUT_WAIT_S, deadline.left_s() / 5))
