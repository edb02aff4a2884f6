"""The files of etc/, installed as the manual says and run by a real systemd. There is no cloud."""

import os
import re
import shutil

import pytest

from tests.systemd.box import PYTHON, ROOT, booted, wait_until

UNITS = ("nova-green-controller", "nova-green-api")
CONF = "/etc/nova-green/nova-green.conf"
ASK_API = """import urllib.request as r; print(r.urlopen("http://127.0.0.1:8797").status)"""


def documented_steps():
    """Those for the control node, but for the ones that need a package index or a cloud."""
    page = (ROOT / "docs/admin/deployment.md").read_text().partition("## Packages and systemd")[2]
    lines = page.partition("```sh\n")[2].partition("```")[0].splitlines()
    return "\n".join(line for line in lines if not re.match(r"python3 |\S+/pip |ln |openstack ", line))


@pytest.fixture(scope="module")
def running_box(tmp_path_factory):
    assert os.geteuid() == 0, "a container needs root"
    assert shutil.which("systemd-nspawn") and shutil.which(PYTHON), f"install systemd-container and {PYTHON}"
    with booted(tmp_path_factory.mktemp("box")) as box:
        box.run(documented_steps())
        # Nothing listens on the container's loopback, so the services start with the cloud down.
        box.run(rf"sed -i 's/\w*\.example\.org/127.0.0.1/' {CONF}; systemctl enable {' '.join(UNITS)}")
        yield box


@pytest.fixture
def box(running_box):
    running_box.run(f"systemctl start {' '.join(UNITS)}")
    return running_box


def test_the_services_are_ready_when_the_start_returns_and_stop_cleanly(box):
    box.run(f"systemctl stop {' '.join(UNITS)}")
    for unit in UNITS:
        ending = [box.show(unit, name) for name in ("ActiveState", "Result", "ExecMainStatus")]
        assert ending == ["inactive", "success", "0"], box.log(unit)
    box.run("rm -r /var/lib/nova-green")
    assert box.run(f"systemctl start {' '.join(UNITS)}; {PYTHON} -c '{ASK_API}'") == "200"
    state = box.run("cd /var/lib; stat -c '%a %U' nova-green nova-green/nova-green.sqlite")
    assert state.splitlines() == ["700 nova-green", "600 nova-green"]


@pytest.mark.parametrize("unit", UNITS)
def test_the_sandbox_is_in_force(box, unit):
    process = f"/proc/{box.show(unit, 'MainPID')}"
    status = dict(re.findall(r"(\w+):\t(.*)", box.run(f"cat {process}/status")))
    assert (status["NoNewPrivs"], status["Seccomp"], int(status["CapBnd"], 16)) == ("1", "2", 0)
    assert status["Uid"].split()[0] == box.run("id -u nova-green") != "0"
    assert "Read-only file system" in box.run(f"touch {process}/root/etc/written", check=False)


def test_killed_services_come_back(box):
    before = {unit: box.show(unit, "MainPID") for unit in UNITS}
    box.run(f"kill -KILL {' '.join(before.values())}")
    for unit, pid in before.items():
        wait_until(
            lambda unit=unit, pid=pid: (
                box.show(unit, "MainPID") not in ("0", pid) and box.show(unit, "ActiveState") == "active"
            ),
            f"{unit} to start again",
        )
    assert box.run(f"{PYTHON} -c '{ASK_API}'") == "200"


@pytest.mark.parametrize(("unit", "option"), [(UNITS[0], "mode"), (UNITS[1], "bind_host")])
def test_a_start_fails_if_the_configuration_is_wrong(running_box, unit, option):
    box = running_box
    box.run(f"sed -i.good 's/^{option} = .*/{option} = not valid/' {CONF}")
    try:
        assert "failed" in box.run(f"systemctl restart {unit}", check=False)
        assert re.search(f"^{unit}: .* {option} must be ", box.log(unit), re.MULTILINE)
    finally:
        box.run(f"systemctl stop {unit}; mv {CONF}.good {CONF}")


@pytest.mark.parametrize("service", ["compute", "scheduler"])
def test_a_drop_in_runs_our_program_on_novas_files(running_box, service):
    """Nova gets as far as its configuration, though none of the meters' kernel modules can be loaded."""
    box, unit = running_box, f"nova-{service}"
    box.run(
        rf"""
        printf '[Service]\nType=notify\nUser=nova\nExecStart=/bin/false\n' >/etc/systemd/system/{unit}.service
        cp -r etc/systemd/{unit}.service.d /etc/systemd/system/
        mkdir -p /etc/nova
        echo unreadable >/etc/nova/{unit}.conf
        systemctl daemon-reload
        """
    )
    box.run(f"systemctl start {unit}", check=False)
    assert f"path=/usr/local/bin/nova-green-{service} " in box.show(unit, "ExecStart")
    assert f"Failed to parse /etc/nova/{unit}.conf" in box.log(unit)


def test_the_tmpfiles_rule_opens_the_dmi_files_to_nova(running_box):
    """The files are made up, in a mount namespace that ends with the command."""
    script = """
        mount -t tmpfs none /sys/devices/virtual
        mkdir -p /sys/devices/virtual/dmi/id
        cd /sys/devices/virtual/dmi/id
        for name in board_serial product_serial product_uuid; do install -m 400 /dev/null $name; done
        systemd-tmpfiles --create /srv/clone/etc/nova-green-dmi.tmpfiles.conf
        stat -c "%n %a %G" *
    """
    assert running_box.run(f"unshare --mount sh -ec '{script}'").splitlines() == [
        "board_serial 400 root",
        "product_serial 440 nova",
        "product_uuid 440 nova",
    ]
