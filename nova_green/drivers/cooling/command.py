"""An operator's own programs in place of a cooling device."""

from nova_green.core.site.thermal import AC, OFF
from nova_green.drivers.cooling import Cooling, CoolingError
from nova_green.drivers.programs import check_program, run_program


class CommandCooling(Cooling):
    def __init__(
        self,
        *,
        set_command: list[str],
        watchdog_command: list[str] | None = None,
        local_command: list[str] | None = None,
        timeout_s: float = 10.0,
    ) -> None:
        given = {"set": set_command, "watchdog": watchdog_command, "local": local_command}
        self._commands = {f"{name}_command": words for name, words in given.items() if words is not None}
        for key, words in self._commands.items():
            check_program(key, words)
        self._timeout_s = timeout_s
        self.has_watchdog, self.can_hand_back = watchdog_command is not None, local_command is not None

    def apply(self, setting: float) -> None:
        self._run("set_command", {OFF: "off", AC: "ac"}.get(setting, f"{setting:.0f}"))
        self._run("watchdog_command")

    def hand_back(self) -> None:
        self._run("local_command")

    def _run(self, key: str, *arguments: str) -> None:
        run_program(key, [*self._commands[key], *arguments], self._timeout_s, CoolingError)
