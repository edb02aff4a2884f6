"""An Ironic with no authentication, and records that are hard to give a real one.

The answers are those of Ironic 39's api/controllers/v1/node.py. See also tests/cloud/test_ironic.py.
"""

import json
import threading
from types import SimpleNamespace

import flask
import pytest
from werkzeug.serving import make_server

from nova_green.cli.main import main
from nova_green.drivers.power import BmcError
from nova_green.drivers.power.inventory import load_inventory
from nova_green.drivers.power.ironic import IronicBmc
from nova_green.drivers.power.ironic_node import OFF, ON, SOFT_OFF

UUID = "1be26c0b-03f2-4d2e-ae87-c02d7f33c123"
REDACTED = "** Value Redacted - Requires baremetal:node:get:last_error permission. **"


@pytest.fixture
def ironic(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    node = dict.fromkeys(("target_power_state", "fault", "last_error", "reservation"))
    node |= {"uuid": UUID, "name": "cn01", "power_state": OFF, "provision_state": "active"}
    node |= {"maintenance": False, "power_interface": "ipmitool", "management_interface": "ipmitool"}
    node |= {"driver_info": {"ipmi_address": "192.0.2.1"}}
    state, app = SimpleNamespace(node=node, switches=[], logins=set()), flask.Flask("ironic")
    app.before_request(lambda: state.logins.add(flask.request.headers.get("Authorization")))
    app.add_url_rule("/v1/nodes", "all", lambda: {"nodes": [] if "marker" in flask.request.args else [node]})
    app.add_url_rule(f"/v1/nodes/{UUID}", "one", lambda: node)

    @app.put(f"/v1/nodes/{UUID}/states/power")
    def switch():
        if node["reservation"]:
            return {"error_message": json.dumps({"faultstring": "Node is locked"})}, 409
        state.switches.append(target := flask.request.json["target"])
        node.update(power_state=ON if target == ON else OFF, target_power_state=None)
        return "", 202

    server = make_server("127.0.0.1", 0, app)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    state.url = f"http://127.0.0.1:{server.server_port}"
    yield state
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("as_in_bifrost", [False, True])
def test_nodes_are_imported_and_switched_with_no_login(ironic, as_in_bifrost, tmp_path):
    clouds, output = tmp_path / "clouds.yaml", tmp_path / "out.toml"
    clouds.write_text(f"clouds:\n  bifrost:\n    auth_type: none\n    endpoint: {ironic.url}\n")
    source = ["bifrost", f"--clouds-file={clouds}"] if as_in_bifrost else [ironic.url]
    assert main(["inventory", "import", "--no-nova", f"--output={output}", "--from-ironic", *source]) == 0
    bmc = load_inventory(output)["cn01"]
    bmc.power_on()
    assert bmc.is_on()
    bmc.shut_down()
    assert (bmc.is_on(), ironic.switches, ironic.logins) == (False, [ON, SOFT_OFF], {None})


@pytest.mark.parametrize("target", [ON, OFF])
def test_a_switch_that_a_dead_conductor_left_unfinished_delays_no_wake(ironic, target):
    ironic.node["target_power_state"] = target
    IronicBmc(node=UUID, address=ironic.url, timeout_s=5).power_on()
    assert ironic.switches == [ON]


def test_a_shutdown_under_way_is_not_repeated_and_a_wake_says_that_it_waits(ironic, monkeypatch):
    ironic.node.update(power_state=ON, target_power_state=OFF, reservation="conductor")
    monkeypatch.setattr("nova_green.drivers.power.ironic.POLL_S", 60)  # no time for a second try
    bmc = IronicBmc(node=UUID, address=ironic.url)
    bmc.shut_down()
    with pytest.raises(BmcError, match="has not finished its 'power off'"):
        bmc.power_on()


def test_an_error_that_the_account_may_not_read_is_no_failed_wake(ironic):
    bmc = IronicBmc(node=UUID, address=ironic.url)
    ironic.node["last_error"] = REDACTED
    bmc.power_on()
    ironic.node["last_error"] = "Failed to change power state to 'power on'"
    with pytest.raises(BmcError, match="could not switch it on"):
        bmc.power_on()
