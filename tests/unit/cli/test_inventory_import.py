"""`inventory import` from files. tests/cloud/test_ironic.py imports from a real Ironic."""

import json
import os
from pathlib import Path

import pytest

from nova_green.cli.main import main
from nova_green.drivers.power.inventory import load_inventory

NETBOX = """\
Name,Status,Site,IP Address,OOB IP,Comments
cn01,Active,Oslo,10.0.0.1/24,192.0.2.1/24,"Two
lines, too"
cn02,Active,Oslo,10.0.0.2/24,2001:db8::2/64,
switch1,Active,Oslo,10.0.0.9/24,,
,Planned,Oslo,,192.0.2.7/24,
"""
KAYOBE = {
    "groups": "[overcloud:children]\ncompute\ncontrollers\n[overcloud:vars]\nipmi_username='ini'\n",
    "hosts": "localhost ansible_connection=local\n[controllers]\nctl0 ipmi_address=192.0.2.9 # a comment\n"
    "[compute]\ncn[01:04]:2222\n",
    "more.yml": "compute:\n  hosts:\n    gpu[a:a]:\n      redfish_address: https://192.0.2.20\n"
    "      redfish_system_id: /redfish/v1/Systems/1\n",
    "README.md": "This is no inventory.",
    "group_vars/all/bmc": "ipmi_username: everyone\nipmi_address:\nipmi_password: PLAIN-SECRET\n",
    "group_vars/compute.yml": "ipmi_username: child\n",
    "group_vars/overcloud/bmc.yml": "ipmi_username: parent\n",
    "group_vars/overcloud/vault.yml": "$ANSIBLE_VAULT;1.1;AES256\n6162\n",
    "host_vars/cn01": "ipmi_address: 192.0.2.1\nipmi_password: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  61\n",
    "host_vars/cn02/bmc.yml": "ipmi_address: 192.0.2.2\nipmi_port: 6230\nipmi_username: own\n",
    "host_vars/cn03.yml": "ipmi_address: \"{{ lookup('pipe', 'touch ran') }}\"\n",
    "host_vars/cn04.yaml": "ipmi_address: 192.0.2.4\nipmi_username: '{{ secrets_user }}'\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("OS_CLOUD", "OS_AUTH_URL"):
        monkeypatch.delenv(name, raising=False)
    Path("secret").write_text("FILE-SECRET\n")


@pytest.fixture
def run(capsys):
    def run(*flags, password="secret"):
        """The status, why each machine is not written, and stderr."""
        status = main(
            ["inventory", "import", "--output=out.toml", f"--password-file={password}", "-fjson", *flags]
        )
        out, err = capsys.readouterr()
        written = Path("out.toml").read_text() if Path("out.toml").exists() else ""
        assert "SECRET" not in out + err + written
        rows = json.loads(out or "[]")
        return (
            status,
            {row["name"] or row["host"]: row["detail"] for row in rows if row["result"] != "written"},
            err,
        )

    return run


def written(*keys):
    tables = load_inventory(Path("out.toml")).tables
    return {host: tuple(map(table.get, keys)) for host, table in tables.items()}


def csv(text):
    Path("in.csv").write_text(text)
    return "--from-csv=in.csv", "--username=green"


def ansible(files):
    for name, text in files.items():
        Path("inventory", name).parent.mkdir(parents=True, exist_ok=True)
        Path("inventory", name).write_text(text)
    return "--from-ansible=inventory"


def test_netbox_gives_the_out_of_band_address_and_never_the_hosts_own(run):
    assert run(*csv(NETBOX))[:2] == (0, {"switch1": "it has no BMC address", "row 6": "it has no name"})
    assert written("driver", "address") == {
        "cn01": ("redfish", "192.0.2.1"),
        "cn02": ("redfish", "2001:db8::2"),
    }
    status, _, err = run(*csv("Name,IP Address\ncn01,10.0.0.1/24\n"), "--force")
    assert status == 1 and "--read address.column=NAME" in err


def test_columns_may_be_named_and_a_column_of_passwords_is_not_read(run):
    text = "Asset;Mgmt;Protocol;Password\na;192.0.2.1;IPMI;SECRET\nb;192.0.2.2;;\nc;192.0.2.3;command;\n"
    _, left_out, _ = run(*csv(text), "--read=host.column=Asset", "--read=address.column=Mgmt")
    assert written("driver") == {"a": ("ipmi",), "b": ("redfish",)} and list(left_out) == ["c"]


def test_doubtful_rows_are_left_out_and_the_others_are_written(run):
    rows = (
        "a,192.0.2.1\nb,192.0.2.1\nc,192.0.2.3\nc,192.0.2.4\nd,https://me:URL-SECRET@x\n"
        + '"e""\\",192.0.2.5\n'
    )
    _, left_out, _ = run(*csv("host,bmc\n" + rows))
    assert left_out.pop("d").startswith("address must be")
    assert left_out == {
        "a": "it has the same BMC as b",
        "b": "it has the same BMC as a",
        "c": "the source has this host more than once",
    }
    assert list(written()) == ['e"\\']


def test_each_host_may_have_a_password_file_of_its_own(run):
    Path("cn01.pw").write_text("OWN-SECRET")
    _, left_out, _ = run(*csv(NETBOX), password="{host}.pw")
    assert written("password_file") == {"cn01": (str(Path("cn01.pw").absolute()),)}
    assert "password_file cannot be read" in left_out["cn02"]


def test_a_file_is_replaced_only_on_request_and_only_by_one_that_loads(run):
    Path("out.toml").write_text("mine")
    assert "--force" in run(*csv(NETBOX))[2]
    status, _, err = run(*csv(NETBOX), "--force", password="absent")
    assert status == 1 and "cn01: password_file cannot be read" in err
    assert Path("out.toml").read_text() == "mine"
    assert run(*csv(NETBOX), "--force")[0] == 0 and list(written()) == ["cn01", "cn02"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_controller_can_still_read_a_file_that_root_replaces(run):
    Path("out.toml").touch(0o600)
    os.chown("out.toml", 1234, 5678)
    assert run(*csv(NETBOX), "--force")[0] == 0
    after = Path("out.toml").stat()
    assert (after.st_uid, after.st_gid, after.st_mode & 0o777) == (1234, 5678, 0o600)


def test_a_name_cannot_choose_another_file_as_its_password(run):
    Path("passwords").mkdir()
    status, _, err = run(*csv("name,bmc\n../secret,192.0.2.1\n"), password="passwords/{host}")
    assert status == 1 and "its name cannot be a host's" in err


def test_names_become_novas(run, monkeypatch):
    hosts = ["cn01.a.org", "cn02", "cn03.a.org", "cn03.b.org", "cn04.a.org"]
    monkeypatch.setattr("nova_green.cli.inventory.open_cloud", lambda name: name)
    monkeypatch.setattr(
        "nova_green.cli.inventory.get_json", lambda *_: {"services": [{"host": h} for h in hosts]}
    )
    text = "name,bmc\nCN01,192.0.2.1\ncn02.a.org,192.0.2.2\ncn03,192.0.2.3\ncn04.b.org,192.0.2.4\n"
    _, left_out, _ = run(*csv(text), "--os-cloud=mine")
    assert written("address") == {"cn01.a.org": ("192.0.2.1",), "cn02": ("192.0.2.2",)}
    assert left_out == {
        "cn03": "it could be cn03.a.org or cn03.b.org",
        "cn04.b.org": "Nova has no compute host of this name",
        **dict.fromkeys(hosts[2:], "it is not in the source"),
    }


def test_kayobes_inventory_is_read_by_ansibles_precedence(run):
    _, left_out, err = run(ansible(KAYOBE))
    assert written("driver", "address", "username") == {
        "cn01": ("ipmi", "192.0.2.1", "child"),
        "cn02": ("ipmi", "192.0.2.2:6230", "own"),
        "ctl0": ("ipmi", "192.0.2.9", "parent"),
        "gpua": ("redfish", "https://192.0.2.20", "child"),
    }
    assert left_out == {
        "localhost": "it has no ipmi_address",
        "cn03": "its ipmi_address is a template, which is not evaluated",
        "cn04": "its ipmi_username is a template, which is not evaluated: give --username",
    }
    assert "vault.yml: it is encrypted" in err and not Path("ran").exists()


@pytest.mark.parametrize(
    "hosts",
    [
        "a ipmi_address=192.0.2.1\n[all:vars]\nipmi_username='me' # who\nipmi_port=6230 # where\n",
        "all: # YAML\n  hosts:\n    a: {ipmi_address: 192.0.2.1, ipmi_username: me, ipmi_port: 6230}\n",
    ],
)
def test_a_comment_changes_nothing(run, hosts):
    run(ansible({"hosts": hosts}))
    assert written("address", "username") == {"a": ("192.0.2.1:6230", "me")}


def test_a_chroot_is_not_searched_for_variables(run):
    hosts = f"a ipmi_address=192.0.2.1 ipmi_username=me\n{Path.cwd()} ansible_connection=chroot\n"
    assert run(ansible({"hosts": hosts}))[0] == 0 and list(written()) == ["a"]


def test_a_group_a_driver_and_a_username_may_be_chosen(run):
    run(ansible(KAYOBE), "--group=compute", "--driver=redfish", "--username=green")
    assert written("driver", "username") == dict.fromkeys(
        ("cn01", "cn02", "cn04", "gpua"), ("redfish", "green")
    )


@pytest.mark.parametrize(
    "files, words",
    [
        ({"hosts": "a ipmi_password='A-SECRET\n"}, "line 1 is not a line"),
        ({"hosts": "a\n", "host_vars/a": "ipmi_password: A-SECRET: x\n"}, "line 1: not valid YAML"),
        ({"hosts": "[a]\nx\n[a:children]\nb\n[b:children]\na\n"}, "among its own children"),
        ({"hosts": "#!/bin/sh\necho {}\n"}, "it is a program"),
        ({"hosts": "a ipmi_address=192.0.2.1 ipmi_bridging=single\n"}, "needs IPMI bridging"),
    ],
)
def test_what_cannot_be_imported_is_named_without_its_text(run, files, words):
    status, _, err = run(ansible(files))
    assert status == 1 and words in err and not Path("out.toml").exists()
