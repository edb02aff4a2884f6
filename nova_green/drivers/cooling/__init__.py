"""Setting a room's fan and AC, on a device that takes back control when its watchdog is not fed."""

import abc

from nova_green.errors import GreenError


class CoolingError(GreenError):
    """The text is fit for logs and the API: it holds no secret."""


class Cooling(abc.ABC):
    """One thread calls. Each call ends within the driver's timeouts, and raises nothing but CoolingError.

    A driver's keyword arguments are its keys in the site file. Its constructor uses no network, and raises
    ValueError for a value that it cannot use.
    """

    has_watchdog: bool
    can_hand_back: bool

    @abc.abstractmethod
    def apply(self, setting: float) -> None:
        """Apply a setting of `core.site.thermal`, and only then feed the watchdog. It is often repeated."""

    @abc.abstractmethod
    def hand_back(self) -> None:
        """Return the device to its local control at once."""
