"""Whether a report may be stored under the name that it gives.

Nova's API does not name a host's cell. But each cell has its own records of services, so a host that moves
to another cell gets a new one. A name is therefore bound to the cell of its first report, for as long as Nova
shows the same record for it.
"""

import logging
from collections.abc import Collection
from typing import NoReturn

from nova_green.controller.rpc.counters import REFUSED
from nova_green.core.records import Event, HostCondition, HostReport, HostView
from nova_green.db import actions, hosts
from nova_green.db.curves import Known
from nova_green.db.database import Database

LOG = logging.getLogger(__name__)

MAX_UNLISTED = 100  # a real host is listed within one cycle, and then no longer counts
MAX_NAMES_WITHOUT_NOVA = 10_000
MAX_LOGGED = 1000
RECENT_ACTIONS = 20


def is_listed(view: HostView | None) -> bool:
    return view is not None and view.state != HostCondition.MISSING


class SenderCheck:
    def __init__(self, database: Database, cell: str, cells: Collection[str] | None) -> None:
        """Reports come through `cell`. `cells` are all that the controller listens to, if that is known."""
        self._database, self._cell, self._cells = database, cell, cells
        self._logged: set[str] = set()

    def check(self, host: str, known: Known) -> None:
        """Raises ValueError, whose text the host's sampler logs."""
        if known.curve is None and known.view is None:
            most = MAX_UNLISTED if hosts.any_is_listed(self._database) else MAX_NAMES_WITHOUT_NOVA
            if hosts.count_unlisted(self._database) >= most:
                why = f"Nova is not known to list {host}, and {most} other such names have reported"
                self._refuse("unlisted", why)
        report = known.report
        if report and report.cell != self._cell and not self._may_have_moved(host, report, known.view):
            why = f"{host} is in another cell. If it has moved, run `nova-green host clear` for it"
            self._refuse("cell", why)

    def _may_have_moved(self, host: str, report: HostReport, view: HostView | None) -> bool:
        service_is_new = bool(
            view and view.service_id and report.service_id and view.service_id != report.service_id
        )
        # As when a broker has got another address, or its cluster another member.
        cell_was_renamed = self._cells is not None and report.cell not in self._cells
        return service_is_new or cell_was_renamed or self._was_cleared(host, report.time_s)

    def _was_cleared(self, host: str, since_s: float) -> bool:
        recent = actions.actions_of(self._database, host, RECENT_ACTIONS)
        return any(one.action == Event.CLEAR and one.time_s > since_s for one in recent)

    def _refuse(self, reason: str, why: str) -> NoReturn:
        REFUSED.labels(reason).inc()
        if why not in self._logged and len(self._logged) < MAX_LOGGED:
            self._logged.add(why)
            LOG.warning("Refusing reports that come through %s: %s", self._cell, why)
        raise ValueError(why)
