"""Reading a TOML file that has a version."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from nova_green.errors import InputError

MAX_FILE_BYTES = 16 * 2**20

Built = TypeVar("Built")


def read_toml(path: Path, version: int, build: Callable[[dict[str, Any]], Built]) -> Built:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        document = tomllib.loads(data.decode("utf-8-sig"))
        if type(document.get("version")) is not int or document["version"] != version:
            raise ValueError(
                f"the file must begin with `version = {version}`, the only version that can be read"
            )
        return build(document)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
