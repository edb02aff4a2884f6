"""Import this before anything imports Nova, to use Nova's functional fixtures in this process."""

import logging
import os
from importlib.metadata import version
from unittest import mock

# As Nova itself chooses: before 34, its compute service and its fixtures are not safe on threads.
os.environ.setdefault("OS_NOVA_DISABLE_EVENTLET_PATCHING", str(int(version("nova").split(".")[0]) >= 34))

import nova.tests.functional  # picks threads or eventlet

# On import it would take over this program's logging, and send it to stdout.
with mock.patch("oslo_log.log.setup"):
    import nova.test

# It empties the test case when it ends, which only Nova's own test runner survives.
nova.test.TestCase._clear_attrs = lambda self: None

logging.getLogger("alembic").setLevel(logging.WARNING)
