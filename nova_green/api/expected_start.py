"""When a waiting job is expected to start, and why, from what the controller has published."""

import bisect

from nova_green.core.jobs.records import ZONE_SEPARATOR, Job, JobState
from nova_green.core.site.outlook import Cause, Outlook, expected_start_h
from nova_green.db import jobs, sites
from nova_green.db.database import Database
from nova_green.db.settings import load_setting

TARIFFS = {"carbon": "the grid's energy is cleanest then", "cost": "energy is cheapest then"}
DUE = "it is due, and starts as soon as a host has room"
NOT_DEFERRED = "no site defers it, so it starts as soon as a host has room"
LATEST = "nothing better is expected before its deadline, so it starts in time for that"
UNKNOWN = "its site has no outlook at present, so it starts in time for its deadline"


class ExpectedStarts:
    """For the jobs of one reply."""

    def __init__(self, database: Database, now_s: float) -> None:
        self._now_s, self._statuses = now_s, sites.load_statuses(database)
        self._queue = load_setting(database, jobs.QUEUE_OUTLOOK)

    def of(self, job: Job) -> tuple[float | None, str | None]:
        if job.state != JobState.WAITING or self._queue is None:
            return None, None
        zones = job.zones.split(ZONE_SEPARATOR)
        names = [
            name for name, one in self._statuses.items() if not job.zones or one["zone"] in (None, *zones)
        ]
        soonest_s = max(self._now_s, job.not_before_s)
        if not names:
            return soonest_s, NOT_DEFERRED
        start_s, why = min(self._at(name, job, soonest_s) for name in names)
        return max(start_s, soonest_s), why

    def _at(self, name: str, job: Job, soonest_s: float) -> tuple[float, str]:
        status, rows = self._statuses[name], self._queue["ahead"].get(name, [])
        # The nearest listed job before it stands for it.
        place = bisect.bisect_left(rows, [job.deadline_s, job.seq + 1])
        ahead_h, lead_s = rows[place - 1][2:] if place else (0.0, self._queue["lead_s"])
        if (due_s := job.deadline_s - lead_s) <= soonest_s:
            return soonest_s, DUE
        if not (sites.is_current(status, self._now_s) and (known := status.get("outlook"))):
            return due_s, UNKNOWN
        from_s, hour_s = known["time_s"], known["hour_s"]
        start_h, cause = expected_start_h(
            Outlook(*(known[field] for field in Outlook._fields)),
            (due_s - from_s) / hour_s,
            ahead_h,
        )
        if cause == Cause.DEADLINE:
            return due_s, LATEST
        is_sun = cause == Cause.SUN
        basis = (
            "by the forecast" if ("solar" if is_sun else "tariff") in known["forecasts"] else "on a usual day"
        )
        what = "there is solar power to spare for it then" if is_sun else TARIFFS[status["objective"]]
        return from_s + start_h * hour_s, f"{basis}, {what}"
