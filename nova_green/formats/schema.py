"""Short ways to write JSON Schemas.

In the schema of an input, a `description` completes the sentence "KEY must be ...". It becomes the message.
"""

import math
from collections.abc import Collection, Mapping
from typing import Any

Schema = dict[str, Any]

HUGE = 1e300  # arithmetic on larger numbers could overflow

ANYTHING: Schema = {}
TEXT: Schema = {"type": "string", "description": "text in quotes"}
TEXTS: Schema = {"type": "array", "items": {"type": "string"}, "description": "a list of quoted texts"}
SWITCH: Schema = {"type": "boolean", "description": "true or false"}
TOML_TABLE: Schema = {"type": "object", "description": "a table, with its name in single brackets"}


def number(least: float = -math.inf, most: float = math.inf) -> Schema:
    """A finite number. Both bounds are allowed."""
    bounds = f" from {least:g} to {most:g}" if math.isfinite(least) else ""
    return {
        "type": "number",
        **({"minimum": least} if least > -HUGE else {"exclusiveMinimum": -HUGE}),
        **({"maximum": most} if most < HUGE else {"exclusiveMaximum": HUGE}),
        "description": f"a number{bounds}, without quotes",
    }


def whole_number(least: int, most: int) -> Schema:
    description = f"a whole number from {least} to {most}"
    return {"type": "integer", "minimum": least, "maximum": most, "description": description}


def choice(choices: Collection[str]) -> Schema:
    return {"type": "string", "enum": list(choices), "description": f"one of {', '.join(choices)}"}


def line(most: int) -> Schema:
    description = f"one line of at most {most} printable characters"
    return {"type": "string", "maxLength": most, "format": "line", "description": description}


def name(most: int = 255) -> Schema:
    description = f"1 to {most} printable characters, with no space at either end"
    return {"type": "string", "maxLength": most, "format": "name", "description": description}


def list_of(item: Schema, least: int = 0, most: int | None = None) -> Schema:
    bounds = {"minItems": least, "maxItems": most}
    # The length comes first, so that a list that is far too long is refused at once.
    return {"type": "array", **{key: bound for key, bound in bounds.items() if bound}, "items": item}


def map_of(value: Schema) -> Schema:
    """An object whose keys are chosen by whoever writes it."""
    return {"type": "object", "additionalProperties": value}


def table(properties: Mapping[str, Schema], required: Collection[str] = ()) -> Schema:
    """An object with no other keys. An unknown key is reported first, since it is often a misspelt one."""
    schema = {"type": "object", "additionalProperties": False, "properties": dict(properties)}
    return schema | ({"required": list(required)} if required else {})


def only_keys(known: Collection[str]) -> Schema:
    """An object whose values are checked elsewhere."""
    return table(dict.fromkeys(known, ANYTHING))


def nullable(schema: Schema) -> Schema:
    if "type" in schema and "title" not in schema:
        choices = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
        return schema | {"type": [schema["type"], "null"]} | choices
    description = {"description": schema["description"]} if "description" in schema else {}
    return {"anyOf": [schema, {"type": "null"}]} | description


def described(schema: Schema, description: str) -> Schema:
    return schema | {"description": description}
