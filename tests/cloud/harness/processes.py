"""Named processes, described by files so that a BMC can switch them as well as a test can.

Standard library only, since ipmi_sim starts an interpreter that imports this for every power query.
"""

import contextlib
import fcntl
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
LOOPBACK = "127.0.0.1"


def wait_until(check, what, timeout_s=60, interval_s=0.2):
    """Return the first true result of `check`."""
    deadline = time.monotonic() + timeout_s
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(interval_s)
    return result


def replace_text(path, text):
    """Write a file that another process may be reading."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_text(text)
    partial.replace(path)


def environment():
    # The caller's OS_* variables belong to some other cloud, and oslo.config would obey them.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("OS_")}
    return inherited | {
        "NO_PROXY": LOOPBACK,
        "no_proxy": LOOPBACK,
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "ORT_DISABLE_TELEMETRY": "1",
        "PATH": os.environ["PATH"] + ":/usr/sbin",
        "PYTHONPATH": f"{ROOT}:{Path(__file__).with_name('startup')}",
        "PYTHONUNBUFFERED": "1",
    }


@contextlib.contextmanager
def forked(state, template, timeout_s=None, **request):
    """Have a template fork a program. Gives lines: its id and, if `request` has `env`, its exit status."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as lines:
        connection.settimeout(timeout_s)
        connection.connect(str(state / "run" / f"{template}.sock"))
        connection.sendall(json.dumps(request, default=str).encode() + b"\n")
        yield lines


def _stat(pid):
    """The state letter and start time of a process. The latter tells it from a successor with the same id."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None, None
    return fields[0], fields[19]


class Process:
    """A process group with a command, a pid file and a log."""

    def __init__(self, state, name):
        self.state = Path(state)
        self.name = name
        self.log_path = self.state / "log" / f"{name}.log"
        self._command_path = self.state / "run" / f"{name}.json"
        self._pid_path = self.state / "run" / f"{name}.pid"
        self._children = []

    @classmethod
    def all(cls, state):
        return [cls(state, path.stem) for path in sorted(Path(state, "run").glob("*.json"))]

    def define(self, *argv, env=None, template=None):
        """With `template`, the process of that name forks the program, and lends it its environment."""
        command = {"argv": argv, "env": env or {}, "template": template}
        replace_text(self._command_path, json.dumps(command, default=str))
        self.log_path.touch()
        return self

    @property
    def pid(self):
        """The id of the process, or None unless it is running."""
        if not self._pid_path.exists():
            return None
        pid, started = self._pid_path.read_text().split()
        state, found_started = _stat(pid)
        return int(pid) if found_started == started and state not in "ZX" else None

    @property
    def running(self):
        return self.pid is not None

    def spawn(self):
        """Start the process unless it is running, without waiting for it to be ready."""
        with self._command_path.open() as file, self.log_path.open("ab") as log:
            fcntl.flock(file, fcntl.LOCK_EX)
            if self.running or (self.state / "closing").exists():
                return
            command = json.load(file)
            if command.get("template"):
                outputs = [self.log_path] * 2
                with forked(self.state, command["template"], argv=command["argv"], outputs=outputs) as lines:
                    self._note_pid(int(lines.readline()))
                return
            child = subprocess.Popen(
                command["argv"],
                env=environment() | command["env"],
                cwd=self.state,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            self._note_pid(child.pid)
            self._children = [*(old for old in self._children if old.poll() is None), child]

    def _note_pid(self, pid):
        replace_text(self._pid_path, f"{pid} {_stat(pid)[1]}")

    def run(self, timeout_s=240):
        """Run a command that ends by itself."""
        self.spawn()
        if self._children[-1].wait(timeout_s):
            raise RuntimeError(f"{self.name} failed:\n{self.tail()}")

    def signal(self, number):
        """Signal the process and its workers."""
        if not self._pid_path.exists():
            return
        pid, started = self._pid_path.read_text().split()
        # Workers may outlive their leader, and the kernel does not reuse the id while they do.
        if _stat(pid)[1] in (started, None):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(pid), number)

    def stop(self, timeout_s=60):
        if pid := self.pid:
            os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not self.running, f"{self.name} to stop", timeout_s, 0.05)

    def kill(self):
        self.signal(signal.SIGKILL)
        wait_until(lambda: not self.running, f"{self.name} to die", interval_s=0.02)

    def mark(self):
        """The present end of the log, to pass as `since`."""
        return self.log_path.stat().st_size

    def log(self, since=0):
        with self.log_path.open("rb") as file:
            file.seek(since)
            return file.read().decode(errors="replace")

    def tail(self, lines=30, since=0):
        return "\n".join(line[:400] for line in self.log(since).splitlines()[-lines:])


class Service(Process):
    """A process that can tell when it is ready for work."""

    def __init__(self, state, name, ready):
        super().__init__(state, name)
        self.is_ready = ready

    def spawn(self):
        # The broker counts a killed consumer for a while, which would make its successor look ready at once.
        wait_until(lambda: self.running or not self.is_ready(), f"the last {self.name} to be forgotten")
        super().spawn()

    def wait_ready(self, timeout_s=180):
        def check():
            if not self.running:
                raise RuntimeError(f"{self.name} is not running:\n{self.tail()}")
            return self.is_ready()

        wait_until(check, f"{self.name} to be ready", timeout_s)

    def start(self):
        self.spawn()
        self.wait_ready()

    def restart(self):
        self.kill()
        self.start()

    @contextlib.contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Keep its sockets open but answer nothing, as a hung process does."""
        self.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(signal.SIGCONT)
