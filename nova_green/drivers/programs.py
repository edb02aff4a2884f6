"""Running an operator's own program for a driver. No shell runs it."""

import contextlib
import logging
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence

from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

MAX_OUTPUT_BYTES = 65_536  # that are read
MAX_WRITTEN_BYTES = 2**24  # after which the program is ended, before it fills the disk
WATCH_S = 0.02


def check_program(key: str, words: Sequence[str]) -> None:
    if not (words and words[0]) or any("\0" in word for word in words):
        raise ValueError(f"{key} must be a program and its arguments")


def run_program(
    key: str, words: Sequence[str], timeout_s: float, failure: type[GreenError], left_s: float | None = None
) -> str:
    """Its output. `left_s` is what remains of the timeout, if other calls have shared it."""
    # No error quotes the command or its output, which may hold a password.
    try:
        # Files, since a child left in the background would hold a pipe open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
            )
            until_s = time.monotonic() + (left_s or timeout_s)
            while (status := _wait_briefly(process)) is None:
                if sum(os.fstat(file.fileno()).st_size for file in (out, err)) > MAX_WRITTEN_BYTES:
                    _stop(process)
                    raise failure(f"{key} printed more than the limit of {MAX_WRITTEN_BYTES >> 20} MiB")
                if time.monotonic() >= until_s:
                    _stop(process)
                    raise failure(f"{key} took over {timeout_s:g} s")
            output, complaint = (
                os.pread(file.fileno(), MAX_OUTPUT_BYTES, 0).decode(errors="replace") for file in (out, err)
            )
    except OSError as error:
        raise failure(f"{key} cannot be run: {error.strerror}") from None
    if status:
        LOG.debug("%s wrote: %s", key, complaint)
        raise failure(f"{key} ended with status {status}")
    return output


def _wait_briefly(process: "subprocess.Popen[bytes]") -> int | None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(WATCH_S)
    return process.returncode


def _stop(process: "subprocess.Popen[bytes]") -> None:
    # SIGTERM comes first because sudo passes it on.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(0.5)
