"""The controller's life cycle under oslo.service."""

import threading

from oslo_config import cfg
from oslo_service import service

from nova_green.controller.curve_service import CurveService
from nova_green.db.database import open_database


class Controller(service.ServiceBase):
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        # Built before the launcher runs, so that a bad option ends the program with one line.
        self._curves = CurveService(conf, open_database(conf))
        self._stopped = threading.Event()

    def start(self) -> None:
        self._curves.start()

    def stop(self) -> None:
        self._curves.stop()
        self._stopped.set()

    def wait(self) -> None:
        self._stopped.wait()

    def reset(self) -> None:
        """SIGHUP reloads the logging options, and nothing of ours."""


def serve(conf: cfg.ConfigOpts) -> int:
    # One process: killing it leaves no worker behind that still acts.
    return service.launch(conf, Controller(conf), restart_method="mutate", no_fork=True).wait() or 0
