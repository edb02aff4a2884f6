"""The commands and lines that `setup` prints, given to the programs that an operator would give them to."""

import grp
import os
import re
import shlex
import shutil
import subprocess
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from nova_green.cli.config_files import read_config
from nova_green.controller.config_checks import all_mistakes
from nova_green.controller.reloader import needs_a_restart
from nova_green.ladder.changes import RELOAD_CONTROLLER
from nova_green.ladder.files import GREEN_CONF
from nova_green.ladder.steps import STEPS
from tests.support.commands import run_command
from tests.support.printed_lines import paste_lines

CLONE = Path(__file__).parents[3]
WRITE_FILES = ("chgrp", "chmod", "cp", "install", "ln", "test")
FILL = {
    "TRANSPORT_URL": "rabbit://nova:secret@127.0.0.1/",
    "KEYSTONE_URL": "https://127.0.0.1:5000/v3",
    "PASSWORD": "a$$b",
    "API_ADDRESS": "127.0.0.1",
    "PROMETHEUS_URL": "http://127.0.0.1:9090",
}


class Node:
    """A machine whose /etc, /opt and /usr are in a temporary directory."""

    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys
        for folder in ("etc/nova", "etc/systemd/system", "usr/local/bin"):
            (root / folder).mkdir(parents=True)
        self.nova, self.green = root / "etc/nova/nova.conf", root / GREEN_CONF[1:]
        self.nova.write_text("")

    def setup(self, *flags, form="json"):
        green = ["--green-conf", self.green] if self.green.exists() else []
        words = "setup", "--offline", "--nova-conf", self.nova, *green, *flags
        return run_command(self._capsys, *words, form=form).out

    def step(self, name):
        return self.setup("--step", name)["step"]

    def write_green(self, text):
        self.green.parent.mkdir()
        self.green.write_text(text)

    def follow(self, name):
        """Of its commands, only those that write files are run."""
        step, text = self.step(name), self.setup("--step", name, form="text")
        self._run(lines_of(step, "prepare"))
        paste_lines(self._rooted(text), FILL)
        self._run(lines_of(step, "commands"))

    def _rooted(self, text):
        return re.sub(r"(?<=\s)(?=/(etc|opt|usr)/)", str(self.root), text)

    def _run(self, lines):
        group = grp.getgrgid(os.getgid()).gr_name
        for line in (self._rooted(line) for line in lines if line.split()[0] in WRITE_FILES):
            paths = [word for word in shlex.split(line) if word.startswith("/") and word != os.devnull]
            assert paths and all(Path(path).is_relative_to(self.root) for path in paths)
            line = re.sub(r"(-g|chgrp --) nova-green", rf"\1 {group}", line)
            subprocess.run(["bash", "-ec", line], cwd=CLONE, check=True)


@pytest.fixture
def node(tmp_path, capsys):
    return Node(tmp_path, capsys)


def lines_of(step, *parts):
    groups = (group for part in parts or ("prepare", "commands", "restart", "check") for group in step[part])
    return [line for group in groups for line in group["lines"]]


def test_the_units_and_a_configuration_that_the_controller_accepts_are_put_in_place(node):
    for name, following in (("shadow", "controller"), ("controller", "measure")):
        node.follow(name)
        assert node.setup()["next"] == following
    assert node.green.stat().st_mode & 0o777 == 0o640
    (node.green.parent / "inventory.toml").write_text("version = 1\n")
    for name in list(STEPS)[2:]:
        node.follow(name)
        assert all_mistakes(read_config([node.green])) == []
    assert node.setup()["next"] == "rates"
    units = node.root / "etc/systemd/system"
    assert {str(path.relative_to(units)) for path in units.rglob("*") if path.is_file()} == {
        "nova-green-api.service",
        "nova-green-controller.service",
        "nova-compute.service.d/nova-green.conf",
        "nova-scheduler.service.d/nova-green.conf",
    }


def test_a_reload_is_advised_only_for_options_that_it_puts_in_force(node):
    node.nova.write_text("[libvirt]\nimages_type = rbd\n")
    steps = [step for step in map(node.step, STEPS) if RELOAD_CONTROLLER.lines[0] in lines_of(step)]
    edits = [edit for step in steps for edit in step["edits"] if edit["file"] == GREEN_CONF]
    assert edits and not any(needs_a_restart((edit["section"], edit["option"])) for edit in edits)


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_commands_pass_shellcheck(node):
    node.nova = node.nova.rename(node.root / "it's; odd.conf")
    script = "\n".join(line for name in STEPS for line in lines_of(node.step(name)))
    words = ["shellcheck", "--shell=sh", "-"]
    assert subprocess.run(words, input=script, text=True, capture_output=True, check=False).stdout == ""


def test_the_openstack_client_takes_its_commands(node):
    pytest.importorskip("openstackclient")
    known = {
        tuple(one.name.split("_")): one
        for group in ("openstack.identity.v3", "openstack.compute.v2")
        for one in entry_points(group=group)
    }
    lines = [line for name in STEPS for line in lines_of(node.step(name)) if line.startswith("openstack ")]
    assert lines
    for _, *words in map(shlex.split, lines):
        name = max((name for name in known if name == tuple(words[: len(name)])), key=len)
        parser = known[name].load()(None, None).get_parser("openstack")
        assert parser.parse_known_args(words[len(name) :])[1] == []


def test_a_file_that_was_written_first_is_closed_to_all_but_the_service(node):
    node.write_green("")
    node.green.chmod(0o644)
    assert f"read only {GREEN_CONF}" in str(node.step("controller")["notes"])
    node.follow("controller")
    assert node.green.stat().st_mode & 0o777 == 0o640


def test_a_file_that_nova_may_read_keeps_its_group(node):
    node.green = node.nova
    assert not [line for line in lines_of(node.step("controller")) if line.startswith(("chgrp", "chmod"))]


def test_the_controller_is_installed_on_one_node_as_its_lock_and_database_are_local(node):
    text = " ".join(node.setup("--step", "controller", form="text").split())
    assert "Choose one node" in text and "each controller" not in text


@pytest.mark.parametrize(
    ("green", "project"),
    [
        ("[green_nova]\nauth_type = password\nusername = nova-green\nproject_name = ours\n", "ours"),
        ("[green_nova]\nauth_type = password\nusername = admin\n", "service"),
        ("[green_nova]\nauth_section = a\n[keystone_authtoken]\nauth_section = a\n", None),
    ],
)
def test_the_user_is_created_if_any_login_will_name_it(green, project, node):
    node.write_green(green)
    created = [line for line in lines_of(node.step("controller")) if line.startswith("openstack user")]
    assert re.findall(r"--project=(\w+)", str(created)) == [project] * bool(project)


def test_keystone_is_trusted_as_nova_trusts_it(node):
    node.nova.write_text("[keystone_authtoken]\ncafile = /ca.pem\n")
    edits = [edit for edit in node.step("controller")["edits"] if edit["option"] == "cafile"]
    assert {edit["section"]: edit["value"] for edit in edits} == dict.fromkeys(
        ("green_nova", "keystone_authtoken"), "/ca.pem"
    )


def test_notifications_that_go_elsewhere_are_named_without_their_password(node):
    elsewhere = "[oslo_messaging_notifications]\ntransport_url = rabbit://a:hunter2@b/\n"
    node.nova.write_text(elsewhere)
    notes = str(node.step("sleep")["notes"])
    assert "transport_url" in notes and "hunter2" not in notes
    node.write_green(elsewhere)
    assert "transport_url" not in str(node.step("sleep")["notes"])
