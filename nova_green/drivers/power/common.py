"""What the drivers share: deadlines, addresses, and recognising the inlet among the temperatures."""

import contextlib
import ipaddress
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import SplitResult, urlsplit

from nova_green.core.power import MAX_POWER_W
from nova_green.drivers.power import BmcError
from nova_green.errors import GreenError

USUAL_PORTS = (80, 443, 623)
MAX_INLET_C = 70
MAX_SHOWN_CHARACTERS = 100
MAX_IDENTIFIERS = 4
NO_INLET = "the BMC shows no inlet temperature"

# Whole names, as parts have inlets too ("GPU Inlet Temp", HPE's "15-Board Inlet") and run 10 degrees warmer.
INLET = re.compile(
    r"\d*(temp(erature)?)?(system(board)?|sys|chassis|front)?\d*(temp)?(air)?(inlet|intake|ambient)"
    r"(air|ambient)?\d?(temp(erature)?)?(sensor)?\d*"
)


class Deadline:
    def __init__(self, timeout_s: float, is_poll: bool = False) -> None:
        """A poll reads sensors, so no host waits for it."""
        self._timeout_s, self._at_s, self.is_poll = timeout_s, time.monotonic() + timeout_s, is_poll

    def left_s(self) -> float:
        """Raises BmcError once there is none."""
        if (left_s := self._at_s - time.monotonic()) <= 0:
            raise BmcError(f"the BMC took over {self._timeout_s:g} s")
        return left_s

    @contextlib.contextmanager
    def holding(self, lock: Any) -> Iterator[None]:
        while not lock.acquire(timeout=self.left_s()):
            pass
        try:
            yield
        finally:
            lock.release()


@contextlib.contextmanager
def bmc_errors() -> Iterator[None]:
    """Firmware can answer anything, and the libraries' own messages may quote a request."""
    try:
        yield
    except GreenError:
        raise
    except Exception as error:
        raise BmcError(f"the BMC's answer cannot be understood ({type(error).__name__})") from error


def parse_address(address: str, *schemes: str) -> SplitResult:
    """`HOST`, `HOST:PORT` or a URL. The first scheme is the default."""
    address = address.strip()
    with contextlib.suppress(ValueError):
        address = f"[{ipaddress.IPv6Address(address)}]"
    with contextlib.suppress(ValueError):
        url = urlsplit(address if "://" in address else f"{schemes[0]}://{address}")
        plain = not re.search(r"[@\s?#]", address) and url.path.rstrip("/") in ("", "/redfish/v1")
        if plain and url.scheme in schemes and url.hostname and url.port != 0:
            return url
    raise ValueError(f"address must be HOST, HOST:PORT or {schemes[0]}://HOST:PORT, with no login or path")


def endpoint_of(url: SplitResult, system_id: str = "") -> tuple[str, int | None, str]:
    """The same for one BMC's IPMI and Redfish."""
    host = (url.hostname or "").rstrip(".")
    with contextlib.suppress(ValueError):
        host = str(ipaddress.ip_address(host))
    return host, None if url.port in USUAL_PORTS else url.port, system_id


def shown(text: str) -> str:
    """A BMC's own text, fit for a message."""
    return "".join(one if one.isprintable() else "?" for one in text[:MAX_SHOWN_CHARACTERS])


def identifiers(values: Iterable[object]) -> tuple[str, ...]:
    """Those that could be a UUID or a serial number. A part of a longer text would prove nothing."""
    texts = (one for one in values if isinstance(one, str) and 0 < len(one) <= MAX_SHOWN_CHARACTERS)
    return tuple(texts)[:MAX_IDENTIFIERS]


def watts(value: object) -> float | None:
    return _within(value, MAX_POWER_W)


def celsius(value: object) -> float | None:
    return _within(value, MAX_INLET_C)


def _within(value: Any, highest: float) -> float | None:
    # A sensor that is absent, or asleep with its host, reads zero.
    return float(value) if type(value) in (int, float) and 0 < value <= highest else None


def is_inlet(name: str) -> bool:
    return bool(INLET.fullmatch(re.sub(r"[\W_]", "", name[:MAX_SHOWN_CHARACTERS].lower())))


def warmest(readings: Iterable[object]) -> float | None:
    return max(filter(None, map(celsius, readings)), default=None)
