"""The `nova-green` program: finds commands by entry point, and turns errors into one line."""

import logging
import sys
from importlib.metadata import version

from cliff.app import App
from cliff.commandmanager import CommandManager


class NovaGreen(App):
    DEFAULT_VERBOSE_LEVEL = 0  # libraries log a lot at INFO, which -v shows

    def __init__(self) -> None:
        super().__init__(
            description="Make an OpenStack Nova cloud do the same work on less grid energy.",
            version=version("nova-green"),
            command_manager=CommandManager("nova_green.commands"),
            deferred_help=True,
        )

    def run(self, argv: list[str]) -> int:
        """Undo cliff's changes to the root logger, or a second run would print each line twice."""
        root = logging.getLogger()
        handlers, level = set(root.handlers), root.level
        try:
            return super().run(argv)
        finally:
            root.setLevel(level)
            for handler in set(root.handlers) - handlers:
                root.removeHandler(handler)
                handler.close()


def main(argv: list[str] | None = None) -> int:
    return NovaGreen().run(sys.argv[1:] if argv is None else argv)
