"""Finding a policy file, reading it and telling it from another, without running it."""

import hashlib
import json
from pathlib import Path

from nova_green.errors import InputError
from nova_green.policy.protobuf import Message, read_metadata

METADATA_KEY = "nova_green"
MAX_POLICY_BYTES = 16 * 2**20
LEARNED = "learned"


class PolicyError(InputError):
    """A policy file that cannot be used."""


def digest_of(model: bytes) -> str:
    """The start of what `sha256sum` prints, by which a policy is told from another."""
    return hashlib.sha256(model).hexdigest()[:12]


def policy_path(name: str, kind: str) -> Path:
    """The file behind `learned`, or the path as given."""
    return Path(__file__).parent / "shipped" / f"{kind}.onnx" if name == LEARNED else Path(name)


def read_model(path: Path) -> bytes:
    # Opening a pipe or a device could wait for ever.
    if not path.is_file():
        raise PolicyError(f"{path}: no such policy file")
    try:
        with path.open("rb") as file:
            model = file.read(MAX_POLICY_BYTES + 1)
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror}") from error
    if len(model) > MAX_POLICY_BYTES:
        raise PolicyError(f"{path}: larger than the limit of {MAX_POLICY_BYTES // 2**20} MiB")
    return model


def read_digest(path: Path, kind: str) -> str:
    """The digest of a file that says it is a policy of this kind. Its graph is not checked."""
    model = read_model(path)
    try:
        stated = json.loads(read_metadata(Message(model))[METADATA_KEY])["kind"]
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise PolicyError(f"{path}: not a nova-green policy") from error
    if stated != kind:
        raise PolicyError(f"{path}: is a {stated} policy, where a {kind} policy is needed")
    return digest_of(model)
