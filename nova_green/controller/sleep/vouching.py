"""The operator's word for a BMC whose identity cannot be matched with its host's.

The leader stores a code for what the two showed, and the API copies that code when an operator vouches. The
code is computed anew before each shutdown, so the operator's word holds only while nothing has changed.
"""

import shlex
from collections.abc import Mapping
from dataclasses import replace

from nova_green.controller.state.store import LeaderStore
from nova_green.core.records import HostReport
from nova_green.core.sleep import bmc_identity
from nova_green.drivers.power import Bmc, Identity


def doubt(
    store: LeaderStore,
    host: str,
    report: HostReport,
    bmc: Bmc,
    known: Identity,
    alike: Mapping[str, HostReport],
) -> str:
    """Why the BMC may not be used, or nothing. `alike` are the hosts that share a value with it."""
    mismatch = bmc_identity.mismatch(report.uuid, report.serial, known.uuids, known.serials)
    if not mismatch:
        return ""
    # The nodes of one chassis may share a serial number, which then speaks for none of them.
    others = [name for name in alike if name != host and name in store.views]
    if others and host not in alike:
        return f"{mismatch}, and its serial number is that of {min(others)}"
    if getattr(bmc, "endpoint", None) is None:
        return mismatch  # its driver does not tell where the inventory points
    code = bmc_identity.vouching_code(host, report.uuid, report.serial, bmc.endpoint, *known)
    record = store.record(host)
    if record.vouched_bmc == code:
        return ""
    if record.unmatched_bmc != code:
        store.save(replace(record, unmatched_bmc=code, unmatched_because=mismatch))
    lapsed = " Something has changed since an operator vouched for it." if record.vouched_bmc else ""
    command = f"nova-green host vouch {shlex.quote(host)} {code}"
    return f"{mismatch}.{lapsed} If you have checked that it is this host's BMC, run `{command}`"
