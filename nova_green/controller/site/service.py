"""Runs a loop for each site, for as long as this controller leads."""

import logging
import threading
import time
from pathlib import Path

from oslo_config import cfg

from nova_green.controller.site.config import load_sites
from nova_green.controller.site.loop import SiteLoop
from nova_green.controller.state.site_link import SiteLink
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.site.thermal import SLOT_S
from nova_green.db import sites
from nova_green.db.database import Database
from nova_green.errors import GreenError
from nova_green.policy.watch import WatchedPolicy

LOG = logging.getLogger(__name__)


class SiteService:
    def __init__(self, conf: cfg.ConfigOpts, database: Database) -> None:
        self._configs = load_sites(Path(conf.green_site.file)) if conf.green_site.file else []
        for config in self._configs:
            if config.thermal_shutdown and conf.green_activation.mode != "act":
                raise GreenError(
                    f"{conf.green_site.file}: thermal_shutdown needs [green_activation] mode = act"
                )
            if config.slot_s != SLOT_S:
                LOG.warning(
                    "A slot of %g s is only for tests. The thermal model assumes %g s", config.slot_s, SLOT_S
                )
        self._policies = [
            WatchedPolicy(one.policy_file, "site", one.slot_s / 10).current if one.policy_file else None
            for one in self._configs
        ]
        self._database, self._cycle_s = database, conf.green_activation.interval_s
        self._loops: list[SiteLoop] = []
        self._lock, self._stopped = threading.Lock(), False

    def follow(self, token: str | None) -> list[SiteLink]:
        """Call it whenever the leader changes. `token` is None if this controller does not lead."""
        with self._lock:
            self._stop_loops("this controller has lost the lead")
            if token is None or self._stopped:
                return [SiteLink(config.name, config.zone, 0.0) for config in self._configs]
            with log_and_continue("Sites that are no longer in the file"):
                sites.delete_other_statuses(self._database, [config.name for config in self._configs])
            for config, policy in zip(self._configs, self._policies, strict=True):
                self._loops.append(SiteLoop(config, self._database, token, policy, self._cycle_s, time.time))
                self._loops[-1].start()
            return [loop.link for loop in self._loops]

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._stop_loops("the controller is stopping")

    def _stop_loops(self, reason: str) -> None:
        """In parallel, so that a device which does not answer cannot delay another's safe setting."""
        stoppers = [threading.Thread(target=loop.stop, args=(reason,)) for loop in self._loops]
        for stopper in stoppers:
            stopper.start()
        for stopper in stoppers:
            stopper.join()
        self._loops = []
