"""Parts of nova-green-scheduler that need Nova's classes, but no cloud."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import nova.conf
import oslo_messaging
import pytest

from nova_green.scheduler import GreenWeigher, claims, explanation, fits, leader, recent, sender
from tests.support.host_states import MODELS, host_state, request_spec

CONTEXT = SimpleNamespace(global_id="req-1")


def summary(*traits, **capacities):
    return {
        "traits": traits,
        "resources": {name: {"capacity": n, "used": 0} for name, n in capacities.items()},
    }


def allocations(**providers):
    return {provider: {"resources": resources} for provider, resources in providers.items()}


def claim_overfilling(earlier, put_works=True, get=None):
    """Whether the claim on `new` and `disks` is kept, and the Placement client."""
    claim = allocations(new={"VCPU": 2}, disks={"DISK_GB": 5})
    summaries = {"new": summary(VCPU=8), "disks": summary(claims.SHARED_TRAIT, DISK_GB=99)}
    client = mock.Mock()
    client.get_allocation_candidates.return_value = [], summaries, "1.36"
    client.get.return_value.json.return_value = {"usages": {"VCPU": 10}}
    client.get.side_effect = get
    client.get_allocs_for_consumer.return_value = {"allocations": earlier | claim, "consumer_generation": 3}
    client.put_allocations.return_value = put_works
    placement = claims.CheckedPlacement(client, with_disabled_hosts=False)
    placement.get_allocation_candidates(CONTEXT, None)
    return placement.claim_resources(CONTEXT, "server", {"allocations": claim}), client


@pytest.mark.parametrize(
    ("on_old_host", "left"), [({"VCPU": 2}, {"old", "disks"}), ({"VCPU": 2, "DISK_GB": 5}, {"old"})]
)
def test_an_evacuated_server_keeps_shared_storage_only_if_it_had_it(on_old_host, left):
    is_kept, client = claim_overfilling(allocations(old=on_old_host))
    body = client.put_allocations.call_args.args[2]
    assert not is_kept and body["allocations"].keys() == left and body["consumer_generation"] == 3


def test_a_claim_that_cannot_be_given_up_is_used():
    assert claim_overfilling(allocations(old={"VCPU": 2}), put_works=False)[0]


def test_only_one_new_request_at_a_time_waits_for_a_silent_controller(monkeypatch):
    is_called, may_answer = threading.Event(), threading.Event()

    def slow_call(*arguments, **keywords):
        is_called.set()
        may_answer.wait(20)
        return {"status": "wait"}

    call = mock.Mock(side_effect=oslo_messaging.MessagingTimeout("no reply"))
    monkeypatch.setattr(leader, "_client", lambda: SimpleNamespace(call=call))
    monkeypatch.setattr(leader, "TURN_S", 0.01)
    client = leader.Leader()
    assert client.ask_first({}) is None
    call.side_effect = slow_call
    with ThreadPoolExecutor() as threads:
        first = threads.submit(client.ask_first, {})
        is_called.wait(20)
        assert client.ask_first({}) is None and call.call_count == 2
        may_answer.set()
    assert first.result() == client.ask_first({}) == {"status": "wait"}


def test_hosts_that_are_alike_are_tried_once_and_placement_counts_the_rest():
    states = [host_state(name) for name in "abc"]
    summaries = {state.host: summary(VCPU=100) for state in states} | {"c": summary(VCPU=6)}
    for state in states:
        state.allocation_candidates = [{"allocations": allocations(**{state.host: {"VCPU": 2}})}]
    host_manager = SimpleNamespace(get_filtered_hosts=lambda hosts, *_: hosts)
    counter = fits.FitCounter(host_manager, request_spec(2, requested_resources=[]), 1, summaries)
    assert [counter.count(state) for state in states] == [50, 50, 3]
    assert counter.rounds == fits.MIN_ROUNDS + 4


@pytest.fixture
def choose(monkeypatch):
    """The best host has space for two more servers. Each request runs on a thread of its own."""
    nova.conf.CONF([], default_config_files=[])
    monkeypatch.setattr(sender.SENDER, "add", lambda decision: None)
    monkeypatch.setattr(recent, "CLAIM_S", 60)
    monkeypatch.setattr(recent, "BUILD_S", 60)
    monkeypatch.setattr(recent, "threading", mock.Mock(Lock=threading.Lock, get_ident=object))
    nova.conf.CONF.set_override("policy", "efficient", "green")
    weigher = GreenWeigher()

    def choose(spec):
        states = [host_state("best", "r7425", used=MODELS["r7425"].vcpus - 8), host_state("other", "r820")]
        weights = weigher.weigh_objects([SimpleNamespace(obj=state, weight=0) for state in states], spec)
        return states[weights.index(1)]

    yield choose
    nova.conf.CONF.reset()


def test_simultaneous_requests_do_not_aim_at_the_same_last_place(choose):
    in_progress = [choose(request_spec(4)) for _ in range(4)]
    assert [state.host for state in in_progress] == ["best", "best", "other", "other"]


def test_requests_that_have_ended_and_dry_runs_change_no_choice(choose):
    dry_runs = [choose(explanation.clone_for_dry_run(request_spec(4))) for _ in range(3)]
    assert {state.host for state in dry_runs} == {"best"}
    for _ in range(4):
        assert choose(request_spec(4)).host == "best"
        gc.collect(1)  # the first use of an option leaves a cycle through the caller's frames
