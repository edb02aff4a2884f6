import shutil
import sys
import threading
import uuid

import pytest

from nova_green.drivers.power.inventory import load_inventory
from tests.support.redfish_server import Server


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def connect(tmp_path, monkeypatch):
    """Builds a driver as an operator would, from an inventory."""
    made = []

    def connect(driver, address, password="secret", **keys):
        monkeypatch.setenv(variable := f"BMC_PASSWORD_{len(made)}", password)
        keys |= {"driver": driver, "address": address, "username": "admin", "password_env": variable}
        lines = [
            f"{key} = {str(value).lower() if isinstance(value, bool) else repr(value)}"
            for key, value in keys.items()
        ]
        (tmp_path / "inventory.toml").write_text("\n".join(["version = 1", "[hosts.cn1]", *lines]))
        made.append(load_inventory(tmp_path / "inventory.toml")["cn1"])
        return made[-1]

    yield connect
    for bmc in made:
        bmc.close()


@pytest.fixture
def simulate():
    """Starts one of the test cloud's BMCs, on a machine whose compute process only sleeps."""
    pytest.importorskip("bcrypt")
    from tests.cloud.harness import bmc
    from tests.cloud.harness.machine import Machine
    from tests.cloud.harness.site import Site

    site = Site()

    def simulate(protocol, name="cn1"):
        if protocol == "redfish":
            pytest.importorskip("sushy_tools")
        elif not shutil.which("ipmi_sim"):
            pytest.skip("ipmi_sim is not installed")
        machine = Machine(site.state, name)
        site.write(f"hosts/{name}/dmi/product_uuid", str(uuid.uuid4()))
        site.write(f"hosts/{name}/dmi/product_serial", f"SN-{name}")
        site.write(f"hosts/{name}/power.log", "")
        for key, value in {"model": {"sleep_w": 8}, "guests": [], "power_w": 240, "inlet_c": 23}.items():
            machine.write(key, value)
        site.service(name, sys.executable, "-S", "-c", "import time; time.sleep(300)", ready=bool)
        machine.bmc = getattr(bmc, f"{protocol}_bmc")(site, machine)
        machine.bmc.service.start()
        return machine

    yield simulate
    site.close()


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def bmc(server, connect):
    return connect("redfish", server.url)
