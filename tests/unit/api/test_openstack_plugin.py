"""`openstack green ...`, run by the real program against the real API."""

import json
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace

import pytest

from nova_green.api_command import ApiCommand
from tests.unit.api.test_jobs import cloud  # noqa: F401

OURS = {entry.name: entry for entry in entry_points(group="nova_green.commands")}
PLUGIN = {entry.name: entry for entry in entry_points(group="openstack.green.v1")}
# Starting `openstack` is slow, so one process runs several commands, and then names what it has imported.
SEVERAL = """
import contextlib, inspect, io, json, sys
from openstackclient.common.clientmanager import ClientManager
from openstackclient.shell import main

def run(words):
    # The client of a plugin is cached for the whole process, with its login.
    inspect.getattr_static(ClientManager, "green")._handle = None
    with contextlib.redirect_stdout(io.StringIO()) as out:
        status = main(words)
    return {"status": status, "out": out.getvalue(), "modules": list(sys.modules)}

print(json.dumps([run(words) for words in json.loads(sys.argv[1])]))
"""


def openstack(*words):
    return subprocess.run(
        [Path(sys.executable).with_name("openstack"), *words], capture_output=True, text=True
    )


def several(*lines):
    command = [sys.executable, "-c", SEVERAL, json.dumps([line.split() for line in lines])]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [SimpleNamespace(**one, err=done.stderr) for one in json.loads(done.stdout)]


def test_no_command_that_talks_to_the_api_is_missing():
    # `import cloud` is the simulator's: it reads Nova, needs numpy, and works without our API.
    found = {name: one.load() for name, one in OURS.items() if one.module.startswith("nova_green.")}
    expected = {f"green_{name}": one for name, one in found.items() if issubclass(one, ApiCommand)}
    assert PLUGIN.keys() == expected.keys() and "green_host_list" in PLUGIN
    for name, entry in PLUGIN.items():
        command = entry.load()(None, None)
        assert isinstance(command, expected[name])
        assert command.get_description() == expected[name](None, None).get_description()


def test_no_flag_is_taken_by_the_program_itself():
    from openstackclient.shell import OpenStackShell

    # argparse also takes a flag that is the start of one of its own.
    taken = OpenStackShell().parser._option_string_actions
    for name, entry in PLUGIN.items():
        flags = entry.load()(None, None).get_parser(name)._option_string_actions.keys() - {"-h", "--help"}
        assert not [flag for flag in flags for own in taken if own.startswith(flag)], name


@pytest.mark.usefixtures("cloud")
def test_the_commands_work_without_numpy_and_others_do_not_import_them(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OS_USERNAME", "member")
    (tmp_path / "w.yaml").write_text("tasks: [{name: a}]")
    other, submitted, shown, savings, status, setup, usage, every = several(
        "token issue",
        f"green workflow submit {tmp_path}/w.yaml --name night --flavor small --image debian -f json",
        "green workflow show night -f json",
        f"--os-username admin green savings --report {tmp_path}/savings.html",
        "green status --policy learned -f json",
        "green setup --offline",
        "green usage --since 2026 -f json",
        "complete",  # which builds the parser of every command
    )
    ours = {name for name in other.modules if name.startswith("nova_green") and "._moved" not in name}
    assert ours == {"nova_green", "nova_green.osc", "nova_green.osc.plugin", "nova_green.osc.commands"}
    assert [one.status for one in (other, submitted, shown, savings, setup, usage, every)] == [0] * 7, (
        other.err
    )
    assert (
        json.loads(shown.out)["id"] == json.loads(submitted.out)["id"] == cli("workflow", "list").out[0]["id"]
    )
    assert "<html" in (tmp_path / "savings.html").read_text()
    assert "Controller" in status.out and "no data from 2026-01-01" in usage.err
    assert {OURS[name.removeprefix("green_")].module for name in PLUGIN} <= set(every.modules)
    assert not {"numpy", "onnxruntime"} & set(every.modules)


def test_the_programs_own_flags_choose_the_login(cli):
    done = openstack("--os-username", "member", "green", "host", "list")
    assert done.returncode == 1 and "HTTP 403" in done.stderr and "Traceback" not in done.stderr


def test_an_absent_endpoint_or_login_fails_only_our_commands(cli, keystone):
    url = keystone.catalogue.pop("nova-green")
    other, ours, given, status = several(
        "token issue",
        "green host list",
        f"green host list --long --endpoint {url}",
        "--os-password wrong green status -f json",
    )
    assert (other.status, ours.status, given.status) == (0, 1, 0)
    assert "catalogue has no nova-green endpoint" in ours.err
    # A failed login must not look like the exit status 1 of a warning.
    assert status.status == 2 and "401" in json.loads(status.out)[0]["details"]
