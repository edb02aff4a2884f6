"""The images of the guests: two boot sectors, and a small Linux made from Debian's packages."""

import struct
import subprocess
import sys
from pathlib import Path

MAKE_LINUX = Path(__file__).with_name("make-linux.sh")
ECHO_ADDRESS, ECHO_PORT = "192.0.2.10", 7
BOOT_CODE = {"idle": "fb f4 ebfd", "busy": "ebfe"}  # `sti; hlt` for ever, and a jump to itself
KERNEL_OPTIONS = "console=ttyS0 quiet mitigations=off cryptomgr.notests no_timer_check"


def add_images(admin):
    """Returns the ids by name. `linux` runs its user data, and `echo` runs an echo server."""
    images = {name: admin.add_image(None, name, boot_sector(code)) for name, code in BOOT_CODE.items()}
    folder, parts = linux_folder(), {}
    for part, kind in (("kernel", "aki"), ("ramdisk", "ari")):
        data = (folder / part).read_bytes()
        parts[f"{part}_id"] = admin.add_image(None, part, data, disk_format=kind, container_format=kind)
    for name, more in {"linux": "", "echo": f" address={ECHO_ADDRESS}/24"}.items():
        images[name] = admin.add_image(
            None, name, bytes(1 << 20), os_command_line=KERNEL_OPTIONS + more, **parts
        )
    return images


def boot_sector(code):
    partition = struct.pack("<8BII", 0x80, 0, 2, 0, 0x83, 0, 2, 0, 1, 1)  # glance refuses a table with none
    sector = (bytes.fromhex(code).ljust(446, b"\0") + partition).ljust(510, b"\0") + b"\x55\xaa"
    return sector.ljust(1 << 20, b"\0")


def linux_folder():
    """It is kept in the virtual environment, since making it means a download."""
    folder = Path(sys.prefix, "var/linux-guest")
    ramdisk = folder / "ramdisk"
    if not ramdisk.exists() or ramdisk.stat().st_mtime < MAKE_LINUX.stat().st_mtime:
        subprocess.run(["sh", "-e", MAKE_LINUX, folder], check=True)
    return folder
