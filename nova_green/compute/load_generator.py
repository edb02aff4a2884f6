"""Real CPU load for calibration: one process per CPU, each busy for the same share of the time.

A burner reads its share from stdin and ends when that closes, so none outlives even a killed parent.
It runs this file as a script, which therefore imports the standard library only.
"""

import contextlib
import os
import select
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

PERIOD_S = 0.05


@contextlib.contextmanager
def load_generators() -> Iterator[Callable[[float], None]]:
    """Yields a function that sets the load, a share from 0 to 1."""
    processes: list[subprocess.Popen[bytes]] = []

    def set_load(share: float) -> None:
        for process in processes:
            assert process.stdin
            process.stdin.write(b"%f\n" % share)

    with contextlib.ExitStack() as stack:
        for cpu in range(os.cpu_count() or 1):
            command = [sys.executable, "-I", "-S", __file__]
            # In a group of its own, so that Ctrl-C reaches the parent alone.
            process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, process_group=0)
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
            # Only pinning reaches CPUs that are isolated for guests. A cpuset may forbid it.
            with contextlib.suppress(OSError):
                os.sched_setaffinity(process.pid, {cpu})
        yield set_load


def _burn() -> None:
    share = 0.0
    while True:
        until_s = time.monotonic() + share * PERIOD_S
        while time.monotonic() < until_s:
            pass
        if select.select([0], [], [], (1 - share) * PERIOD_S)[0]:
            lines = os.read(0, 4096).split()
            if not lines:
                return
            share = float(lines[-1])


if __name__ == "__main__":
    _burn()
