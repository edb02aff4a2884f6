"""Replacing the file that a service watches, and going back. What it replaced is kept beside it."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from nova_green.errors import InputError
from nova_green.formats.atomic_write import check_output, write_output
from nova_green.policy.file import Policy, load_policy
from nova_green.policy.source import LEARNED, PolicyError, policy_path

KEPT_VERSIONS = 10


def install(policy: Policy, path: Path) -> Policy:
    """Returns what `roll_back` would bring back: the file's last good content, or else the shipped policy."""
    check_target(policy, path)
    with _history(path) as (folder, versions):
        present = _load(path)
        earlier = load_policy(versions[-1] if versions else policy_path(LEARNED, policy.info.kind))
        # Installing one file twice, or again after a crash, must not make it its own predecessor.
        if present and present.digest != policy.digest:
            earlier = present
        if not versions or earlier.model != versions[-1].read_bytes():
            versions.append(folder / f"{int(versions[-1].stem) + 1 if versions else 1:06d}.onnx")
            write_output(versions[-1], earlier.model)
        _replace(path, policy)
        for old in versions[:-KEPT_VERSIONS]:
            old.unlink()
    return earlier


def earlier_policy(path: Path) -> Policy:
    with _history(path, create=False) as (_, versions):
        return load_policy(_earlier(path, versions))


def roll_back(path: Path) -> Policy:
    """Returns the policy that is then in force."""
    with _history(path, create=False) as (_, versions):
        version = _earlier(path, versions)
        _replace(path, policy := load_policy(version))
        for undone in versions[versions.index(version) :]:
            undone.unlink()
    return policy


def check_target(policy: Policy, path: Path) -> None:
    """Refuse before any of several files is touched."""
    check_output(path, [policy_path(LEARNED, policy.info.kind)])
    if path.exists() and not _load(path) and path.suffix != ".onnx":
        raise InputError(f"{path}: exists, and is not a policy file")
    if (present := _load(path)) and present.info.kind != policy.info.kind:
        raise InputError(
            f"{path}: holds a {present.info.kind} policy, and {policy.name} is for {policy.info.kind}"
        )


def _earlier(path: Path, versions: list[Path]) -> Path:
    present = _load(path)
    for version in reversed(versions):
        if not present or version.read_bytes() != present.model:
            return version
    raise InputError(f"{path}: there is no earlier policy to go back to")


def _load(path: Path) -> Policy | None:
    try:
        return load_policy(path)
    except PolicyError:
        return None


def _replace(path: Path, policy: Policy) -> None:
    # Root installs it under any umask, and Nova must read it.
    write_output(path, policy.model, mode=0o644)


@contextlib.contextmanager
def _history(path: Path, create: bool = True) -> Iterator[tuple[Path, list[Path]]]:
    """The folder and its versions, oldest first, for one command at a time."""
    folder = path.with_name(f"{path.name}.earlier")
    if not (create or folder.is_dir()):
        raise InputError(f"{path}: there is no earlier policy to go back to")
    try:
        folder.mkdir(exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield folder, sorted(folder.glob("[0-9]" * 6 + ".onnx"))
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from error
