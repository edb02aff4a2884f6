"""What the parts of one cloud share: a state directory, a block of ports, a password and the services."""

import os
import random
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.cloud.harness.processes import LOOPBACK, Process, Service, environment, forked

BIN = Path(sys.executable).parent
PROGRAMS = "tests.cloud.harness.programs"

# Below the kernel's ephemeral range, or a client could take the port of a service that is restarting.
PORTS = range(20_000, 32_000)
PORTS_PER_CLOUD = 50


def program(name, *args):
    return (sys.executable, "-m", f"{PROGRAMS}.{name}", *args)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def bound(port, kind):
    with socket.socket(type=kind) as probe:
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return True
    return False


def merged(*configs):
    """Join configurations of the form {section: {option: value}}. The last one wins."""
    result = {}
    for config in configs:
        for section, options in config.items():
            result.setdefault(section, {}).update(options)
    return result


class Site:
    def __init__(self):
        # Not under TMPDIR, since the path of a Unix socket is limited to 108 bytes.
        self.state = Path(tempfile.mkdtemp(prefix="ng-", dir="/tmp"))
        for name in ("etc", "log", "run"):
            (self.state / name).mkdir()
        self.password = secrets.token_hex(8)
        self.services = {}
        self._configs = {}
        self._claim, self._ports = _claim_ports()
        self._reaper = subprocess.Popen(
            program("reaper", self.state), stdin=subprocess.PIPE, env=environment(), start_new_session=True
        )

    def close(self):
        """End every process and remove the state."""
        self._reaper.communicate()
        self._claim.close()

    def port(self):
        return next(self._ports)

    def service(self, name, *argv, ready, env=None, template=None):
        self.services[name] = Service(self.state, name, ready).define(*argv, env=env, template=template)
        return self.services[name]

    def start_template(self, name, imports):
        path = self.state / "run" / f"{name}.sock"
        self.service(name, *program("template", path, imports), ready=path.exists).start()

    def run(self, name, *argv, env=None):
        Process(self.state, name).define(*argv, env=env).run()

    def run_forked(self, template, *argv, env, timeout_s):
        """As `subprocess.run` of a Python program, with its output captured as text."""
        with tempfile.TemporaryDirectory(dir=self.state) as folder:
            outputs = [Path(folder, name) for name in ("stdout", "stderr")]
            with forked(self.state, template, timeout_s, argv=argv, env=env, outputs=outputs) as lines:
                pid = int(lines.readline())
                try:
                    status = int(lines.readline())
                except TimeoutError:
                    os.kill(pid, signal.SIGKILL)
                    raise subprocess.TimeoutExpired(argv, timeout_s) from None
            return subprocess.CompletedProcess(argv, status, *(path.read_text() for path in outputs))

    def write(self, name, text):
        path = self.state / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def write_config(self, name, *configs):
        """Write etc/NAME.conf for oslo.config. A list becomes a repeated option."""
        lines = []
        for section, options in merged(*configs).items():
            lines.append(f"[{section}]")
            for option, value in options.items():
                lines += [f"{option} = {item}" for item in (value if isinstance(value, list) else [value])]
        return self.write(f"etc/{name}.conf", "\n".join(lines) + "\n")

    def remember_configs(self):
        self._configs = {path.stem: path.read_text() for path in (self.state / "etc").glob("*.conf")}

    def config_changed(self, name):
        return name in self._configs and (self.state / f"etc/{name}.conf").read_text() != self._configs[name]

    def restore_config(self, name):
        self.write(f"etc/{name}.conf", self._configs[name])


def _claim_ports():
    """Take a block of free ports. Holding its first one keeps other clouds out of the rest."""
    firsts = PORTS[::PORTS_PER_CLOUD]
    for first in random.sample(firsts, len(firsts)):
        claim = socket.socket()
        try:
            claim.bind((LOOPBACK, first))
        except OSError:
            claim.close()
            continue
        ports = range(first + 1, first + PORTS_PER_CLOUD)
        kinds = (socket.SOCK_STREAM, socket.SOCK_DGRAM)
        return claim, iter([port for port in ports if not any(bound(port, kind) for kind in kinds)])
    raise RuntimeError("no free block of ports")
