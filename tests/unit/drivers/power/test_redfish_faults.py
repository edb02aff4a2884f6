"""Lost logins, wrong passwords, and answers that do not end."""

import gzip
import itertools
import time

import pytest

from nova_green.drivers.power import BmcError, password, redfish_http
from tests.support.redfish_server import ROOT, SESSIONS, SYSTEM, ref

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
LOGIN_PAGE = [OK, b"Content-Type: text/html\r\n\r\n<html>Log in</html>"]
REFUSALS = {
    **{f"HTTP {status}": (status, {"error": "log in"}, {}) for status in (400, 401, 403, 404, 440, 500, 503)},
    "an error with status 200": (200, {"error": {"code": "NoValidSession"}}, {}),
    "a login page": LOGIN_PAGE,
    "a redirect to a login page": (302, {}, {"Location": "/login.html"}),
    "a redirect to itself": (307, {}, {"Location": SYSTEM}),
    "a redirect that is no URL": (302, {}, {"Location": "http://["}),
    "no last chunk": [b"HTTP/1.1 401 No\r\n", CHUNKED],
    "no HTTP": [b"log in\r\n"],
    "a closed connection": [],
}
ONLY_OF_GET = {"another document": (200, {"status": 7}, {}), "a broken chunk": [OK, CHUNKED, b"zz\r\n"]}


@pytest.fixture
def server(server):
    server.system["PowerState"] = "Off"
    server.faults["/login.html"] = lambda: LOGIN_PAGE
    return server


@pytest.mark.parametrize("wording", REFUSALS | ONLY_OF_GET)
def test_a_lost_session_is_replaced_within_the_call(server, bmc, wording):
    server.refusal, server.honours_basic = (REFUSALS | ONLY_OF_GET)[wording], False
    for _ in range(4):
        server.sessions.clear()
        bmc.power_on()
    assert (server.resets, server.logins, len(server.sessions)) == (["On"] * 4, 4, 1)


@pytest.mark.parametrize("wording", REFUSALS)
def test_a_session_may_be_lost_just_before_the_power_on(server, bmc, wording):
    def last_answer():
        server.sessions.clear()
        del server.faults[SYSTEM]
        return 200, server.system, {}

    server.refusal, server.faults[SYSTEM] = REFUSALS[wording], last_answer
    bmc.power_on()
    assert (server.resets, server.logins) == (["On"], 2)


@pytest.mark.parametrize("wording", ["HTTP 403", "a redirect to a login page", "a closed connection"])
def test_tokens_that_are_never_honoured_are_given_back(server, bmc, wording):
    server.refusal, server.honours_tokens = REFUSALS[wording], False
    for _ in range(3):
        bmc.power_on()
    assert (len(server.resets), server.logins, server.sessions) == (3, 1, set())


@pytest.mark.parametrize("fault", [503, list])
def test_sessions_that_cannot_be_closed_do_not_pile_up(server, bmc, fault):
    bmc.is_on()
    server.faults = dict.fromkeys([SYSTEM, *(f"{SESSIONS}/{n}" for n in range(20))], fault)
    for _ in range(6):
        with pytest.raises(BmcError):
            bmc.is_on()
    assert server.logins == 2
    server.faults.clear()
    bmc.power_on()
    bmc.close()
    assert (server.resets, server.sessions) == (["On"], set())


def test_a_busy_bmc_without_basic_authentication_is_not_taken_for_a_wrong_password(server, bmc):
    server.honours_basic = False
    bmc.is_on()
    for path in (SYSTEM, SESSIONS):
        server.faults = {path: 503}
        server.sessions.clear()
        with pytest.raises(BmcError):
            bmc.is_on()
        server.faults.clear()
        assert not bmc.is_on()


def test_a_login_counts_even_if_its_body_is_broken(server, bmc):
    server.sessions.add("token-9")
    headers = f"HTTP/1.1 201 Created\r\nX-Auth-Token: token-9\r\nLocation: {SESSIONS}/9\r\n"
    server.faults[SESSIONS], server.honours_basic = lambda: [headers.encode(), CHUNKED], False
    assert not bmc.is_on()
    bmc.close()
    assert not server.sessions


def test_a_wrong_password_is_not_sent_again_until_it_changes_or_a_pause_ends(server, bmc, monkeypatch):
    def all_fail(*calls):
        for call in calls * 5:
            with pytest.raises(BmcError, match="password"):
                call()

    bmc.is_on()
    server.password = "new"
    server.sessions.clear()
    all_fail(bmc.power_on, bmc.read_sensors)
    assert server.wrong_passwords == 2
    monkeypatch.setenv("BMC_PASSWORD_0", "new")
    bmc.power_on()

    server.password = "newer"
    server.sessions.clear()
    all_fail(bmc.power_on)
    server.password = "new"
    monkeypatch.setattr(password, "SWITCH_PAUSE_S", 0)
    all_fail(bmc.read_sensors)  # whose pause is longer
    bmc.power_on()
    assert (server.wrong_passwords, server.resets) == (4, ["On", "On"])


def dripping(start, piece):
    yield start
    while True:
        time.sleep(0.02)
        yield piece


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        (OK, b"x"),
        (OK + b"\r\n", b" "),
        (OK + CHUNKED, b"1\r\n \r\n"),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
    ],
)
def test_an_answer_that_drips_ends(server, connect, start, piece):
    server.faults[SYSTEM] = lambda: dripping(start, piece)
    with pytest.raises(BmcError, match=r"in time|took over"):
        connect("redfish", server.url, timeout_s=0.3).is_on()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda: itertools.chain([OK, b"\r\n"], itertools.repeat(b" " * 2**16)), "larger than the limit"),
        (lambda: itertools.chain([b"HTTP/1.1 500 No\r\n\r\n"], itertools.repeat(b" " * 2**16)), "HTTP 500"),
        (lambda: [OK, b"Content-Encoding: gzip\r\n\r\n", gzip.compress(b" " * 2**22)], "larger than"),
        (lambda: [OK, b"\r\n", b"[" * 100_000], "not what Redfish defines"),
    ],
)
def test_an_answer_that_is_too_large_is_refused(server, bmc, answer, cause):
    server.faults[SYSTEM] = answer
    with pytest.raises(BmcError, match=cause):
        bmc.is_on()


def test_a_compressed_answer_is_read(server, bmc):
    server.faults[SYSTEM] = lambda: [
        OK,
        b"Content-Encoding: gzip\r\n\r\n",
        gzip.compress(b'{"PowerState": "On"}'),
    ]
    assert bmc.is_on()


def test_a_list_of_systems_has_pages_but_not_without_end(server, connect):
    systems, second = server.pages[f"{ROOT}/Systems"], f"{ROOT}/Systems?$skip=1"
    systems["Members@odata.nextLink"] = second
    server.pages |= {second: {"Members": [ref("/2")]}, "/2": {"PowerState": "On"}}
    assert connect("redfish", server.url, system_id="2").is_on()
    server.pages[second]["Members@odata.nextLink"] = second
    with pytest.raises(BmcError, match="more than 20 pages"):
        connect("redfish", server.url).is_on()


def test_long_texts_are_not_kept(server, bmc):
    server.system |= {"UUID": "u" * 10_000, "SerialNumber": "S-1"}
    assert bmc.identity() == ((), ("S-1",))
    server.system["Actions"]["#ComputerSystem.Reset"]["target"] = "/" * (redfish_http.MAX_LINK_CHARACTERS + 1)
    with pytest.raises(BmcError, match="does not offer"):
        bmc.power_on()
