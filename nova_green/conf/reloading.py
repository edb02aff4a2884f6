"""The configuration of our own services, parts of which can be replaced while they run."""

import argparse
import logging
import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib.metadata import version
from types import ModuleType
from typing import Any

from oslo_config import cfg

from nova_green import conf as options
from nova_green.conf.files import reading_errors, sections_of

Name = tuple[str, str]  # of a group and an option
# oslo.log reloads these by itself.
LOGGING: Collection[Name] = {("DEFAULT", "debug"), ("DEFAULT", "log_config_append")}


class LiveGroup(Mapping[str, Any]):
    """A group's values. Whoever keeps this object sees each reload."""

    is_live = True

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def replace(self, changes: Mapping[str, Any]) -> None:
        self._values = {**self._values, **changes}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(name)
        return self._values[name]

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class ServiceConfig(cfg.ConfigOpts):
    """oslo.config's own reload puts each value in force unchecked, so this one reads into another object."""

    def __init__(self, program: str) -> None:
        self._live_groups: dict[str, LiveGroup] = {}
        self._program = program
        self._file_flags: list[str] = []
        self._written_at_start: dict[Name, list[str]] = {}
        super().__init__()

    def __getattr__(self, name: str) -> Any:
        return self._live_groups[name] if name in self._live_groups else super().__getattr__(name)

    def load(self, argv: Sequence[str] | None) -> None:
        with reading_errors():
            self(argv, project="nova-green", prog=self._program, version=version("nova-green"))
        self._file_flags = _file_flags_in(argv)
        self._written_at_start = _written(self)

    def make_live(self, *modules: ModuleType) -> None:
        """Call before anything keeps one of these groups."""
        options.register(self, *modules)
        self._live_groups |= {module.GROUP.name: LiveGroup(self[module.GROUP.name]) for module in modules}

    def read_again(self) -> cfg.ConfigOpts:
        """The files as they are now. Nothing in force changes."""
        return read_as(self._program, self._file_flags)

    def changes_in(self, fresh: cfg.ConfigOpts) -> set[Name]:
        """The options that this service reads, and that differ from those in force."""
        written = _written(fresh)
        changes = {
            (group, option)
            for group, option in written.keys() | self._written_at_start.keys()
            if written.get((group, option)) != self._written_at_start.get((group, option))
            and group not in self._live_groups
            and self._has_option(group, option)
        }
        for group, live in self._live_groups.items():
            changes |= {(group, option) for option in live if live[option] != fresh[group][option]}
        return changes.difference(LOGGING)

    def put_in_force(self, fresh: cfg.ConfigOpts, names: Collection[Name]) -> None:
        for group, live in self._live_groups.items():
            live.replace({option: fresh[group][option] for one, option in names if one == group})

    def _has_option(self, group: str, option: str) -> bool:
        if group == "DEFAULT":
            return option in self
        # `timeout_s` is the old name of `timeout`.
        is_ours = group == options.nova.GROUP.name
        return group in self and isinstance(self[group], Mapping) and (is_ours or option in self[group])


def read_as(program: str, file_flags: Sequence[str]) -> cfg.ConfigOpts:
    """What this program would read with these `--config-file` and `--config-dir` flags."""
    conf = cfg.ConfigOpts()
    # On the command line, so that a bad value is found as the files are parsed.
    conf.register_cli_opt(cfg.BoolOpt("debug"))
    with reading_errors():
        conf(list(file_flags), project="nova-green", prog=program)
    options.register(conf)
    return conf


def reload_logging(conf: cfg.ConfigOpts) -> None:
    def is_true(record: logging.LogRecord) -> bool:
        """oslo.config would say this of each option that we have just reloaded."""
        return not str(record.msg).startswith("Ignoring change to immutable option")

    logger = logging.getLogger(cfg.__name__)
    logger.addFilter(is_true)
    try:
        with reading_errors():
            conf.mutate_config_files()
    finally:
        logger.removeFilter(is_true)


def listed(names: Collection[Name]) -> str:
    """Without the values, as some are secrets."""
    return ", ".join(f"[{group}] {option}" for group, option in sorted(names))


def in_foreground() -> bool:
    """SIGHUP then means that the terminal has hung up, which ends the program that it runs."""
    try:
        return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
    except OSError:
        return False


def _written(conf: cfg.ConfigOpts) -> dict[Name, list[str]]:
    written: dict[Name, list[str]] = {}
    for section in sections_of(conf):
        for option, values in section.options.items():
            written.setdefault((section.name, option), []).extend(values)
    return written


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    """They go to `file_flags` in their order, because a later file overrides an earlier one."""
    for flag, metavar, text in (
        ("--config-file", "FILE", "Read this configuration file. You can repeat the flag."),
        ("--config-dir", "DIR", "Read the `*.conf` files in this directory. You can repeat the flag."),
    ):
        as_flag = f"{flag}={{}}".format
        parser.add_argument(
            flag, dest="file_flags", action="append", type=as_flag, default=[], metavar=metavar, help=text
        )


def _file_flags_in(argv: Sequence[str] | None) -> list[str]:
    parser = argparse.ArgumentParser(add_help=False)
    add_file_flags(parser)
    return list(parser.parse_known_args(argv)[0].file_flags)
