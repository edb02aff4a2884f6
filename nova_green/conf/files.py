"""What a service's configuration files hold, whether or not any option reads it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from oslo_config import cfg, iniparser

from nova_green.errors import InputError


class Section(NamedTuple):
    file: str
    name: str  # in lower case, as oslo.config looks it up, unless it is DEFAULT
    options: dict[str, list[str]]


def files_of(conf: cfg.ConfigOpts) -> list[str]:
    """Those that it has parsed. There are none before that."""
    if "config_file" not in conf:
        return []
    folders = [Path(folder).expanduser() for folder in conf.config_dirs or conf.default_config_dirs]
    in_folders = [path for folder in folders for path in sorted(folder.glob("[!.]*.conf"))]
    return [str(Path(path).expanduser()) for path in (*conf.config_file, *in_folders)]


def sections_of(conf: cfg.ConfigOpts) -> list[Section]:
    found = []
    for file in files_of(conf):
        sections: dict[str, dict[str, list[str]]] = {}
        with reading_errors():
            cfg.ConfigParser(file, sections).parse()
        found += [
            Section(file, name if name == "DEFAULT" else name.lower(), options)
            for name, options in sections.items()
        ]
    return found


@contextlib.contextmanager
def reading_errors() -> Iterator[None]:
    """Raises InputError. The parser's own messages quote the line, which may hold a password."""
    try:
        yield
    except cfg.ConfigFileParseError as error:
        raise InputError(f"{error.config_file}: not a configuration file: {_place(error.msg)}") from None
    except iniparser.ParseError as error:
        raise InputError(f"not a configuration file: {_place(error)}") from None
    except UnicodeError:
        raise InputError("a configuration file is not UTF-8 text") from None
    except (cfg.Error, OSError) as error:
        raise InputError(str(error)) from error


def _place(message: object) -> str:
    return str(message).partition(": ")[0]
