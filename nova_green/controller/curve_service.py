"""Listens for hosts' reports on the broker of every cell."""

import logging
import threading
import time

import oslo_messaging
from oslo_config import cfg

from nova_green import conf as options
from nova_green import rpc
from nova_green.controller.reports import ReportEndpoint
from nova_green.db.database import Database
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

THREADS_PER_BROKER = 4  # a report is mostly Python, so more would only hold database connections
START_WAIT_S = 1.0
STOP_WAIT_S = 5.0
RETRY_INTERVAL_S = 10.0


class CurveService:
    """Each broker has its own thread, because connecting to a dead one blocks until it is back."""

    def __init__(self, conf: cfg.ConfigOpts, database: Database) -> None:
        options.register(conf, options.controller)
        endpoint = ReportEndpoint(database, conf.green_controller.refit_interval_s)
        urls: dict[str, str | None] = {"[DEFAULT] transport_url": None}
        for number, url in enumerate(filter(None, conf.green_controller.cell_transport_urls), 1):
            urls[f"[green_controller] cell_transport_urls number {number}"] = url
        self._listeners = [_Listener(conf, name, url, endpoint) for name, url in urls.items()]

    def start(self) -> None:
        """Returns once every broker is heard, or after a second."""
        for listener in self._listeners:
            listener.start()
        deadline_s = time.monotonic() + START_WAIT_S
        for listener in self._listeners:
            listener.listening.wait(max(deadline_s - time.monotonic(), 0))

    def stop(self) -> None:
        """Finishes the reports in hand. A stopped service cannot be started again."""
        for listener in self._listeners:
            listener.stopping.set()
        deadline_s = time.monotonic() + STOP_WAIT_S
        for listener in self._listeners:
            if listener.listening.is_set():
                listener.join(max(deadline_s - time.monotonic(), 0))


class _Listener(threading.Thread):
    def __init__(self, conf: cfg.ConfigOpts, name: str, url: str | None, endpoint: ReportEndpoint) -> None:
        super().__init__(name=name, daemon=True)
        self.listening = threading.Event()
        self.stopping = threading.Event()
        self._endpoint = endpoint
        try:
            self._transport = oslo_messaging.get_rpc_transport(conf, url)
        except (oslo_messaging.MessagingException, cfg.Error, ValueError):
            # The library's message would repeat the URL, with its password.
            raise GreenError(f"{name} is not a usable transport URL") from None

    def run(self) -> None:
        # Controllers share the topic's queue. Nothing is addressed to one of them, so they share a name too.
        target = rpc.target(server="any")
        while not self.stopping.is_set():
            server = oslo_messaging.get_rpc_server(self._transport, target, [self._endpoint])
            try:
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
        self._transport.cleanup()
