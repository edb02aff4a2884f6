"""A BMC's password, which is not sent again and again once the BMC has refused it."""

import math
import time

from nova_green.drivers.power import BmcError, Secret
from nova_green.drivers.power.common import Deadline

# BMCs lock an account, or block an address, after a few wrong passwords within a short time.
SWITCH_PAUSE_S = 60.0
POLL_PAUSE_S = 900.0


class Password:
    def __init__(self, read: Secret) -> None:
        self._read = read
        self._refused, self._refused_s = "", -math.inf

    def __call__(self) -> str:
        return self._read()

    def for_login(self, deadline: Deadline) -> str:
        """Raises BmcError during the pause. A password that the operator has changed is tried at once."""
        password, pause_s = self(), POLL_PAUSE_S if deadline.is_poll else SWITCH_PAUSE_S
        if password == self._refused and time.monotonic() - self._refused_s < pause_s:
            raise BmcError(
                "the BMC refused the login: check the username, password and role. So that the account is "
                f"not locked, the same password is tried only every {pause_s:g} s"
            )
        return password

    def note_refused(self, password: str) -> None:
        self._refused, self._refused_s = password, time.monotonic()

    def note_accepted(self) -> None:
        self._refused_s = -math.inf
