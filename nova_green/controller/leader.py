"""Which controller acts.

A lock alone is not enough: its holder can lose it without noticing, and tooz's MySQL driver never tells. So
whoever takes the lock also writes a token to the database, and writes under an older token are refused.
"""

import contextlib
import hashlib
import logging
import os
import tempfile
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import tooz
from tooz import coordination

from nova_green.controller.timed_calls import TimedCalls
from nova_green.db import settings
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

LOCK_NAME = b"nova-green-controller"
# A key of the stored status, which 0.1.0 did not write. Its default lock was one for all clouds.
LOCKS_BY_CLOUD = "locks_by_cloud"
MAX_STUCK_CONNECTIONS = 20  # to a frozen server. Each keeps a thread until the server answers or closes it


def machine_lock_url() -> str:
    return f"file://{tempfile.gettempdir()}/nova-green-{os.getuid()}"


def cloud_lock_url(auth_url: str, region_name: str) -> str:
    cloud = f"{auth_url.lower().rstrip('/').removesuffix('/v3')} {region_name}"
    return f"{machine_lock_url()}-{hashlib.sha256(cloud.encode()).hexdigest()[:16]}"


def check_url(url: str) -> None:
    """Load the driver, which connects to nothing yet. A controller that can never lead should not start."""
    try:
        coordination.get_coordinator(url, b"check")
    except Exception:  # the text may quote the URL, with its password
        scheme = url.partition("://")[0][:30] if "://" in url else ""
        raise GreenError(
            f"[green_activation] coordination_url: tooz cannot use this {scheme}:// URL; "
            "check it, and that the driver's extra, such as tooz[redis], is installed"
        ) from None


class Leadership:
    def __init__(
        self,
        database: Database,
        url: str,
        silence_s: float,
        clock: Callable[[], float],
        old_url: str | None = None,
    ) -> None:
        """`silence_s` is how long the controller that displaced this one must be silent to count as dead.

        `old_url` is the lock that an older controller of this cloud would use, as would one of any other.
        """
        self._old_url, self._held_old_lock = old_url, contextlib.ExitStack()
        self._why_not = ""
        self._database, self._url, self._silence_s, self._clock = database, url, silence_s, clock
        self._coordinator: Any = None
        self._lock: Any = None
        self._calls: TimedCalls | None = None  # makes every call to `_coordinator` and `_lock`
        self._stuck: list[TimedCalls] = []
        self._displaced, self._last_token = False, ""
        self.token: str | None = None
        # It has lost the lock or the database, and does not know of another leader. So it still wakes hosts.
        self.may_still_lead = False

    def check(self) -> str | None:
        """The token if this controller leads, after trying to take the lead if it does not."""
        try:
            if self.token is None:
                self._take()
                self.may_still_lead = self.token is not None
            elif not self._still_leads():
                LOG.warning("This controller has lost the lead")
                self.resign()
        except Exception as error:  # each tooz driver lets its client's errors through
            # Such errors may quote the URL, with its password.
            LOG.error("Not acting, as the lock or the database is out of reach: %s", type(error).__name__)
            self.resign()
            self.may_still_lead = self.may_still_lead and not self._another_has_led()
        return self.token

    def resign(self) -> None:
        lock, coordinator, calls = self._lock, self._coordinator, self._calls
        self.token = self._lock = self._coordinator = self._calls = None
        with contextlib.suppress(Exception):
            self._held_old_lock.close()
        if calls:
            calls.end(lambda: lock and lock.release(), lambda: coordinator and coordinator.stop())
            self._stuck.append(calls)

    def _call(self, call: Callable[[], Any]) -> Any:
        """With the database's timeout."""
        if self._calls is None:
            self._stuck = [one for one in self._stuck if not one.has_ended]
            if len(self._stuck) >= MAX_STUCK_CONNECTIONS:
                raise TimeoutError
            self._calls = TimedCalls("the leader's lock", self._database.timeout_s)
        return self._calls.run(call)

    def _another_has_led(self) -> bool:
        try:
            return bool(settings.load_setting(self._database, settings.LEADER) != self._last_token)
        except DATABASE_ERRORS:
            return False

    def _take(self) -> None:
        # Controllers that each have a lock of their own would otherwise displace each other for ever.
        if self._displaced and (status := self._leaders_status()):
            self._stand_by(f"{_name(status)} leads with another lock: give both the same coordination_url")
            return
        token = uuid.uuid4().hex
        if self._coordinator is None:
            self._coordinator = coordination.get_coordinator(self._url, token.encode())
            self._call(partial(self._coordinator.start, start_heart=True))
        # Kept before it is acquired, so that `resign` releases a lock that is granted too late.
        self._lock = self._call(partial(self._coordinator.get_lock, LOCK_NAME))
        if not self._call(partial(self._lock.acquire, blocking=False)):
            self._lock = None
            with contextlib.suppress(*DATABASE_ERRORS):
                self._stand_by(self._who_holds_the_lock())
            return
        if (
            not self._take_old_lock(token)
            and (status := self._leaders_status())
            and LOCKS_BY_CLOUD not in status
        ):
            self.resign()
            self._stand_by(f"{_name(status)}, of an older release, holds the lock {self._old_url}")
            return
        settings.save_setting(self._database, settings.LEADER, token)
        self.token, self._last_token, self._displaced, self._why_not = token, token, False, ""
        LOG.info("This controller now leads")

    def _take_old_lock(self, token: str) -> bool:
        """False if someone else has it. While we have it, no older controller can begin to lead."""
        if self._old_url is None:
            return True
        coordinator = coordination.get_coordinator(self._old_url, token.encode())
        coordinator.start()
        self._held_old_lock.callback(coordinator.stop)
        lock = coordinator.get_lock(LOCK_NAME)
        self._held_old_lock.callback(lock.release)
        return bool(lock.acquire(blocking=False))

    def _leaders_status(self) -> dict[str, Any] | None:
        """None unless a controller has lately finished a cycle with this database."""
        status = settings.load_setting(self._database, settings.STATUS)
        return status if status and abs(self._clock() - status["time_s"]) < self._silence_s else None

    def _who_holds_the_lock(self) -> str:
        # Any other kind of URL may hold a password.
        lock = f"the lock {self._url}" if self._url.startswith("file://") else "the lock"
        if status := self._leaders_status():
            return f"{_name(status)} holds {lock}"
        return (
            f"{lock} is held by a controller that has not lately finished a cycle with this database. If it "
            "serves another cloud, give each cloud its own [green_activation] coordination_url"
        )

    def _stand_by(self, why: str) -> None:
        if why != self._why_not:
            LOG.warning("This controller does not lead: %s", why)
        self._why_not = why

    def _still_leads(self) -> bool:
        try:
            holds_lock = self._call(self._lock.is_still_owner)
        except tooz.NotImplemented:
            holds_lock = None
        try:
            self._displaced = settings.load_setting(self._database, settings.LEADER) != self.token
        except DATABASE_ERRORS:
            # With the lock's word for it, hosts can still be woken while the database is away.
            return bool(holds_lock)
        self.may_still_lead = holds_lock is not False and not self._displaced
        return self.may_still_lead


def _name(status: dict[str, Any]) -> str:
    return str(status.get("controller", "another controller"))
