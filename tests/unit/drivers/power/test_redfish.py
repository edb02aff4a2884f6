"""The Redfish driver against a server with sessions, faults and each vendor's documents."""

import copy
import json
import logging
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nova_green.drivers.power import BmcError
from tests.support.data import public_file
from tests.support.redfish_server import CHASSIS, ROOT, SESSIONS, SYSTEM, Server, ref
from tests.support.redfish_vendors import VENDORS
from tests.support.waiting import eventually


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize(
    ("vendor", "power_w", "inlet_c", "supplies_w"),
    [
        ("dell_a", 614, 25, 612.5),
        ("dell_b", 252, 20, 252),
        ("hpe", 531, 20, None),
        ("lenovo", 708, 19, 706),
        ("supermicro", 2161, 21, 2164),
        ("dmtf_mockup", 344, 25, None),
    ],
)
def test_captures_of_real_bmcs(server, bmc, vendor, power_w, inlet_c, supplies_w, linked):
    pages = {
        file.stem: json.loads(file.read_text()) for file in public_file(f"bmc/redfish/{vendor}").iterdir()
    }
    server.pages |= {page["@odata.id"].rstrip("/"): page for page in pages.values()}
    (system,) = pages["Chassis"]["Links"]["ComputerSystems"]
    server.pages |= {f"{ROOT}/Systems": {"Members": [system]}, system["@odata.id"]: server.system}
    if linked:
        server.system["Links"] = {"Chassis": [ref(pages["Chassis"]["@odata.id"])]}
    assert bmc.read_sensors() == (power_w, inlet_c, "")
    del pages["Power"]["PowerControl"]
    pages.get("EnvironmentMetrics", {}).clear()
    assert bmc.read_sensors().power_w == supplies_w


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize(
    ("vendor", "power_w", "inlet_c", "supplies_w"),
    [
        ("dell", 410, 22, 407.5),
        ("dell_with_environment_metrics", 300, 18, 299),
        ("dell_idrac7", 154, 23, None),
        ("hpe", 365, 21, None),
        ("lenovo", 520, 17, 514),
        ("supermicro", 1500, 24, 1506),
        ("dmtf", 280, 26, None),
    ],
)
def test_each_vendors_quirks(server, bmc, vendor, power_w, inlet_c, supplies_w, linked):
    resources = copy.deepcopy(VENDORS[vendor])
    server.show(**resources)
    server.pages[CHASSIS]["Links"] = {"ComputerSystems": [ref(SYSTEM)]}
    # A drive enclosure is a chassis too, and has sensors of its own.
    server.pages |= {"/enclosure": {"Power": ref("/enclosure/power")}, "/enclosure/power": control(35)}
    both = [ref("/enclosure"), ref(CHASSIS)]
    server.pages[f"{ROOT}/Chassis"] = {"Members": both}
    server.system["Links"] = {"Chassis": both} if linked else {}
    assert bmc.read_sensors() == (power_w, inlet_c, "")
    del resources["Power"]["PowerControl"]
    resources.get("EnvironmentMetrics", {}).clear()
    assert bmc.read_sensors().power_w == supplies_w


def test_lenovos_parts_do_not_stand_in_for_the_server(server, bmc):
    server.show(**(resources := copy.deepcopy(VENDORS["lenovo"])))
    del resources["Power"]["PowerControl"][0]
    assert bmc.read_sensors().power_w == 510  # from EnvironmentMetrics


@pytest.mark.parametrize("vendor", VENDORS)
def test_no_other_temperature_stands_in_for_the_inlet(server, bmc, vendor):
    server.show(**(resources := copy.deepcopy(VENDORS[vendor])))
    del resources["Thermal"]["Temperatures"][-1]
    assert bmc.read_sensors()[1:] == (None, "the BMC shows no inlet temperature")


def supplies(*inputs_w):
    return {"PowerSupplies": [{"PowerInputWatts": w, "PowerCapacityWatts": 750} for w in inputs_w]}


def control(power_w, context=None):
    return {"PowerControl": [{"PowerConsumedWatts": power_w, "PhysicalContext": context}]}


@pytest.mark.parametrize(
    ("resources", "power_w"),
    [
        ({"Power": control(180) | supplies(900)}, 180),
        ({"Power": control(None) | supplies(90, 80, 0)}, 170),
        ({"Power": control(0), "EnvironmentMetrics": {"PowerWatts": {"Reading": 140}}}, 140),
        (
            {"Power": {"Oem": {"ts_fujitsu": {"ChassisPowerConsumption": {"CurrentPowerConsumptionW": 95}}}}},
            95,
        ),
        ({"Power": {"PowerControl": [], "Oem": {"Public": {"TotalPower": 310}}}}, 310),
        *[({"Power": control(bad)}, None) for bad in (0, -1, 1e9, "n/a", True, float("nan"))],
        *[
            ({"Power": page}, None)
            for page in (supplies(900), supplies(90, None), control(40, "CPU"), [], None)
        ],
        ({}, None),
    ],
)
def test_watts(server, bmc, resources, power_w):
    server.show(**resources)
    problem = "" if power_w else "the BMC shows no watts; "
    assert bmc.read_sensors() == (power_w, None, problem + "the BMC shows no inlet temperature")


