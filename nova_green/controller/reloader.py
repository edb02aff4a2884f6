"""Reading the configuration again on SIGHUP, and telling `nova-green status` what is not in force."""

import logging
import math
import os
import socket
import threading
import time
from collections.abc import Sequence

from nova_green import conf as options
from nova_green.conf.files import files_of
from nova_green.conf.mistakes import refuse
from nova_green.conf.reloading import Name, ServiceConfig, listed, reload_logging
from nova_green.controller.config_checks import all_mistakes
from nova_green.controller.leader_service import LeaderService
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.db.database import Database
from nova_green.db.notices import CONFIGURATION, REPEAT_S, Notice, save_notices
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

TICK_S = 1.0
LIVE = (
    *(options.activation, options.consolidation, options.jobs),
    *(options.pools, options.site, options.controller),
)
# Of these groups' options, the ones that connections, listeners and the lock are made from.
NEED_A_RESTART = {
    "green_activation": (
        *("coordination_url", "interval_s", "sensor_interval_s"),
        *("notification_exchange", "notification_topics"),
    ),
    "green_controller": (
        *("cell_transport_urls", "refit_interval_s", "carbon_g_per_kwh"),
        *("metrics_host", "metrics_port"),
    ),
}


def needs_a_restart(name: Name) -> bool:
    group, option = name
    return group not in [module.GROUP.name for module in LIVE] or option in NEED_A_RESTART.get(group, ())


class Reloader:
    """It has a thread of its own, since a reload waits for the cycle to end, and a stop must not."""

    def __init__(
        self, conf: ServiceConfig, database: Database, leader: LeaderService | None, doubts: Sequence[str]
    ) -> None:
        """`doubts` are the possible mistakes that the controller has started with."""
        self._conf, self._database, self._leader, self._doubts = conf, database, leader, doubts
        self._key = f"{socket.gethostname()} {files_of(conf)[:1]}"
        self._refusal = ""
        self._for_restart: set[Name] = set()
        self._told: list[Notice] | None = None
        self._told_s = -math.inf
        self._asked, self._stopping = threading.Event(), threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="reloads", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def ask(self) -> None:
        self._asked.set()

    def reload(self) -> None:
        try:
            self._reload()
        except Exception as error:
            is_a_bug = not isinstance(error, GreenError)
            self._refusal = f"{type(error).__name__}, which the log explains" if is_a_bug else str(error)
            LOG.error(
                "The reload is refused, and the old settings stay in force: %s",
                self._refusal,
                exc_info=is_a_bug,
            )
            return
        self._refusal = ""
        with log_and_continue("The logging options"):
            reload_logging(self._conf)

    def notices(self) -> list[Notice]:
        found = [Notice(CONFIGURATION, doubt) for doubt in self._doubts]
        if self._refusal:
            text = f"the last reload was refused, and the old settings stay in force: {self._refusal}"
            found.append(Notice(CONFIGURATION, text, is_failure=True))
        if self._for_restart:
            found.append(Notice(CONFIGURATION, f"a restart is needed for {listed(self._for_restart)}"))
        return found + (self._leader.notices() if self._leader else [])

    def _reload(self) -> None:
        fresh = self._conf.read_again()
        doubts = refuse(all_mistakes(fresh))
        changes = self._conf.changes_in(fresh)
        for_restart = set(filter(needs_a_restart, changes))
        if self._leader:
            self._leader.reload(fresh, changes - for_restart)
        else:
            # Without credentials at its start, it has no tasks. It only fits curves and keeps records.
            for_restart |= {name for name in changes if name[0] != options.controller.GROUP.name}
            self._conf.put_in_force(fresh, changes - for_restart)
        self._doubts, self._for_restart = doubts, for_restart
        LOG.info("Reloaded the configuration. Changed options: %s", listed(changes - for_restart) or "none")
        if for_restart:
            LOG.warning("A restart is needed for %s", listed(for_restart))

    def _run(self) -> None:
        while not self._stopping.is_set():
            if self._asked.is_set():
                self._asked.clear()
                self.reload()
            with log_and_continue("The notices for `nova-green status`"):
                self._tell()
            self._asked.wait(TICK_S)

    def _tell(self) -> None:
        notices, now_s = self.notices(), time.monotonic()
        if notices != self._told or now_s - self._told_s >= REPEAT_S:
            # Noted first, so that a database that is away is not asked every second.
            self._told, self._told_s = notices, now_s
            name = f"{socket.gethostname()}:{os.getpid()}"
            save_notices(self._database, self._key, name, notices, time.time())
