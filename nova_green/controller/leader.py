"""Which controller acts.

A lock alone is not enough: its holder can lose it without noticing, and tooz's MySQL driver never tells. So
whoever takes the lock also writes a token to the database, and writes under an older token are refused.
"""

import contextlib
import logging
import uuid
from collections.abc import Callable
from typing import Any

import tooz
from tooz import coordination

from nova_green.db import settings
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

LOCK_NAME = b"nova-green-controller"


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
    def __init__(self, database: Database, url: str, silence_s: float, clock: Callable[[], float]) -> None:
        """`silence_s` is how long the controller that displaced this one must be silent to count as dead."""
        self._database, self._url, self._silence_s, self._clock = database, url, silence_s, clock
        self._coordinator: Any = None
        self._lock: Any = None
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
        lock, coordinator = self._lock, self._coordinator
        self.token = self._lock = self._coordinator = None
        with contextlib.suppress(Exception):
            lock.release()
        with contextlib.suppress(Exception):
            coordinator.stop()

    def _another_has_led(self) -> bool:
        try:
            return bool(settings.load_setting(self._database, settings.LEADER) != self._last_token)
        except DATABASE_ERRORS:
            return False

    def _take(self) -> None:
        if self._displaced:
            # Controllers that each have a lock of their own would otherwise displace each other for ever.
            status = settings.load_setting(self._database, settings.STATUS)
            if status and abs(self._clock() - status["time_s"]) < self._silence_s:
                return
        token = uuid.uuid4().hex
        if self._coordinator is None:
            self._coordinator = coordination.get_coordinator(self._url, token.encode())
            self._coordinator.start(start_heart=True)
        lock = self._coordinator.get_lock(LOCK_NAME)
        if lock.acquire(blocking=False):
            self._lock = lock
            settings.save_setting(self._database, settings.LEADER, token)
            self.token, self._last_token, self._displaced = token, token, False
            LOG.info("This controller now leads")

    def _still_leads(self) -> bool:
        try:
            holds_lock = self._lock.is_still_owner()
        except tooz.NotImplemented:
            holds_lock = None
        try:
            self._displaced = settings.load_setting(self._database, settings.LEADER) != self.token
        except DATABASE_ERRORS:
            # With the lock's word for it, hosts can still be woken while the database is away.
            return bool(holds_lock)
        self.may_still_lead = holds_lock is not False and not self._displaced
        return self.may_still_lead
