"""The checks of the soak test can fail, and excuse only what a fault explains."""

import time

import pytest

from tests.soak import rules
from tests.soak.records import Fault, Part, Server, Tally, Work

NO_HOST = "No valid host was found. "
NO_CONTROLLER = (
    f"{NO_HOST}nova-green: The hosts that could serve this request are asleep, and cannot be woken now."
)
NO_WAKE = f"{NO_HOST}nova-green: The hosts that could take it are asleep, and cannot be woken now."
CAP = f"{NO_HOST}nova-green: It needs a host that is asleep, and too many requests are waiting already."


def switched(action, guests=(), was_on=None, time_s=100):
    was_on = action != "on" if was_on is None else was_on
    return {"action": action, "guests": list(guests), "was_on": was_on, "time_s": time_s}


@pytest.mark.parametrize(
    ("log", "is_managed", "faults", "expected"),
    [
        ([switched("soft"), switched("on"), switched("on", ["g"], was_on=True)], True, [], None),
        ([switched("soft", ["g"])], True, [], "lost power"),
        ([switched("soft"), switched("on", ["g"])], True, [], "lost power"),
        ([switched("off")], True, [], "hard"),
        ([switched("on")], False, [], "not managed"),
        ([switched("on")], True, [Fault(Part.OPERATOR, 50, 150, "a")], "operator"),
        ([switched("on")], True, [Fault(Part.OPERATOR, 50, 150, "b")], None),
        ([switched("on")], True, [Fault(Part.OPERATOR, 10, 90, "a")], None),
    ],
)
def test_a_power_log_is_judged(log, is_managed, faults, expected):
    found = list(rules.power_failures("a", log, is_managed, faults))
    assert [expected in text for text in found] == ([True] if expected else [])


@pytest.mark.parametrize(
    ("message", "fault", "is_failure"),
    [
        ("MessagingTimeout", Fault(Part.SCHEDULER, 1005, 1020), False),
        ("MessagingTimeout", Fault(Part.SCHEDULER, 1011, 1020), True),
        ("MessagingTimeout", Fault(Part.SCHEDULER, 900, 950), True),
        ("MessagingTimeout", Fault(Part.CONTROLLER, 990, 1020), True),
        ("", Fault(Part.COMPUTE, 1005, 1020, "a"), False),
        ("", Fault(Part.COMPUTE, 1005, 1020, "b"), True),
        (NO_HOST, Fault(Part.BROKER, 990, 1020), False),
        (NO_HOST, Fault(Part.COMPUTE, 990, 1020, "a"), True),
        (NO_HOST, Fault(Part.CONTROLLER, 990, 1020), True),
        (NO_CONTROLLER, Fault(Part.CONTROLLER, 990), False),
        (NO_CONTROLLER, Fault(Part.DATABASE, 990), True),
        (NO_CONTROLLER, Fault(Part.DISK, 990), True),
        (NO_CONTROLLER, Fault(Part.SCHEDULER, 990), True),
        (NO_WAKE, Fault(Part.CONTROLLER, 990), True),
        (CAP, Fault(Part.API, 0, 1), False),
    ],
)
def test_an_error_is_excused_only_by_a_fault_that_explains_it(message, fault, is_failure):
    assert rules.class_error(message, Work("boot", 1000, 1010, {"a"}), [fault]).is_failure == is_failure


def one_server(**fields):
    usual = {"status": "ACTIVE", "host": "a", "has_run": True}
    return {"s": Server("s", 4, Work("boot", 0, 10, {"a"}), **usual | fields)}


MOVES = {"m": Work("move", 100, 110, {"a", "b"})}
HELD = {("s", "a"): 4}


@pytest.mark.parametrize(
    ("fields", "guests", "allocations", "expected"),
    [
        ({}, {"a": ["s"]}, HELD, []),
        ({}, {"b": ["s"]}, HELD, ["server not on its hypervisor", "stray guest"]),
        ({}, {"a": ["s"]}, {}, ["server without its allocation"]),
        ({}, {"a": ["s"]}, HELD | {("x", "a"): 5}, ["leaked allocation", "overfilled host"]),
        ({"moves": MOVES}, {"a": ["s"]}, HELD | {("m", "b"): 4}, ["leaked allocation"]),
        ({"moves": MOVES, "busy_since_s": 100}, {"a": ["s"]}, {("s", "b"): 4, ("m", "a"): 4}, []),
        ({"is_listed": False}, {}, {}, ["server lost"]),
        ({"is_listed": False, "is_job": True}, {}, {}, ["server lost"]),
        ({"is_listed": False, "ending": Work("delete", 50)}, {}, HELD, ["leaked allocation"]),
    ],
)
def test_nova_placement_and_the_hypervisors_are_compared(fields, guests, allocations, expected):
    found = rules.mismatches(one_server(**fields), guests, allocations, {"a": 8, "b": 8})
    assert [one.what for one in found] == expected


def test_a_broken_move_excuses_a_leak_but_not_a_lost_server():
    servers, faults = one_server(moves=MOVES), [Fault(Part.COMPUTE, 105, 120, "b")]
    leak = rules.Mismatch("leaked allocation", "s")
    assert not rules.class_mismatch(leak, servers, faults).is_failure
    assert rules.class_mismatch(leak, one_server(), faults).is_failure
    assert rules.class_mismatch(rules.Mismatch("server lost", "s"), servers, faults).is_failure


def test_only_a_mismatch_that_lasts_is_told_and_only_once():
    lasting = rules.Lasting()
    looks = [["a", "b"], ["a"], ["a", "b"], ["a", "b"], ["a", "b"]]
    assert [lasting.update(found, 50 * n) for n, found in enumerate(looks)] == [[], [], [], ["a"], []]
    assert list(lasting.pending) == ["b"]


@pytest.mark.parametrize(
    ("logger", "error", "part", "is_failure"),
    [
        ("nova.compute.manager", "oslo_messaging.exceptions.MessagingTimeout", Part.BROKER, False),
        ("nova.compute.manager", "oslo_messaging.exceptions.MessagingTimeout", Part.DISK, True),
        ("nova.compute.manager", "KeyError: 'a'", Part.BROKER, True),
        ("nova_green.compute", "oslo_messaging.exceptions.MessagingTimeout", Part.BROKER, True),
    ],
)
def test_a_traceback_is_expected_only_from_nova_without_its_broker(logger, error, part, is_failure):
    time_s = 1_800_000_000
    line = f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(time_s))}.123 42 ERROR {logger} {error}"
    assert rules.class_traceback(line, [Fault(part, time_s - 5, time_s + 5)]).is_failure == is_failure


def test_a_failed_call_is_counted_and_a_check_that_breaks_fails():
    tally = Tally()
    with tally.trying("boot"):
        raise TimeoutError
    assert (tally.counts, tally.failures) == ({"calls that failed: boot": 1}, [])
    with tally.checking("read"):
        raise OSError
    assert tally.failures == ["could not read: OSError()"]
