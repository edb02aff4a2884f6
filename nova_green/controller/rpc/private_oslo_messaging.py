"""PRIVATE API of oslo.messaging: every use of it is here, and tests/unit/test_private_parts.py checks it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import oslo_messaging


def url_of(transport: Any) -> oslo_messaging.TransportURL:
    """The URL that the library chose, from its several options and their defaults."""
    return transport._driver._url


@contextlib.contextmanager
def kombu_connection(transport: Any) -> Iterator[Any]:
    """oslo.messaging cannot delete a queue, but its own connection has the TLS and cluster settings."""
    with transport._driver._get_connection(retry=1) as context:
        yield context.connection.connection
