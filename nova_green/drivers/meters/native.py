"""Blocking calls that must not stall eventlet's hub.

PRIVATE API of eventlet: every use of it is here, and tests/unit/test_private_parts.py checks it.
"""

import sys
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def off_hub(call: Callable[[], T]) -> T:
    """Return `call()`, from a native thread if eventlet is in charge. It must not log or take locks.

    eventlet's tpool will not do: it joins its threads at exit, so one hung read would stop Nova from
    shutting down. The caller waits however long it takes, so a hung device costs one thread, once.
    """
    # Nova forbids importing eventlet when it runs on native threads.
    patcher = sys.modules.get("eventlet.patcher")
    if patcher is None or not patcher.is_monkey_patched("thread"):
        return call()
    results: list[T] = []
    errors: list[Exception] = []

    def run() -> None:
        try:
            results.append(call())
        except Exception as error:
            errors.append(error)

    patcher.original("_thread").start_new_thread(run, ())
    pause_s = 0.001
    while not (results or errors):
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, 0.25)
    if errors:
        raise errors[0]
    return results[0]
