"""What this process has counted since it started."""

from prometheus_client import CollectorRegistry, Counter

REGISTRY = CollectorRegistry()

REPORTS_RECEIVED = Counter("nova_green_reports", "Reports received from samplers.", registry=REGISTRY)
DECISIONS_RECEIVED = Counter("nova_green_decisions", "Decisions received from schedulers.", registry=REGISTRY)
REFUSED = Counter(
    "nova_green_reports_refused", "Reports, or their usage, that were refused.", ["reason"], registry=REGISTRY
)
