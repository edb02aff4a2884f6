"""Switching a host on and off, and reading its sensors, from outside it."""

import abc
from typing import NamedTuple

from nova_green.errors import GreenError


class BmcError(GreenError):
    """The text is fit for logs and the API: it holds no secret."""


class Identity(NamedTuple):
    """Every value by which the BMC knows its server."""

    uuids: tuple[str, ...] = ()
    serials: tuple[str, ...] = ()


class Sensors(NamedTuple):
    power_w: float | None = None
    inlet_c: float | None = None
    problem: str = ""  # why a value is missing


class Bmc(abc.ABC):
    """Each call ends within the driver's timeout, and raises nothing but BmcError. There is no hard off.

    Any thread may call. A reading in progress never holds up a switch for longer than one request.
    """

    @abc.abstractmethod
    def is_on(self) -> bool: ...

    @abc.abstractmethod
    def power_on(self) -> None:
        """Does nothing to a host that is on."""

    @abc.abstractmethod
    def shut_down(self) -> None:
        """Ask the operating system to shut down, and return without waiting for it."""

    @abc.abstractmethod
    def identity(self) -> Identity: ...

    @abc.abstractmethod
    def read_sensors(self) -> Sensors: ...

    @abc.abstractmethod
    def close(self) -> None:
        """Log out. Never raises."""
