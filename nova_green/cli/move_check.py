"""The check of `nova-green status` for moves that have failed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from oslo_upgradecheck.upgradecheck import Code

from nova_green.core.migration.remedies import HEADING

if TYPE_CHECKING:
    from nova_green.cli.status_checks import Evidence, Finding


def moves(evidence: "Evidence") -> Iterable["Finding"]:
    """Both hosts of a failed move give its remedy as a reason to stay awake, and a host may have several."""
    reasons = [reason for host in evidence.hosts or () for reason in host["awake_because"]]
    remedies = {HEADING + one.strip() for reason in reasons for one in reason.split(HEADING)[1:]}
    return [(Code.WARNING, remedy) for remedy in sorted(remedies)]
