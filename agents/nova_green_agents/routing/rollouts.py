"""An episode with the actors inside the compiled loop, and a record of some of their decisions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.arrays import Floats, Ints
from nova_green.core.jobs.routing import ROUTING_FEATURE_COUNT
from nova_green.core.placement.features import FEATURE_COUNT
from nova_green.core.site.thermal import SLOT_S
from nova_green_agents.routing.episodes import Episode
from nova_green_agents.routing.network import Actors
from nova_green_agents.scorer import Weights
from nova_green_sim.jit import compiled, inlined
from nova_green_sim.multisite import engine
from nova_green_sim.multisite.world import NOWHERE, State, World, initial_state

GREEDY = -1.0  # in place of a number from 0 to 1: take the best candidate


class Choices(NamedTuple):
    """Of one level of the hierarchy. Rows beyond a decision's count are padding."""

    rows: Any  # [decision, candidate, feature]
    count: Any
    chosen: Any


class Record(NamedTuple):
    sites: Choices
    hosts: Choices
    loads: Any  # [decision, candidate site, host]: what all the local actors see, for a common critic
    surplus_w: Any  # of the chosen site, before the task


@inlined
def _choose(actor: Weights, own: Any, rows: Any, draw: float, scratch: Any) -> int:
    """A row drawn from the softmax of the scores."""
    scores, units, best = scratch[0], scratch[1], 0
    for row in range(len(rows)):
        score = np.float32(0)
        for unit in range(len(actor.bias)):
            units[unit] = actor.bias[unit]
        for column in range(len(actor.direct)):
            value = rows[row, column]
            score += value * (actor.direct[column] + own[column])
            for unit in range(len(actor.bias)):
                units[unit] += value * actor.hidden[column, unit]
        for unit in range(len(actor.bias)):
            score += max(units[unit], np.float32(0)) * actor.output[unit]
        scores[row] = score
        best = row if score > scores[best] else best
    if draw == GREEDY:
        return best
    top, total = scores[best], 0.0
    for row in range(len(rows)):
        total += np.exp(scores[row] - top)
        scores[row] = total
    for row in range(len(rows)):
        if scores[row] > draw * total:
            return row
    return best


@inlined
def _record_choice(choices: Choices, place: int, rows: Any, chosen: int) -> None:
    choices.count[place], choices.chosen[place] = len(rows), chosen
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            choices.rows[place, row, column] = rows[row, column]


@inlined
def _record_sites(world: World, state: State, record: Record, place: int) -> None:
    for row in range(record.sites.count[place]):
        site = world.sites[state.candidates[row]]
        for host in range(site.first_host, site.end_host):
            record.loads[place, row, host - site.first_host] = (
                state.hosts[host].busy_cpus / world.hosts[host].cpus
            )
    chosen = state.candidates[record.sites.chosen[place]]
    slot = int(state.now[0].time_s // SLOT_S) % world.solar_w.shape[1]
    record.surplus_w[place] = world.solar_w[chosen, slot] - state.sites[chosen].it_w


@compiled
def _roll_out(
    world: World, state: State, actors: Actors, draws: Floats, place_of: Ints, record: Record, scratch: Any
) -> None:
    host_row = np.int64(NOWHERE)
    while True:
        rows = engine.next_site_rows(world, state, host_row)  # type: ignore[arg-type]
        if len(rows) == 0:
            return
        task = state.ready[state.now[0].started]
        place, site_row = place_of[task], _choose(actors.routing, scratch[2], rows, draws[task, 0], scratch)
        if place != NOWHERE:
            _record_choice(record.sites, place, rows, site_row)
            _record_sites(world, state, record, place)
        rows = engine.host_rows(world, state, site_row)
        own = actors.own[state.now[0].site]
        host_row = _choose(actors.placement, own, rows, draws[task, 1], scratch)  # type: ignore[assignment]
        if place != NOWHERE:
            _record_choice(record.hosts, place, rows, host_row)  # type: ignore[arg-type]


def empty_record(decisions: int, sites: int, hosts: int) -> Record:
    def zeros(*shape: int) -> NDArray[np.float32]:
        return np.zeros((decisions, *shape), np.float32)

    def choices(width: int, features: int) -> Choices:
        return Choices(zeros(width, features), *np.zeros((2, decisions), np.int32))

    return Record(
        choices(sites, ROUTING_FEATURE_COUNT), choices(hosts, FEATURE_COUNT), zeros(sites, hosts), zeros()
    )


def roll_out(episode: Episode, actors: Actors, draws: Floats, recorded: Ints, record: Record) -> State:
    """`draws` has two random numbers from 0 to 1 for each task.

    The tasks in `recorded` fill `record`, in that order.
    """
    world, state = episode.world, initial_state(episode.world)
    place_of = np.full(len(state.tasks), NOWHERE)
    place_of[recorded] = np.arange(len(recorded))
    # Scores, hidden units, and zeros for the global actor, which has no weights for each site.
    scratch = np.zeros((3, len(world.hosts) + actors.routing.hidden.size), np.float32)
    _roll_out(
        world, state, actors._replace(own=actors.own[episode.actor_of]), draws, place_of, record, scratch
    )
    return state


def roll_out_greedily(episode: Episode, actors: Actors) -> State:
    draws = np.full((len(episode.world.work.run_s), 2), GREEDY)
    return roll_out(episode, actors, draws, np.arange(0), empty_record(1, 1, 1))
