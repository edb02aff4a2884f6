"""The parts of the controller, and the order in which they start and stop."""

import gc
import threading
from typing import Protocol

from oslo_config import cfg

from nova_green import conf as options
from nova_green.controller import process
from nova_green.controller.cloud.gateway import open_gateway
from nova_green.controller.housekeeping import Housekeeping
from nova_green.controller.leader_service import LeaderService
from nova_green.controller.metrics import MetricsService
from nova_green.controller.rpc.service import RpcService
from nova_green.db.database import open_database
from nova_green.errors import GreenError


class Part(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


class Controller:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        # Built before anything starts, so that a bad option ends the program with one line.
        options.register(conf, options.site, options.controller)
        options.require(conf, options.controller)
        database = open_database(conf)
        self._parts: list[Part] = [
            RpcService(conf, database),
            Housekeeping(database, conf.green_controller),
        ]
        if gateway := open_gateway(conf):
            self._parts.append(LeaderService(conf, database, gateway))
        elif conf.green_activation.mode == "act":
            raise GreenError("[green_activation] mode = act needs credentials in [green_nova]")
        elif conf.green_site.file:
            raise GreenError("[green_site] file needs credentials in [green_nova]")
        if conf.green_controller.metrics_port:
            self._parts.append(MetricsService(conf, database))
        self._stopped = threading.Event()

    def start(self) -> None:
        for part in self._parts:
            part.start()

    def stop(self) -> None:
        for part in reversed(self._parts):
            part.stop()
        self._stopped.set()

    def wait(self) -> None:
        self._stopped.wait()

    def reset(self) -> None:
        """SIGHUP reloads the logging options, and nothing of ours."""


def serve(conf: cfg.ConfigOpts) -> int:
    # Or every full collection would walk all that the libraries have imported.
    gc.freeze()
    # One process: killing it leaves no worker behind that still acts.
    process.run(conf, Controller(conf))
