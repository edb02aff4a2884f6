"""Prometheus metrics. All but the counters come from the database, so every controller gives the same."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from oslo_config import cfg
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily, Metric

from nova_green.controller.rpc import counters
from nova_green.controller.state.clock import PROCESS_CLOCK
from nova_green.core.records import (
    BAD_SENSOR,
    MAX_SHOWN_AGE_S,
    Event,
    HostRecord,
    HostReport,
    HostView,
    Phase,
    is_recent,
    present_power,
)
from nova_green.core.units import HOUR_S
from nova_green.db import (
    accounts,
    actions,
    decisions,
    host_reports,
    hosts,
    jobs,
    moves,
    rates,
    settings,
    sites,
    usage,
)
from nova_green.db.curves import load_curves
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.errors import GreenError


class Gauge(NamedTuple):
    help: str
    labels: tuple[str, ...] = ()


PROJECT_LABELS = ("project_id", "project_name")

# Each name follows `nova_green_`.
GAUGES = {
    "database_up": Gauge("1 if the database answered. The other gauges are absent if not."),
    "last_cycle_timestamp_seconds": Gauge("When the leading controller last finished a cycle.", ("mode",)),
    "sleep_suspended": Gauge("1 while something keeps every host from going to sleep."),
    "maintenance": Gauge("1 while maintenance is on."),
    "requests_held": Gauge("Requests that wait for a host to wake, as of the last cycle."),
    "hosts": Gauge("Hosts by state.", ("state",)),
    "host_power_watts": Gauge("A host's power, from its BMC or else its sampler.", ("host", "scope")),
    "host_saving_watts": Gauge("What a sleeping host saves, or would in advise mode.", ("host",)),
    "host_report_age_seconds": Gauge("Since the last report of an awake host's sampler.", ("host",)),
    "host_meter_faulty": Gauge("1 if a host's meter is stuck or implausible, or gives nothing.", ("host",)),
    "bmc_unreachable": Gauge("1 if a host's BMC did not answer.", ("host", "state")),
    "saved_kilowatt_hours": Gauge("Saved by finished sleeps, or only advised.", ("advised",)),
    # Gauges, since a saving can be negative, and late counts revise the hours that were estimated.
    "accounts_baseline_kilowatt_hours": Gauge("What stock Nova would have used so far.", ("zone",)),
    "accounts_used_kilowatt_hours": Gauge("What the hosts have used so far.", ("zone",)),
    "accounts_metered_kilowatt_hours": Gauge("The part of the use that was metered.", ("zone",)),
    "accounts_saved_kilowatt_hours": Gauge("The baseline less the use, by cause.", ("zone", "cause")),
    "accounts_would_save_kilowatt_hours": Gauge("What advise and shadow modes would have saved.", ("zone",)),
    "project_cost": Gauge("What a project's energy has cost so far.", (*PROJECT_LABELS, "currency")),
    "actions_last_hour": Gauge("Actions of the last hour, by kind.", ("action",)),
    "moves_open": Gauge("Live migrations that keep hosts awake, by state.", ("state",)),
    "jobs": Gauge("Unfinished jobs, by state.", ("state",)),
    "jobs_overdue": Gauge("Jobs that still wait after their deadline."),
    "scheduler_workers": Gauge(
        "Schedulers' workers, by the policy that they have loaded.", ("scheduler", "policy")
    ),
    "scheduler_policy_refused": Gauge("1 if a scheduler has refused its policy file.", ("scheduler",)),
    "overruled_ratio": Gauge("The share of the latest decisions that other weighers overruled."),
    "site_state": Gauge("1 for the state that a site is in.", ("site", "state")),
    "site_signal": Gauge("A site's fresh readings.", ("site", "signal", "unit")),
}

# The draft SCS-0414 gives these names and labels, and asks for gauges. We know none of its other impacts.
TENANT_ENERGY, TENANT_CARBON = "sustainability_tenant_energy_kwh", "sustainability_tenant_operational_gwp_kg"
SCS_GAUGES = {
    TENANT_ENERGY: Gauge("A project's energy so far, with its share of idle hosts.", PROJECT_LABELS),
    TENANT_CARBON: Gauge("The carbon of a project's energy so far, where it is known.", PROJECT_LABELS),
}

Values = Mapping[str, Mapping[tuple[str, ...], float]]


class Collector:
    def __init__(self, database: Database, sensor_interval_s: float, clock: Callable[[], float]) -> None:
        self._database, self._sensor_interval_s, self._clock = database, sensor_interval_s, clock

    def collect(self) -> Iterator[Metric]:
        yield from counters.REGISTRY.collect()
        now_s = self._clock()
        try:
            values: Values = {
                "database_up": {(): 1},
                **self._of_controller(now_s),
                **self._of_hosts(now_s),
                **self._of_accounts(),
                **self._of_projects(),
                **self._of_schedulers(now_s),
                **self._of_sites(now_s),
            }
        except DATABASE_ERRORS:
            values = {"database_up": {(): 0}}
        for name, series in values.items():
            prefix, gauge = ("", SCS_GAUGES[name]) if name in SCS_GAUGES else ("nova_green_", GAUGES[name])
            family = GaugeMetricFamily(prefix + name, gauge.help, labels=gauge.labels)
            for labels, value in series.items():
                family.add_metric(labels, value)
            yield family

    def _of_controller(self, now_s: float) -> Values:
        database = self._database
        status, maintenance = (
            settings.load_setting(database, name) or {} for name in (settings.STATUS, settings.MAINTENANCE)
        )
        done = Counter(
            (one.action,) for one in actions.actions_since(database, now_s - HOUR_S) if not one.advised
        )
        waiting, overdue = jobs.queue_counts(database, now_s)
        return {
            "last_cycle_timestamp_seconds": {(status["mode"],): status["time_s"]} if status else {},
            "sleep_suspended": {(): bool(status.get("sleep_suspended"))},
            "requests_held": {(): status.get("held_requests", 0)},
            "maintenance": {(): bool(maintenance.get("on"))},
            "actions_last_hour": {(str(event),): done[event,] for event in Event},
            "moves_open": Counter((str(move.state),) for move in moves.load_moves(database, only_open=True)),
            "jobs": {(state,): count for state, count in waiting.items()},
            "jobs_overdue": {(): overdue},
        }

    def _of_hosts(self, now_s: float) -> Values:
        database, interval_s = self._database, self._sensor_interval_s
        views, reports = host_reports.VIEWS.load(database), host_reports.REPORTS.load(database)
        readings, records = host_reports.READINGS.load(database), hosts.load_records(database)
        # A controller without credentials for Nova has no views, and switches no host off. With views, a
        # name that has none is not a host of Nova's, and must raise no alert.
        states = {host: view.state for host, view in views.items()} or dict.fromkeys(reports, "awake")
        powers = {
            host: present_power(
                records.get(host, HostRecord(host)), reports.get(host), readings.get(host), now_s, interval_s
            )
            for host in states
        }
        return {
            "hosts": Counter((state,) for state in states.values()),
            "host_power_watts": {
                (host, scope or ""): watts for host, (watts, scope, _) in powers.items() if watts
            },
            "host_saving_watts": {
                (host,): view.saving_w
                for host, view in views.items()
                if view.saving_w and not _has_been_started(view, records.get(host), reports.get(host), now_s)
            },
            "host_report_age_seconds": {
                (host,): now_s - max(report.time_s, records.get(host, HostRecord(host)).since_s)
                for host, report in reports.items()
                if states.get(host) == "awake"
            },
            "host_meter_faulty": {
                (host,): 1
                for host, curve in load_curves(database).items()
                if curve.status in BAD_SENSOR and curve.scope and (host in views or not views)
            },
            "bmc_unreachable": {
                (host, states.get(host, "unknown")): 1
                for host, reading in readings.items()
                if reading.unreachable and is_recent(reading, now_s, interval_s)
            },
            "saved_kilowatt_hours": {
                ("false",): sum(record.saved_kwh for record in records.values()),
                ("true",): sum(record.advised_kwh for record in records.values()),
            },
        }

    def _of_accounts(self) -> Values:
        zones = accounts.lifetime_totals(self._database)
        return {
            "accounts_baseline_kilowatt_hours": {(one.zone,): one.baseline_kwh for one in zones},
            "accounts_used_kilowatt_hours": {(one.zone,): one.used_kwh for one in zones},
            "accounts_metered_kilowatt_hours": {(one.zone,): one.metered_kwh for one in zones},
            "accounts_saved_kilowatt_hours": {
                (one.zone, cause): saved_kwh for one in zones for cause, saved_kwh in one.saved_kwh.items()
            },
            "accounts_would_save_kilowatt_hours": {(one.zone,): one.would_save_kwh for one in zones},
        }

    def _of_projects(self) -> Values:
        totals = {(one.project_id, one.project_name): one for one in usage.project_totals(self._database)}
        currency = rates.currency(self._database) or ""
        return {
            TENANT_ENERGY: {key: one.energy_kwh for key, one in totals.items()},
            TENANT_CARBON: {key: one.co2_kg for key, one in totals.items() if one.co2_kg is not None},
            "project_cost": {
                (*key, currency): one.cost for key, one in totals.items() if one.cost is not None
            },
        }

    def _of_schedulers(self, now_s: float) -> Values:
        workers = decisions.live_workers(self._database, now_s)
        weighed, overruled = decisions.count_overruled(self._database)
        return {
            "scheduler_workers": Counter((one.scheduler, str(one.policy or "none")) for one in workers),
            "scheduler_policy_refused": {(one.scheduler,): 1 for one in workers if one.policy_problem},
            "overruled_ratio": {(): overruled / weighed} if weighed else {},
        }

    def _of_sites(self, now_s: float) -> Values:
        statuses = sites.load_statuses(self._database)
        return {
            "site_state": {
                (site, one["state"] if sites.is_current(one, now_s) else "silent"): 1
                for site, one in statuses.items()
            },
            "site_signal": {
                (site, name, signal["unit"]): signal["value"]
                for site, one in statuses.items()
                for name, signal in one["signals"].items()
                if sites.is_fresh(signal, now_s)
            },
        }


def _has_been_started(
    view: HostView, record: HostRecord | None, report: HostReport | None, now_s: float
) -> bool:
    """Its sampler has reported since it fell asleep. While no controller leads, the view does not show it."""
    if record is None or report is None or abs(now_s - report.time_s) > MAX_SHOWN_AGE_S:
        return False
    return Phase.ASLEEP in (view.state, record.phase) and report.time_s > record.since_s


class MetricsService:
    def __init__(self, conf: cfg.ConfigOpts, database: Database) -> None:
        registry, address = CollectorRegistry(), conf.green_controller.metrics_host
        registry.register(Collector(database, conf.green_activation.sensor_interval_s, PROCESS_CLOCK))
        try:
            self._server: Any = start_http_server(conf.green_controller.metrics_port, address, registry)[0]
        except OSError as error:
            raise GreenError(
                f"[green_controller] metrics_port: cannot listen on {address}: {error}"
            ) from error

    def start(self) -> None:
        """It listens from the first, so that a port in use ends the program with one line."""

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()
