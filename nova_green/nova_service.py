"""Runs one of Nova's services with our manager, or with Nova's own if ours cannot be loaded.

No library is imported at the top, since Nova must choose between eventlet and threads first.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def manager_class(service: str, ours: str, stock: str) -> Any:
    """`ours` and `stock` are dotted paths. Call this once nova.conf is read and logging is set up."""
    from oslo_log import log

    stock_class = _named(stock)
    try:
        return _named(ours)
    except Exception:
        log.getLogger(__name__).exception("nova-green cannot be loaded, so this is stock nova-%s", service)
        return stock_class


def run(service: str, make_manager: str) -> None:
    """`service` is "compute" or "scheduler". Nova builds its manager by calling what has that dotted path."""
    binary = f"nova-{service}"
    # oslo.config finds files such as nova-compute.conf and nova-compute.conf.d by the program's name.
    sys.argv[0] = os.path.join(os.path.dirname(sys.argv[0]), binary)

    if not find_spec("nova"):
        sys.exit(f"nova-green-{service}: Nova is not here. Install nova-green in {binary}'s environment")
    command = import_module(f"nova.cmd.{service}")
    import_module("nova.service").SERVICE_MANAGERS[binary] = make_manager
    command.main()


def _named(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)
