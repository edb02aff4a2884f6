"""An operator's own programs in place of a BMC. No shell runs them."""

from nova_green.drivers.power import Bmc, BmcError, Identity, Sensors
from nova_green.drivers.power.common import Deadline, identifiers
from nova_green.drivers.programs import MAX_OUTPUT_BYTES, check_program, run_program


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
            check_program(f"{name}_command", words and [*words, address])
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
        found: dict[str, list[str]] = {"uuid": [], "serial": []}
        for line in self._run("identity", Deadline(self._timeout_s)).splitlines():
            key, _, value = map(str.strip, line.partition("="))
            if key.lower() in found and value:
                found[key.lower()].append(value)
        if not any(found.values()):
            raise BmcError("identity_command must print a line uuid=... or serial=...")
        return Identity(identifiers(found["uuid"]), identifiers(found["serial"]))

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
        words = self._commands[name]
        output = run_program(f"{name}_command", words, self._timeout_s, BmcError, deadline.left_s())
        # The last word of what was kept is not the command's last word.
        if name in ("status", "identity") and len(output.encode()) >= MAX_OUTPUT_BYTES:
            raise BmcError(f"{name}_command printed more than the limit of {MAX_OUTPUT_BYTES >> 10} KiB")
        return output
