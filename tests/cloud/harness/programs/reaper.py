"""Ends a cloud's processes and removes its state when stdin closes, as it does however the harness ends."""

import shutil
import sys
from pathlib import Path

from tests.cloud.harness.processes import Process


def main(state):
    sys.stdin.read()
    (state / "closing").touch()
    # Twice, since a BMC may have been starting its host during the first pass.
    for _ in range(2):
        for process in Process.all(state):
            process.kill()
    shutil.rmtree(state, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
