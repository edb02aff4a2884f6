"""Carrying out `host sleep`. An order skips the planner, but no safety check."""

from dataclasses import replace

from nova_green.controller.sleep.state_machine import SleepStateMachine
from nova_green.controller.state.host_status import HostStatus, Role
from nova_green.controller.state.store import LeaderStore
from nova_green.core.records import Action, Event, HostRecord, Phase

TRIAL = "a trial, to prove that it wakes"


def carry_out_sleep_order(
    store: LeaderStore,
    state_machine: SleepStateMachine,
    statuses: HostStatus,
    record: HostRecord,
    saving_w: float,
) -> None:
    """The order stays through a trial or a wake that is under way, and is carried out after it."""
    is_proven = record.wake_s is not None
    done = replace(record, order="", order_reason="")
    if record.phase in (Phase.DISABLING, Phase.STOPPING, Phase.ASLEEP):
        if is_proven:
            store.save(replace(done, asleep_by_order=True))
    elif record.phase != Phase.AWAKE:
        return
    elif refusal := _why_not(statuses, record.host):
        store.save(done, Action(statuses.now_s, record.host, Event.CANCEL, f"it cannot sleep: {refusal}"))
    elif is_proven:
        state_machine.begin_sleep(replace(done, asleep_by_order=True), record.order_reason, saving_w)
    else:
        state_machine.begin_sleep(record, TRIAL, 0.0)


def _why_not(statuses: HostStatus, host: str) -> str:
    if not statuses.acting:
        return "the controller only advises"
    if host not in statuses.snapshot.providers or statuses.role(host) != Role.AWAKE:
        return "it is not in service"
    if statuses.is_occupied(host):
        return "it has servers"
    return "; ".join(statuses.sleep_blockers(host))
