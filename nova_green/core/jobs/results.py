"""What a guest's console says of its job."""

import re
from typing import NamedTuple

# The libvirt driver returns no more of a console than this.
MAX_CONSOLE_BYTES = 100 * 2**10
# nova-green-compute puts this line before a console of that size.
CUT_NOTICE = "nova-green: earlier output is left out\n"
# Nova's API removes control characters, so a console that was cut arrives somewhat shorter than the limit.
_LEAST_CUT_BYTES = 0.9 * MAX_CONSOLE_BYTES
_EXIT_LINE = re.compile(r"nova-green: exit (\d{1,3})( final)?\s*$", re.MULTILINE | re.ASCII)


class Report(NamedTuple):
    status: int
    is_final: bool  # the guest has promised that no other line follows


def read_report(console: str) -> Report | None:
    """The first final line, which is the one that a running guest is stopped for, or else the last line."""
    reports = [Report(int(status), bool(final)) for status, final in _EXIT_LINE.findall(console)]
    return next((report for report in reports if report.is_final), reports[-1] if reports else None)


def may_be_cut(console: str) -> bool:
    """Whether this may be only the end of what the guest printed."""
    carriage_returns = console.count("\n")
    return console.startswith(CUT_NOTICE) or len(console) + carriage_returns >= _LEAST_CUT_BYTES
