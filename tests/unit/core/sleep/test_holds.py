import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nova_green.core.sleep.holds import Candidate, HeldRequest, Shares, assign


def asleep(fits, most=99, names="abc"):
    return [Candidate(name, fits, most, True, False) for name in names]


def hosts_of(requests, **options):
    return [{part.candidate.host: part.servers for part in parts} for parts in assign(requests, **options)]


def test_requests_share_a_host_until_it_is_full_and_the_last_finds_none():
    requests = [HeldRequest(1, asleep(2, names="ab"))] * 5
    assert hosts_of(requests) == [{"a": 1}, {"a": 1}, {"b": 1}, {"b": 1}, {}]


def test_awake_hosts_come_first_and_then_those_that_are_waking():
    candidates = [*asleep(4), Candidate("on", 3, 99, False, True)]
    assert hosts_of([HeldRequest(6, candidates)], waking={"c"}) == [{"on": 3, "c": 3}]


def test_a_request_that_cannot_be_served_whole_takes_nothing_from_later_ones():
    assert hosts_of([HeldRequest(7, asleep(2)), HeldRequest(6, asleep(2))]) == [{}, dict.fromkeys("abc", 2)]


def test_anti_affinity_holds_across_requests_and_leaves_the_hosts_to_others():
    member = HeldRequest(1, asleep(8, most=1), "group")
    assert hosts_of([member, member, HeldRequest(1, asleep(8))]) == [{"a": 1}, {"b": 1}, {"a": 1}]


def test_affinity_takes_one_host_for_every_request_of_the_group():
    candidates = [*asleep(2, names="a"), *asleep(4, names="b")]
    first, later = HeldRequest(3, candidates, "group", True), HeldRequest(1, candidates, "group", True)
    assert hosts_of([first, later, later]) == [{"b": 3}, {"b": 1}, {}]


def test_a_request_keeps_its_hosts_unless_one_is_a_last_resort():
    request = HeldRequest(1, asleep(1))
    assert Shares().find(request, waking={"a"}, own={"c"})[0].candidate.host == "c"
    assert Shares().find(request, own={"a"}, last_resort={"a"})[0].candidate.host == "b"
    assert Shares().find(request, last_resort=set("abc"))[0].candidate.host == "a"


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 32), st.integers(1, 64)), max_size=12))
def test_no_host_is_promised_more_than_it_has(asked):
    total = np.array([32, 64])
    requests = [HeldRequest(count, asleep(int((total // size).min()))) for count, *size in asked]
    used = {name: np.zeros(2) for name in "abc"}
    for (count, *size), parts in zip(asked, assign(requests), strict=True):
        assert sum(part.servers for part in parts) in (0, count)
        for candidate, servers in parts:
            used[candidate.host] += servers * np.array(size)
    assert all((one <= total).all() for one in used.values())
