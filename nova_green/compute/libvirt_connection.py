"""A read-only connection to libvirt that logs in as Nova's does, opens again by itself, and never hangs."""

import contextlib
import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import Any, TypeVar

from nova_green.drivers.meters.native import off_hub
from nova_green.errors import GreenError

T = TypeVar("T")

TIMEOUT_S = 5.0
MAX_RETRY_PAUSE_S = 60.0
DEFAULT_URIS = {"lxc": "lxc:///", "parallels": "parallels:///system"}


def nova_uri(options: Any) -> str:
    """The URI that Nova's driver opens. `options` is Nova's [libvirt]."""
    return str(options.connection_uri or DEFAULT_URIS.get(options.virt_type, "qemu:///system"))


class LibvirtConnection:
    """For one thread at a time. Nothing is opened before the first question."""

    def __init__(self, uri: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._uri, self._clock = uri, clock
        self._connection: Any = None
        self._call: futures.Future[Any] | None = None
        self._failure: Exception | None = None
        self._failing_since_s = self._retry_s = 0.0

    def ask(self, question: Callable[[Any], T]) -> T:
        """Give `question` a `virConnect`. It may run on a native thread, so it must not log or take locks."""
        if self._failure and self._clock() < self._retry_s:
            raise self._failure.with_traceback(None)
        try:
            answer = self._ask_in_time(question)
        except Exception as error:
            now_s = self._clock()
            if not self._failure:
                self._failing_since_s = now_s
            # A restart is noticed soon, and a wrong password does not fill libvirtd's log.
            self._retry_s = now_s + min(now_s - self._failing_since_s, MAX_RETRY_PAUSE_S)
            self._failure = error
            raise
        self._failure = None
        return answer

    def _ask_in_time(self, question: Callable[[Any], T]) -> T:
        import libvirt

        # A call cannot be cancelled, so no other begins until it ends. A hung libvirtd costs one thread.
        if self._call is None or self._call.done():
            call: futures.Future[T] = futures.Future()
            self._call = call

            def run() -> None:
                try:
                    call.set_result(off_hub(lambda: self._ask_or_reopen(libvirt, question)))
                except Exception as error:
                    call.set_exception(error)

            threading.Thread(target=run, name="green-libvirt", daemon=True).start()
            if futures.wait([call], TIMEOUT_S).done:
                return call.result()
        raise GreenError(f"no answer within {TIMEOUT_S:g} s")

    def _ask_or_reopen(self, libvirt: Any, question: Callable[[Any], T]) -> T:
        if self._connection is not None:
            with contextlib.suppress(libvirt.libvirtError):
                return question(self._connection)
            # libvirtd may have restarted. Closing can block too, so it is not left to the garbage collector.
            stale, self._connection = self._connection, None
            with contextlib.suppress(libvirt.libvirtError):
                stale.close()
        self._connection = _open(libvirt, self._uri)
        return question(self._connection)


def _open(libvirt: Any, uri: str) -> Any:
    """`openReadOnly` offers no kind of credential, so SASL fails with it even if auth.conf has the login."""
    kinds = [
        libvirt.VIR_CRED_AUTHNAME,
        libvirt.VIR_CRED_PASSPHRASE,
        libvirt.VIR_CRED_REALM,
        libvirt.VIR_CRED_ECHOPROMPT,
        libvirt.VIR_CRED_NOECHOPROMPT,
        libvirt.VIR_CRED_EXTERNAL,
    ]
    return libvirt.openAuth(uri, [kinds, _refuse_to_prompt, None], libvirt.VIR_CONNECT_RO)


def _refuse_to_prompt(missing: list[Any], _opaque: None) -> int:
    """libvirt reads its auth.conf by itself, and asks here only for what that lacks."""
    return -1 if missing else 0
