"""Prometheus's query API. It sends nothing but GET, follows no redirect, and every answer ends."""

import contextlib
import functools
import http.client
import json
import re
import ssl
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.drivers.bounded_http import TooLarge, bounded
from nova_green.drivers.loader import build_driver
from nova_green.drivers.signals.http import Login, Secret
from nova_green.errors import GreenError

MAX_ANSWER_BYTES = 64 * 2**20
EXPLAINED = (400, 422, 503)  # Prometheus says in the body of these what went wrong
# How Prometheus, Thanos and Mimir say that a query asks for too much.
TOO_MUCH = re.compile(r"too many samples|maximum resolution|exceed|timed out|limit", re.IGNORECASE)

Labels = Mapping[str, str]


class PrometheusError(GreenError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"Prometheus: {cause}")


class TooMuch(PrometheusError):
    """The same query may succeed over a shorter time."""


class Series(NamedTuple):
    labels: Labels
    times_s: Floats
    values: Floats


class Client:
    def __init__(
        self,
        *,
        url: str,
        username: str | None = None,
        password: Secret | None = None,
        token: Secret | None = None,
        ca_file: Path | None = None,
        timeout_s: float = 20.0,
    ) -> None:
        try:
            parts = urlsplit(url)
            is_plain = re.fullmatch("[!-~]+", url) and not re.search("[@?#]", url)
            if not (is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
                raise ValueError
        except ValueError:
            raise ValueError(
                "url must be the server's own, such as https://prometheus.example.org:9090, with no login"
            ) from None
        self._kind: Callable[..., Any] = http.client.HTTPConnection
        if parts.scheme == "https":
            try:
                context = ssl.create_default_context(cafile=ca_file)
            except OSError:
                raise ValueError("ca_file cannot be read as PEM certificates") from None
            self._kind = functools.partial(http.client.HTTPSConnection, context=context)
        self._address, self._path = parts.netloc, parts.path.rstrip("/").removesuffix("/api/v1/query")
        self._login, self.timeout_s = Login(username, password, token), timeout_s

    def instant(
        self, query: str, at_s: float | None = None, until_s: float | None = None
    ) -> list[tuple[Labels, float]]:
        """`until_s` is on the monotonic clock, and lets several queries share one timeout."""
        fields = {"query": query} | ({} if at_s is None else {"time": f"{at_s:.3f}"})
        return self._ask("query", fields, until_s, "vector", _point)

    def between(self, query: str, first_s: float, last_s: float, step_s: float) -> list[Series]:
        times = {"start": f"{first_s:.3f}", "end": f"{last_s:.3f}", "step": f"{step_s:.3f}"}
        return self._ask("query_range", {"query": query, **times}, None, "matrix", _series)

    def _ask(
        self, route: str, fields: dict[str, str], until_s: float | None, kind: str, read: Callable[[Any], Any]
    ) -> list[Any]:
        status, body = self._get(route, fields, until_s or time.monotonic() + self.timeout_s)
        try:
            answer = json.loads(body)
            if answer["status"] != "success":
                cause = str(answer["error"])[:200]
                error = TooMuch if TOO_MUCH.search(cause) else PrometheusError
                raise error(f"it refuses a query: {cause!r}")
            # Thanos answers with a warning when some of its stores are missing.
            if partial := [one for one in answer.get("warnings", ()) if not one.startswith("PromQL")]:
                raise PrometheusError(f"its answer may be incomplete: {partial[0][:200]!r}")
            if answer["data"]["resultType"] != kind:
                raise PrometheusError("a query must give series with labels, and not a single number")
            return [read(one) for one in answer["data"]["result"]]
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            raise PrometheusError(f"the answer (HTTP {status}) is not that of its query API") from None

    def _get(self, route: str, fields: dict[str, str], until_s: float) -> tuple[int, bytes]:
        headers = {"Accept": "application/json", "User-Agent": "nova-green"} | self._login.headers()
        try:
            if (left_s := until_s - time.monotonic()) <= 0:
                raise TimeoutError
            # With its own timeout, Prometheus stops working on an answer that nobody waits for.
            path = f"{self._path}/api/v1/{route}?{urlencode(fields | {'timeout': f'{left_s:.3f}'})}"
            connect = bounded(self._kind, until_s, MAX_ANSWER_BYTES)
            with contextlib.closing(connect(self._address, timeout=left_s)) as connection:
                connection.request("GET", path, headers=headers)
                with connection.getresponse() as response:
                    if response.status != 200 and response.status not in EXPLAINED:
                        raise _refusal(response.status)
                    return response.status, b"".join(iter(lambda: response.read1(2**20), b""))
        except TimeoutError:
            raise TooMuch(f"no answer within {self.timeout_s:g} s") from None
        except TooLarge:
            raise TooMuch(f"an answer is larger than the limit of {MAX_ANSWER_BYTES >> 20} MiB") from None
        except ssl.SSLCertVerificationError as error:
            raise PrometheusError(f"its certificate is not trusted: {error.verify_message}") from None
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise PrometheusError(f"it cannot be read: {cause}") from None


def open_client(values: Mapping[str, Any]) -> Client:
    """From url, username, password_file, token_file, ca_file and timeout_s. Raises ValueError."""
    given = {key: str(one) if isinstance(one, Path) else one for key, one in values.items()}
    given = {key: one for key, one in given.items() if one not in (None, "")}
    try:
        client: Client = build_driver("prometheus", Client, given, Path(), GreenError)
    except GreenError as error:
        raise ValueError(str(error)) from None
    return client


def _refusal(status: int) -> PrometheusError:
    hints = {401: ": check the login", 403: ": check the login", 404: ": check the URL"}
    hint = ", and redirects are not followed" if 300 <= status < 400 else hints.get(status, "")
    return (TooMuch if status == 504 else PrometheusError)(f"it answers HTTP {status}{hint}")


def _labels(entry: Any) -> Labels:
    return {name: str(value) for name, value in entry["metric"].items()}


def _point(entry: Any) -> tuple[Labels, float]:
    return _labels(entry), float(entry["value"][1])


def _series(entry: Any) -> Series:
    times_s, values = zip(*entry["values"], strict=True)
    return Series(_labels(entry), np.array(times_s, dtype=float), np.array(list(map(float, values))))
