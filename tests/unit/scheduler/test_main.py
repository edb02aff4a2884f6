"""The program nova-green-scheduler, in a process of its own, since Nova chooses threads or eventlet once."""

import json
import os
import subprocess
import sys

from tests.support.nova_modes import on_threads_and_eventlet

PROGRAM = """
import json, sys
from nova_green import scheduler_main

early = [name for name in ("nova", "oslo_config", "oslo_log", "numpy", "eventlet") if name in sys.modules]
import nova.cmd.scheduler
from nova import conf, service
from nova.scheduler import manager
from oslo_utils import eventletutils, importutils


def create(binary, **_):
    make = importutils.import_class(service.SERVICE_MANAGERS[binary])
    seen = {"early": early, "prog": conf.CONF.prog, "threads": not eventletutils.is_monkey_patched("thread")}
    seen["holds"] = make(host="here").green_holder.holds
    sys.modules["nova_green.scheduler.manager"] = None
    seen["bad_import"] = type(make(host="here")).__name__
    print(json.dumps(seen))
    sys.exit()


manager.SchedulerManager.__init__ = lambda self, host: None  # there is no database and no Placement
service.Service.create = create
scheduler_main.main()
"""


@on_threads_and_eventlet("threads")
def test_it_is_nova_scheduler_with_our_manager_or_else_with_novas(tmp_path, threads):
    ours = "[green]\nmax_hold_s = soon\nhold_request = false\n"
    (tmp_path / "nova.conf").write_text(f"[DEFAULT]\ntransport_url = fake:/\n{ours}")
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, "--config-file", tmp_path / "nova.conf"],
        env=os.environ | {"OS_NOVA_DISABLE_EVENTLET_PATCHING": str(int(threads))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "early": [],
        "prog": "nova-scheduler",
        "threads": threads,
        "holds": True,
        "bad_import": "SchedulerManager",
    }
    assert "max_hold_s is invalid" in done.stdout + done.stderr
    assert "did you mean hold_requests?" in done.stdout + done.stderr
    assert "so this is stock nova-scheduler" in done.stdout + done.stderr
