"""Runs the real `nova-green-compute` as far as its manager, then drives that as Nova's service would.

A process of its own, since eventlet or threading is chosen once. Saves what it saw.
"""

import dataclasses
import json
import os
import socket
import sys
from importlib.util import find_spec
from pathlib import Path

from nova.cmd import compute  # isort: skip

import threading
import time

from nova import objects, service
from nova.scheduler.client import report
from nova.virt import fake
from oslo_utils import eventletutils

from nova_green.compute import main
from tests.support.waiting import eventually

FOLDER = Path(os.environ["FOLDER"])
CONF = compute.CONF
LIBVIRTD = socket.socket(socket.AF_UNIX)


def new_manager(**options):
    for name, value in options.items():
        CONF.set_override(name, value, group="green" if name == "mode" else "green_sampler")
    manager = service.Service(
        "cn1", "nova-compute", "compute", service.SERVICE_MANAGERS["nova-compute"]
    ).manager
    manager.driver.init_host("cn1")
    manager.rt.old_resources["cn1"] = objects.ComputeNode(vcpus_used=6)
    return manager


def published(manager):
    return manager.driver.get_available_resource("cn1")["stats"]


def hung_meter_and_dead_broker():
    from nova_green.compute import manager as module
    from nova_green.compute import probe

    read_settings, probe.MIN_HUNG_S = module.read_settings, 0.2

    def with_fake_sysfs(*args):
        settings = read_settings(*args)
        return dataclasses.replace(
            settings, meter_setup=dataclasses.replace(settings.meter_setup, sysfs=FOLDER)
        )

    module.read_settings = with_fake_sysfs
    manager = new_manager()
    manager.post_start_hook()
    eventually(lambda: "meter: hwmon" in published(manager)["green_status"])
    eventually(lambda: "report: " in published(manager)["green_status"])
    # Opening a FIFO that has no writer blocks in the kernel, as a read from a dead BMC does.
    os.mkfifo(FOLDER / "fifo")
    os.replace(FOLDER / "fifo", FOLDER / "class/hwmon/hwmon0/power1_average")
    eventually(lambda: "meter: not answering" in published(manager)["green_status"])
    threads, load = (
        threading.active_count() + len(os.listdir("/proc/self/task")),
        published(manager)["green_load"],
    )
    time.sleep(1.1)
    eventually(lambda: published(manager)["green_load"].split(",")[0] != load.split(",")[0])
    dict(manager._periodic_tasks)["_green_watch_sampler"](manager, None)
    seen = {"stats": published(manager), "state": manager.green_sampler._state()}
    seen["new_threads"] = threading.active_count() + len(os.listdir("/proc/self/task")) - threads
    manager.green_sampler.stop()
    return seen


def hung_ipmitool():
    manager = new_manager(meter="ipmi", ipmi_command="sh -c 'sleep 2'", ipmi_timeout_s=0.1)
    manager.post_start_hook()
    eventually(lambda: "took over" in published(manager)["green_status"])
    manager.green_sampler.stop()
    return published(manager)["green_status"]


def hung_libvirtd():
    """The real client, at a socket that accepts it and never answers."""
    from nova_green.compute import libvirt_connection

    libvirt_connection.TIMEOUT_S = 0.2
    LIBVIRTD.bind(str(FOLDER / "l"))
    LIBVIRTD.listen()
    CONF.set_override("connection_uri", f"qemu+unix:///system?socket={FOLDER}/l", group="libvirt")
    manager = new_manager(meter="none", load_source="auto")
    manager.post_start_hook()
    eventually(lambda: "green_load" in published(manager))
    manager.green_sampler.stop()
    return published(manager)["green_status"]


def run(**_):
    objects.base.NovaObject.indirection_api = None  # there is no conductor to wait for
    seen = {"threading": not eventletutils.is_monkey_patched("thread"), "prog": CONF.prog}
    seen |= hung_meter_and_dead_broker()
    seen["ipmi"] = hung_ipmitool()
    seen["libvirt"] = hung_libvirtd() if find_spec("libvirt") else None
    seen["off"] = sorted(published(new_manager(mode="OFF")))
    CONF.set_override("connection_uri", "$misspelt", group="libvirt")
    seen["bad_setup"] = sorted(published(new_manager(mode="on")))
    sys.modules["nova_green.compute.manager"] = None
    seen["bad_import"] = type(new_manager()).__name__
    (FOLDER / "seen.json").write_text(json.dumps(seen))
    sys.exit()


from_fake = fake.FakeDriver.get_available_resource
fake.FakeDriver.get_available_resource = lambda *args: from_fake(*args) | {"stats": {"uptime": "kept"}}
report.SchedulerReportClient._create_client = lambda self: None  # there is no Placement
service.Service.create = run
main.main()
