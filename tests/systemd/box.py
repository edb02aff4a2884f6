"""This machine's own systemd, as process 1 of a container that has no network but its loopback.

It shares only /usr and our code with the machine, and cannot write to them.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
# The units' sandbox hides /home and /root, where another Python might be.
PYTHON = f"/usr/bin/python{sysconfig.get_python_version()}"
PATIENCE_S = 180


def wait_until(condition, what):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"gave up waiting for {what}"
        time.sleep(0.2)
    return value


class Box:
    def __init__(self, tree, init_pid):
        self.tree, self._init_pid = tree, init_pid

    def run(self, script, check=True):
        """Runs shell commands as root, in the clone."""
        enter = ["nsenter", f"--target={self._init_pid}", "--mount", "--uts", "--ipc", "--net", "--pid"]
        done = subprocess.run(
            [*enter, "sh", "-ec", f"cd /srv/clone\n{script}"],
            env={"PATH": "/usr/local/bin:/usr/sbin:/usr/bin"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE_S,
        )
        assert not (check and done.returncode), done.stdout + self.run("journalctl -n 60", check=False)
        return done.stdout.strip()

    def show(self, unit, name):
        return self.run(f"systemctl show --value --property={name} {unit}")

    def log(self, unit):
        return self.run(f"journalctl --sync; journalctl --output=cat --unit={unit}")


@contextmanager
def booted(tree):
    _write_system(tree)
    _write_environment(tree)
    with ExitStack() as undo:
        groups = [undo.enter_context(_cgroup(parent)) for parent in _own_cgroups()]

        def join_groups():
            for group in groups:
                (group / "cgroup.procs").write_text(str(os.getpid()))

        nspawn = subprocess.Popen(
            [
                *("systemd-nspawn", "--quiet", "--boot", f"--directory={tree}", "--private-network"),
                *(f"--machine=green-box-{os.getpid()}", "--register=no", "--keep-unit", "--console=passive"),
                *("--link-journal=no", "--resolv-conf=off", "--timezone=off", "--bind-ro=/usr"),
                f"--bind-ro={tree}/opt/nova-green/bin:/usr/local/bin",
                f"--bind-ro={ROOT}:/srv/clone",
                f"--bind-ro={sysconfig.get_path('purelib')}:/srv/packages",
                "systemd.unit=basic.target",
            ],
            stdin=subprocess.DEVNULL,
            preexec_fn=join_groups,
        )
        undo.callback(nspawn.wait)
        undo.callback(nspawn.terminate)  # an orderly shutdown
        box = Box(tree, wait_until(lambda: _init_of(nspawn), "the container's systemd"))
        wait_until(lambda: box.run("systemctl is-active basic.target", check=False) == "active", "the boot")
        yield box


def _init_of(nspawn):
    assert nspawn.poll() is None, "systemd-nspawn has ended"
    found = subprocess.run(["pgrep", f"--parent={nspawn.pid}", "--exact", "systemd"], capture_output=True)
    return found.stdout.decode().strip()


def _write_system(tree):
    for folder in ("usr", "etc/systemd/system"):
        (tree / folder).mkdir(parents=True)
    tree.chmod(0o755)
    for name in ("bin", "sbin", "lib", "lib64"):
        (tree / name).symlink_to(f"usr/{name}")
    for name in ("os-release", "ld.so.cache", "protocols", "services"):
        shutil.copy(f"/etc/{name}", tree / "etc")
    shutil.copytree("/etc/alternatives", tree / "etc/alternatives", symlinks=True)
    (tree / "etc/hosts").write_text("127.0.0.1 localhost box\n")
    (tree / "etc/hostname").write_text("box\n")
    (tree / "etc/nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    # Without an id, systemd would take this for a first boot, and enable every unit in /usr.
    subprocess.run(["systemd-machine-id-setup", f"--root={tree}"], check=True)
    users = ("u root 0 - /root /bin/sh", "g systemd-journal -", "u nova -")
    subprocess.run(["systemd-sysusers", f"--root={tree}", "--inline", *users], check=True)


def _write_environment(tree):
    """The packages of the tests' environment stand in for `pip install '.[controller]'`."""
    venv = tree / "opt/nova-green"
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("/srv/clone\n/srv/packages\n")
    for program in Path(sys.executable).parent.glob("nova-green*"):
        copy = venv / "bin" / program.name
        copy.write_text("#!/opt/nova-green/bin/python\n" + program.read_text().partition("\n")[2])
        copy.chmod(0o755)


def _own_cgroups():
    """Where this process is, in the hierarchies that systemd keeps its services in."""
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    for line in Path("/proc/mounts").read_text().splitlines():
        _, mounted, kind, options, *_ = line.split()
        if kind == "cgroup2":
            yield Path(mounted + paths[""])
        elif kind == "cgroup" and "name=systemd" in options.split(","):
            yield Path(mounted + paths["name=systemd"])


@contextmanager
def _cgroup(parent):
    group = parent / f"green-box-{os.getpid()}"
    group.mkdir()
    try:
        yield group
    finally:
        for folder, _, _ in os.walk(group, topdown=False):
            os.rmdir(folder)
