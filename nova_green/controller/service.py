"""The parts of the controller, and the order in which they start and stop."""

import contextlib
import gc
import threading
from typing import Protocol

from oslo_config import cfg

from nova_green.conf.mistakes import refuse
from nova_green.conf.reloading import ServiceConfig
from nova_green.controller import process
from nova_green.controller.cloud.gateway import open_gateway
from nova_green.controller.cloud.project_names import ProjectNames
from nova_green.controller.config_checks import all_mistakes
from nova_green.controller.housekeeping import Housekeeping
from nova_green.controller.leader_service import LeaderService
from nova_green.controller.metrics import MetricsService
from nova_green.controller.reloader import LIVE, Reloader
from nova_green.controller.rpc.service import RpcService
from nova_green.db.database import open_database
from nova_green.db.revision import require_synced


class Part(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


class Controller:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        # Built before anything starts, so that a bad option ends the program with one line.
        doubts = refuse(all_mistakes(conf))
        if isinstance(conf, ServiceConfig):
            conf.make_live(*LIVE)
        require_synced(conf)
        database = open_database(conf)
        gateway = open_gateway(conf)
        self._parts: list[Part] = [
            RpcService(conf, database),
            Housekeeping(
                database, conf.green_controller, ask_names=ProjectNames(gateway) if gateway else None
            ),
        ]
        leader = LeaderService(conf, database, gateway) if gateway else None
        # Any other kind of configuration does not know the command line that it was read from.
        self._reloader = Reloader(conf, database, leader, doubts) if isinstance(conf, ServiceConfig) else None
        self._parts += [part for part in (leader, self._reloader) if part]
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
        if self._reloader:
            self._reloader.ask()


# A program written for 0.1.0 may hand it to oslo.service's launcher. The oldest releases lack this module.
with contextlib.suppress(ImportError):
    from oslo_service.backend.base import ServiceBase

    ServiceBase.register(Controller)


def serve(conf: cfg.ConfigOpts) -> int:
    # Or every full collection would walk all that the libraries have imported.
    gc.freeze()
    # One process: killing it leaves no worker behind that still acts.
    process.run(conf, Controller(conf))