def test_inlets_and_a_chassis_of_several_servers(server, bmc):
    readings = {"GPU Inlet Temp": 35, "15-Board Inlet": 30, "PSU1 Inlet": 33, "Inlet_Temp": 21}
    thermal = {"Temperatures": [{"Name": name, "ReadingCelsius": c} for name, c in readings.items()]}
    server.show(Power=control(900), Thermal=thermal, ThermalSubsystem={"ThermalMetrics": ref("/metrics")})
    server.pages[CHASSIS]["Links"] = {"ComputerSystems": [ref(SYSTEM), ref(f"{ROOT}/Systems/2")]}
    assert bmc.read_sensors() == (None, 21, "the chassis's watts cover several servers")
    thermal["Temperatures"][-1]["ReadingCelsius"] = 0
    assert "/metrics with HTTP 404" in bmc.read_sensors().problem
    server.pages["/metrics"] = {"TemperatureSummaryCelsius": {"Intake": {"Reading": 24.5}}}
    assert bmc.read_sensors().inlet_c == 24.5


def test_one_session_is_reused_renewed_and_never_leaked(server, bmc, caplog):
    caplog.set_level(logging.DEBUG)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: bmc.is_on(), range(12)))
    assert server.logins == 1
    server.sessions.clear()
    bmc.shut_down()
    assert (server.logins, server.resets) == (2, ["GracefulShutdown"])
    server.faults[SYSTEM] = 503
    for _ in range(3):
        with pytest.raises(BmcError, match="HTTP 503"):
            bmc.is_on()
        assert not server.sessions
    server.faults.clear()
    assert bmc.is_on()
    bmc.close()
    assert not server.sessions
    assert "secret" not in caplog.text and "token-" not in caplog.text


@pytest.mark.parametrize("status", [401, 405, 503, None])
def test_basic_authentication_stands_in_for_sessions(server, bmc, status, caplog):
    caplog.set_level(logging.DEBUG)
    server.faults[SESSIONS], server.honours_tokens = status, False
    assert bmc.is_on() and bmc.is_on()
    assert (server.sessions, server.logins) == (set(), 0 if status else 1)
    assert "secret" not in caplog.text


def test_a_hung_reading_ends_and_holds_up_no_switch(server, bmc, connect):
    asked, release = threading.Event(), threading.Event()
    server.show(Power={})
    server.faults[f"{CHASSIS}/Power"] = lambda: (asked.set(), release.wait(60), (200, control(99), {}))[-1]
    server.system["PowerState"] = "Off"
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(bmc.read_sensors)
        eventually(asked.is_set)
        bmc.power_on()
        with pytest.raises(BmcError, match=r"in time|took over"):
            connect("redfish", server.url, timeout_s=0.4).read_sensors()
        assert (server.resets, reading.done()) == (["On"], False)
        release.set()
    assert reading.result().power_w == 99


def test_a_shutdown_is_never_hard_repeated_or_guessed(server, bmc):
    action = server.system["Actions"]["#ComputerSystem.Reset"]
    action["ResetType@Redfish.AllowableValues"] = ["On", "ForceOff"]
    with pytest.raises(BmcError, match="does not offer"):
        bmc.shut_down()
    action["ResetType@Redfish.AllowableValues"].append("PushPowerButton")
    for server.system["PowerState"] in ("On", "PoweringOff", "Off"):
        bmc.shut_down()
    assert server.resets == ["PushPowerButton"]
    server.system["PowerState"], attempts = "On", []
    server.faults["/reset"] = lambda: attempts.append(1) or (500, ["not Redfish"], {})
    with pytest.raises(BmcError, match="HTTP 500"):
        bmc.shut_down()
    assert len(attempts) == 1
    server.system["PowerState"] = None
    with pytest.raises(BmcError, match="does not know"):
        bmc.is_on()


def test_several_systems_need_an_id(server, bmc, connect):
    server.pages[f"{ROOT}/Systems"]["Members"].append(ref(f"{ROOT}/Systems/2/"))
    server.pages[f"{ROOT}/Systems/2"] = {"UUID": None, "SerialNumber": "B", "SKU": "TAG"}
    with pytest.raises(BmcError, match="set system_id to one of: 1, 2"):
        bmc.shut_down()
    assert connect("redfish", server.url, system_id="2").identity() == ((), ("B", "TAG"))


def test_a_redirect_stays_on_the_bmc(server, bmc):
    server.faults[SYSTEM] = lambda: (308, {}, {"Location": f"https://127.0.0.1:{server.server_port}/moved"})
    server.pages["/moved"] = {"PowerState": "Off"}
    assert not bmc.is_on()


def test_certificates_are_verified(connect, tmp_path):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem"
    )
    names = ["-subj", "/CN=bmc", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with Server() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        with pytest.raises(BmcError, match="ca_file"):
            connect("redfish", address).is_on()
        assert server.logins == 0
        assert connect("redfish", address, ca_file="ca.pem").is_on()
        assert connect("redfish", address, verify_tls=False).is_on()
        server.shutdown()
