"""[green_nova], from a file to the gateway's session."""

import subprocess
import sys

import pytest

from nova_green.cli.config_files import read_config
from nova_green.controller.cloud.gateway import open_gateway
from nova_green.errors import GreenError

LOGIN = "auth_type = v3password\nauth_url = https://keystone.test/v3\nuser_id = u\npassword = p\n"


@pytest.fixture
def opened(tmp_path):
    def opened(text):
        (tmp_path / "green.conf").write_text(f"[green_nova]\n{text}\n")
        return open_gateway(read_config([tmp_path / "green.conf"]))

    return opened


def settings_of(gateway):
    session = gateway.session
    return gateway.where | {"timeout": session.timeout, "verify": session.verify, "cert": session.cert}


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("", {}),
        ("timeout_s = 0.5", {"timeout": 0.5}),
        ("timeout = 2.5", {"timeout": 2.5}),
        ("interface = publicURL\nregion_name = r", {"interface": "publicURL", "region_name": "r"}),
        ("valid_interfaces = admin,public", {"interface": ["admin", "public"]}),
        ("valid_interfaces = public\ninterface = internal", {}),
        ("cafile = /ca.pem", {"verify": "/ca.pem"}),
        ("cafile = /ca.pem\ninsecure = true", {"verify": False}),
        ("certfile = /c.pem\nkeyfile = /k.pem", {"cert": ("/c.pem", "/k.pem")}),
    ],
)
def test_options(opened, text, changed):
    defaults = {"interface": "internal", "region_name": None, "timeout": 90, "verify": True, "cert": None}
    assert settings_of(opened(LOGIN + text)) == defaults | changed


def test_credentials_may_be_absent_or_in_another_section(opened):
    assert opened("region_name = r") is None
    assert (
        opened(f"auth_section = shared\n[shared]\n{LOGIN}").session.auth.auth_url
        == "https://keystone.test/v3"
    )


@pytest.mark.parametrize("text", ["auth_type = nonsense", "auth_type = password"])
def test_unusable_credentials_are_refused(opened, text):
    with pytest.raises(GreenError, match=r"^\[green_nova\]: "):
        opened(text)


def test_the_options_are_listed_without_keystoneauth():
    code = (
        "import sys; sys.modules['keystoneauth1'] = None\n"
        "from nova_green import conf\n"
        "conf.register(conf.cfg.ConfigOpts())\n"
        "print(*[group.name for group, options in conf.list_opts() if not options])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["green_nova"]
