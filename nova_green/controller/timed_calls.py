"""A timeout for calls into a library that has none, such as tooz's drivers for MySQL and PostgreSQL."""

import queue
import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any


class TimedCalls:
    """Makes calls on one thread, in order. So a call that was given up ends before the next one begins."""

    def __init__(self, name: str, timeout_s: float) -> None:
        self._timeout_s, self._is_stuck = timeout_s, False
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], futures.Future[Any]] | None] = (
            queue.SimpleQueue()
        )
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def run(self, call: Callable[[], Any]) -> Any:
        """Raises TimeoutError if it has not returned in time."""
        outcome: futures.Future[Any] = futures.Future()
        self._calls.put((call, outcome))
        self._is_stuck = not futures.wait([outcome], self._timeout_s).done
        return outcome.result(timeout=0)

    def end(self, *clean_ups: Callable[[], Any]) -> None:
        """Their errors are ignored. After a call that was given up, they run whenever that one returns."""
        for call in clean_ups:
            self._calls.put((call, futures.Future()))
        self._calls.put(None)
        if not self._is_stuck:
            self._thread.join(self._timeout_s)

    @property
    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def _work(self) -> None:
        for call, outcome in iter(self._calls.get, None):
            try:
                outcome.set_result(call())
            except Exception as error:
                outcome.set_exception(error)
