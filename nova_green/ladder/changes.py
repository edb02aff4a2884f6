"""What a step asks the operator to do."""

import shlex
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Edit:
    """One line of a configuration file."""

    file: str
    section: str
    option: str
    value: str
    repeats: bool = False  # it goes beside the option's other lines, and replaces none of them


@dataclass(frozen=True)
class Commands:
    where: str  # completes the sentence "Run this ..."
    lines: list[str]


@dataclass
class Changes:
    """In the order in which they are made."""

    notes: list[str] = field(default_factory=list)
    placeholders: dict[str, str] = field(default_factory=dict)  # what to put in place of each word
    prepare: list[Commands] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    commands: list[Commands] = field(default_factory=list)
    restart: list[Commands] = field(default_factory=list)
    check: list[Commands] = field(default_factory=list)


AS_ADMIN = "with an admin's credentials"
# Operators call all their control nodes controllers, and two of ours with a lock each would both act.
ON_CONTROLLER = "as root on the node for nova-green-controller"
ON_SCHEDULERS = "as root on each scheduler host"
ON_COMPUTES = "as root on each compute host"
IN_CLONE = ", in a clone of nova-green"

RESTART_SCHEDULERS = Commands(ON_SCHEDULERS, ["systemctl restart nova-scheduler"])
RELOAD_CONTROLLER = Commands(ON_CONTROLLER, ["systemctl reload nova-green-controller"])


def command(*words: str) -> str:
    """For a command with words that come from the cloud, a file or the command line."""
    return shlex.join(words)
