import math
import subprocess
import sys

import pytest

from nova_green.formats import schema
from nova_green.formats.validate import WITH_VALUE, check

TASK = schema.table({"name": schema.name(), "retries": schema.whole_number(0, 9)}, ["name"]) | {
    "title": "Task"
}
FORM = schema.table(
    {
        "tasks": schema.list_of(TASK),
        "shares": schema.list_of(schema.number(0, 1)),
        "offset": schema.number(),
        "words": schema.TEXTS,
        "password_file": schema.TEXT,
    }
)


def refusal(value, form=FORM, **options):
    with pytest.raises(ValueError) as caught:
        check(value, form, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([], "it must be an object"),
        ({"ofset": 1}, "unknown key 'ofset': did you mean offset?"),
        ({"x": 1}, "unknown key 'x': there can be no keys but tasks, shares, offset, words, password_file"),
        ({"password": "s3cret"}, "a password may not be written here: use password_file or password_env"),
        ({"words": ["a", 1]}, "words must be a list of quoted texts"),
        ({"shares": [0, 1, math.nan]}, "shares: value 3 must be a number from 0 to 1, without quotes"),
        *[
            ({"offset": bad}, "offset must be a number, without quotes")
            for bad in (True, "1", math.nan, math.inf, -math.inf, 10**400)
        ],
        *[
            (
                {"tasks": [{"name": "a", "retries": bad}]},
                "task 'a': retries must be a whole number from 0 to 9",
            )
            for bad in (True, 1.0, 10, None)
        ],
    ],
)
def test_a_mistake_is_named_with_its_place(value, message):
    assert refusal(value) == message


def test_a_missing_key_is_named_with_its_rule():
    assert refusal({"tasks": [{}]}).startswith("task number 1: it needs `name`, which must be 1 to 255")


@pytest.mark.parametrize("name", ["", " a", "a\n", "a" * 256, "\ud800", "\U0001f600"])
def test_what_is_not_a_name(name):
    assert "printable characters" in refusal(name, schema.name())


def test_a_value_is_shown_only_on_request():
    assert refusal({"offset": "x"}, wording=WITH_VALUE).startswith("offset is 'x', but must be a number")


def test_enormous_inputs_give_short_messages():
    deep, wide = [], ["a"]
    for _ in range(100_000):
        deep = [deep]
    for _ in range(9):
        wide = [wide] * 100  # as YAML aliases make it
    for value in ({"offset": deep}, {"offset": wide}, {"k" * 10**6: 1}, {"tasks": [{"name": "n" * 10**6}]}):
        assert len(refusal(value)) < 200
    assert len(refusal({"offset": "x" * 10**6}, wording=WITH_VALUE)) < 200


def test_jsonschema_is_imported_only_when_something_is_checked():
    modules = "nova_green.cli.workflow, nova_green.drivers.power.inventory, nova_green.thermal.file"
    code = f"import sys, {modules}; print('jsonschema' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
