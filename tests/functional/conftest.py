"""Nova's services in this process. OS_NOVA_DISABLE_EVENTLET_PATCHING=0 runs them on eventlet."""

import nova_green.demo.bootstrap  # noqa: F401  (must come before anything imports Nova)
