"""JSON Schema 2020-12, as we apply it. This is the only module that imports jsonschema.

It is stricter than the standard in three ways: 1.0 is not an integer, NaN is within no bounds, and formats
are checked. It also has the types `date` and `datetime`, for TOML.
"""

import base64
import operator
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators

from nova_green.formats.schema import Schema
from nova_green.formats.text import is_line, is_trimmed_name

MAX_DEPTH = 16  # no schema of ours looks this deep

Errors = Iterator[ValidationError]


def first_error(value: Any, schema: Schema) -> ValidationError | None:
    return next(_Validator(schema, format_checker=_FORMATS).iter_errors(_unprintable(value, 0, {})), None)


class _List(list[Any]):
    def __repr__(self) -> str:
        return "[...]"


class _Dict(dict[str, Any]):
    def __repr__(self) -> str:
        return "{...}"


def _unprintable(value: Any, depth: int, copies: dict[tuple[int, int], Any]) -> Any:
    """A copy whose lists and objects do not print their content.

    jsonschema prints each value that it refuses. A deeply nested one would overflow the stack, and one made
    of YAML aliases could fill the memory.
    """
    if not isinstance(value, (list, dict)):
        return value
    if depth == MAX_DEPTH:
        return _List() if isinstance(value, list) else _Dict()
    if (key := (id(value), depth)) not in copies:
        if isinstance(value, list):
            copies[key] = _List(_unprintable(one, depth + 1, copies) for one in value)
        else:
            copies[key] = _Dict({name: _unprintable(one, depth + 1, copies) for name, one in value.items()})
    return copies[key]


def _bound(holds: Callable[[Any, Any], bool]) -> Callable[..., Errors]:
    def keyword(validator: Any, bound: float, value: Any, _: Schema) -> Errors:
        if validator.is_type(value, "number") and not holds(value, bound):
            yield ValidationError("out of bounds")

    return keyword


def _each(validator: Any, schema: Schema, members: Iterable[tuple[Any, Any]]) -> Errors:
    """A workflow has up to 100,000 names and sizes, and `descend` takes several times as long as a check.

    So the keywords are applied to a plain value directly, and `descend` is left to describe a failure.
    """
    keywords = [
        (validator.VALIDATORS[key], rule) for key, rule in schema.items() if key in validator.VALIDATORS
    ]

    def passes(value: Any) -> bool:
        for keyword, rule in keywords:
            for _ in keyword(validator, rule, value, schema) or ():
                return False
        return True

    for key, value in members:
        if isinstance(value, (list, dict)) or not passes(value):
            yield from validator.descend(value, schema, path=key)


def _items(validator: Any, item: Schema, value: Any, _: Schema) -> Errors:
    if isinstance(value, list):
        yield from _each(validator, item, enumerate(value))


def _additional_properties(validator: Any, rule: Schema | bool, value: Any, schema: Schema) -> Errors:
    if not isinstance(value, dict):
        return
    others = [(key, one) for key, one in value.items() if key not in schema.get("properties", ())]
    if isinstance(rule, dict):
        yield from _each(validator, rule, others)
    elif others and not rule:
        yield ValidationError("unknown key")


def _is_base64(text: str) -> bool:
    try:
        base64.b64decode(text, validate=True)
    except ValueError:
        return False
    return True


def _for_texts(holds: Callable[[str], bool]) -> Callable[[Any], bool]:
    return lambda value: not isinstance(value, str) or holds(value)


_FORMATS = FormatChecker(formats=())
_FORMATS.checks("printable")(_for_texts(str.isprintable))
_FORMATS.checks("line")(_for_texts(lambda text: is_line(text, len(text))))
_FORMATS.checks("name")(_for_texts(lambda text: is_trimmed_name(text, len(text))))
_FORMATS.checks("base64")(_for_texts(_is_base64))

_Validator = validators.extend(
    Draft202012Validator,
    {
        "minimum": _bound(operator.ge),
        "maximum": _bound(operator.le),
        "exclusiveMinimum": _bound(operator.gt),
        "exclusiveMaximum": _bound(operator.lt),
        "items": _items,
        "additionalProperties": _additional_properties,
    },
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine_many(
        {
            "integer": lambda _, value: type(value) is int,
            "date": lambda _, value: type(value) is date,
            "datetime": lambda _, value: type(value) is datetime,
        }
    ),
)
