"""The operator's commands before a sleep and after a wake."""

import contextlib
import logging
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

LOG = logging.getLogger(__name__)

LOGGED_BYTES = 2000


def run_hooks(commands: Sequence[str], host: str, timeout_s: float) -> str:
    """Run each in turn with the host's name as last argument. Returns the first failure, or ""."""
    for command in filter(None, commands):
        words = shlex.split(command)
        if failure := _run([*words, host], timeout_s):
            # Arguments and output may hold secrets, and this text reaches the API.
            return f"{Path(words[0]).name} {failure}"
    return ""


def _run(words: list[str], timeout_s: float) -> str:
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        except OSError as error:
            return f"cannot be run: {error.strerror}"
        try:
            status = process.wait(timeout_s)
        except subprocess.TimeoutExpired:
            # Its children too: they might go on preparing a host that has been handed back.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"did not end within {timeout_s:g} s"
        if not status:
            return ""
        output.seek(max(output.seek(0, os.SEEK_END) - LOGGED_BYTES, 0))
        LOG.warning("%s failed for %s: %s", words[0], words[-1], output.read().decode(errors="replace"))
        return f"exited with status {status}"
