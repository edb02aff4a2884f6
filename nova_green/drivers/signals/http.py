"""A document over HTTP, and a Prometheus query, which is a case of it."""

import base64
import http.client
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from nova_green.core.site.series import Series
from nova_green.drivers.bounded_http import bounded
from nova_green.drivers.signals import Sample, SignalError, Source
from nova_green.drivers.signals.documents import MAX_BYTES, Pointers, as_number, parse_json

Secret = Callable[[], str]  # read at each request, so that it can be changed without a restart


class Refusal(SignalError):
    def __init__(self, status: int) -> None:
        hint = ", and redirects are not followed" if 300 <= status < 400 else ""
        super().__init__(f"the server answers HTTP {status}{hint}")
        self.status = status


class HttpSource(Source):
    def __init__(
        self,
        *,
        url: str,
        value_at: str = "",
        time_at: str | None = None,
        username: str | None = None,
        password: Secret | None = None,
        token: Secret | None = None,
        token_header: str | None = None,
        ca_file: Path | None = None,
        timeout_s: float = 10.0,
        time_zone: str | None = None,
    ) -> None:
        self._pointers = Pointers(value_at, time_at, time_zone)
        self._page = Page(url, Login(username, password, token, token_header), ca_file, timeout_s)

    def read(self) -> Sample:
        return self._pointers.sample(self._page.get())

    def read_with_series(self) -> tuple[Sample, Series | None]:
        data = self._page.get()
        return self._pointers.sample(data), self._pointers.series(data)


class PrometheusSource(Source):
    def __init__(
        self,
        *,
        url: str,
        query: str,
        username: str | None = None,
        password: Secret | None = None,
        token: Secret | None = None,
        ca_file: Path | None = None,
        timeout_s: float = 10.0,
    ) -> None:
        if "?" in url or "#" in url:
            raise ValueError("url must be the server's own, such as https://prometheus.example.org:9090")
        url = f"{url.rstrip('/').removesuffix('/api/v1/query')}/api/v1/query?{urlencode({'query': query})}"
        self._page = Page(url, Login(username, password, token, None), ca_file, timeout_s)

    def read(self) -> Sample:
        # Prometheus explains a bad query in the body of these.
        answer = parse_json(self._page.get(also=(400, 422)))
        try:
            if answer["status"] != "success":
                raise SignalError(f"Prometheus refuses the query: {str(answer['error'])[:200]!r}")
            kind, result = answer["data"]["resultType"], answer["data"]["result"]
            if kind in ("vector", "matrix"):
                if len(result) != 1:
                    raise SignalError(f"the query gives {len(result)} series, where one is needed")
                result = result[0]["value"] if kind == "vector" else result[0]["values"][-1]
            return Sample(as_number(result[1], "its value"), as_number(result[0], "its time"))
        except (LookupError, TypeError):
            raise SignalError("the answer is not Prometheus's") from None


class Login:
    def __init__(
        self,
        username: str | None = None,
        password: Secret | None = None,
        token: Secret | None = None,
        header: str | None = None,
    ) -> None:
        if (username is None) != (password is None):
            raise ValueError("username goes with password_file or password_env")
        if password and token:
            raise ValueError("give a password or a token, not both")
        if header is not None and not (token and re.fullmatch(r"[\w-]+", header, re.ASCII)):
            raise ValueError("token_header must be a header's name, and goes with token_file or token_env")
        self._username, self._password, self._token, self._header = username, password, token, header

    def headers(self) -> dict[str, str]:
        if self._password:
            pair = f"{self._username}:{self._password()}".encode()
            return {"Authorization": f"Basic {base64.b64encode(pair).decode()}"}
        if not self._token:
            return {}
        if not re.fullmatch("[ -~]+", token := self._token()):
            raise SignalError("the token has characters that a header cannot carry")
        return {self._header: token} if self._header else {"Authorization": f"Bearer {token}"}


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the login to another server."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


class _Bounded(urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
    def do_open(self, http_class: Any, req: Any, **keywords: Any) -> http.client.HTTPResponse:
        return super().do_open(
            bounded(http_class, time.monotonic() + req.timeout, MAX_BYTES), req, **keywords
        )


class Page:
    def __init__(self, url: str, login: Login, ca_file: Path | None, timeout_s: float) -> None:
        try:
            parts = urlsplit(url)
            plain = re.fullmatch("[!-~]+", url) and "@" not in parts.netloc
            if not (plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
                raise ValueError
        except ValueError:
            raise ValueError("url must begin with https:// or http://, and hold no login or space") from None
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError:
            raise ValueError("ca_file cannot be read as PEM certificates") from None
        self._opener = urllib.request.build_opener(_Bounded(context=context), _NoRedirects)
        self._url, self._login, self._timeout_s = url, login, timeout_s

    def get(self, also: Collection[int] = (), tail: str = "") -> bytes:
        """The body, cut off just past the limit.

        `also` are the error statuses whose body is wanted, and `tail` is added to the URL.
        """
        url = self._url.rstrip("/") + tail if tail else self._url
        headers = {
            "Accept": "application/json, */*;q=0.5",
            "User-Agent": "nova-green",
        } | self._login.headers()
        try:
            return self._download(urllib.request.Request(url, headers=headers), also)
        except (OSError, http.client.HTTPException) as error:
            # The libraries' own messages may quote the URL.
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            if isinstance(cause, TimeoutError):
                raise SignalError(f"no answer within {self._timeout_s:g} s") from None
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise SignalError(f"its certificate is not trusted: {cause.verify_message}") from None
            text = getattr(cause, "strerror", None) or type(cause).__name__
            raise SignalError(f"the server cannot be read: {text}") from None

    def _download(self, request: urllib.request.Request, also: Collection[int]) -> bytes:
        body = b""
        try:
            response = self._opener.open(request, timeout=self._timeout_s)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            if response.status != 200 and response.status not in also:
                raise Refusal(response.status)
            while len(body) <= MAX_BYTES and (piece := response.read1(MAX_BYTES)):
                body += piece
            # The start of a number is a number too.
            if len(body) <= MAX_BYTES and response.length:
                raise SignalError("the answer was cut short")
        return body
