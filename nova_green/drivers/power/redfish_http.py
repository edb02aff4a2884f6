"""One request to a Redfish service, over sushy's connector, with limits on its time and size.

PRIVATE API of sushy: every use of it is here, and tests/unit/test_private_parts.py checks it.
"""

import contextlib
import io
import time
import zlib
from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from sushy import connector, exceptions

from nova_green.drivers import bounded_http
from nova_green.drivers.power import BmcError, common

MAX_REDIRECTS = 2
MAX_BODY_BYTES = 2**21
MAX_LINK_CHARACTERS = 500
GZIP_OR_ZLIB = zlib.MAX_WBITS | 32

Auth = Callable[[requests.PreparedRequest], requests.PreparedRequest]


class HttpError(BmcError):
    def __init__(self, method: str, path: str, status: int) -> None:
        hint = ": check the username, password and role" if status in (401, 403) else ""
        super().__init__(f"the BMC answered {method} {common.shown(path)} with HTTP {status}{hint}")
        self.status = status


class WrongAnswer(BmcError):
    """The status is no error, but the answer is something else than was asked for, such as a login page."""


class NoAnswer(BmcError):
    """The request may still have arrived."""


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def as_path(value: Any) -> str | None:
    return value if isinstance(value, str) and 0 < len(value) <= MAX_LINK_CHARACTERS else None


def link(value: Any, *keys: str) -> str | None:
    return as_path(dig(value, *keys, "@odata.id"))


def links(value: Any, *keys: str) -> list[str]:
    entries = dig(value, *keys)
    return list(filter(None, map(link, entries))) if isinstance(entries, list) else []


def last_part(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def json_in(response: requests.Response) -> Any:
    try:
        return response.json()
    except (ValueError, RecursionError):
        return None


def check_answer(response: requests.Response, method: str, path: str, keys: Collection[str] = ()) -> None:
    """A resource must have one of the `keys`, if any are given."""
    document = json_in(response)
    # An iLO reports success in an `error` too.
    is_error = dig(document, "error") is not None and b"Success" not in response.content
    if method == "GET":
        is_right = isinstance(document, dict) and (not keys or any(key in document for key in keys))
    else:
        is_right = not response.content.lstrip().startswith(b"<")
    if is_error or not is_right:
        raise WrongAnswer(f"the BMC's answer to {method} {common.shown(path)} is not what Redfish defines")


class _Adapter(requests.adapters.HTTPAdapter):
    """Reads the body itself, because requests and sushy would read and unpack it without a limit."""

    def __init__(self, until_s: float) -> None:
        super().__init__()
        self._until_s = until_s

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        # Of the methods that are given urllib3's pool, every release of requests has this one.
        conn.ConnectionCls = bounded_http.bounded(type(conn).ConnectionCls, self._until_s, MAX_BODY_BYTES)
        super().cert_verify(conn, url, verify, cert)

    def build_response(self, req: Any, resp: Any) -> requests.Response:
        response, body = super().build_response(req, resp), b"{}"
        with contextlib.closing(resp):
            try:
                # The status of an error says enough, and its body is often broken.
                if response.status_code < 300:
                    body = _read_body(resp)
            except (BmcError, urllib3.exceptions.HTTPError, zlib.error):
                # A login or a reset has happened, and its headers are all that is needed.
                if req.method == "GET":
                    raise
        response.raw = io.BytesIO(body)
        return response


def _read_body(raw: Any) -> bytes:
    body: bytes = raw.read(MAX_BODY_BYTES + 1, decode_content=False)
    if len(body) <= MAX_BODY_BYTES and raw.headers.get("Content-Encoding", "").lower() in ("gzip", "deflate"):
        body = zlib.decompressobj(GZIP_OR_ZLIB).decompress(body, MAX_BODY_BYTES + 1)
    if len(body) > MAX_BODY_BYTES:
        raise BmcError(f"the BMC's answer is larger than the limit of {MAX_BODY_BYTES >> 20} MiB")
    return body


class Service:
    def __init__(self, url: str, verify: bool | str, connect_timeout_s: float, read_timeout_s: float) -> None:
        self._url, self._verify = url, verify
        self._connect_timeout_s, self._read_timeout_s = connect_timeout_s, read_timeout_s

    def send(
        self, deadline: common.Deadline, method: str, path: str, auth: Auth, body: Any = None
    ) -> requests.Response:
        """Raises nothing but BmcError."""
        for _ in range(1 + MAX_REDIRECTS):
            with common.bmc_errors():
                response = self._send_once(deadline, method, path, auth, body)
            if not response.is_redirect:
                return response
            path = response.headers["Location"]
        raise WrongAnswer(f"{self._url} keeps redirecting: check the address, and whether it needs https")

    def _send_once(
        self, deadline: common.Deadline, method: str, path: str, auth: Auth, body: Any
    ) -> requests.Response:
        # Only the path and query of a link or redirect are followed, so the login goes to no other server.
        parts = urlsplit(path)
        path = "/" + parts.path.lstrip("/")
        left_s = deadline.left_s()
        # The first of these is spent once on TCP, and once more on TLS.
        timeouts_s = min(self._connect_timeout_s, left_s / 2), min(self._read_timeout_s, left_s)
        # A connector keeps every cookie that it is sent, so each request has a new one. To sushy, 1 retry
        # means a single attempt. Retries are ours, so that they keep to the deadline.
        client = connector.Connector(self._url, verify=self._verify, server_side_retries=1)
        adapter = _Adapter(time.monotonic() + timeouts_s[1])
        for scheme in ("http://", "https://"):
            client._session.mount(scheme, adapter)
        try:
            with contextlib.closing(client):
                response: requests.Response = getattr(client, method.lower())(
                    self._url + path + (f"?{parts.query}" if parts.query else ""),
                    data=body,
                    auth=auth,
                    timeout=timeouts_s,
                    allow_redirects=False,
                    server_side_retries_left=0,
                )
        except exceptions.HTTPError as error:
            raise HttpError(method, path, error.status_code) from None
        except (exceptions.ConnectionError, urllib3.exceptions.HTTPError) as error:
            raise NoAnswer(f"{self._url}: {_cause(error)}") from None
        if response.status_code >= 300 and not response.is_redirect:
            raise HttpError(method, path, response.status_code)
        return response


def _cause(error: BaseException) -> str:
    if isinstance(error, urllib3.exceptions.HTTPError):
        is_late = isinstance(error, urllib3.exceptions.TimeoutError)
        return "no whole answer in time" if is_late else "its answer was cut short"
    if isinstance(error.__context__, requests.exceptions.SSLError):
        return "TLS failed: check that its certificate names this address and is signed by ca_file"
    if isinstance(error.__context__, requests.exceptions.ReadTimeout):
        return "no answer in time"
    return "cannot connect, or the connection was broken"
