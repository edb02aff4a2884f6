"""The targets of the entry points in `openstack.green.v1`.

`openstack` loads every entry point of every plugin before it runs any command. So each target here is a
stand-in, and the class of `nova-green` behind it is imported only when the command is needed.
"""

import importlib
from typing import Any


def _stand_in(module: str, name: str) -> type:
    class StandIn:
        def __new__(cls, app: Any, app_args: Any, cmd_name: str | None = None) -> Any:
            from nova_green.osc.login import for_openstack

            command = getattr(importlib.import_module(f"nova_green.cli.{module}"), name)
            return for_openstack(command)(app, app_args, cmd_name=cmd_name)

        def __init__(self, app: Any, app_args: Any, cmd_name: str | None = None) -> None:
            """cliff reads this signature to learn that it may pass `cmd_name`."""

    StandIn.__name__ = StandIn.__qualname__ = name
    return StandIn


ActionList = _stand_in("host", "ActionList")
BlockerList = _stand_in("blocker", "BlockerList")
BookingCreate = _stand_in("booking", "BookingCreate")
BookingDelete = _stand_in("booking", "BookingDelete")
BookingList = _stand_in("booking", "BookingList")
BurstForget = _stand_in("headroom", "BurstForget")
BurstList = _stand_in("headroom", "BurstList")
Explain = _stand_in("explain", "Explain")
HeadroomShow = _stand_in("headroom", "HeadroomShow")
HostClear = _stand_in("host", "HostClear")
HostEnergy = _stand_in("savings", "HostEnergy")
HostHold = _stand_in("orders", "HostHold")
HostList = _stand_in("host", "HostList")
HostRelease = _stand_in("orders", "HostRelease")
HostShow = _stand_in("host", "HostShow")
HostSleep = _stand_in("orders", "HostSleep")
HostUnvouch = _stand_in("orders", "HostUnvouch")
HostVouch = _stand_in("orders", "HostVouch")
HostWake = _stand_in("orders", "HostWake")
JobCancel = _stand_in("job", "JobCancel")
JobList = _stand_in("job", "JobList")
JobShow = _stand_in("job", "JobShow")
JobSubmit = _stand_in("job", "JobSubmit")
MaintenanceOff = _stand_in("maintenance", "MaintenanceOff")
MaintenanceOn = _stand_in("maintenance", "MaintenanceOn")
MaintenanceShow = _stand_in("maintenance", "MaintenanceShow")
PlanShow = _stand_in("plan", "PlanShow")
PoolCreate = _stand_in("pool", "PoolCreate")
PoolDelete = _stand_in("pool", "PoolDelete")
PoolList = _stand_in("pool", "PoolList")
PoolReport = _stand_in("pool", "PoolReport")
PoolSet = _stand_in("pool", "PoolSet")
PoolShow = _stand_in("pool", "PoolShow")
RateDelete = _stand_in("rate", "RateDelete")
RateList = _stand_in("rate", "RateList")
RateSet = _stand_in("rate", "RateSet")
Savings = _stand_in("savings", "Savings")
Setup = _stand_in("setup", "Setup")
SiteShow = _stand_in("site", "SiteShow")
Status = _stand_in("status", "Status")
UninstallPrepare = _stand_in("uninstall", "UninstallPrepare")
Usage = _stand_in("usage", "Usage")
WorkflowCancel = _stand_in("workflow", "WorkflowCancel")
WorkflowList = _stand_in("workflow", "WorkflowList")
WorkflowShow = _stand_in("workflow", "WorkflowShow")
WorkflowSubmit = _stand_in("workflow", "WorkflowSubmit")
