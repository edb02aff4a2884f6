"""The UUID and serial number in the host's firmware, by which its BMC is recognised."""

import contextlib
import logging
from pathlib import Path
from xml.etree import ElementTree

from nova_green.compute.libvirt_connection import LibvirtConnection

LOG = logging.getLogger(__name__)


def read_firmware(
    dmi_path: Path, libvirt_uri: str | None, connection: LibvirtConnection | None = None
) -> dict[str, str]:
    """Those of `uuid` and `serial` that can be read. Linux keeps the files to root, which libvirtd is."""
    found = {}
    for name in ("uuid", "serial"):
        with contextlib.suppress(OSError):
            found[name] = (dmi_path / f"product_{name}").read_text(errors="replace").strip()
    if len(found) < 2 and libvirt_uri:
        try:
            found = _from_libvirt(connection or LibvirtConnection(libvirt_uri)) | found
        except Exception as error:
            LOG.debug("libvirt gives no sysinfo: %s", error)
    return found


def _from_libvirt(connection: LibvirtConnection) -> dict[str, str]:
    sysinfo = connection.ask(lambda opened: opened.getSysinfo())
    entries = ElementTree.fromstring(sysinfo).iterfind("system/entry")
    values = {entry.get("name"): (entry.text or "").strip() for entry in entries}
    return {name: values[name] for name in ("uuid", "serial") if name in values}
