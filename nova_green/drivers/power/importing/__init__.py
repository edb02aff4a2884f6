"""Making a BMC inventory from the lists that an operator already keeps. No password is ever copied."""

from typing import Any, NamedTuple


class Entry(NamedTuple):
    """One machine of a source."""

    name: str  # as the source has it
    keys: dict[str, Any]  # its table in the inventory
    problem: str = ""  # why it is left out
    host: str = ""  # its name in the inventory, once it has one
