"""Real CPU load for calibration: one process for each CPU, each busy for the same share of the time."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator

from nova_green.compute import cpu_burner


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
            command = [sys.executable, "-I", "-S", cpu_burner.__file__]
            # In a group of its own, so that Ctrl-C reaches the parent alone.
            process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, process_group=0)
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
            # Only pinning reaches CPUs that are isolated for guests. A cpuset may forbid it.
            with contextlib.suppress(OSError):
                os.sched_setaffinity(process.pid, {cpu})
        yield set_load
