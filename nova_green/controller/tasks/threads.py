"""A thread for each host's step and each slow task, so that a dead BMC or a slow command delays no other."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from typing import Any

from nova_green.db.database import DATABASE_ERRORS
from nova_green.db.settings import Conflict
from nova_green.errors import GreenError, first_line

LOG = logging.getLogger(__name__)


@contextlib.contextmanager
def log_and_continue(subject: str) -> Iterator[None]:
    """Log a failure and go on. What was not done is still on record, so the next cycle tries again."""
    try:
        yield
    except (GreenError, Conflict, *DATABASE_ERRORS) as error:
        LOG.warning("%s: left for the next cycle: %s", subject, first_line(error))
    except Exception:
        LOG.exception("%s: left for the next cycle", subject)


class TaskThreads:
    def __init__(self) -> None:
        self._threads: dict[str, threading.Thread] = {}
        self._lock = threading.Lock()

    def busy(self) -> set[str]:
        with self._lock:
            self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
            return set(self._threads)

    def start(self, name: str, step: Callable[..., None], *arguments: Any) -> None:
        """Does nothing while a thread of this name runs, so that a host never takes two steps at once."""
        thread = threading.Thread(target=log_and_continue(name)(step), args=arguments, name=name, daemon=True)
        with self._lock:
            if name not in self._threads or not self._threads[name].is_alive():
                self._threads[name] = thread
                thread.start()
