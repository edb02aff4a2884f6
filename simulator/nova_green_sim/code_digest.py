"""A fingerprint of the code that decides a simulation's result."""

import functools
import hashlib
from pathlib import Path

import nova_green.core

SOURCE_DIRS = (Path(nova_green.core.__file__).parent, Path(__file__).parent)


def digest_of(source_dirs: tuple[Path, ...]) -> str:
    digest = hashlib.sha256()
    for folder in source_dirs:
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@functools.cache
def source_digest() -> str:
    return digest_of(SOURCE_DIRS)
