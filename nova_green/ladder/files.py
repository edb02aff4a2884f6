"""A service's configuration files, and the lines that would change them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nova_green.conf.files import Section
from nova_green.errors import InputError
from nova_green.ladder.changes import Edit

NOVA_CONF = "/etc/nova/nova.conf"
GREEN_CONF = "/etc/nova-green/nova-green.conf"


@dataclass(frozen=True)
class Files:
    usual_path: str  # where lines go if no file was given
    paths: Sequence[str] = ()  # in the order in which oslo.config reads them
    sections: Sequence[Section] = ()

    def values(self, section: str, option: str) -> list[str]:
        """An option that may be repeated has all of these. Any other has the last."""
        return [value for one in self._setting(section, option) for value in one.options[option]]

    def text(self, section: str, option: str, default: str = "") -> str:
        return [default, *self.values(section, option)][-1]

    def get(self, section: str, option: str, kind: Callable[[str], Any], default: Any) -> Any:
        """`kind` is one of oslo.config's types."""
        if not (values := self.values(section, option)):
            return default
        try:
            value = kind(values[-1])
        except ValueError:
            raise self.invalid(section, option) from None
        return default if value is None else value

    def invalid(self, section: str, option: str) -> InputError:
        """Without the value: an indented line is a part of it, and may hold a password."""
        return InputError(f"{self.file_of(section, option)}: [{section}] {option} has an invalid value")

    def has_options(self, section: str) -> bool:
        return any(one.options for one in self.sections if one.name == section)

    def file_of(self, section: str, option: str) -> str:
        """The file in which a new value takes effect."""
        if setting := self._setting(section, option):
            return setting[-1].file
        with_section = [one.file for one in self.sections if one.name == section and one.options]
        return (with_section[-1:] or self.paths or [self.usual_path])[0]

    def set(self, section: str, option: str, value: str) -> list[Edit]:
        """No edit if the files already say so."""
        is_set = self.text(section, option) == value
        return [] if is_set else [Edit(self.file_of(section, option), section, option, value)]

    def set_if_unset(self, section: str, option: str, value: str) -> list[Edit]:
        return [] if self.text(section, option) else self.set(section, option, value)

    def add(self, section: str, option: str, *values: str) -> list[Edit]:
        return [Edit(self.file_of(section, option), section, option, value, repeats=True) for value in values]

    def _setting(self, section: str, option: str) -> list[Section]:
        return [one for one in self.sections if one.name == section and option in one.options]
