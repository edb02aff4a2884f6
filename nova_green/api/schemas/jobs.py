"""The form of a submitted job or workflow. Nothing here asks the cloud."""

from collections.abc import Mapping
from typing import Any

from nova_green.api.web import bad_request, check
from nova_green.core.jobs.dag import in_order
from nova_green.core.units import DAY_S
from nova_green.formats import schema
from nova_green.formats.schema import SWITCH, Schema, described, list_of, nullable

MAX_TASKS, MAX_PARENTS = 2000, 50_000  # of a workflow; the second counts every edge
MAX_USER_DATA_CHARS = 65_535  # Nova's own limit, in base64
MAX_RETRIES, MAX_LISTED, MAX_KEYS = 10, 16, 64
MAX_DURATION_S = 366 * int(DAY_S)

NAME = schema.name()
_NAME_OR_ID = described(NAME, "a name or an id")
_NAMES = described(list_of(NAME, most=MAX_LISTED), f"a list of at most {MAX_LISTED} names")
_TAG = described(schema.name(60), "a text of up to 60 characters, with no / or comma") | {
    "pattern": "^[^/,]*$"
}


def _named(value: Schema, what: str) -> Schema:
    limits = {"maxProperties": MAX_KEYS, "propertyNames": NAME}
    return described(
        limits | schema.map_of(value), f"an object of at most {MAX_KEYS} names, each with {what}"
    )


_SERVER: dict[str, Schema] = {
    "flavor": _NAME_OR_ID,
    "image": _NAME_OR_ID,
    "key_name": _NAME_OR_ID,
    "networks": described(
        {"anyOf": [{"enum": ["auto", "none"]}, _NAMES]}, f"auto, none or {_NAMES['description']}"
    ),
    "ports": _NAMES,
    "security_groups": _NAMES,
    "user_data": described(
        {"type": "string", "maxLength": MAX_USER_DATA_CHARS, "format": "base64"},
        f"base64, of at most {MAX_USER_DATA_CHARS} characters",
    ),
    "config_drive": SWITCH,
    "boot_from_volume_gb": schema.whole_number(1, 2**20),
    "properties": _named(schema.line(255), "a short text"),
    "hints": _named(
        described(NAME | _NAMES | {"type": ["string", "array"]}, f"a name or {_NAMES['description']}"),
        "a text or a list",
    ),
    "tags": described(list_of(_TAG, most=MAX_LISTED), f"a list of at most {MAX_LISTED} tags"),
}
_RUN: dict[str, Schema] = {
    "sites": _NAMES,
    "duration_s": described(
        schema.number(1e-3, MAX_DURATION_S), "a number of seconds above 0, and at most a year"
    ),
    "on_end": described(schema.choice(("delete", "shelve")), "delete or shelve"),
    "retries": schema.whole_number(0, MAX_RETRIES),
    "require_status": SWITCH,
}
SERVER_FIELDS = tuple(_SERVER)
# A setting that is null counts as left out.
SETTINGS = {key: nullable(one) for key, one in (_SERVER | _RUN).items()}

_TASK_ONLY: dict[str, Schema] = {
    "name": NAME,
    "kind": NAME,
    "template": {"description": "the name of one of the templates"},
    "after": described(list_of(NAME), "a list of tasks' names"),
    "input_bytes": described(
        schema.map_of(schema.number(0, 1e18)),
        "an object with a number of bytes for tasks that it comes after",
    ),
}
TASK_KEYS = (*_TASK_ONLY, *SETTINGS)
TASK = described(schema.table(_TASK_ONLY | SETTINGS, required=["name"]), "an object") | {"title": "Task"}
TEMPLATE = described(schema.table(SETTINGS), "an object") | {"title": "Template"}
GRAPH = {
    "templates": described(schema.map_of(TEMPLATE), "an object"),
    "tasks": described(list_of(TASK, 1, MAX_TASKS), f"a list of 1 to {MAX_TASKS} objects"),
}

_SUBMISSION = {
    "name": NAME,
    "start_within_s": {"type": "number", "minimum": 0, "description": "a number of seconds, 0 or more"},
}
JOB_REQUEST = schema.table(_SUBMISSION | SETTINGS, required=["start_within_s"])
WORKFLOW_REQUEST = schema.table(_SUBMISSION | GRAPH, required=["start_within_s", "tasks"])


def checked_start_within_s(value: Any, most_days: float) -> float:
    rule = f"a number of seconds, from 0 to {most_days:g} days"
    check(value, described(schema.number(0, most_days * DAY_S), rule), "start_within_s")
    return float(value)


def settings_in(given: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in given.items() if key in SETTINGS and value is not None}


def complete(fields: dict[str, Any], where: str = "") -> dict[str, Any]:
    for key, needed in (("flavor", "a flavor"), ("image", "an image")):
        if key not in fields:
            raise bad_request(f"{where}it needs {needed}")
    if fields.get("networks") == "none" and (fields.get("ports") or fields.get("security_groups")):
        raise bad_request(f"{where}with no network, it can have no ports or security groups")
    return fields


def ordered_tasks(workflow: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The tasks of a body that fits `WORKFLOW_REQUEST`, with parents first.

    Each has its template's settings, and `parents`, which gives the bytes that it takes from each parent.
    """
    templates = {name: settings_in(one) for name, one in workflow.get("templates", {}).items()}
    tasks: dict[str, dict[str, Any]] = {}
    for task in workflow["tasks"]:
        name, template = task["name"], task.get("template")
        where = f"task {name!r}: "
        if name in tasks:
            raise bad_request(f"two tasks are named {name!r}")
        if template is not None and not (isinstance(template, str) and template in templates):
            raise bad_request(f"{where}its template is not among the templates")
        fields = complete(templates.get(template, {}) | settings_in(task), where)
        tasks[name] = fields | {
            "name": name,
            "kind": task.get("kind", name),
            "parents": _parents(task, where),
        }
    if sum(len(task["parents"]) for task in tasks.values()) > MAX_PARENTS:
        raise bad_request(f"the tasks have more than {MAX_PARENTS} parents in all")
    try:
        return [tasks[name] for name in in_order({name: task["parents"] for name, task in tasks.items()})]
    except ValueError as error:
        raise bad_request(str(error)) from None


def _parents(task: Mapping[str, Any], where: str) -> dict[str, float]:
    after, sizes = task.get("after", []), task.get("input_bytes", {})
    if not sizes.keys() <= set(after):
        raise bad_request(f"{where}input_bytes may name only tasks that it comes after")
    return {parent: float(sizes.get(parent, 0)) for parent in after}
