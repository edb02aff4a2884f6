import json
import shutil
import socket

import pytest

from nova_green.drivers.power import BmcError
from nova_green.drivers.power.inventory import load_inventory
from nova_green.errors import InputError
from tests.support.data import ROOT

HEAD = 'version = 1\n[defaults]\ndriver = "ipmi"\nusername = "u"\npassword_file = "password"\n'
A = HEAD + '[hosts.a]\naddress = "127.0.0.1"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setattr(socket, "getaddrinfo", None)
    (tmp_path / "password").write_text("hunter2\n")

    def load(text):
        (tmp_path / "inventory.toml").write_text(text)
        return load_inventory(tmp_path / "inventory.toml")

    return load


def test_the_sample_loads_as_windows_saves_it(load, tmp_path, monkeypatch):
    monkeypatch.setenv("OLD_BMC_PASSWORD", "x")
    shutil.copy(tmp_path / "password", tmp_path / "bmc-ca.pem")
    (tmp_path / "bmc-password").write_text("\ufeff pass word\r\n")
    monkeypatch.setenv("IRONIC_PASSWORD", "another")
    text = (ROOT / "etc/inventory.toml.sample").read_text()
    bmcs = load("\ufeff" + text.replace("\n", "\r\n"))
    kinds = ["RedfishBmc", "RedfishBmc", "IpmiBmc", "CommandBmc", "IronicBmc"]
    assert [type(bmc).__name__ for bmc in bmcs.values()] == kinds
    password = bmcs["cn01.example.org"]._login._password
    assert password() == " pass word"
    (tmp_path / "bmc-password").write_text("changed")
    assert password() == "changed"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "version = 1"),
        ("version = 2", "version = 1"),
        ("version = 1\n[host.a]", "unknown key 'host': did you mean hosts"),
        ("version = 1\n[[hosts]]", "single brackets"),
        (A + "[hosts.a]", "line 8"),
        (A + 'password = "hunter2"', "host 'a': a password may not be written here"),
        (HEAD + 'password = "hunter2"', r"\[defaults\]: a password may not"),
        (A + "password = hunter2", "line 8"),
        (A + 'password_env = "hunter2"', "password_env names is empty or not set"),
        (A + 'password_file = "hunter2"', "password_file cannot be read"),
        (A + 'password_file = "password"\npassword_env = "X"', "give one of"),
        (A + "timout_s = 3", "unknown key 'timout_s': did you mean timeout_s"),
        (A + 'system_id = "1"', "unknown key 'system_id'"),
        *[(A + f"timeout_s = {bad}", "timeout_s must be") for bad in ("0", "nan", "inf", "true", '"3"')],
        (A + 'driver = "ilo"', "one of command, ipmi, ironic, redfish"),
        (A + 'driver = "redfish"\nverify_tls = "false"', "true or false"),
        (A + 'driver = "redfish"\nca_file = "absent"', "is not a file"),
        (A + 'driver = "command"\non_command = "wake a"', "on_command must be a list"),
        (HEAD + "[hosts.a]", "needs `address`"),
        (HEAD + '[hosts.a.example]\naddress = "127.0.0.1"', "with the quotes"),
        *[
            (HEAD + f'[hosts.a]\naddress = "{bad}"', "address must be")
            for bad in ("", "u:hunter2@127.0.0.1", "127.0.0.1:99999", "127.0.0.1/24", "https://127.0.0.1")
        ],
        (A + '[hosts.b]\naddress = "ipmi://127.0.0.1:623"', "host 'b': it has the same BMC as 'a'"),
        (A + '[hosts.b]\ndriver = "redfish"\naddress = "https://127.0.0.1/"', "same BMC"),
        (HEAD + '[hosts.a]\naddress = "::1"\n[hosts.b]\naddress = "[0::1]:623"', "same BMC"),
    ],
)
def test_mistakes_are_named_without_the_secret(load, text, message):
    with pytest.raises(InputError, match=f"inventory.toml: .*{message}") as caught:
        load(text)
    assert "hunter2" not in str(caught.value)


@pytest.fixture
def command(load, tmp_path):
    def command(**keys):
        keys = {
            "driver": "command",
            "address": str(tmp_path / "a b; $(c)"),
            "on_command": ["mkdir", "{address}"],
            "off_command": ["rmdir", "{address}"],
            "status_command": ["sh", "-c", '[ -d "$0" ] && echo Power is ON || echo off', "{address}"],
            "identity_command": ["printf", "note\\nUUID = 1\\nserial=A B\\n"],
        } | keys
        return load(
            "version = 1\n[hosts.a]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())
        )["a"]

    return command


def test_commands_switch_a_host(command, tmp_path):
    bmc = command()
    for switch, on in [(bmc.power_on, True)] * 2 + [(bmc.shut_down, False)] * 2:
        switch()
        assert bmc.is_on() == (tmp_path / "a b; $(c)").exists() == on
    assert bmc.identity() == (("1",), ("A B",))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sh", "-c", "echo off; echo hunter2 >&2; exit 3"], "ended with status 3$"),
        (["echo", "unknown"], "must be on or off"),
        (["true"], "must be on or off"),
        (["/absent"], "cannot be run"),
        (["sh", "-c", "trap '' TERM; sleep 600"], "took over 1 s"),
    ],
)
def test_a_failed_command_is_never_taken_for_an_answer(command, words, message):
    with pytest.raises(BmcError, match=message):
        command(status_command=words, timeout_s=1).is_on()
