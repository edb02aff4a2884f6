"""Builds the weighers and forks, as nova-scheduler does. Exits with 0 if the child follows a replaced policy.

It is a program because a child inherits the locks of its parent's threads, and a test process has many.
"""

import nova_green.demo.bootstrap  # noqa: F401  (must come before anything imports Nova)

# isort: split
import os
import sys
from pathlib import Path

from tests.functional.test_handlers import CONF, load_weighers, ranking
from tests.support.host_states import host_state
from tests.support.policies import placement_model
from tests.support.waiting import eventually

CONF([], default_config_files=sys.argv[1:])
weighers, states = load_weighers(), [host_state(name, name) for name in ("r7425", "r820")]
if pid := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
assert ranking(states, weighers=weighers)[0] == "r820"
Path(CONF.green.policy).write_bytes(placement_model())
eventually(lambda: ranking(states, weighers=weighers)[0] == "r7425", timeout_s=120)
