"""Nova in this process: on threads, but on eventlet before 34 or with OS_NOVA_DISABLE_EVENTLET_PATCHING=0."""

import nova_green.demo.bootstrap  # noqa: F401  (must come before anything imports Nova)
