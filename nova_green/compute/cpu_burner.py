"""A script that keeps one CPU busy for a share of the time. It may import only the standard library.

It reads the share from stdin and ends when that closes, so it does not outlive even a killed parent.
"""

import os
import select
import time

PERIOD_S = 0.05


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
