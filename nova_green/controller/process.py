"""Runs the controller until a signal ends it, as oslo.service's launcher does with `no_fork`.

That launcher needs eventlet in the oslo.service of OpenStack 2025.1, and we run on native threads.
"""

import logging
import os
import queue
import signal
from typing import NoReturn, Protocol

from oslo_config import cfg
from oslo_service import systemd

from nova_green.conf.reloading import in_foreground
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

# In [DEFAULT], with the name and the default that it has in every OpenStack service.
STOP_TIMEOUT = cfg.IntOpt("graceful_shutdown_timeout", default=60, min=0)


class Service(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...

    def reset(self) -> None:
        """Begin to read the configuration again, and return at once."""


def run(conf: cfg.ConfigOpts, service: Service) -> NoReturn:
    """SIGTERM stops the service, SIGINT exits at once, and SIGHUP resets it."""
    conf.register_opt(STOP_TIMEOUT)
    if (stop_timeout_s := conf.graceful_shutdown_timeout) is None:
        raise GreenError("[DEFAULT] graceful_shutdown_timeout must have a value")
    # Unlike an Event, this queue is safe to use in a signal handler.
    caught: queue.SimpleQueue[signal.Signals] = queue.SimpleQueue()

    def begin_stop(*_: object) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        signal.alarm(stop_timeout_s)  # 0 sets no alarm
        caught.put(signal.SIGTERM)

    signal.signal(signal.SIGALRM, lambda *_: _exit(1, "Exiting, as graceful_shutdown_timeout has passed"))
    signal.signal(signal.SIGINT, lambda *_: _exit(1, "Exiting at once on SIGINT"))
    signal.signal(signal.SIGTERM, begin_stop)
    signal.signal(signal.SIGHUP, begin_stop if in_foreground() else lambda *_: caught.put(signal.SIGHUP))

    status = 0
    try:
        service.start()
        systemd.notify_once()
        while caught.get() == signal.SIGHUP:
            service.reset()
    except Exception:
        LOG.exception("The controller failed to start")
        status = 1
        begin_stop()
    LOG.info("Stopping")
    try:
        service.stop()
    except Exception:
        LOG.exception("The controller failed to stop")
        status = 1
    _exit(status, "Stopped")


def _exit(status: int, message: str) -> NoReturn:
    LOG.info(message)
    # A normal exit would wait for threads that are stuck on a dead broker or BMC.
    os._exit(status)
