"""The drivers against OpenIPMI's ipmi_sim and sushy-tools."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nova_green.core.sleep.bmc_identity import mismatch
from nova_green.drivers.power import BmcError, ipmi, ipmi_session
from tests.cloud.harness.site import listening
from tests.support.waiting import eventually


@pytest.fixture
def driver(connect):
    def driver(machine, **keys):
        return connect(machine.bmc.protocol, machine.bmc.url, **{"password": machine.bmc.password} | keys)

    return driver


@pytest.mark.parametrize("protocol", ["ipmi", "redfish"])
def test_switching_identity_sensors_and_outages(simulate, driver, protocol):
    machine = simulate(protocol)
    bmc = driver(machine)
    assert mismatch(machine.dmi("product_uuid"), None, *bmc.identity()) == ""
    eventually(lambda: bmc.read_sensors() == (240, 23, ""))
    assert not bmc.is_on()
    bmc.shut_down()
    bmc.power_on()
    eventually(bmc.is_on)
    bmc.power_on()
    assert driver(machine).is_on()  # a second login beside the first
    bmc.shut_down()
    eventually(lambda: not bmc.is_on())
    assert [record["action"] for record in machine.power_log()] == ["on", "soft"]

    machine.write("power_w", 0)
    eventually(lambda: bmc.read_sensors().power_w is None)
    assert "watts" in bmc.read_sensors().problem

    with pytest.raises(BmcError, match="password") as caught:
        driver(machine, password="hunter2").is_on()
    assert "hunter2" not in str(caught.value)

    bmc = driver(machine, timeout_s=3)
    assert not bmc.is_on()
    with machine.bmc.service.killed():
        eventually(lambda: not listening(machine.bmc.port))
    assert not bmc.is_on()  # at the first call, though the session is forgotten
    with machine.bmc.service.frozen(), pytest.raises(BmcError):
        bmc.is_on()
    assert not bmc.is_on()
    with machine.bmc.service.killed(), pytest.raises(BmcError):
        bmc.read_sensors()
    assert not bmc.is_on()


def test_silent_ipmi_bmcs_delay_no_other(simulate, driver, connect, monkeypatch):
    monkeypatch.setattr(ipmi_session, "ANSWER_WAIT_S", 200)
    live, hung = simulate("ipmi"), simulate("ipmi", "cn2")
    logged_in, new = driver(hung, timeout_s=600), driver(hung, timeout_s=600)
    logged_in.is_on()
    with ThreadPoolExecutor() as pool:
        with hung.bmc.service.frozen():
            waiting = [pool.submit(bmc.is_on) for bmc in (logged_in, new)]
            for _ in range(5):
                assert driver(live).identity().uuids == (live.dmi("product_uuid"),)
            assert not any(call.done() for call in waiting)
        assert [call.result() for call in waiting] == [False, False]


def test_threads_share_one_ipmi_login_until_it_is_closed(simulate, driver, monkeypatch):
    bmc, logins = driver(simulate("ipmi")), []
    log_in = ipmi_session.Login._log_in
    monkeypatch.setattr(ipmi_session.Login, "_log_in", lambda *args: logins.append(1) or log_in(*args))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: bmc.identity(), range(40)))) == len(logins) == 1
    for _ in range(80):  # more than the simulator has slots
        bmc.close()
        bmc.identity()
    assert len(logins) == 81


def test_a_lost_ipmi_packet_is_sent_again(simulate, connect, monkeypatch):
    monkeypatch.setattr(ipmi_session, "RESEND_S", 0.1)
    machine = simulate("ipmi")
    with socket.socket(type=socket.SOCK_DGRAM) as relay:
        relay.bind(("127.0.0.1", 0))
        relay.settimeout(1)

        def lose_every_other_request():
            target, client, lose = ("127.0.0.1", machine.bmc.port), None, False
            while True:
                try:
                    packet, sender = relay.recvfrom(3000)
                except OSError:
                    return
                if sender == target:
                    relay.sendto(packet, client)
                elif not (lose := not lose):
                    client = sender
                    relay.sendto(packet, target)

        threading.Thread(target=lose_every_other_request, daemon=True).start()
        bmc = connect("ipmi", f"127.0.0.1:{relay.getsockname()[1]}", machine.bmc.password)
        assert bmc.identity().uuids == (machine.dmi("product_uuid"),)


@pytest.mark.parametrize(
    ("dcmi_w", "state", "keys", "power_w"),
    [
        (319, 0x40, {}, 319),
        (0, 0x40, {}, 240),
        (319, 0, {}, 240),
        (319, 0, {"ipmi_trust_deactivated": True}, 319),
        (319, 0x40, {"ipmi_sensors": ["Pwr Consumption"]}, 240),
    ],
)
def test_dcmi_comes_before_sensors_if_it_is_sound(
    simulate, driver, monkeypatch, dcmi_w, state, keys, power_w
):
    request = ipmi_session.Login.request

    def with_dcmi(login, deadline, *command):  # which ipmi_sim lacks
        if command[:3] == ipmi.DCMI_POWER:
            return {"code": 0, "data": b"\xdc" + dcmi_w.to_bytes(2, "little") + bytes(14) + bytes([state])}
        return request(login, deadline, *command)

    monkeypatch.setattr(ipmi_session.Login, "request", with_dcmi)
    bmc = driver(simulate("ipmi"), **keys)
    eventually(lambda: bmc.read_sensors().inlet_c)
    assert bmc.read_sensors() == (power_w, 23, "")
