"""A host's report and samples, made from what Prometheus and its BMC say."""

from collections.abc import Mapping

from nova_green.core.records import FROM_PROMETHEUS, MAX_SHOWN_AGE_S, BmcReading, HostRecord, HostReport
from nova_green.core.scopes import WALL
from nova_green.core.units import HOUR_S, MINUTE_S
from nova_green.prometheus.live import HostReading

# A sampler that is only slow must not be replaced, or a change of meter would cost the host its curve.
SAMPLER_GONE_S = HOUR_S
MAX_POWER_AGE_S = 20 * MINUTE_S  # large clouds scrape their BMCs this slowly
MAX_PAIR_GAP_S = 2 * MINUTE_S  # between a reading of watts and the load that it is paired with


def needs_stand_in(report: HostReport | None, record: HostRecord, now_s: float, listening_s: float) -> bool:
    """For a host whose nova-compute is up. Before `listening_s`, perhaps no controller took its reports."""
    if report is None or report.source == FROM_PROMETHEUS:
        return True
    return now_s - max(report.time_s, record.since_s, listening_s) > SAMPLER_GONE_S


def report_of(reading: HostReading, record: HostRecord, cell: str, asked_s: float) -> HostReport | None:
    """None unless the host itself has been scraped of late.

    Prometheus took the ages after `asked_s`, so a time that is worked out here is never later than the truth.
    """
    has_load = reading.load is not None and _is_within(reading.load_age_s, MAX_SHOWN_AGE_S)
    has_guests = reading.guests is not None and _is_within(reading.guests_age_s, MAX_SHOWN_AGE_S)
    age_s = reading.guests_age_s if has_guests else reading.load_age_s if has_load else None
    if age_s is None:
        return None
    has_power = _is_within(reading.power_age_s, min(MAX_POWER_AGE_S, asked_s - record.since_s))
    return HostReport(
        asked_s - age_s,
        cell,
        reading.uuid,
        reading.serial,
        guests=reading.guests if has_guests else None,
        load=reading.load if has_load else None,
        power_w=reading.power_w if has_power else None,
        scope=reading.power_scope if has_power else None,
        source=FROM_PROMETHEUS,
    )


def power_sample(
    reading: HostReading, bmc: BmcReading | None, record: HostRecord, asked_s: float
) -> tuple[str, float, float] | None:
    """The scope, time and watts to pair with the load. The BMC is asked for what Prometheus lacks."""
    if reading.load is None or reading.load_age_s is None:
        return None
    has_own = reading.power_w and reading.power_scope and _is_within(reading.power_age_s, MAX_POWER_AGE_S)
    if bmc and bmc.power_w and not (has_own and reading.power_scope == WALL):
        scope, time_s, power_w = WALL, bmc.time_s, bmc.power_w
    elif reading.power_w and reading.power_scope and reading.power_age_s is not None:
        scope, time_s, power_w = reading.power_scope, asked_s - reading.power_age_s, reading.power_w
    else:
        return None
    is_simultaneous = abs(asked_s - reading.load_age_s - time_s) <= MAX_PAIR_GAP_S
    is_fresh = asked_s - time_s <= MAX_SHOWN_AGE_S and time_s >= record.since_s
    return (scope, time_s, power_w) if is_simultaneous and is_fresh else None


def cell_names(cells: Mapping[str, list[str]], reports: Mapping[str, HostReport]) -> dict[str, str]:
    """By host. A cell that has a sampler goes by the name of its broker, so that it stays one group."""
    names: dict[str, str] = {}
    for uuid, hosts in cells.items():
        of_samplers = [reports[host].cell for host in hosts if host in reports and not reports[host].source]
        names |= dict.fromkeys(hosts, min(of_samplers, default=uuid))
    return names


def _is_within(age_s: float | None, most_s: float) -> bool:
    return age_s is not None and 0 <= age_s <= most_s
