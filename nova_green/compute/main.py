"""`nova-green-compute`: nova-compute with our manager.

No library is imported at the top, since Nova must choose between eventlet and threads first.
"""

import os
import sys
from importlib.util import find_spec
from typing import Any

from nova_green.compute import private_nova


def make_manager(*args: Any, **kwargs: Any) -> Any:
    """Stands in for the manager's class. Nova calls it once nova.conf is read and logging is set up."""
    from nova.compute.manager import ComputeManager
    from oslo_log import log

    try:
        from nova_green.compute.manager import GreenComputeManager
    except Exception:
        log.getLogger(__name__).exception("nova-green cannot be loaded, so this is stock nova-compute")
        return ComputeManager(*args, **kwargs)
    return GreenComputeManager(*args, **kwargs)


def main() -> None:
    # oslo.config finds nova-compute.conf and nova-compute.conf.d by the program's name.
    sys.argv[0] = os.path.join(os.path.dirname(sys.argv[0]), "nova-compute")

    if not find_spec("nova"):
        sys.exit("nova-green-compute: Nova is not here. Install nova-green in nova-compute's environment")
    from nova.cmd import compute

    private_nova.use_manager(f"{__name__}.make_manager")
    compute.main()
