"""Import this before anything imports Nova, to use Nova's functional fixtures in this process."""

import logging
import os
from unittest import mock

os.environ.setdefault("OS_NOVA_DISABLE_EVENTLET_PATCHING", "1")

import nova.tests.functional  # picks threads or eventlet

# On import it would take over this program's logging, and send it to stdout.
with mock.patch("oslo_log.log.setup"):
    import nova.test

# It empties the test case when it ends, which only Nova's own test runner survives.
nova.test.TestCase._clear_attrs = lambda self: None

logging.getLogger("alembic").setLevel(logging.WARNING)
