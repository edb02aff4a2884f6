"""Our own YAML form of a workflow, the mapping for recorded ones, and the request that either becomes."""

import fnmatch
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from nova_green.core.jobs.dag import in_order
from nova_green.errors import InputError
from nova_green.formats.validate import check_keys, place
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


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("must be one text")
    return value


def _texts(value: Any) -> list[str]:
    """A list, or its one member."""
    if isinstance(value, dict) or (isinstance(value, list) and len(value) > MAX_LISTED):
        raise ValueError(f"must be a list of at most {MAX_LISTED} names")
    return [_text(one) for one in value] if isinstance(value, list) else [value] * bool(value)


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict) and value != "":
        raise ValueError("must be a table of `key: value` lines")
    return value or {}


def _switch(value: Any) -> bool:
    if (word := _text(value).lower()) not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError("must be true or false")
    return word in ("true", "yes", "on")


def _whole(value: Any) -> int:
    if not (_text(value).isdecimal() and len(value) < 10):
        raise ValueError("must be a whole number")
    return int(value)


# By key in a file: the API's field, and how to read it.
KEYS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    **{key: (key, _text) for key in ("flavor", "image", "key_name")},
    **{key: (key, _texts) for key in ("ports", "security_groups", "tags", "sites")},
    **{key: (key, _switch) for key in ("config_drive", "require_status")},
    **{key: (key, _whole) for key in ("boot_from_volume_gb", "retries")},
    "networks": ("networks", lambda value: value if value in ("auto", "none") else _texts(value)),
    "properties": ("properties", lambda value: {key: _text(one) for key, one in _table(value).items()}),
    "hints": (
        "hints",
        lambda value: {k: v if isinstance(v, str) else _texts(v) for k, v in _table(value).items()},
    ),
    "on_end": ("on_end", lambda value: _text(value).lower()),
    "duration": ("duration_s", lambda value: values.duration_s(_text(value))),
    "user_data": ("user_data", lambda value: values.encoded(_text(value).encode())),
}


def read_request(path: Path, defaults: Fields, mapping: Path | None) -> dict[str, Any]:
    """The body of `POST /v1/workflows`. `defaults` yield to what the files say."""
    if not format_of(path):
        if mapping:
            raise InputError(f"{mapping}: a mapping is for WfFormat and DAX; {path} has its own settings")
        return _read_yaml(path, lambda document: _own_form(document, path, defaults))
    workflow = read_recorded(path)
    kinds = _read_yaml(mapping, lambda document: _kinds(document, mapping.parent)) if mapping else {}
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
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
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
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _fields(table: Any, folder: Path, *others: str) -> Fields:
    table, fields = _table(table), {}
    if merged := table.get("<<"):
        table = _table(merged) | table
    check_keys(table, (*KEYS, "user_data_file", "<<", *others))
    for key, value in table.items():
        with place(key):
            if key == "user_data_file":
                fields["user_data"] = values.user_data(folder / _text(value))
            elif key in KEYS:
                fields[KEYS[key][0]] = KEYS[key][1](value)
    return fields


def _kinds(document: dict[str, Any], folder: Path) -> dict[str, Fields]:
    check_keys(document, ("defaults", "kinds"))
    with place("kinds"):
        tables = _table(document.get("kinds", ""))
    kinds = {}
    for pattern, table in tables.items():
        with place(f"kind {pattern}"):
            kinds[pattern] = _fields(table, folder)
    with place("defaults"):
        everything = _fields(document.get("defaults", ""), folder) | kinds.pop("*", {})
    return kinds | {"*": everything}


def _own_form(document: dict[str, Any], path: Path, defaults: Fields) -> dict[str, Any]:
    check_keys(document, ("name", "start_within", "defaults", "tasks"))
    with place("defaults"):
        defaults = defaults | _fields(document.get("defaults", ""), path.parent)
    with place("tasks"):
        tables = _named_tables(document.get("tasks", ""))
    tasks: list[Fields] = []
    for name, table in tables.items():
        with place(f"task {name!r}"):
            fields = _fields(table, path.parent, "after", "name")
            with place("after"):
                tasks.append(
                    defaults | fields | {"name": name, "after": _texts(_table(table).get("after", []))}
                )
    in_order({task["name"]: task["after"] for task in tasks})
    request = _with_templates(tasks)
    with place("name"):
        request["name"] = _text(document.get("name", path.name.partition(".")[0]))
    if "start_within" in document:
        with place("start_within"):
            request["start_within_s"] = values.duration_s(_text(document["start_within"]))
    return request


def _named_tables(tasks: Any) -> dict[str, Any]:
    """From a table by name, or from a list whose members have a `name`."""
    if not tasks or isinstance(tasks, str) or len(tasks) > MAX_LISTED:
        raise ValueError(f"there must be 1 to {MAX_LISTED}, each with its name")
    if isinstance(tasks, dict):
        return tasks
    named: dict[str, Any] = {}
    for table in map(_table, tasks):
        if not (name := _text(table.get("name", ""))) or name in named:
            raise ValueError(f"two are named {name!r}" if name else "one has no name")
        named[name] = table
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
