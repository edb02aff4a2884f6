"""The time that a trace of VMs covers."""

from nova_green.core.units import DAY_S
from nova_green.report import words

LEAST_SPAN_S = DAY_S


def shortness_warnings(span_s: float) -> list[str]:
    if span_s >= LEAST_SPAN_S:
        return []
    return [
        f"The period is only {words.duration(span_s)}, which is too short to judge a saving. Hosts go to "
        "sleep only after a delay, and load changes through the day. A week or more is best."
    ]
