"""The steps in their order, and which one is next."""

import enum
from collections.abc import Callable, Mapping
from typing import NamedTuple

from nova_green.ladder import acting, controller, scheduler
from nova_green.ladder.changes import Changes
from nova_green.ladder.facts import Facts


class State(enum.StrEnum):
    DONE = "done"
    TO_DO = "to do"
    UNKNOWN = "unknown"


class Step(NamedTuple):
    title: str
    is_done: Callable[[Facts], bool | None]
    changes: Callable[[Facts], Changes]
    shown_by: str  # what would tell whether it is done


_SCHEDULER, _FILES, _API = "--nova-conf", "--green-conf", "an admin's login and nova-green-api"

STEPS = {
    "shadow": Step("Load the weigher in shadow mode", scheduler.is_loaded, scheduler.shadow, _SCHEDULER),
    "controller": Step(
        "Run the controller and the API",
        controller.is_running,
        controller.start,
        f"an admin's login or {_FILES}",
    ),
    "measure": Step("Measure the hosts' load and power", controller.is_measuring, controller.measure, _API),
    "weigher": Step("Let the weigher place servers", scheduler.is_on, scheduler.turn_on, _SCHEDULER),
    "scheduler": Step("Run nova-green-scheduler", scheduler.is_holding, scheduler.hold_requests, _API),
    "inventory": Step("List the BMCs", acting.has_inventory, acting.list_bmcs, _FILES),
    "aggregate": Step(
        "Choose the hosts that may sleep", acting.has_managed_hosts, acting.manage_hosts, "an admin's login"
    ),
    "sleep": Step("Let empty hosts sleep", acting.is_sleeping, acting.let_hosts_sleep, _FILES),
    "consolidation": Step(
        "Let consolidation move servers", acting.is_consolidating, acting.consolidate, _FILES
    ),
    "rates": Step("Set the price and the carbon of energy", acting.has_rates, acting.set_rates, _API),
}
# The weigher also runs alone, so the later steps prove nothing about this one.
NEVER_ASSUMED = ("controller",)
# These can be taken at any time, and so prove nothing about the earlier steps.
PROVE_NOTHING = ("aggregate", "rates")


def states_of(facts: Facts) -> dict[str, State]:
    by_answer = {True: State.DONE, False: State.TO_DO, None: State.UNKNOWN}
    return {name: by_answer[step.is_done(facts)] for name, step in STEPS.items()}


def next_step(states: Mapping[str, State]) -> str | None:
    """The first that is not done. One that cannot be checked is passed over if a later one is done."""
    names = list(states)
    for index, name in enumerate(names):
        later = [one for one in names[index + 1 :] if states[one] == State.DONE and one not in PROVE_NOTHING]
        is_assumed = states[name] == State.UNKNOWN and later and name not in NEVER_ASSUMED
        if states[name] != State.DONE and not is_assumed:
            return name
    return None
