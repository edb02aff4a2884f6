"""Borrowing the shape of a curve from other hosts, at the loads that a host has not run at itself.

A peer lends only its own fit, and only at the loads that it measured, so a guess is never passed on.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Mask
from nova_green.core.power import CURVE_LOADS, CURVE_POINTS, NEAR_LOAD, MeasuredCurve, is_plausible
from nova_green.curves.fit import extrapolate, within_reach

MAX_PEERS = 100  # those with the widest ranges. More would hardly move a median.
QUORUM = 3  # the fewest among whom one bad peer is outvoted
ALIKE = 1.15  # the ratio of watts within which two hosts at one load look like one model
MOST_UNLIKE = 2.0  # beyond this ratio, a host of unknown model is not one of the others
# Hosts of one model differ by memory and disks, which draw at any load, and by fans and sleep states, which
# matter less as load rises. This share of a difference is gone after the whole range of loads.
FADE = 0.5
# However a host differs, its rise stays within this share of its peer's.
MOST_CHANGE_OF_RISE = 0.5


class Source(StrEnum):
    """Where a curve comes from, outside the loads that were measured."""

    SAME_MODEL = "same_model"
    SIMILAR_HOSTS = "similar_hosts"  # which name no model, as this host does not
    TYPICAL_SERVER = "typical_server"


class Completed(NamedTuple):
    power_w: list[float]
    rest_from: list[str]  # of `Source`. It is empty if the whole curve was measured.
    peers: int  # that lent to it


def needs_peers(own: MeasuredCurve) -> bool:
    return not within_reach(own.low, own.high).all()


def complete(own: MeasuredCurve, peers: Sequence[MeasuredCurve], scope: str, same_model: bool) -> Completed:
    """The host's curve, with its peers' shape where it has only a guess. All must have this scope."""
    own_w, guessed = np.array(own.power_w), ~within_reach(own.low, own.high)
    alone = Completed(own.power_w, [Source.TYPICAL_SERVER.value] if guessed.any() else [], 0)
    if not (peers and guessed.any()):
        return alone

    borrowed_w, lenders = np.full(CURVE_POINTS, np.nan), np.zeros(len(peers), dtype=bool)
    # Between a measured point and a guessed one, the host's own watts are partly a guess.
    low, high = (own.low, own.high) if guessed.all() else CURVE_LOADS[~guessed][[0, -1]]
    for edge, side in ((low, low > CURVE_LOADS), (high, high < CURVE_LOADS)):
        if not (side & guessed).any():
            continue
        edge_w = float(np.interp(edge, CURVE_LOADS, own_w))
        offers_w, peer_edge_w = _offers(peers, edge, edge_w)
        for point in np.flatnonzero(side & guessed):
            voters = _voters(~np.isnan(offers_w[:, point]), peer_edge_w, edge_w, same_model)
            if voters.any():
                # Between two peers that disagree, the host's own guess decides.
                votes_w = np.append(offers_w[voters, point], [own_w[point]] if voters.sum() == 2 else [])
                borrowed_w[point] = np.median(votes_w)
                lenders |= voters
    if not lenders.any():
        return alone

    curve_w, is_whole = _joined(own, np.where(guessed, borrowed_w, own_w))
    if not is_plausible(curve_w, scope):
        return alone
    sources = [Source.SAME_MODEL if same_model else Source.SIMILAR_HOSTS]
    sources += [] if is_whole else [Source.TYPICAL_SERVER]
    return Completed(curve_w.tolist(), [source.value for source in sources], int(lenders.sum()))


def _offers(peers: Sequence[MeasuredCurve], edge: float, edge_w: float) -> tuple[Floats, Floats]:
    """Each peer's curve, moved to meet the host's at the load `edge`, and the peer's own watts there.

    Both are NaN at loads that the peer did not measure. One that never ran at `edge` is not moved.
    """
    curves_w = np.array([peer.power_w for peer in peers])
    low, high = np.array([(peer.low, peer.high) for peer in peers]).T
    at_edge_w = curves_w @ np.maximum(1 - np.abs(CURVE_LOADS - edge) * (CURVE_POINTS - 1), 0)
    meets = (low - NEAR_LOAD <= edge) & (edge <= high + NEAR_LOAD)

    rises_w = curves_w - at_edge_w[:, None]
    faded_w = FADE * (edge_w - at_edge_w)[:, None] * np.abs(CURVE_LOADS - edge)
    most_w = MOST_CHANGE_OF_RISE * np.abs(rises_w)
    offers_w = np.where(meets[:, None], edge_w + rises_w - faded_w.clip(-most_w, most_w), curves_w)

    reach = np.minimum((high - low) / 10, NEAR_LOAD)
    measured = ((low - reach)[:, None] <= CURVE_LOADS) & ((high + reach)[:, None] >= CURVE_LOADS)
    # Watts that would make the curve fall are those of a different machine.
    rising = (offers_w - edge_w) * (CURVE_LOADS - edge) > 0
    return np.where(measured & rising, offers_w, np.nan), np.where(meets, at_edge_w, np.nan)


def _voters(offering: Mask, peer_edge_w: Floats, edge_w: float, same_model: bool) -> Mask:
    """The peers to believe. Those that draw what the host draws come first, as one model has many builds."""
    alike = offering & _within(ALIKE, peer_edge_w, edge_w)
    if alike.sum() >= QUORUM:
        return alike
    if same_model:
        meeting = offering & ~np.isnan(peer_edge_w)
        if meeting.sum() >= QUORUM:
            return meeting
        # Nothing but the host itself can vouch for a lone peer.
        return offering if offering.sum() > 1 else alike
    if alike.any():
        return alike
    # The host is an odd one among hosts that are nearly all of one kind, or it is of another kind.
    near = offering & _within(MOST_UNLIKE, peer_edge_w, edge_w)
    if near.sum() >= QUORUM:
        usual = near & _within(ALIKE, peer_edge_w, float(np.median(peer_edge_w[near])))
        if usual.sum() >= max(QUORUM, 0.75 * near.sum()):
            return usual
    return alike


def _within(ratio: float, power_w: Floats, of_w: float) -> Mask:
    return (power_w <= of_w * ratio) & (power_w >= of_w / ratio)


def _joined(own: MeasuredCurve, known_w: Floats) -> tuple[Floats, bool]:
    """A rising curve through the points that are not NaN, and whether they span all loads."""
    by_load = {load: np.interp(load, CURVE_LOADS, own.power_w) for load in (own.low, own.high)}
    by_load |= {load: watts for load, watts in zip(CURVE_LOADS, known_w, strict=True) if not np.isnan(watts)}
    loads, power_w = np.array(sorted(by_load.items())).T
    curve_w = np.interp(CURVE_LOADS, loads, power_w)
    # Past the last known point on a side, the guess continues from there.
    for beyond, end in ((loads[0] > CURVE_LOADS, loads[0]), (loads[-1] < CURVE_LOADS, loads[-1])):
        is_own_end = end in (own.low, own.high)
        guess_w = np.array(own.power_w) if is_own_end else extrapolate(curve_w, loads[0], loads[-1], reach=0)
        curve_w = np.where(beyond, guess_w, curve_w)
    # Outwards from the host's own points, so that a peer never changes what was measured.
    middle = round((own.low + own.high) / 2 * (CURVE_POINTS - 1))
    curve_w[middle:] = np.maximum.accumulate(curve_w[middle:])
    curve_w[middle::-1] = np.minimum.accumulate(curve_w[middle::-1])
    return curve_w.round(1), bool(loads[0] == 0 and loads[-1] == 1)
