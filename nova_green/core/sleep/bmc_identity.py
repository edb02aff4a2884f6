"""Whether a BMC belongs to the host that the inventory says it does."""

import functools
import hashlib
import re
from collections.abc import Hashable, Iterable
from uuid import UUID

# What firmware shows when the maker never filled the field in. Many servers share each of these.
PLACEHOLDER_UUIDS = (
    "00000000-0000-0000-0000-000000000000",
    "ffffffff-ffff-ffff-ffff-ffffffffffff",
    "03000200-0400-0500-0006-000700080009",
    "12345678-1234-5678-90ab-cddeefaabbcc",
    "01234567-8910-1112-1314-151617181920",
    "4c4c4544-0000-2010-8020-80c04f202020",  # a Dell with a blank service tag
)
PLACEHOLDER_SERIAL = re.compile(
    r"(.)\1*|0?1234567?8?9?0?(ab|abcdef)?|na|none|null|empty|unknown|invalid|oem|default(string)?|tobefilled.*"
    r"|not(specified|available|applicable|present|set|settable)|(system|chassis|product|board)?serial(number)?|"
)
CODE_DIGITS = 12


def mismatch(
    uuid: str | None, serial: str | None, bmc_uuids: Iterable[str], bmc_serials: Iterable[str]
) -> str:
    """Empty only if the two sides are known to be one server. Otherwise the reason."""
    their_uuids = [text for text in bmc_uuids if _byte_orders(text)]
    if (ours := _byte_orders(uuid)) and their_uuids:
        if any(ours & _byte_orders(text) for text in their_uuids):
            return ""
        # Serials cannot overrule this: the nodes of one chassis may share theirs.
        return f"the host's UUID is {uuid}, but its BMC reports {', '.join(their_uuids)}"
    their_serials = [text for text in bmc_serials if _serial(text)]
    if _serial(serial) and their_serials:
        if _serial(serial) in map(_serial, their_serials):
            return ""
        return f"the host's serial number is {serial}, but its BMC reports {', '.join(their_serials)}"
    if not (ours or _serial(serial)):
        return "the host reports no usable UUID or serial number: check [green_sampler] dmi_path"
    if not (their_uuids or their_serials):
        return "the BMC reports no usable UUID or serial number"
    return "one of the host and its BMC reports only a UUID, and the other only a serial number"


def vouching_code(
    host: str,
    uuid: str | None,
    serial: str | None,
    endpoint: Hashable,
    bmc_uuids: Iterable[str],
    bmc_serials: Iterable[str],
) -> str:
    """Stands for all that a host and its BMC show, and for where the inventory says that the BMC is."""
    shown = host, uuid, serial, endpoint, sorted(bmc_uuids), sorted(bmc_serials)
    return hashlib.sha256(ascii(shown).encode()).hexdigest()[:CODE_DIGITS]


@functools.lru_cache(maxsize=2**15)
def keys_of(uuid: str | None, serial: str | None) -> frozenset[bytes | str]:
    """Two sides that `mismatch` takes for one server have a key in common, so an index can find them."""
    keys: list[bytes | str] = [*_byte_orders(uuid), _serial(serial)]
    return frozenset(filter(None, keys))


def _orders(value: UUID) -> set[bytes]:
    # BMCs send a GUID in RFC 4122's order, in SMBIOS's, or reversed as IPMI 2.0 (table 20-10) asks.
    return {value.bytes, value.bytes_le, value.bytes[::-1], value.bytes_le[::-1]}


_PLACEHOLDERS = {order for text in PLACEHOLDER_UUIDS for order in _orders(UUID(text))}


def _byte_orders(text: str | None) -> set[bytes]:
    """Empty for anything but a real UUID."""
    try:
        value = UUID((text or "").strip())
    except ValueError:
        return set()
    orders = _orders(value)
    return set() if len(set(value.bytes)) == 1 or orders & _PLACEHOLDERS else orders


def _serial(text: str | None) -> str:
    """Empty for a placeholder."""
    serial = (text or "").strip(" \t\r\n\0").casefold()
    return "" if PLACEHOLDER_SERIAL.fullmatch(re.sub(r"[\W_]", "", serial)) else serial
