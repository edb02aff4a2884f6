"""HTTP answers that end. A socket's timeout starts again with each byte, and so bounds nothing."""

import http.client
import io
import socket
import time
from collections.abc import Callable
from typing import Any

MAX_FRAMING_BYTES = 2**20  # for the headers, and the sizes of chunks


class TooLarge(http.client.HTTPException):
    pass


class _Stream(io.RawIOBase):
    """Stands in for the socket that an answer is read from."""

    def __init__(self, link: socket.socket, until_s: float, most_bytes: int) -> None:
        self._link, self._file = link, link.makefile("rb", buffering=0)
        self._until_s, self._left_bytes = until_s, most_bytes

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (left_s := self._until_s - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        if self._left_bytes < 0:
            raise TooLarge
        self._link.settimeout(left_s)
        count = self._file.readinto(buffer) or 0
        self._left_bytes -= count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


def bounded(kind: Callable[..., Any], until_s: float, most_bytes: int) -> Callable[..., Any]:
    """Use it in place of `kind`, a class of connection. `until_s` is on the monotonic clock."""

    def answer(link: socket.socket, *arguments: Any, **keywords: Any) -> http.client.HTTPResponse:
        stream: Any = _Stream(link, until_s, most_bytes + MAX_FRAMING_BYTES)
        return http.client.HTTPResponse(stream, *arguments, **keywords)

    def connect(*arguments: Any, **keywords: Any) -> Any:
        connection = kind(*arguments, **keywords)
        connection.response_class = answer
        return connection

    return connect
