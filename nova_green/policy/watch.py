"""A policy that follows its file, for processes that fork and must not wait on a disk."""

import logging
import os
import threading
import time
import weakref
from pathlib import Path

from nova_green.policy.file import Policy
from nova_green.policy.source import read_model

LOG = logging.getLogger(__name__)


class WatchedPolicy:
    """The last good content of a file. Only the constructor and a background thread read it."""

    def __init__(self, path: Path, kind: str, interval_s: float) -> None:
        self._path, self._kind, self._interval_s = path, kind, interval_s
        self._signature: object = object()
        self._model: bytes | None = None
        self._policy: Policy | None = None
        self._pid: int | None = None
        self._lock = threading.Lock()
        self.problem = ""  # what is wrong with the file as it is now
        # Checked now, so that a bad file is reported at start-up. Each worker opens its own session later.
        self._check()
        self._policy = None

    def current(self) -> Policy | None:
        if self._pid != os.getpid():
            self._start_in_this_process()
        return self._policy

    def _start_in_this_process(self) -> None:
        with self._lock:
            if self._pid == os.getpid():
                return
            if self._model is not None:
                self._policy = Policy(self._model, str(self._path), self._kind)
            arguments = (weakref.ref(self), self._interval_s)
            threading.Thread(target=_watch, args=arguments, name="green-policy", daemon=True).start()
            self._pid = os.getpid()

    def _check(self) -> None:
        try:
            status = self._path.stat()
            # ctime also moves when permissions are mended, or a copy keeps the old mtime.
            signature: object = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except (OSError, ValueError):
            signature = None
        if signature == self._signature:
            return
        self._signature = signature
        try:
            model = read_model(self._path)
            self._policy, self._model = Policy(model, str(self._path), self._kind), model
        except Exception as error:
            in_force = "the last good policy" if self._model else "the fallback rule"
            LOG.error("Policy refused, %s stays in force: %s", in_force, error)
            self.problem = str(error)
        else:
            self.problem = ""
            LOG.info("Loaded the %s policy %s (seed %d)", self._kind, self._path, self._policy.info.seed)


def _watch(reference: "weakref.ref[WatchedPolicy]", interval_s: float) -> None:
    while (watched := reference()) is not None:
        watched._check()
        del watched
        time.sleep(interval_s)
