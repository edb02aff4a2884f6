"""Compiles the simulator, and the decision core that it calls, with numba."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

from nova_green.core import cost, guest_use, power
from nova_green.core.jobs import queue, routing
from nova_green.core.placement import cheapest, features, lifetimes, rules
from nova_green.core.site import features as site
from nova_green.core.site import forecast, guards, solar_rule, thermal
from nova_green_sim.code_digest import SOURCE_DIRS, digest_of
from nova_green_sim.inputs.cpu_use import share_at

Function = TypeVar("Function", bound=Callable[..., Any])

# Dividing as numpy does, without a check for zero, lets loops use vector instructions.
OPTIONS = {"error_model": "numpy"}

for _module in (
    power,
    guest_use,
    rules,
    cheapest,
    features,
    thermal,
    site,
    forecast,
    guards,
    solar_rule,
    routing,
    queue,
):
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            register_jitable(**OPTIONS)(_function)
for _single in (share_at, lifetimes.stays_s, cost.typical_mix, cost.w_per_vcpu):
    register_jitable(**OPTIONS)(_single)


def cache_dir(source_dirs: tuple[Path, ...]) -> Path | None:
    """A writable directory named after the sources, or None.

    numba notices a change only in the compiled function's own file, and would go on serving old rules.
    """
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(os.path.expanduser(base), "nova-green", digest_of(source_dirs))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


_CACHE_DIR = cache_dir(SOURCE_DIRS)


def compiled(function: Function) -> Function:
    # numba reads its setting as it wraps a function, so other users of numba keep their own directory.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE_DIR)
    try:
        # The wrapper for C serves only to pass a function as an argument, which numba cannot cache.
        return numba.njit(cache=_CACHE_DIR is not None, no_cfunc_wrapper=True, **OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = previous


def inlined(function: Function) -> Function:
    """For a step of an inner loop that allocates nothing. Counting references would take most of its time."""
    # PRIVATE API of numba: `_nrt`.
    return register_jitable(_nrt=False, forceinline=True, **OPTIONS)(function)


def specialised(function: Any, *arguments: Any) -> Callable[..., Any]:
    """A compiled function for arguments of exactly these types, without the cost of checking them again."""
    return function.compile(tuple(map(numba.typeof, arguments)))
