"""What the host's firmware says: the UUID and serial number that identify its BMC, and its model."""

import contextlib
import logging
from pathlib import Path
from xml.etree import ElementTree

from nova_green.compute.libvirt_connection import LibvirtConnection

LOG = logging.getLogger(__name__)

CPU_INFO = Path("/proc/cpuinfo")
MAX_MODEL_CHARS = 255


def read_firmware(
    dmi_path: Path, libvirt_uri: str | None, connection: LibvirtConnection | None = None
) -> dict[str, str]:
    """Those of `uuid`, `serial` and `model` that can be read. The first two need root, which libvirtd is."""
    found = {}
    for name in ("uuid", "serial"):
        with contextlib.suppress(OSError):
            found[name] = (dmi_path / f"product_{name}").read_text(errors="replace").strip()
    if len(found) < 2 and libvirt_uri:
        try:
            found = _from_libvirt(connection or LibvirtConnection(libvirt_uri)) | found
        except Exception as error:
            LOG.debug("libvirt gives no sysinfo: %s", error)
    # All of it or nothing, because another name means other hardware to the controller.
    with contextlib.suppress(OSError):
        found["model"] = _model(dmi_path)
    return found


def _model(dmi_path: Path) -> str:
    """The maker, the product and the CPU, since one product is sold with many CPUs."""
    maker, product = (
        (dmi_path / name).read_text(errors="replace") for name in ("sys_vendor", "product_name")
    )
    with CPU_INFO.open(errors="replace") as lines:
        cpu = next((line.partition(":")[2] for line in lines if line.startswith("model name")), "")
    parts = (" ".join(part.split()) for part in (f"{maker} {product}", cpu))
    return ", ".join(filter(None, parts))[:MAX_MODEL_CHARS]


def _from_libvirt(connection: LibvirtConnection) -> dict[str, str]:
    sysinfo = connection.ask(lambda opened: opened.getSysinfo())
    entries = ElementTree.fromstring(sysinfo).iterfind("system/entry")
    values = {entry.get("name"): (entry.text or "").strip() for entry in entries}
    return {name: values[name] for name in ("uuid", "serial") if name in values}
