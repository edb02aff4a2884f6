"""Checking the form of a submitted job or workflow. Nothing here asks the cloud."""

import base64
import binascii
from collections.abc import Callable, Mapping
from typing import Any

from nova_green.api.web import bad_request, is_line
from nova_green.core.jobs.dag import in_order

MAX_TASKS, MAX_PARENTS = 2000, 50_000  # of a workflow; the second counts every edge
MAX_USER_DATA_CHARS = 65_535  # Nova's own limit, in base64
MAX_RETRIES, MAX_LISTED, MAX_KEYS = 10, 16, 64
MAX_DURATION_S = 366 * 86_400

Check = Callable[[Any], bool]


def is_text(value: Any, most: int = 255) -> bool:
    return is_line(value, most) and value == value.strip() != ""


def _number(least: float, most: float, *types: type) -> Check:
    return lambda value: type(value) in (types or (int, float)) and least <= value <= most


def _list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and len(value) <= MAX_LISTED and all(map(check, value))


def _table_of(check: Check) -> Check:
    def table(value: Any) -> bool:
        sized = isinstance(value, dict) and len(value) <= MAX_KEYS
        return sized and all(map(is_text, value)) and all(map(check, value.values()))

    return table


def _is_user_data(value: Any) -> bool:
    try:
        return len(value) <= MAX_USER_DATA_CHARS and base64.b64decode(value, validate=True) is not None
    except (binascii.Error, TypeError, ValueError):
        return False


_SWITCH = (lambda value: isinstance(value, bool)), "true or false"
_NAME = is_text, "a name or an id"
_NAMES = _list_of(is_text), f"a list of at most {MAX_LISTED} names"
# Those of the server come first. No message repeats a value, which may be a secret.
FIELDS: dict[str, tuple[Check, str]] = {
    "flavor": _NAME,
    "image": _NAME,
    "key_name": _NAME,
    "networks": (lambda value: value in ("auto", "none") or _NAMES[0](value), f"auto, none or {_NAMES[1]}"),
    "ports": _NAMES,
    "security_groups": _NAMES,
    "user_data": (_is_user_data, f"base64, of at most {MAX_USER_DATA_CHARS} characters"),
    "config_drive": _SWITCH,
    "boot_from_volume_gb": (_number(1, 2**20, int), "a whole number above 0"),
    "properties": (
        _table_of(lambda value: is_line(value, 255)),
        f"at most {MAX_KEYS} names with short texts",
    ),
    "hints": (
        _table_of(lambda value: is_text(value) or _NAMES[0](value)),
        "names, each with a text or a list",
    ),
    "tags": (
        _list_of(lambda value: is_text(value, 60) and not {*"/,"} & {*value}),
        f"at most {MAX_LISTED} texts of up to 60 characters, with no / or comma",
    ),
    "sites": _NAMES,
    "duration_s": (_number(1e-3, MAX_DURATION_S), "a number of seconds above 0, and at most a year"),
    "on_end": (lambda value: value in ("delete", "shelve"), "delete or shelve"),
    "retries": (_number(0, MAX_RETRIES, int), f"a whole number from 0 to {MAX_RETRIES}"),
    "require_status": _SWITCH,
}
SERVER_FIELDS = tuple(FIELDS)[: tuple(FIELDS).index("sites")]
TASK_KEYS = ("name", "kind", "template", "after", "input_bytes", *FIELDS)


def checked_name(value: Any, what: str) -> str:
    if not is_text(value):
        raise bad_request(f"{what} must be 1 to 255 printable characters, with no blank at either end")
    return str(value)


def checked_start_within_s(value: Any, most_days: float) -> float:
    if not _number(0, most_days * 86_400)(value):
        raise bad_request(f"start_within_s must be a number of seconds, from 0 to {most_days:g} days")
    return float(value)


def checked_fields(given: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    """Those that are null are left out."""
    fields = {key: value for key, value in given.items() if key in FIELDS and value is not None}
    for key, value in fields.items():
        if not FIELDS[key][0](value):
            raise bad_request(f"{where}{key} must be {FIELDS[key][1]}")
    return fields


def complete(fields: dict[str, Any], where: str = "") -> dict[str, Any]:
    for key in ("flavor", "image"):
        if key not in fields:
            raise bad_request(f"{where}it needs {'an' if key == 'image' else 'a'} {key}")
    if fields.get("networks") == "none" and (fields.get("ports") or fields.get("security_groups")):
        raise bad_request(f"{where}with no network, it can have no ports or security groups")
    return fields


def checked_tasks(given: Any, templates: Any) -> list[dict[str, Any]]:
    """Parents first, each with its template's fields, and with `parents` as names and bytes."""
    if not isinstance(templates, dict):
        raise bad_request("templates must be an object")
    shared = {
        name: _fields_of(one, tuple(FIELDS), f"template {name[:60]!r}: ") for name, one in templates.items()
    }
    if not (
        isinstance(given, list) and 0 < len(given) <= MAX_TASKS and all(isinstance(t, dict) for t in given)
    ):
        raise bad_request(f"tasks must be a list of 1 to {MAX_TASKS} objects")
    tasks: dict[str, dict[str, Any]] = {}
    for task in given:
        name = checked_name(task.get("name"), "a task's name")
        where, template = f"task {name!r}: ", task.get("template")
        if name in tasks:
            raise bad_request(f"two tasks are named {name!r}")
        if template is not None and not (isinstance(template, str) and template in shared):
            raise bad_request(f"{where}its template is not among the templates")
        own = {"name": name, "kind": checked_name(task.get("kind", name), f"{where}kind")}
        fields = shared.get(template, {}) | _fields_of(task, TASK_KEYS, where)
        tasks[name] = complete(fields, where) | own | {"parents": _parents(task, where)}
    if sum(len(task["parents"]) for task in tasks.values()) > MAX_PARENTS:
        raise bad_request(f"the tasks have more than {MAX_PARENTS} parents in all")
    try:
        return [tasks[name] for name in in_order({name: task["parents"] for name, task in tasks.items()})]
    except ValueError as error:
        raise bad_request(str(error)) from None


def _fields_of(given: Any, known: tuple[str, ...], where: str) -> dict[str, Any]:
    if not isinstance(given, dict) or given.keys() - known:
        raise bad_request(f"{where}it must be an object with no keys but {', '.join(known)}")
    return checked_fields(given, where)


def _parents(task: Mapping[str, Any], where: str) -> dict[str, float]:
    after, sizes = task.get("after", []), task.get("input_bytes", {})
    if not (isinstance(after, list) and all(map(is_text, after))):
        raise bad_request(f"{where}after must be a list of tasks' names")
    if not (
        isinstance(sizes, dict) and sizes.keys() <= set(after) and all(map(_number(0, 1e18), sizes.values()))
    ):
        raise bad_request(f"{where}input_bytes must give a number of bytes for tasks that it comes after")
    return {parent: float(sizes.get(parent, 0)) for parent in after}
