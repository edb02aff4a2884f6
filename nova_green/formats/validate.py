"""Checking a file or the body of a request against its JSON Schema, and saying what is wrong in one line."""

import contextlib
import difflib
import reprlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from nova_green.errors import GreenError
from nova_green.formats.schema import Schema

SECRETS = ("password", "token")
MAX_SHOWN_CHARS = 60

WITHOUT_VALUE = "{subject} must be {rule}"
WITH_VALUE = "{subject} is {value}, but must be {rule}"  # only for inputs that hold no secrets


class _Step(NamedTuple):
    """One level on the way from the whole input to a part of it."""

    places: tuple[str, ...]  # such as ("task 'a'", "hints")
    schema: Schema
    value: Any


@contextlib.contextmanager
def place(name: str) -> Iterator[None]:
    """Puts `name` before the message of an error."""
    try:
        yield
    except (ValueError, GreenError) as error:
        raise ValueError(f"{name}: {error}") from None


def check(value: Any, schema: Schema, name: str = "it", wording: str = WITHOUT_VALUE) -> None:
    """Raises ValueError for the first mistake. `name` is what the message calls the whole value."""
    # jsonschema is slow to import, and most commands read no such file.
    from nova_green.formats.dialect import first_error

    if (error := first_error(value, schema)) is None:
        return
    steps = _steps(value, schema, error.absolute_path)
    last = steps[-1]
    if error.validator == "additionalProperties":
        message = _unknown_key(last.value, last.schema["properties"])
    elif error.validator == "required":
        message = _missing_key(last.value, last.schema, "it" if last.places else name)
    elif "propertyNames" in error.absolute_schema_path:
        message = f"each name must be {last.schema['propertyNames']['description']}"
    else:
        last = next((step for step in reversed(steps) if "description" in step.schema), last)
        *places, subject = last.places or (name,)
        rule = last.schema.get("description", "an object")
        shown = reprlib.repr(last.value) if "{value}" in wording else ""
        raise ValueError(": ".join((*places, wording.format(subject=subject, value=shown, rule=rule))))
    raise ValueError(": ".join((*last.places, message)))


def _steps(value: Any, schema: Schema, path: Iterable[str | int]) -> list[_Step]:
    steps = [_Step((), schema, value)]
    for key in path:
        places, schema, value = steps[-1]
        if key in schema.get("properties", ()):
            steps.append(_Step((*places, str(key)), schema["properties"][key], value[key]))
        else:
            member = schema["items" if isinstance(key, int) else "additionalProperties"]
            steps.append(_Step(_places_of_member(places, key, member, value[key]), member, value[key]))
    return steps


def _places_of_member(places: tuple[str, ...], key: str | int, schema: Schema, value: Any) -> tuple[str, ...]:
    """A member whose schema has a title is called by it: "task 'a'", in place of "tasks: value 3"."""
    if "title" not in schema:
        return *places, f"value {key + 1}" if isinstance(key, int) else _quoted(key)
    if isinstance(key, str):
        name = _quoted(key)
    elif isinstance(value, dict) and isinstance(value.get("name"), str):
        name = _quoted(value["name"])
    else:
        name = f"number {key + 1}"
    return *places[:-1], f"{schema['title'].lower()} {name}"


def _unknown_key(table: dict[str, Any], known: Collection[str]) -> str:
    key = next(key for key in table if key not in known)
    if key in SECRETS and f"{key}_file" in known:
        return f"a {key} may not be written here: use {key}_file or {key}_env"
    if near := difflib.get_close_matches(key[:MAX_SHOWN_CHARS], known, 1):
        return f"unknown key {_quoted(key)}: did you mean {near[0]}?"
    return f"unknown key {_quoted(key)}: there can be no keys but {', '.join(known)}"


def _missing_key(table: dict[str, Any], schema: Schema, subject: str) -> str:
    key = next(key for key in schema["required"] if key not in table)
    rule = schema["properties"][key].get("description")
    return f"{subject} needs `{key}`, which must be {rule}" if rule else f"{subject} needs `{key}`"


def _quoted(text: str) -> str:
    return repr(text if len(text) <= MAX_SHOWN_CHARS else f"{text[:MAX_SHOWN_CHARS]}...")
