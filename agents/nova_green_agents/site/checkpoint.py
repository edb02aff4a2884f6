"""A run's progress on disk, as plain arrays."""

import io
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from nova_green.errors import InputError
from nova_green.formats.atomic_write import write_output

FORMAT_VERSION = 1
Tree = TypeVar("Tree")


def save(path: Path, run: str, tree: Any) -> None:
    """`run` describes all that decides the result, so that no other run resumes from it."""
    content = io.BytesIO()
    np.savez(content, *jax.tree.leaves(tree), version=FORMAT_VERSION, run=run)
    write_output(path, content.getvalue())


def load(path: Path, run: str, like: Tree) -> Tree:
    leaves, structure = jax.tree.flatten(like)
    try:
        with np.load(path) as saved:
            if saved["version"] != FORMAT_VERSION:
                raise InputError(f"{path}: checkpoint format {saved['version']} needs a newer nova-green")
            if saved["run"] != run:
                raise InputError(
                    f"{path}: belongs to a run with other inputs or options: give the same, or remove it"
                )
            return jax.tree.unflatten(structure, [saved[f"arr_{n}"] for n in range(len(leaves))])
    except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a checkpoint that can be read: remove it to start again") from error
