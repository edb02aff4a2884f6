"""What to ask for: the queries for well-known exporters, and the operator's own."""

from dataclasses import dataclass
from typing import NamedTuple

from nova_green.core.scopes import CPU, CPU_DRAM, WALL
from nova_green.prometheus.promql import LOOKBACK_S, duration, latest, scraped_at, selectors_in

AUTO, NONE = "auto", "none"
PRESETS = (AUTO, "ipmi", "idrac", "redfish", "kepler", NONE)
SERVER_LABEL = "uuid"

FIRMWARE, UNAME = "node_dmi_info", "node_uname_info"
BMC_INFO = ("idrac_system_machine_info", "redfish_chassis_model_info")

# Waiting for a disk is idle time, as in the sampler.
_IDLE = 'node_cpu_seconds_total{mode=~"idle|iowait"}'
_FIRST_CPU = 'node_cpu_seconds_total{mode="idle",cpu="0"}'
_GUEST_CPU = "libvirt_domain_info_cpu_time_seconds_total"
_LONG = duration(LOOKBACK_S)


class Measure(NamedTuple):
    """A query that gives one series for each host."""

    name: str  # for messages
    query: str
    scraped: tuple[str, ...]  # selectors whose samples are as old as the query's
    scope: str | None = None


@dataclass(frozen=True)
class Queries:
    preset: str = AUTO
    rate_window_s: float = 300.0
    load_query: str | None = None
    power_query: str | None = None
    power_scope: str = WALL
    guests_query: str | None = None
    guest_cpus_query: str | None = None

    def __post_init__(self) -> None:
        for name in ("load_query", "power_query", "guests_query", "guest_cpus_query"):
            if (query := getattr(self, name)) and not selectors_in(query):
                raise ValueError(f"{name} must read a metric")

    def load(self) -> Measure:
        if self.load_query:
            return _own("load", self.load_query, LOOKBACK_S)
        window = duration(self.rate_window_s)

        def busy(idle: str) -> str:
            return f"(1 - avg without (cpu) (sum without (mode) ({idle})))"

        # `rate` would count the part of its window in which a host was off as busy.
        rebooted = f"resets({_FIRST_CPU}[{window}]) > 0"
        usual = f"{busy(f'deriv({_IDLE}[{window}])')} unless ignoring (cpu, mode) {rebooted}"
        is_slow = f"({self._is_slow(_FIRST_CPU)} and idelta({_FIRST_CPU}[{_LONG}]) >= 0)"
        slow = f"{busy(f'irate({_IDLE}[{_LONG}])')} and ignoring (cpu, mode) {is_slow}"
        return Measure("load", f"({usual}) or ({slow})", (_FIRST_CPU,))

    def power(self, within_s: float = LOOKBACK_S) -> list[Measure]:
        """Best first. A reading that is older than `within_s` is left out."""
        if self.power_query:
            return [_own("power", self.power_query, within_s)._replace(scope=self.power_scope)]
        presets = _power_presets(within_s)
        return [one for name, measures in presets.items() if self.preset in (AUTO, name) for one in measures]

    def guests(self) -> Measure:
        """Only inovex's exporter counts every domain. Tinkoff's leaves out paused ones."""
        if self.guests_query:
            return _own("guests", self.guests_query, LOOKBACK_S)
        # When libvirt is down, the exporter sends no count. The count of an earlier scrape must not stand in.
        counted_at = scraped_at("libvirt_domains")
        query = (
            f"({latest('libvirt_domains')} and {latest('libvirt_up')} == 1"
            f" and {counted_at} == {scraped_at('libvirt_up')}) unless {counted_at} < {scraped_at('up')}"
        )
        return Measure("guests", query, ("libvirt_domains",))

    def guest_cpus(self) -> str:
        """The busy CPUs of each server, whose id is in SERVER_LABEL."""
        if self.guest_cpus_query:
            return self.guest_cpus_query
        inovex = (
            f'label_replace({latest("libvirt_domain_openstack_info")}, "uuid", "$1", "instance_id", "(.+)")'
        )
        ids = f"topk by (instance, domain) (1, {inovex} or {latest('libvirt_domain_info_meta')})"
        slow = f"irate({_GUEST_CPU}[{_LONG}]) and on (instance) {self._is_slow('libvirt_up')}"
        busy = f"(rate({_GUEST_CPU}[{duration(self.rate_window_s)}]) or ({slow}))"
        return f"{busy} * on (instance, domain) group_left (uuid) {ids}"

    def _is_slow(self, selector: str) -> str:
        """Whether the rate window may hold fewer than two scrapes."""
        return f"(count_over_time({selector}[{_LONG}]) <= {2 * LOOKBACK_S / self.rate_window_s + 1:g})"


def _own(name: str, query: str, within_s: float) -> Measure:
    selectors = selectors_in(query)
    is_bare = selectors == [query.strip()]
    return Measure(name, latest(query.strip(), within_s) if is_bare else query, tuple(selectors))


def _power_presets(within_s: float) -> dict[str, list[Measure]]:
    def bmc(name: str, metric: str, parts: str) -> list[Measure]:
        # Some BMCs list their CPUs and memory beside the whole server, which draws the most.
        query = f"max without ({parts}) ({latest(metric, within_s)})"
        return [Measure(f"power from {name}", query, (metric,), WALL)]

    package, dram = (f'kepler_node_cpu_watts{{zone="{zone}"}}' for zone in ("package", "dram"))
    package_w, dram_w = (f"sum without (zone, path) ({latest(one, within_s)})" for one in (package, dram))
    # Before 0.10, Kepler had only counters, and filled them from a model where it found no RAPL.
    joules = 'kepler_node_package_joules_total{source=~".*rapl.*"}'
    counted_w = f"irate({joules}[{_LONG}]) and {latest(joules, within_s)}"
    return {
        "ipmi": bmc("ipmi_exporter", "ipmi_dcmi_power_consumption_watts", ""),
        "idrac": bmc("idrac_exporter", "idrac_power_control_consumed_watts", "id, name"),
        "redfish": bmc(
            "redfish_exporter",
            "redfish_chassis_power_average_consumed_watts",
            "power_voltage, power_voltage_id, sensor_id, sensor_name",
        ),
        "kepler": [
            Measure("power from Kepler, with memory", f"{package_w} + {dram_w}", (package,), CPU_DRAM),
            Measure("power from Kepler", package_w, (package,), CPU),
            Measure(
                "power from Kepler's counters", f"sum without (mode, package) ({counted_w})", (joules,), CPU
            ),
        ],
    }
