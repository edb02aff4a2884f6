"""What a reader says of a file: how it was read, and what is doubtful. Both go to stderr and into reports."""

import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from nova_green.console import progress

LOG = logging.getLogger(__name__)

_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)


@contextlib.contextmanager
def collecting() -> Iterator[None]:
    """Within this, each note is said once and kept for `collected`."""
    token = _NOTES.set([])
    try:
        yield
    finally:
        _NOTES.reset(token)


def collected() -> list[str]:
    return list(_NOTES.get() or ())


def tell(path: Path, text: str) -> None:
    if _is_new(path, text):
        progress(f"{path}: {text}")


def doubt(path: Path, text: str) -> None:
    if _is_new(path, text):
        LOG.warning("%s: %s", path, text)


def _is_new(path: Path, text: str) -> bool:
    # Without the directory, since reports are handed on.
    notes, note = _NOTES.get(), f"{path.name}: {text}"
    if notes is None:
        return True
    if note in notes:
        return False
    notes.append(note)
    return True
