"""Reading a number or a series about the site: the sun, a temperature, carbon or a price."""

import abc
from typing import NamedTuple

from nova_green.core.site.series import Series
from nova_green.errors import GreenError


class SignalError(GreenError):
    """The text is fit for logs and the API: it holds no secret, and no URL."""


class Sample(NamedTuple):
    value: float  # in the source's own unit
    time_s: float | None = None  # Unix time of the measurement, if the source gives one


class Source(abc.ABC):
    """Each has a thread to itself. Units, expiry and plausibility are the caller's business.

    A driver's keyword arguments are its keys in the site file. Its constructor uses no network, and raises
    ValueError for a value that it cannot use.
    """

    @abc.abstractmethod
    def read(self) -> Sample:
        """Raises SignalError."""

    def read_with_series(self) -> tuple[Sample, Series | None]:
        """For a source that knows of the future too. The series is in the sample's unit."""
        return self.read(), None
