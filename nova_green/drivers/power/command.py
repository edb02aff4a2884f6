"""An operator's own programs in place of a BMC. No shell runs them."""

import contextlib
import logging
import os
import signal
import subprocess
import tempfile

from nova_green.drivers.power import Bmc, BmcError, Identity, Sensors
from nova_green.drivers.power.common import Deadline

LOG = logging.getLogger(__name__)

MAX_OUTPUT_BYTES = 65_536


class CommandBmc(Bmc):
    def __init__(
        self,
        *,
        on_command: list[str],
        off_command: list[str],
        status_command: list[str],
        identity_command: list[str],
        address: str = "",
        timeout_s: float = 30.0,
    ) -> None:
        given = {"on": on_command, "off": off_command, "status": status_command, "identity": identity_command}
        self._commands = {}
        for name, words in given.items():
            if not (words and words[0]) or any("\0" in word for word in (*words, address)):
                raise ValueError(f"{name}_command must be a program and its arguments")
            if not address and any("{address}" in word for word in words):
                raise ValueError(f"{name}_command has {{address}}, but no address is given")
            self._commands[name] = tuple(word.replace("{address}", address) for word in words)
        self._timeout_s = timeout_s
        self.endpoint = self._commands["off"]

    def is_on(self) -> bool:
        return self._is_on(Deadline(self._timeout_s))

    def power_on(self) -> None:
        if not self._is_on(deadline := Deadline(self._timeout_s)):
            self._run("on", deadline)

    def shut_down(self) -> None:
        if self._is_on(deadline := Deadline(self._timeout_s)):
            self._run("off", deadline)

    def identity(self) -> Identity:
        found: dict[str, tuple[str, ...]] = {"uuid": (), "serial": ()}
        for line in self._run("identity", Deadline(self._timeout_s)).splitlines():
            key, _, value = map(str.strip, line.partition("="))
            if key.lower() in found and value:
                found[key.lower()] += (value,)
        if not any(found.values()):
            raise BmcError("identity_command must print a line uuid=... or serial=...")
        return Identity(found["uuid"], found["serial"])

    def read_sensors(self) -> Sensors:
        return Sensors(problem="the command driver reads no sensors")

    def close(self) -> None:
        """There is no login."""

    def _is_on(self, deadline: Deadline) -> bool:
        last = self._run("status", deadline).lower().split()[-1:]
        if last not in (["on"], ["off"]):
            raise BmcError("the last word that status_command prints must be on or off")
        return last == ["on"]

    def _run(self, name: str, deadline: Deadline) -> str:
        # No error quotes the command or its output, which may hold a password.
        timeout_s = deadline.left_s()
        try:
            # Files, since a child left in the background would hold a pipe open.
            with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
                process = subprocess.Popen(
                    self._commands[name],
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                )
                status = process.wait(timeout_s)
                output, complaint = (
                    os.pread(file.fileno(), MAX_OUTPUT_BYTES, 0).decode(errors="replace")
                    for file in (out, err)
                )
        except subprocess.TimeoutExpired:
            # SIGTERM comes first because sudo passes it on.
            for number in (signal.SIGTERM, signal.SIGKILL):
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.wait(0.5)
            raise BmcError(f"{name}_command took over {self._timeout_s:g} s") from None
        except OSError as error:
            raise BmcError(f"{name}_command cannot be run: {error.strerror}") from None
        if status:
            LOG.debug("%s_command wrote: %s", name, complaint)
            raise BmcError(f"{name}_command ended with status {status}")
        return output
