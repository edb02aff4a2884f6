"""Runs a site loop for as long as this controller leads."""

import logging
import threading
import time
from pathlib import Path

from oslo_config import cfg

from nova_green.controller.site.file import load_site
from nova_green.controller.site.link import SiteLink
from nova_green.controller.site.loop import SiteLoop
from nova_green.core.cooling import SLOT_S
from nova_green.db.database import Database
from nova_green.errors import GreenError
from nova_green.policy.watch import WatchedPolicy

LOG = logging.getLogger(__name__)


class SiteService:
    def __init__(self, conf: cfg.ConfigOpts, database: Database) -> None:
        self._config = config = load_site(Path(conf.green_site.file))
        if config.thermal_shutdown and conf.green_activation.mode != "act":
            raise GreenError(f"{conf.green_site.file}: thermal_shutdown needs [green_activation] mode = act")
        if config.slot_s != SLOT_S:
            LOG.warning("Slots of %g s are for tests: the room's model is for %g s", config.slot_s, SLOT_S)
        self._policy = config.policy_file and WatchedPolicy(config.policy_file, "site", config.slot_s / 10)
        self._database, self._cycle_s = database, conf.green_activation.interval_s
        self._loop: SiteLoop | None = None
        self._lock, self._stopped = threading.Lock(), False

    def follow(self, token: str | None) -> SiteLink:
        """Call at each change of the lead."""
        with self._lock:
            self._end("this controller has lost the lead")
            if token is None or self._stopped:
                return SiteLink(self._config.zone, 0.0)
            policy = self._policy.current if self._policy else None
            self._loop = SiteLoop(self._config, self._database, token, policy, self._cycle_s, time.time)
            self._loop.start()
            return self._loop.link

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._end("the controller is stopping")

    def _end(self, reason: str) -> None:
        if self._loop:
            self._loop.stop(reason)
            self._loop = None
