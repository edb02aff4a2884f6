"""Our own YAML form of a workflow, the mapping for recorded ones, and the request that either becomes."""

import fnmatch
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from nova_green.core.jobs.dag import in_order
from nova_green.errors import InputError
from nova_green.formats import schema, validate
from nova_green.formats.schema import ANYTHING, Schema
from nova_green.formats.validate import place
from nova_green.workflows import values
from nova_green.workflows.wfformat_dax import format_of, read_bytes, read_recorded

VERSION = "1"
MAX_YAML_BYTES = 4 * 2**20
MAX_DEPTH = 10
MAX_LISTED = 10_000
Fields = dict[str, Any]  # as the API takes them


class _Loader(yaml.BaseLoader):
    """Every value stays text, so that a task may be called `no` or `010`."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                what = (
                    f"{key.value!r} is given twice"
                    if isinstance(key, yaml.ScalarNode)
                    else "a key is not text"
                )
                raise ValueError(f"line {key.start_mark.line + 1}: {what}")
            mapping[key.value] = self.construct_object(value, deep)
        return mapping


# The loader gives every plain value as text, and a key with no value gives the empty text.
_TEXT: Schema = {"type": "string", "description": "one text"}
_TEXTS: Schema = {
    "type": ["string", "array"],
    "maxItems": MAX_LISTED,
    "items": {"type": "string"},
    "description": f"a name, or a list of at most {MAX_LISTED} names",
}
_TABLE: Schema = {
    "type": ["object", "string"],
    "maxLength": 0,
    "description": "a table of `key: value` lines",
}
_SWITCH = _TEXT | {"pattern": r"(?ai)^(true|yes|on|false|no|off)\Z", "description": "true or false"}
_WHOLE = _TEXT | {"pattern": r"^\d{1,9}\Z", "description": "a whole number"}
SETTINGS: dict[str, Schema] = {
    **dict.fromkeys(
        ("flavor", "image", "key_name", "on_end", "duration", "user_data", "user_data_file"), _TEXT
    ),
    **dict.fromkeys(("networks", "ports", "security_groups", "tags", "sites"), _TEXTS),
    **dict.fromkeys(("config_drive", "require_status"), _SWITCH),
    **dict.fromkeys(("boot_from_volume_gb", "retries"), _WHOLE),
    "properties": _TABLE | {"additionalProperties": _TEXT},
    "hints": _TABLE | {"additionalProperties": _TEXTS},
    "<<": ANYTHING,  # YAML's key for merging another table into this one
}
WORKFLOW = schema.table(
    {"version": ANYTHING, "name": _TEXT, "start_within": _TEXT, "defaults": _TABLE, "tasks": ANYTHING}
)
TASKS: Schema = {
    "type": ["object", "array"],
    **dict.fromkeys(("minProperties", "minItems"), 1),
    **dict.fromkeys(("maxProperties", "maxItems"), MAX_LISTED),
    "items": {
        "type": "object",
        "properties": {"name": {"type": "string", "minLength": 1}},
        "required": ["name"],
    },
    "description": f"1 to {MAX_LISTED}, each with its name",
}
MAPPING = schema.table({"version": ANYTHING, "defaults": _TABLE, "kinds": _TABLE})


def _as_list(value: str | list[str]) -> list[str]:
    if isinstance(value, list):
        return list(value)
    return [value] if value else []


def _is_on(word: str) -> bool:
    return word.lower() in ("true", "yes", "on")


# By key in a file: the API's field, and the function that converts a checked value for it.
KEYS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    **{key: (key, str) for key in ("flavor", "image", "key_name")},
    **{key: (key, _as_list) for key in ("ports", "security_groups", "tags", "sites")},
    **{key: (key, _is_on) for key in ("config_drive", "require_status")},
    **{key: (key, int) for key in ("boot_from_volume_gb", "retries")},
    **{key: (key, dict) for key in ("properties", "hints")},
    "networks": ("networks", lambda value: value if value in ("auto", "none") else _as_list(value)),
    "on_end": ("on_end", str.lower),
    "duration": ("duration_s", values.duration_s),
    "user_data": ("user_data", lambda value: values.encoded(value.encode())),
}


def read_request(
    path: Path, defaults: Fields, mapping: Path | None, uploaded: bool = False
) -> dict[str, Any]:
    """The body of `POST /v1/workflows`. `defaults` yield to what the files say.

    Files that are `uploaded` may name no other file, as that would hand one of this machine to their sender.
    """
    folder = None if uploaded else (mapping or path).parent
    if not format_of(path):
        if mapping:
            raise InputError(f"{mapping}: a mapping is for WfFormat and DAX; {path} has its own settings")
        return _read_yaml(path, lambda document: _own_form(document, path, folder, defaults))
    workflow = read_recorded(path)
    kinds = _read_yaml(mapping, lambda document: _kinds(document, folder)) if mapping else {}
    named = {task.kind for task in workflow.tasks}
    for pattern in kinds:
        if pattern != "*" and not fnmatch.filter(named, pattern):
            raise InputError(
                f"{mapping}: no task is of the kind {pattern!r}: there are {', '.join(sorted(named))}"
            )
    tasks: list[Fields] = []
    for task in workflow.tasks:
        fields = defaults | ({"duration_s": task.run_s} if task.run_s else {})
        # The first match wins.
        for pattern in reversed(kinds):
            fields |= kinds[pattern] if fnmatch.fnmatchcase(task.kind, pattern) else {}
        sizes = {parent: size for parent, size in task.parents.items() if size}
        tasks.append(
            fields | {"name": task.name, "kind": task.kind, "after": [*task.parents], "input_bytes": sizes}
        )
    return {"name": workflow.name, **_with_templates(tasks)}


def _read_yaml(path: Path, build: Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
    try:
        if len(data := read_bytes(path)) > MAX_YAML_BYTES:
            raise ValueError(f"larger than the limit of {MAX_YAML_BYTES >> 20} MiB")
        depth = 0
        for event in yaml.parse(data, _Loader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_DEPTH:
                raise ValueError(f"nested more than {MAX_DEPTH} deep")
        document = yaml.load(data, _Loader)
        if not isinstance(document, dict) or document.pop("version", VERSION) != VERSION:
            raise ValueError(f"it must be a YAML table, of `version: {VERSION}` if it names one")
        return build(document)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}: line {line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not text in UTF-8") from None
    except (ValueError, OverflowError) as error:  # PyYAML raises them for an escape beyond Unicode
        raise InputError(f"{path}: {error}") from None


def _check(value: Any, form: Schema, name: str = "it") -> None:
    wording = validate.WITHOUT_VALUE if form is _TABLE else "{subject}: must be {rule}"
    validate.check(value, form, name, wording)


def _fields(table: Any, folder: Path | None, *others: str) -> Fields:
    """`others` are keys that the caller reads. Without a `folder`, no file may be read."""
    _check(table, _TABLE)
    table, fields = table or {}, {}
    if merged := table.get("<<"):
        _check(merged, _TABLE, "<<")
        table = merged | table
    _check(table, schema.table(SETTINGS | dict.fromkeys(others, ANYTHING)))
    for key, value in table.items():
        with place(key):
            if key == "user_data_file":
                if folder is None:
                    raise ValueError("an upload cannot name another file, so use user_data")
                fields["user_data"] = values.user_data(folder / value)
            elif key in KEYS:
                field, convert = KEYS[key]
                fields[field] = convert(value)
    return fields


def _kinds(document: dict[str, Any], folder: Path | None) -> dict[str, Fields]:
    _check(document, MAPPING)
    kinds = {}
    for pattern, table in dict(document.get("kinds", {})).items():
        with place(f"kind {pattern}"):
            kinds[pattern] = _fields(table, folder)
    with place("defaults"):
        everything = _fields(document.get("defaults", {}), folder) | kinds.pop("*", {})
    return kinds | {"*": everything}


def _own_form(document: dict[str, Any], path: Path, folder: Path | None, defaults: Fields) -> dict[str, Any]:
    _check(document, WORKFLOW)
    with place("defaults"):
        defaults = defaults | _fields(document.get("defaults", {}), folder)
    with place("tasks"):
        tables = _named_tables(document.get("tasks"))
    tasks: list[Fields] = []
    for name, table in tables.items():
        with place(f"task {name!r}"):
            fields = _fields(table, folder, "after", "name")
            _check(after := dict(table).get("after", []), _TEXTS, "after")
            tasks.append(defaults | fields | {"name": name, "after": _as_list(after)})
    in_order({task["name"]: task["after"] for task in tasks})
    request = _with_templates(tasks) | {"name": document.get("name", path.name.partition(".")[0])}
    if "start_within" in document:
        with place("start_within"):
            request["start_within_s"] = values.duration_s(document["start_within"])
    return request


def _named_tables(tasks: Any) -> dict[str, Any]:
    """From a table by name, or from a list whose members have a `name`."""
    validate.check(tasks, TASKS, wording="there must be {rule}")
    if isinstance(tasks, dict):
        return tasks
    named: dict[str, Any] = {}
    for table in tasks:
        if table["name"] in named:
            raise ValueError(f"two are named {table['name']!r}")
        named[table["name"]] = table
    return named


def _with_templates(tasks: list[Fields]) -> dict[str, Any]:
    """What tasks share, such as their user data, is sent once."""
    own_keys = ("name", "kind", "after", "input_bytes", "duration_s")
    templates: dict[str, tuple[str, Fields]] = {}
    slim = []
    for task in tasks:
        shared = {key: value for key, value in task.items() if key not in own_keys}
        name, _ = templates.setdefault(json.dumps(shared, sort_keys=True), (task["name"], shared))
        slim.append({key: task[key] for key in own_keys if key in task} | {"template": name})
    return {"templates": dict(templates.values()), "tasks": slim}
