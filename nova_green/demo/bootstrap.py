"""Import this before anything imports Nova, to use Nova's functional fixtures in this process."""

import logging
import os
from importlib.metadata import version
from unittest import mock

from nova_green.demo import private_nova_tests

# As Nova itself chooses: before 34, its compute service and its fixtures are not safe on threads.
os.environ.setdefault("OS_NOVA_DISABLE_EVENTLET_PATCHING", str(int(version("nova").split(".")[0]) >= 34))

import nova.tests.functional  # picks threads or eventlet

# On import it would take over this program's logging, and send it to stdout.
with mock.patch("oslo_log.log.setup"):
    import nova.test

private_nova_tests.keep_attributes(nova.test.TestCase)

logging.getLogger("alembic").setLevel(logging.WARNING)
