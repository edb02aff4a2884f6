"""Runs a loop for each site, for as long as this controller leads."""

import logging
import threading
from pathlib import Path
from typing import Any, NamedTuple

from oslo_config import cfg

from nova_green.controller.site.config import VERSION, SiteConfig, load_sites
from nova_green.controller.site.loop import SiteLoop
from nova_green.controller.state.clock import PROCESS_CLOCK
from nova_green.controller.state.site_link import SiteLink
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.site.thermal import SLOT_S
from nova_green.db import sites
from nova_green.db.database import Database
from nova_green.errors import GreenError
from nova_green.formats import toml
from nova_green.policy.watch import WatchedPolicy

LOG = logging.getLogger(__name__)


class Sites(NamedTuple):
    configs: list[SiteConfig]
    tables: dict[str, Any]  # by name, as the file has them

    @property
    def content(self) -> object:
        """Equal for two readings that would run the same loops. A room's constants have their own file."""
        return self.tables, [(one.policy_file, one.constants, one.error_c) for one in self.configs]


def read_sites(conf: cfg.ConfigOpts) -> Sites:
    if not conf.green_site.file:
        return Sites([], {})
    configs = load_sites(path := Path(conf.green_site.file))
    if any(config.thermal_shutdown for config in configs) and conf.green_activation.mode != "act":
        raise GreenError(f"{path}: thermal_shutdown needs [green_activation] mode = act")
    return Sites(configs, toml.read_toml(path, VERSION, lambda document: dict(document["sites"])))


class SiteService:
    def __init__(self, conf: cfg.ConfigOpts, database: Database) -> None:
        self._database, self._cycle_s = database, conf.green_activation.interval_s
        self._loops: list[SiteLoop] = []
        self._lock, self._stopped = threading.Lock(), False
        self.replace(read_sites(conf))

    def replace(self, fresh: Sites) -> None:
        """Cooling goes to its safe setting, until `follow` has started the new loops."""
        with self._lock:
            self._stop_loops("the site file has changed")
        self.in_force, self._configs = fresh, fresh.configs
        for config in self._configs:
            if config.slot_s != SLOT_S:
                LOG.warning(
                    "A slot of %g s is only for tests. The thermal model assumes %g s", config.slot_s, SLOT_S
                )
        self._policies = [
            WatchedPolicy(one.policy_file, "site", one.slot_s / 10).current if one.policy_file else None
            for one in self._configs
        ]

    def follow(self, token: str | None) -> list[SiteLink]:
        """Call it whenever the leader changes. `token` is None if this controller does not lead."""
        with self._lock:
            self._stop_loops("this controller has lost the lead")
            if token is None or self._stopped:
                return [SiteLink(config.name, config.zone, 0.0) for config in self._configs]
            with log_and_continue("Sites that are no longer in the file"):
                sites.delete_other_statuses(self._database, [config.name for config in self._configs])
            for config, policy in zip(self._configs, self._policies, strict=True):
                self._loops.append(
                    SiteLoop(config, self._database, token, policy, self._cycle_s, PROCESS_CLOCK)
                )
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
