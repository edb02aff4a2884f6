"""Workflow files and times, as people write them."""

import base64
import gzip
import json

import pytest

from nova_green.errors import InputError
from nova_green.workflows.values import duration_s
from nova_green.workflows.wfformat_dax import read_recorded
from nova_green.workflows.yaml_format import read_request
from tests.support.data import public_file

DAX = """<adag xmlns="http://pegasus.isi.edu/schema/DAX" name="tiny">
<job id="b" name="sum"><profile key="runtime">7</profile><uses name="f" link="input" size="10"/></job>
<job id="a" name="cut" runtime="5"><uses file="f" link="output" size="10"/></job>
<child ref="b"><parent ref="a"/></child></adag>"""


def tasks_of(request):
    return {task["name"]: request["templates"][task["template"]] | task for task in request["tasks"]}


@pytest.fixture
def read(tmp_path):
    def read(text, name="flow.yaml", mapping=None, **defaults):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        (tmp_path / "map.yaml").write_text(mapping or "")
        return read_request(tmp_path / name, defaults, mapping and tmp_path / "map.yaml")

    return read


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("90s", 90),
        ("12H", 43_200),
        ("1d 12h", 129_600),
        ("1,5 hours", 5400),
        (".5h", 1800),
        ("2 mins", 120),
    ],
)
def test_times(text, seconds):
    assert duration_s(text) == seconds


@pytest.mark.parametrize("text", ["", "12", "-1h", "1:30", "5ms", "1,000s", "infh", "1h30"])
def test_a_time_that_could_mean_several_things_is_refused(text):
    with pytest.raises(ValueError, match="with its unit"):
        duration_s(text)


def test_our_form_with_defaults_files_and_names_that_yaml_would_convert(read, tmp_path):
    (tmp_path / "run.sh").write_text("poweroff\n")
    request = read(
        "\ufeffstart_within: 2h\r\ndefaults: &d {image: 22.04, user_data_file: run.sh}\r\ntasks:\r\n"
        "  no:\r\n  010: {after: no, duration: 5m, retries: 2, config_drive: Yes}\r\n"
        "  c: {<<: *d, flavor: big}",
        flavor="small",
    )
    tasks = tasks_of(request)
    assert (request["name"], request["start_within_s"], len(request["templates"])) == ("flow", 7200, 3)
    assert (tasks["no"]["image"], base64.b64decode(tasks["no"]["user_data"])) == ("22.04", b"poweroff\n")
    assert [tasks["010"][key] for key in ("after", "duration_s", "retries", "config_drive")] == [
        ["no"],
        300,
        2,
        True,
    ]
    assert [task["flavor"] for task in tasks.values()] == ["small", "small", "big"]
    assert tasks_of(read("tasks:\n- name: a\n- {name: b, after: [a]}"))["b"]["after"] == ["a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tasks: {a: {after: c}, b: {after: a}, c: {after: b}}", "cycle: 'a' -> 'b' -> 'c' -> 'a'"),
        ("tasks: {a: {after: ghost}}", "task 'a' comes after 'ghost', which is not a task"),
        ("tasks:\n  a: {}\n  a: {}", "line 3: 'a' is given twice"),
        ("tasks: {a: {flavour: x}}", "task 'a': unknown key 'flavour': did you mean flavor"),
        ("tasks: {a: {duration: 5}}", "task 'a': duration: '5' is not a time"),
        ("tasks: {a: {user_data_file: absent}}", "No such file"),
        ("tasks: {a: {image: [x]}}", "image: must be one text"),
        ("tasks: &t {a: *t}", "not valid YAML"),
        ("tasks:\n\ta: b", "line 2: not valid YAML"),
        ("version: 2\ntasks: {a: {}}", "version: 1"),
        ("name: x", "tasks: there must be 1 to"),
        ("[" * 100_000, "nested more than"),
        (b"tasks: \xff", "UTF-8"),
        (r'name: "\UFFFFFFFF"', "flow.yaml: "),
    ],
)
def test_a_mistake_is_named(read, text, cause):
    with pytest.raises(InputError, match=r"flow\.yaml: ") as caught:
        read(text)
    assert cause in str(caught.value)


def test_an_upload_may_name_no_other_file(tmp_path):
    (own := tmp_path / "flow.yaml").write_text("tasks: {a: {user_data_file: flow.xml}}")
    (recorded := tmp_path / "flow.xml").write_text(DAX)
    (mapping := tmp_path / "map.yaml").write_text("defaults: {<<: {user_data_file: flow.xml}}")
    for path, its_mapping in ((own, None), (recorded, mapping)):
        assert tasks_of(read_request(path, {}, its_mapping))["a"]["user_data"]
        with pytest.raises(InputError, match="user_data_file: an upload cannot"):
            read_request(path, {}, its_mapping, uploaded=True)


def test_a_mapping_gives_each_kind_its_server(read):
    mapping = (
        "defaults: {image: base, flavor: small}\nkinds: {sum: {flavor: big}, 's*': {flavor: mid, retries: 1}}"
    )
    tasks = tasks_of(read(gzip.compress(DAX.encode()), "Tiny.DAX.gz", mapping))
    assert [(t["flavor"], t.get("retries"), t["duration_s"]) for t in tasks.values()] == [
        ("small", None, 5),
        ("big", 1, 7),
    ]
    assert (tasks["b"]["after"], tasks["b"]["input_bytes"]) == (["a"], {"a": 10})
    with pytest.raises(InputError, match="no task is of the kind 'Sum': there are cut, sum"):
        read(DAX, "tiny.xml", "kinds: {Sum: {flavor: big}}")


def wfformat(*tasks):
    return json.dumps({"workflow": {"specification": {"tasks": tasks}}})


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", DAX.replace('ref="a"', 'ref="z"'), "comes after 'z'"),
        ("a.xml", DAX.replace('runtime="5"', 'runtime="-5"'), "task 'a': runtime is '-5'"),
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e "x">]>{DAX}', "DOCTYPE"),
        ("a.xml", DAX[:-3], "line 4"),
        ("a.json", wfformat({"id": "a", "parents": ["a"]}), "cycle"),
        ("a.json", wfformat({"id": "a"}, {"id": "a"}), "2 tasks are named 'a'"),
        ("a.json", wfformat({"name": "a"}), "'id' is missing"),
        ("a.json", "[]", "wrong type"),
    ],
)
def test_a_broken_record_is_refused(read, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, name)


@pytest.mark.parametrize(
    ("name", "tasks", "run_s"),
    [("wfformat/bacass-dirt02-001.json", 11, 3962), ("dax_generated/Montage_25.xml", 25, 228)],
)
def test_published_workflows(name, tasks, run_s):
    found = read_recorded(public_file(f"workflows/{name}")).tasks
    assert (len(found), round(sum(task.run_s for task in found))) == (tasks, run_s)
