"""`explain` for requests that were held or refused."""

import uuid

import pytest

from nova_green.core.records import Action, Decision, Event, Worker
from nova_green.db import actions, decisions

IDS = [str(uuid.UUID(int=number)) for number in range(1, 21)]
SERVER = IDS[-1]


@pytest.fixture
def explain(cli, database, now_s):
    def explain(*history, servers=(SERVER,), name=SERVER, operation="boot"):
        """Each entry has its second, and an event or the host that was chosen."""
        for number, (time_s, what) in enumerate(history):
            if isinstance(what, Event):
                reason = f"the {operation} of servers ({', '.join(servers)})"
                actions.add_actions(database, Action(now_s + time_s, None, what, reason))
            else:
                decision = Decision(f"d{number}", now_s + time_s, SERVER, what, what)
                decisions.save(database, Worker("s1", 1, 0), [decision])
        return cli("explain", name).out[::-1]

    return explain


def events(rows):
    return [row["event"] for row in rows]


@pytest.mark.parametrize("refusal", [Event.REQUEST_REFUSED, Event.NO_CAPACITY])
def test_the_last_server_of_a_large_refused_request_is_not_shown_as_chosen(explain, refusal):
    rows = explain((0, "a"), (90, refusal), servers=IDS)
    assert events(rows) == ["chosen, but then refused", refusal]
    assert (rows[1]["host"], rows[1]["detail"]) == (
        None,
        f"the boot of servers ({', '.join(IDS[:3])} and 17 more)",
    )
    assert events(explain(name="a")) == ["chosen, but then refused"]


@pytest.mark.parametrize("wait_s", [1, 200])
def test_only_the_decision_after_the_hold_stands(explain, wait_s):
    rows = explain((0, "a"), (0, Event.REQUEST_HELD), (wait_s, "b"), (wait_s, Event.REQUEST_SERVED))
    assert events(rows) == ["chosen, but then held", "request_held", "chosen", "request_served"]


def test_a_refused_resize_does_not_void_the_boot(explain):
    rows = explain((0, "a"), (600, Event.REQUEST_HELD), (650, Event.REQUEST_DELETED), operation="resize")
    assert events(rows) == ["chosen", "request_held", "request_deleted"]
    rows = explain((0, "a"), (900, "b"), (902, Event.NO_CAPACITY), operation="resize")
    assert events(rows)[-2:] == ["chosen, but then refused", "no_capacity"]
