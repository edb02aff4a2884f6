"""Result files, which appear whole or not at all."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from nova_green.errors import InputError


def check_output(path: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse before the work, rather than after it."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: exists, and is not a regular file")
    if not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"{path}: its directory is missing or not writable")
    if any(source and source.resolve() == path.resolve() for source in inputs):
        raise InputError(f"{path}: is also an input, and would be overwritten")


def write_output(path: Path, content: bytes, mode: int | None = None) -> None:
    """Replace a file in one step, since a scheduler may be watching it."""
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            if mode is not None:
                _keep_owner(file.fileno(), target)
                os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()


def _keep_owner(descriptor: int, replaced: Path) -> None:
    """A service may read the file only as its owner or through its group, while root replaces it."""
    with contextlib.suppress(OSError):
        before = replaced.stat()
        os.fchown(descriptor, -1, before.st_gid)
        os.fchown(descriptor, before.st_uid, -1)  # only root may
