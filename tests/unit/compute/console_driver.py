"""Asks our manager for the consoles of stopped domains. Importing Nova needs a process of its own."""

import nova.cmd.compute  # isort: skip

import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import nova.conf
import nova.privsep
from nova import context, exception, objects
from nova.compute import manager
from nova.virt.libvirt.driver import LibvirtDriver
from oslo_messaging import ExpectedException

from nova_green.compute.manager import GreenComputeManager
from nova_green.core.jobs.results import CUT_NOTICE

FOLDER = Path(sys.argv[1])
UUID = "11111111-1111-1111-1111-111111111111"
LOG = FOLDER / UUID / "console.log"
# libvirt names the pty, in a <source>, only while the domain runs.
STOPPED = f"<domain><devices><console type='pty'><log file='{LOG}'/></console></devices></domain>"


def with_libvirt_driver(self):
    self.driver = LibvirtDriver.__new__(LibvirtDriver)
    self.driver._host = SimpleNamespace(get_guest=lambda _: SimpleNamespace(get_xml_desc=lambda: STOPPED))


def console(lines=None, key="green:job"):
    """None for the error that Nova's API turns into 404. Only that may be recorded as the server's fault."""
    instance = objects.Instance(uuid=UUID, metadata={key: "1"})
    with (
        mock.patch("nova.compute.utils.add_instance_fault_from_exc") as fault,
        mock.patch("nova.exception_wrapper._emit_legacy_exception_notification"),
        mock.patch("nova.exception_wrapper._emit_versioned_exception_notification"),
    ):
        try:
            text = MANAGER.get_console_output(
                context.get_admin_context(), instance=instance, tail_length=lines
            )
        except ExpectedException as error:
            assert error.exc_info[0] is exception.ConsoleNotAvailable
            text = None
    assert fault.called == (text is None)
    return text


objects.register_all()
nova.conf.CONF([], default_config_files=[])
nova.conf.CONF.set_override("instances_path", str(FOLDER))
nova.privsep.sys_admin_pctxt.set_client_mode(False)
with (
    mock.patch.object(manager.ComputeManager, "__init__", with_libvirt_driver),
    mock.patch.object(GreenComputeManager, "_green_set_up"),
):
    MANAGER = GreenComputeManager()
MANAGER.host = "cn1"

assert console() is None
LOG.parent.mkdir()
LOG.write_bytes(b"")
assert console() == ""
LOG.with_suffix(".log.0").write_bytes(b"boot \xff\nnova-green: ")
LOG.write_bytes(b"exit 3\nPower down.")
assert console() == "boot \ufffd\nnova-green: exit 3\nPower down."
assert console(lines=2) == "nova-green: exit 3\nPower down."
assert console(key="team") is None
with mock.patch("nova.privsep.path.last_bytes", side_effect=OSError):
    assert console() is None
LOG.write_bytes(b"x" * 200_000)
assert console() == CUT_NOTICE + "x" * 102_400
