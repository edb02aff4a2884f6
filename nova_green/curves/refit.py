"""Adding a host's new samples to its stored curve, and fitting the curve again when that is due."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nova_green.core.power import MeasuredCurve, is_too_low
from nova_green.core.scopes import WALL
from nova_green.curves import peers, window
from nova_green.curves.fit import Fit, fit_curve
from nova_green.curves.sensor import Samples, Status
from nova_green.db.curves import Basis, HostCurve

MAX_PENDING_SAMPLES = 200


class Measurements(NamedTuple):
    """What one report says about a host's power."""

    host: str
    scope: str | None
    cpus: int
    samples: Samples
    is_calibration: bool
    model: str | None = None


# A host's curve, and the most that are wanted -> its peers
LoadPeers = Callable[[HostCurve, int], Sequence[MeasuredCurve]]


class Update(NamedTuple):
    """What to store. `window` and `fit` are None if the new samples only wait for the next fit."""

    curve: HostCurve
    window: bytes | None = None
    fit: Fit | None = None


def add_samples(
    stored: HostCurve | None,
    load_window: Callable[[], bytes],
    measured: Measurements,
    now_s: float,
    refit_interval_s: float,
    load_peers: LoadPeers = lambda curve, most: (),
) -> Update:
    """The stored window is large, so `load_window` is called only for a fit."""
    curve = _curve_to_extend(stored, measured)
    has_window = curve is stored
    curve = replace(curve, model=measured.model or (stored.model if stored else ""))
    pending = np.frombuffer(curve.pending, window.SAMPLE)
    new = window.unseen(pending, measured.samples)
    if not (measured.is_calibration or _is_due(curve, len(pending) + len(new), now_s, refit_interval_s)):
        return Update(replace(curve, pending=curve.pending + new.tobytes()))

    known = np.frombuffer(load_window() if has_window else b"", window.SAMPLE)
    known = window.extend(window.extend(known, pending), new, measured.is_calibration)
    fit = fit_curve(known, curve.scope or WALL)
    if fit.power_w and is_too_low(fit.power_w[-1], curve.cpus, curve.scope == WALL):
        fit = Fit(Status.IMPLAUSIBLE, None, fit.samples)
    curve = replace(curve, status=fit.status, samples=len(known), fitted_at_s=now_s, pending=b"")
    return Update(_completed(curve, fit.measured, load_peers), known.tobytes(), fit)


def _completed(curve: HostCurve, own: MeasuredCurve | None, load_peers: LoadPeers) -> HostCurve:
    if own is None:
        return replace(curve, power_w=None, basis=None)
    others = load_peers(curve, peers.MAX_PEERS) if peers.needs_peers(own) else ()
    whole = peers.complete(own, others, curve.scope or WALL, same_model=bool(curve.model))
    return replace(curve, power_w=whole.power_w, basis=Basis(*own, whole.rest_from, whole.peers))


def _curve_to_extend(stored: HostCurve | None, measured: Measurements) -> HostCurve:
    """The stored curve, or an empty one if the meter's scope, the number of CPUs or the model has changed."""
    # A meter that is away for a while has no scope, and is no reason to forget its curve.
    scope = measured.scope or (stored.scope if stored else None)
    # Nor is a sampler that begins or ceases to name the model.
    is_other_model = stored and stored.model and measured.model and stored.model != measured.model
    if stored and (stored.scope, stored.cpus) == (scope, measured.cpus) and not is_other_model:
        return stored
    revision = stored.revision if stored else 0
    return HostCurve(measured.host, revision, scope, measured.cpus, Status.TOO_FEW_SAMPLES)


def _is_due(curve: HostCurve, waiting: int, now_s: float, refit_interval_s: float) -> bool:
    return (
        curve.status == Status.TOO_FEW_SAMPLES
        or waiting >= min(curve.samples, MAX_PENDING_SAMPLES)
        # Our own clock may have been set back.
        or abs(now_s - curve.fitted_at_s) >= refit_interval_s
    )
