"""Requests to Nova and the cloud's other services, on keystoneauth. It needs the `client` extra."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from keystoneauth1 import adapter, exceptions, session
from requests import Response

from nova_green import paging


class StatusError(exceptions.HttpError):
    """The service itself, and not keystone during the login, gave a status that the caller did not expect."""


class Transport(adapter.Adapter):
    """One service of the catalogue. `options` are those of keystoneauth's Adapter, such as `region_name`.

    Nothing is logged unless `log` is set, even for debugging: Nova's answers hold users' data and consoles.
    """

    def __init__(
        self,
        login: session.Session,
        service_type: str,
        microversion: str | None = None,
        log: bool = False,
        endpoints: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        """`endpoints` has URLs by service type, which are used in place of the catalogue's."""
        options.setdefault("endpoint_override", (endpoints or {}).get(service_type))
        super().__init__(login, service_type, default_microversion=microversion, **options)
        self._log = log
        self._dated = "", 0.0  # the `Date` of the latest answer, and when that came by the monotonic clock

    def request(self, url: str, method: str, **kwargs: Any) -> Response:
        kwargs.setdefault("log", self._log)
        response = super().request(url, method, **kwargs)
        self._dated = response.headers.get("Date", ""), time.monotonic()
        return response

    def servers_time_s(self) -> float | None:
        """The present time by the service's clock, to about a second. None if it has not said."""
        date, came_s = self._dated
        with contextlib.suppress(ValueError):
            return parsedate_to_datetime(date).timestamp() + time.monotonic() - came_s
        return None

    def call(self, method: str, path: str, *tolerated: int, **arguments: Any) -> Response:
        """Raises StatusError, with the service's own message, for an error status that is not tolerated."""
        response = self.request(path, method, raise_exc=False, **arguments)
        if not response.ok and response.status_code not in tolerated:
            raise StatusError(
                error_message(response),
                response=response,
                request_id=response.headers.get("x-compute-request-id"),
                http_status=response.status_code,
            )
        return response

    def entries(
        self, path: str, key: str, query: paging.Query, next_page: paging.NextPage | None = None
    ) -> Iterator[dict[str, Any]]:
        """What the service lists under `key`, from every page."""
        return paging.entries(lambda one: self.call("GET", path, params=one).json(), key, query, next_page)


def error_message(response: Response) -> str:
    """Never empty. Nova wraps its message in a key that names the fault, and a proxy may send no JSON."""
    try:
        body = response.json()
        fault = body if "message" in body else next(iter(body.values()))
        message = fault["message"]
    except (AttributeError, KeyError, StopIteration, TypeError, ValueError):
        message = None
    return str(message or response.reason or "Unknown Error")
