"""Process 1 of a compute host. Arguments: STATE HOST.

It starts in new mount, UTS and PID namespaces, so its death ends the host's guests, as a power cut would.
SIGTERM is the power button. The host's file `boot` steers it while it runs.
"""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from tests.cloud.harness.machine import Machine
from tests.libvirt.harness.network import GUEST_CARD, HOST_ADDRESSES

BIN = Path(sys.executable).parent
DEVICES = {"null": (1, 3), "zero": (1, 5), "random": (1, 8), "urandom": (1, 9), "net/tun": (10, 200)}
TICKS_PER_S = os.sysconf("SC_CLK_TCK")
GUEST_BRIDGE = "br-guests"
SSH_HOST_KEY = "/var/lib/nova/.ssh/host-key"
OVSDB = "unix:/run/openvswitch/db.sock"


def run(*words):
    subprocess.run([*map(str, words)], check=True)


def isolate(machine):
    assert os.getpid() == 1, "not in namespaces of its own"
    socket.sethostname(machine.name)
    root = machine.directory / "root"
    # Not a bind mount of each file, which would vanish when a package's installer replaced /etc/passwd.
    run("mount", "-t", "overlay", "-o", f"lowerdir={root}/etc:/etc", "overlay", "/etc")
    # libvirt and Nova then have their usual paths, which a migration needs to be alike on every host.
    for name in ("var/lib", "var/cache", "var/log", "etc/libvirt"):
        run("mount", "--bind", root / name, f"/{name}")
    # The real dmidecode reads a table that the harness made.
    shutil.copy("/usr/sbin/dmidecode", root / "dmidecode.real")
    run("mount", "--bind", root / "dmidecode", "/usr/sbin/dmidecode")
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    # Neither libvirt nor Nova may see the machine's cgroups, network cards or /dev/kvm.
    subprocess.run(["umount", "--recursive", "--lazy", "/sys/fs/cgroup"], check=False)
    run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/dev")
    for name in ("net", "pts", "shm"):
        os.mkdir(f"/dev/{name}")
    for name, numbers in DEVICES.items():
        os.mknod(f"/dev/{name}", 0o20666, os.makedev(*numbers))
    run("mount", "-t", "devpts", "-o", "newinstance,ptmxmode=666", "devpts", "/dev/pts")
    os.symlink("pts/ptmx", "/dev/ptmx")
    os.symlink("/proc/self/fd", "/dev/fd")


def start_switch():
    """Open vSwitch, in userspace, with the guests' network on a bridge for Neutron's agent."""
    for _, name in socket.if_nameindex():
        if Path("/sys/class/net", name, "tun_flags").exists():
            run("ip", "link", "delete", name)  # a real host loses them with its power
    os.mkdir("/run/openvswitch")
    database, daemon = "/run/openvswitch/conf.db", ("--detach", "--pidfile", "--verbose=console:warn")
    run("ovsdb-tool", "create", database)
    run("ovsdb-server", database, f"--remote=p{OVSDB}", *daemon)
    run("ovs-vsctl", "--no-wait", "init")
    run("ovs-vswitchd", *daemon)
    settings = ("set", "bridge", GUEST_BRIDGE, "datapath_type=netdev")
    run("ovs-vsctl", "add-br", GUEST_BRIDGE, "--", *settings, "--", "add-port", GUEST_BRIDGE, GUEST_CARD)


class ProcStat:
    """A /proc/stat in which only this host's guests are busy. The kernel's has the whole machine's load."""

    def __init__(self, machine):
        self._machine = machine
        self._kernel_lines = Path("/proc/stat").read_text().splitlines()[1:]
        self._file = os.open(machine.directory / "stat", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        self._guest_ticks, self._busy, self._idle, self._time_s = {}, 0, 0, time.monotonic()
        self.update()
        run("mount", "--bind", machine.directory / "stat", "/proc/stat")

    def update(self):
        before = sum(self._guest_ticks.values())
        for path in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                head, _, rest = path.read_text().rpartition(")")
                if "(qemu-system" in head:
                    self._guest_ticks[path] = sum(map(int, rest.split()[11:13]))
        last_s, self._time_s = self._time_s, time.monotonic()
        total = (self._time_s - last_s) * TICKS_PER_S * os.cpu_count()
        busy = min(sum(self._guest_ticks.values()) - before + self._machine.read("extra_load") * total, total)
        self._busy, self._idle = self._busy + busy, self._idle + total - busy
        lines = [f"cpu  {self._busy:.0f} 0 0 {self._idle:.0f} 0 0 0 0 0 0", *self._kernel_lines]
        kept = [line.ljust(120) for line in lines if line.startswith(("cpu", "btime"))]
        os.pwrite(self._file, ("\n".join(kept) + "\n").encode(), 0)  # in place, as it is a mount


def domains():
    """Defined or running, as Nova's libvirt driver counts them."""
    found = set()
    for folder in ("/etc/libvirt/qemu", "/run/libvirt/qemu"):
        for path in Path(folder).glob("*.xml"):
            with contextlib.suppress(OSError):
                found.update(re.findall(r"<uuid>(.*?)</uuid>", path.read_text())[:1])
    return sorted(found)


class Daemons:
    def __init__(self, state, machine):
        self._state, self._machine = state, machine
        self._pids = {}

    def keep(self, boot):
        """Start or restart all but those that are to be stopped, as systemd would."""
        self._reap()
        for name, argv in self._commands(boot).items():
            if name in boot["stopped"]:
                self.stop(name)
            elif name not in self._pids:
                print(f"init: starting {name}", flush=True)
                self._pids[name] = os.posix_spawnp(argv[0], argv, os.environ, setsid=True)

    def stop(self, name):
        if name in self._pids:
            os.kill(self._pids[name], signal.SIGTERM)
            while name in self._pids:
                time.sleep(0.1)
                self._reap()
            print(f"init: stopped {name}", flush=True)

    def _commands(self, boot):
        etc, log, host = self._state / "etc", self._state / "log", self._machine.name
        return {
            "virtlogd": ["virtlogd"],
            "libvirtd": ["libvirtd", "--listen"],
            "sshd": ["dropbear", "-FEs", "-p", HOST_ADDRESSES[host] + ":22", "-r", SSH_HOST_KEY],
            "agent": [
                BIN / "neutron-openvswitch-agent",
                f"--config-file={etc}/agent-{host}.conf",
                f"--log-file={log}/agent-{host}.log",
            ],
            "nova": [BIN / boot["nova"], f"--config-file={etc}/{host}.conf"],
        }

    def _reap(self):
        with contextlib.suppress(ChildProcessError):
            while pid := os.waitpid(-1, os.WNOHANG)[0]:
                self._pids = {name: other for name, other in self._pids.items() if other != pid}
        self._machine.write("daemons", sorted(self._pids))


def main(state, host):
    machine, button = Machine(state, host), []
    signal.signal(signal.SIGTERM, lambda *_: button.append(True))
    isolate(machine)
    start_switch()
    stat, daemons = ProcStat(machine), Daemons(Path(state), machine)
    while not button:
        daemons.keep(machine.read("boot"))
        stat.update()
        machine.write("guests", domains())
        time.sleep(0.1)
    for name in machine.read("boot")["shutdown_order"]:
        while machine.read("boot")["shutdown_waits_before"] == name:
            time.sleep(0.1)
        daemons.stop(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
