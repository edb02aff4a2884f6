"""Reading services' configuration files from a command."""

from collections.abc import Iterable
from pathlib import Path

from oslo_config import cfg

from nova_green.errors import InputError

MAX_CONFIG_BYTES = 4 * 2**20


def read_config(paths: Iterable[str | Path]) -> cfg.ConfigOpts:
    """Read these files, and none of the default ones. The caller registers the options."""
    conf, files = cfg.ConfigOpts(), list(map(Path, paths))
    for path in files:
        if not path.is_file() or path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: no such file, or it is larger than {MAX_CONFIG_BYTES >> 20} MiB")
    try:
        conf([f"--config-file={path}" for path in files], default_config_files=[], default_config_dirs=[])
    except cfg.ConfigFileParseError as error:
        # The rest of its message quotes the line, which may hold a password.
        raise InputError(
            f"{error.config_file}: not a configuration file: {str(error.msg).partition(': ')[0]}"
        ) from None
    except (cfg.Error, ValueError) as error:
        raise InputError(f"{', '.join(map(str, files))}: {error}") from error
    return conf
