"""Switching a host on and off, and reading its sensors, from outside it."""

import abc
from collections.abc import Callable, Hashable
from typing import NamedTuple

from nova_green.errors import GreenError


class BmcError(GreenError):
    """The text is fit for logs and the API: it holds no secret."""


Secret = Callable[[], str]  # read at each login, so that a password can be changed without a restart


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

    A driver's keyword arguments are its keys in the inventory. Its constructor uses no network, and raises
    ValueError for a value that it cannot use.
    """

    endpoint: Hashable = None  # equal for two entries that would switch the same server
    answers_from_record = False  # `is_on` may be out of date, so no power-on may be skipped because of it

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
