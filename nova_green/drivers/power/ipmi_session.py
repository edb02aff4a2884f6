"""One IPMI login on a socket of its own.

pyghmi's usual session shares its sockets, a thread and two locks with every other in the process. It handles
one BMC's timeouts while holding them, and hangs on a second login with `str` credentials. Its `simplesession`
shares nothing, but never resends or gives up. So that speaks the protocol here, and we do the waiting.

PRIVATE API of pyghmi: every use of it is here, and tests/unit/test_private_parts.py checks it.
"""

import contextlib
import socket
import threading
import time
from collections.abc import Sequence
from typing import Any

from pyghmi.ipmi.private import constants, simplesession

from nova_green.drivers.power import BmcError, Secret
from nova_green.drivers.power.common import Deadline
from nova_green.drivers.power.password import Password

ANSWER_WAIT_S = 5.0
RESEND_S = 1.0
MAX_IDLE_S = 50.0  # BMCs drop a session after 60 +/- 3 s (IPMI 2.0, table 6-7)
# pyghmi's words for the refusals that count towards locking an account.
WRONG_LOGIN = ("Incorrect password", "Unauthorized name", "Invalid integrity check")


def event_constants() -> Any:
    """The tables that pyghmi's SDR reader asks for."""
    return constants


class _Session(simplesession.Session):
    def __init__(
        self, link: socket.socket, username: str, password: str, deadline: Deadline, wait_s: float
    ) -> None:
        self._link, self.deadline, self._wait_s = link, deadline, wait_s
        super().__init__(link.getpeername()[0], username.encode(), password.encode())

    def _assignsocket(self) -> socket.socket:
        return self._link

    def _xmit_packet(self, *_: Any, **__: Any) -> None:
        if self.sequencenumber:
            self.sequencenumber += 1
        self._link.send(self.netpacket)
        self._sent_s = time.monotonic()

    def onlogon(self, parameter: dict[str, Any]) -> None:
        # pyghmi would keep the session there for ever if its logout could not be sent.
        self.keepalive_sessions.pop(self, None)
        if "error" in parameter:
            raise BmcError(f"the BMC refused the login: {parameter['error']}")

    def awaitresponse(self, retry: bool) -> None:
        while retry and self.lastresponse is None:
            self.wait_for_rsp()

    def wait_for_rsp(self) -> None:
        """Returns once the current request has been answered."""
        request, until_s = self.lastpayload, time.monotonic() + self._wait_s
        while self.lastpayload is request:
            if time.monotonic() >= until_s:
                raise TimeoutError("timed out")
            if time.monotonic() >= self._sent_s + RESEND_S:
                self.send_payload()
            self._link.settimeout(min(RESEND_S, self._wait_s, self.deadline.left_s()))
            try:
                packet = bytearray(self._link.recv(3000))
            except TimeoutError:
                continue
            if packet.startswith(b"\x06\x00\xff\x07"):
                self._handle_ipmi_packet(packet)


class Login:
    """Reused for as long as the BMC honours it. Threads take turns by the request."""

    def __init__(self, host: str, port: int, username: str, password: Secret, timeout_s: float) -> None:
        self._address, self._username, self._password = (host, port), username, Password(password)
        # Leaves time to find that a session is gone, and then to log in again.
        self._wait_s = min(ANSWER_WAIT_S, timeout_s / 3)
        self._queue, self._turn = threading.Lock(), threading.Lock()
        self._session: _Session | None = None
        self._used_s = 0.0

    def request(
        self, deadline: Deadline, netfn: int, command: int, data: Sequence[int] = (), rslun: int = 0
    ) -> dict[str, Any]:
        """pyghmi's response, with `code` and `data`."""
        with contextlib.ExitStack() as stack:
            # Locks are not fair. Waiting at a first one stops a long reading from taking every turn.
            with deadline.holding(self._queue):
                stack.enter_context(deadline.holding(self._turn))
            if time.monotonic() - self._used_s > MAX_IDLE_S:
                self._log_out()
            while True:
                reused = self._session is not None
                try:
                    session = self._session = self._session or self._log_in(deadline)
                    session.deadline = deadline
                    response = session.raw_command(netfn, command, data=data, rslun=rslun)
                except Exception as error:
                    self._log_out()
                    if not isinstance(error, OSError):
                        raise
                    if reused:
                        continue  # a restarted BMC ignores the sessions that it has forgotten
                    raise BmcError(
                        f"no IPMI answer from {self._address[0]}: {error.strerror or error}"
                    ) from None
                self._used_s = time.monotonic()
                return response

    def close(self) -> None:
        with self._turn:
            self._log_out()

    def _log_in(self, deadline: Deadline) -> _Session:
        password = self._password.for_login(deadline)
        found = socket.getaddrinfo(*self._address, type=socket.SOCK_DGRAM)
        family, kind, _, _, address = min(found, key=lambda entry: entry[0])  # IPv4 if it has both
        with contextlib.ExitStack() as stack:
            link = stack.enter_context(socket.socket(family, kind))
            link.connect(address)
            try:
                session = _Session(link, self._username, password, deadline, self._wait_s)
            except BmcError as error:
                if any(words in str(error) for words in WRONG_LOGIN):
                    self._password.note_refused(password)
                raise
            stack.pop_all()
        self._password.note_accepted()
        return session

    def _log_out(self) -> None:
        session, self._session = self._session, None
        if session:
            with session.socket, contextlib.suppress(Exception):
                # Abandons the current request, which the logout would otherwise wait behind.
                session.incommand, session.lastpayload = False, None
                session.logout()
