"""One oslo.messaging server on a thread of its own, because connecting to a dead broker blocks."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

LOG = logging.getLogger(__name__)

# A single thread would sit waiting for the database, and four spend a fifth more CPU on the GIL.
THREADS_PER_BROKER = 2
START_WAIT_S = 1.0
STOP_WAIT_S = 5.0
RETRY_INTERVAL_S = 10.0


class Listener(threading.Thread):
    """`make_server` gives a new RPC server or notification listener for each attempt. `name` is logged."""

    def __init__(self, name: str, make_server: Callable[[], Any]) -> None:
        super().__init__(name=name, daemon=True)
        self.listening = threading.Event()
        self.stopping = threading.Event()
        self._make_server = make_server

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                server = self._make_server()
                server.start(override_pool_size=THREADS_PER_BROKER)
            except Exception as error:
                LOG.error("Cannot listen on %s, and will try again: %s", self.name, error)
                self.stopping.wait(RETRY_INTERVAL_S)
                continue
            LOG.info("Listening on %s", self.name)
            self.listening.set()
            self.stopping.wait()
            server.stop()
            server.wait()
            server.transport.cleanup()


def start_all(listeners: Sequence[Listener]) -> None:
    """Returns once every listener is connected, or after a second."""
    for listener in listeners:
        listener.start()
    deadline_s = time.monotonic() + START_WAIT_S
    for listener in listeners:
        listener.listening.wait(max(deadline_s - time.monotonic(), 0))


def stop_all(listeners: Sequence[Listener]) -> None:
    """Finishes the messages that are being handled. A stopped listener cannot be started again."""
    for listener in listeners:
        listener.stopping.set()
    deadline_s = time.monotonic() + STOP_WAIT_S
    for listener in listeners:
        if listener.listening.is_set():
            listener.join(max(deadline_s - time.monotonic(), 0))
