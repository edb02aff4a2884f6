"""What the accounts take from a cycle's view of each host."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from nova_green.accounts.hours import OFF, ON, SWITCHING, Records
from nova_green.accounts.machines import KnownHost, describe_machines
from nova_green.accounts.observation import Seen
from nova_green.controller.cloud.objects import Service
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.store import LeaderStore
from nova_green.core import cost
from nova_green.core.guest_use import GuestUse
from nova_green.core.placement.rules import Hosts
from nova_green.core.power import MeasuredCurve
from nova_green.core.records import (
    MAX_SHOWN_AGE_S,
    SHUT_DOWN_BY_US,
    Event,
    GuestUses,
    HostRecord,
    Phase,
    present_power,
)
from nova_green.core.scopes import WALL
from nova_green.core.units import HOUR_S
from nova_green.curves.peers import Source
from nova_green.db import actions, decisions, settings
from nova_green.db.curves import load_curves
from nova_green.db.host_reports import READINGS

MAX_PLAN_AGE_S = HOUR_S
DRAINED_WITHIN_S = HOUR_S  # from the last move off a host until it is asleep
ACTIONS_OF_A_SLEEP = 10


def see_hosts(
    store: LeaderStore,
    arrays: HostArrays,
    services: Mapping[str, Service],
    drained: Collection[str],
    guest_uses: Mapping[str, GuestUses],
    options: Any,
    now_s: float,
) -> dict[str, Seen]:
    """`options` is [green_activation]."""
    database, sized = store.database, _sized(arrays)
    readings, moves_w = READINGS.load(database), _advised_moves_w(store, now_s)
    is_shadow = any(one.settings.get("mode") == "shadow" for one in decisions.live_workers(database, now_s))
    seen = {}
    for index, host in enumerate(arrays.names):
        record, service, report = store.record(host), services[host], store.reports.get(host)
        power_w, scope, _ = present_power(
            record, report, readings.get(host), now_s, options.sensor_interval_s
        )
        load = report.load if report and abs(now_s - report.time_s) <= MAX_SHOWN_AGE_S else None
        if load is None:
            # Then a vCPU is as busy as the allocation ratio allows, as the planners assume too.
            load = sized.vcpus_used[index] / max(sized.vcpus[index], 1.0)
        is_down = not service.up and (record.phase not in SHUT_DOWN_BY_US or record.ran_while_asleep)
        uses = guest_uses[host].by_server.values() if host in guest_uses and sized.vcpus_used[index] else ()
        guest_cpus = np.array([GuestUse(*use).busy_cpus for use in uses])
        seen[host] = Seen(
            _state(record, service, is_empty=not sized.vcpus_used[index]),
            record.since_s,
            power_w if scope == WALL else None,
            float(load),
            float(sized.vcpus_used[index]),
            float(sized.ram_used_gb[index]),
            is_drained=host in drained,
            is_outside=is_down or record.thermal or service.is_off_limits(record.phase),
            is_shadow=is_shadow,
            advised_sleep_w=store.views[host].saving_w
            if record.is_advised_asleep and host in store.views
            else 0.0,
            advised_moves_w=moves_w.get(host, 0.0),
            guest_cpus=float(guest_cpus.sum()),
            guest_squares=float(guest_cpus @ guest_cpus),
        )
    return seen


def _state(record: HostRecord, service: Service, is_empty: bool) -> str:
    """An empty host that is down by itself has most likely been switched off, as for a repair."""
    if record.phase == Phase.STOPPING or (record.phase == Phase.WAKING and not service.up):
        return SWITCHING
    if service.up:
        return ON
    return OFF if record.phase == Phase.ASLEEP or is_empty else ON


def _advised_moves_w(store: LeaderStore, now_s: float) -> dict[str, float]:
    plan = settings.load_setting(store.database, settings.PLAN)
    if not plan or plan["mode"] != "advise" or now_s - plan["time_s"] > MAX_PLAN_AGE_S:
        return {}
    return {drain["host"]: max(drain["saving_w"], 0.0) for drain in plan["drains"]}


class DrainedHosts:
    """The sleeping hosts that our moves had emptied. The record of actions is asked once for each sleep."""

    def __init__(self, store: LeaderStore) -> None:
        self._store = store
        self._by_sleep: dict[tuple[str, float], bool] = {}

    def now(self) -> set[str]:
        records = self._store.records.copy().values()
        sleeps = [(one.host, one.since_s) for one in records if one.phase == Phase.ASLEEP]
        known = self._by_sleep
        self._by_sleep = {one: known[one] if one in known else self._was_drained(*one) for one in sleeps}
        return {host for (host, _), was_drained in self._by_sleep.items() if was_drained}

    def _was_drained(self, host: str, asleep_s: float) -> bool:
        latest = actions.actions_of(self._store.database, host, ACTIONS_OF_A_SLEEP)
        return any(
            one.action == Event.MOVED and 0 <= asleep_s - one.time_s <= DRAINED_WITHIN_S for one in latest
        )


def describe_hosts(store: LeaderStore, arrays: HostArrays, sleep_w: float) -> Records:
    """The `MACHINE` record of each."""
    curves, sized, declared_w = load_curves(store.database), _sized(arrays), arrays.declared_curves()
    hosts = []
    for index, name in enumerate(arrays.names):
        curve, (scope, power_w) = curves.get(name), store.curves.get(name, (None, None))
        host = KnownHost(
            arrays.cpus[index], sized.vcpus[index], sized.ram_gb[index], curve.model if curve else ""
        )
        if not np.isnan(declared_w[index, 0]):
            host = host._replace(declared_w=declared_w[index].tolist())
        if scope != WALL or not power_w:
            host = host._replace(partial_w=power_w)
        elif curve and (basis := curve.basis):
            is_typical = Source.TYPICAL_SERVER in basis.rest_from
            host = host._replace(
                measured=MeasuredCurve(power_w, basis.low, basis.high), rest_is_typical=is_typical
            )
        else:  # release 0.1.0 did not record the loads
            host = host._replace(measured=MeasuredCurve(power_w, 0.0, 0.0))
        hosts.append(host)
    return describe_machines(hosts, sleep_w)


def _sized(arrays: HostArrays) -> Hosts:
    return cost.hosts_and_mix(arrays.capacity, arrays.cpus, np.zeros(len(arrays.cpus)), arrays.curves_w)[0]
