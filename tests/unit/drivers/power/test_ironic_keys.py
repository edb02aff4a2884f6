"""The ironic driver's keys, and answers that a real Ironic does not give. See tests/cloud/test_ironic.py."""

import http.server
import socket
import threading

import pytest

from nova_green.drivers.power import BmcError
from nova_green.drivers.power.ironic import IronicBmc


@pytest.mark.parametrize(
    "keys, words",
    [
        ({}, "give address"),
        ({"address": "https://me:hunter2@ironic"}, "with no login"),
        ({"address": "ironic", "node": "../drivers"}, "node must be"),
        ({"address": "ironic", "auth": "http_basic", "username": "me"}, "http_basic needs"),
    ],
)
def test_unusable_keys_are_refused(keys, words):
    with pytest.raises(ValueError, match=words) as refusal:
        IronicBmc(**{"node": "a"} | keys)
    assert "hunter2" not in str(refusal.value)


def test_a_broken_clouds_file_is_not_quoted(tmp_path):
    (path := tmp_path / "clouds.yaml").write_text("clouds:\n  a:\n    password: hunter2: x\n")
    with pytest.raises(ValueError, match="no usable cloud 'a'") as refusal:
        IronicBmc(node="a", cloud="a", clouds_file=path)
    assert "hunter2" not in str(refusal.value)


def test_two_spellings_of_one_node_are_one_endpoint():
    spellings = ("ironic/baremetal", "https://IRONIC/baremetal/v1/")
    assert len({IronicBmc(node="a", address=address).endpoint for address in spellings}) == 1


def test_a_silent_ironic_ends_the_call():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        bmc = IronicBmc(node="a", address=f"http://127.0.0.1:{silent.getsockname()[1]}", timeout_s=0.2)
        with pytest.raises(BmcError, match=r"in time|took over"):
            bmc.power_on()


def test_without_auth_the_bmcs_password_from_the_defaults_is_not_sent():
    logins = []

    class Page(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Authorization"])
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n<html>")

    with http.server.HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        with pytest.raises(BmcError, match="is not Ironic's"):
            IronicBmc(node="a", address=address, username="me", password=lambda: "hunter2").is_on()
    assert logins == [None]
