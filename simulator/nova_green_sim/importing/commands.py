"""`nova-green import cloud` and `nova-green import trace`"""

import argparse
import functools
import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.client import Client, NotInstalled, get_json, open_cloud
from nova_green.console import progress
from nova_green.core.migration.settings import ConsolidationSettings
from nova_green.core.records import MAX_SHOWN_AGE_S
from nova_green.core.scopes import WALL
from nova_green.core.units import DAY_S
from nova_green.errors import GreenError, InputError
from nova_green.formats.atomic_write import check_output, write_output
from nova_green_sim.cloud.period import shortness_warnings
from nova_green_sim.importing import cloud_reader, constraints, curves, prometheus_flags, telemetry
from nova_green_sim.inputs import notifications
from nova_green_sim.inputs.closing_row import closed_at, closing_rows
from nova_green_sim.inputs.fleet import MAX_HOSTS
from nova_green_sim.inputs.server_history import ServerHistory, first_arrival_s, trace_csv, trace_of_histories
from nova_green_sim.inputs.trace import Trace
from nova_green_sim.inputs.trace_formats import read_trace
from nova_green_sim.scenario_file import FORMAT_VERSION

FILES = SCENARIO, FLEET, TRACE = "scenario.toml", "fleet.csv", "trace.csv"
MAX_DAYS = 3660
ASSUMED_WAKE_S = 300
ASSUMED_DEFERRABLE_PCT = 10

TEMPLATE = """\
version = {version}
fleet = "{fleet}"
trace = "{trace}"
start = {start:%Y-%m-%dT%H:%M:%SZ}
steps = true
consolidate = true
load_limit_pct = {limits.load_limit_pct:g}

# The share of its vCPUs that a server keeps busy. {use_note}
cpu_use_pct = {use_pct:g}
# Assumed: the seconds from power-on until a host takes servers.
wake_time_s = {wake_s}
# Assumed: the share of short-lived servers whose owners would let them wait.
deferrable_pct = {deferrable_pct}
# The share of live migrations that fail. {failed_note}
failed_moves_pct = {failed_pct:g}
# Assumed: the share of wakes that fail.
failed_wakes_pct = 0

# Your grid, as flat values or as CSV files of times and values.
# price_per_kwh = 0.15
# carbon_g_per_kwh = 400
# price = "prices.csv"
# carbon = "carbon.csv"

[consolidation]
load_limit_pct = {limits.load_limit_pct:g}
overload_pct = {limits.overload_pct:g}
# Set this to see what moving stopped servers would add.
cold_migration = false
"""


class ImportCloud(ApiCommand, ShowOne):
    """Write a scenario of your cloud. This only reads it, and nova-green need not be installed there."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        add(
            "--out",
            type=Path,
            default=Path("cloud"),
            metavar="DIR",
            help="the directory to write the scenario to (default: cloud)",
        )
        add(
            "--days",
            type=float,
            default=30.0,
            metavar="N",
            help="how many days of the servers' history to read (default: 30)",
        )
        add(
            "--curves",
            type=Path,
            metavar="CSV",
            help="a file of power curves by server model, for hosts without a measured curve",
        )
        add(
            "--cpu-use-pct",
            type=float,
            metavar="X",
            help="how busy a vCPU is, in percent (default: measured if possible, or else assumed)",
        )
        add(
            "--notifications",
            type=Path,
            nargs="+",
            metavar="FILE",
            help="read the history from these notification logs. Use this if Nova archives deleted servers",
        )
        add(
            "--shared-storage",
            action="store_true",
            help="the servers' disks are on shared storage, such as Ceph, so a move does not copy them",
        )
        add("--force", action="store_true", help="replace an earlier import in the directory of --out")
        prometheus_flags.add_to(parser)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        _check(parsed_args)
        given = curves.read_given(parsed_args.curves) if parsed_args.curves else {}
        logged = (
            notifications.read_histories(parsed_args.notifications) if parsed_args.notifications else None
        )
        prometheus = prometheus_flags.connect(parsed_args)
        cloud, now_s = open_cloud(parsed_args.os_cloud), time.time()
        get, left_out = functools.partial(get_json, cloud), Counter[str]()
        try:
            progress("Reading the hosts")
            hosts = cloud_reader.read_hosts(get, left_out)
            progress("Reading the servers")
            start_s = now_s - parsed_args.days * DAY_S
            histories, start_s = logged or (cloud_reader.read_histories(get, start_s, left_out), start_s)
            ours = _our_hosts(Client(cloud, parsed_args.endpoint))
            hosts, histories = constraints.with_constraints(get, hosts, histories, ours)
            failed_pct = constraints.failed_moves_pct(get, start_s)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise GreenError(f"an answer is not that of Nova or Placement to an admin: {error!r}") from error
        if not 0 < len(hosts) <= MAX_HOSTS:
            raise GreenError(
                f"the cloud has {len(hosts)} hosts with CPUs, but 1 to {MAX_HOSTS} can be simulated"
            )
        if not histories:
            raise GreenError(f"no server has run in the last {parsed_args.days:g} days")

        measured = {
            name: tuple(one["curve_w"])
            for name, one in ours.items()
            if one["curve_w"] and one["curve_scope"] == WALL
        }
        first_s = first_arrival_s(histories, start_s)
        # Logs may be old, and say nothing of the time after their last event.
        end_s = _last_event_s(histories) if logged else now_s
        seen = telemetry.Telemetry()
        if prometheus:
            # A mistake in --curves should not show only after minutes of reading.
            curves.choose(hosts, measured, given)
            seen = telemetry.read(prometheus, hosts, histories, end_s - parsed_args.days * DAY_S, end_s)
        rows = curves.choose(hosts, measured, given, seen.wall_w, seen.processor_w)
        numbers = {
            host.name: number for number, host in enumerate(host for row in rows for host in row.hosts)
        }
        trace = telemetry.trace_with_use(histories, start_s, numbers, seen.busy_cpus)
        if getattr(parsed_args, "shared_storage", False):
            trace = trace._replace(disk_gb=0 * trace.disk_gb)
        whole = closed_at(trace, end_s - first_s)
        if parsed_args.cpu_use_pct is None and seen.use_pct is not None:
            use_pct, use_note = seen.use_pct, "Measured, from the hosts' load in Prometheus."
        else:
            use_pct, use_note = _cpu_use(parsed_args.cpu_use_pct, hosts, ours, histories)
        scenario = TEMPLATE.format(
            version=FORMAT_VERSION,
            fleet=FLEET,
            trace=TRACE,
            start=datetime.fromtimestamp(first_s, UTC),
            limits=ConsolidationSettings(),
            use_pct=use_pct,
            use_note=use_note,
            wake_s=ASSUMED_WAKE_S,
            deferrable_pct=ASSUMED_DEFERRABLE_PCT,
            failed_pct=failed_pct or 0,
            failed_note="Assumed, as Nova shows too few." if failed_pct is None else "From Nova's records.",
        )
        parsed_args.out.mkdir(exist_ok=True)
        for name, content in (
            (FLEET, curves.fleet_csv(rows)),
            (TRACE, trace_csv(whole)),
            (SCENARIO, scenario.encode()),
        ):
            write_output(parsed_args.out / name, content)
        if prometheus:
            telemetry.report(seen, parsed_args.out)

        sources = Counter(row.curve for row in rows for _ in row.hosts)
        for what, count in left_out.items():
            progress(f"Left out {what}: {count}")
        if sources[curves.ASSUMED]:
            advice = f"add them to {parsed_args.curves}" if parsed_args.curves else "give --curves"
            progress(f"{sources[curves.ASSUMED]} hosts have an assumed curve: edit {FLEET}, or {advice}.")
        _warn_of_archiving(histories, first_s, now_s if not logged else None)
        for warning in shortness_warnings(whole.span_s):
            progress(warning)
        progress(f"Next: nova-green simulate {parsed_args.out / SCENARIO}")
        fields = {
            "scenario": str(parsed_args.out / SCENARIO),
            "hosts": len(hosts),
            "curves": dict(sources),
            **_summary(whole),
            "cpu_use_pct": use_pct,
        }
        if prometheus:
            fields |= {"servers_with_cpu_use": len(seen.busy_cpus), "unmatched": len(seen.unmatched)}
        return tuple(fields), tuple(fields.values())


class ImportTrace(ShowOne):
    """Convert Nova's notification logs, Azure's vmtable or another trace to our format, without names."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "files",
            type=Path,
            nargs="+",
            metavar="FILE",
            help="one trace, or any number of notification logs",
        )
        parser.add_argument(
            "--out", type=Path, required=True, metavar="CSV", help="write the trace to this file"
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        check_output(parsed_args.out, parsed_args.files)
        if len(parsed_args.files) == 1:
            name, trace = read_trace(parsed_args.files[0], use=math.nan)
        else:
            name, trace = (
                notifications.FORMAT,
                trace_of_histories(*notifications.read_histories(parsed_args.files)),
            )
        write_output(parsed_args.out, trace_csv(trace))
        fields = {"trace": str(parsed_args.out), "format": name, **_summary(trace)}
        return tuple(fields), tuple(fields.values())


def _last_event_s(histories: Sequence[ServerHistory]) -> float:
    return max(one.start_s if one.end_s == math.inf else one.end_s for one in histories)


def _summary(trace: Trace) -> dict[str, float]:
    ends_s = trace.end_s[~closing_rows(trace)]
    ended = int((ends_s < math.inf).sum())
    return {"servers": len(ends_s), "ended": ended, "days": round(trace.span_s / DAY_S, 2)}


def _check(args: argparse.Namespace) -> None:
    if not 0 < args.days <= MAX_DAYS:
        raise InputError(f"--days is {args.days:g}, but must be above 0 and at most {MAX_DAYS}")
    if args.cpu_use_pct is not None and not 0 <= args.cpu_use_pct <= 100:
        raise InputError(f"--cpu-use-pct is {args.cpu_use_pct:g}, but must be from 0 to 100")
    if not args.out.is_dir():
        if args.out.exists():
            raise InputError(f"{args.out}: exists, and is not a directory")
        check_output(args.out, ())
        return
    written = (*FILES, *telemetry.FILES) if getattr(args, "prometheus", None) else FILES
    inputs = args.curves, getattr(args, "prometheus_names", None), *(args.notifications or ())
    for path in (args.out / name for name in written):
        check_output(path, inputs)
        if path.exists() and not args.force:
            raise InputError(f"{path}: exists, and may have been edited: give another --out, or --force")


def _our_hosts(client: Client) -> dict[str, Mapping[str, Any]]:
    try:
        return {host["host"]: host for page in client.pages("hosts") for host in page["hosts"]}
    except NotInstalled:
        return {}
    except GreenError as error:
        progress(f"Going on without measured curves, as nova-green-api cannot be asked: {error}")
        return {}


def _cpu_use(
    given_pct: float | None,
    hosts: Sequence[cloud_reader.Host],
    ours: Mapping[str, Mapping[str, Any]],
    histories: Sequence[ServerHistory],
) -> tuple[float, str]:
    if given_pct is not None:
        return given_pct, "As given."
    loads_pct = {
        name: one["load_pct"]
        for name, one in ours.items()
        if one["load_pct"] is not None and one["report_age_s"] <= MAX_SHOWN_AGE_S
    }
    if vcpus := sum(
        history.vcpus
        for history in histories
        if history.end_s == math.inf and history.host in loads_pct and not history.stopped
    ):
        busy_pct = sum(host.cpus * loads_pct[host.name] for host in hosts if host.name in loads_pct)
        return round(min(busy_pct / vcpus, 100), 1), "Measured, at the moment of the import."
    ratios = sorted(host.cpu_ratio for host in hosts)
    use_pct = round(min(100 / ratios[len(ratios) // 2], 100), 1)
    progress(f"From the overcommit, a vCPU is assumed to be {use_pct:g}% busy: see --cpu-use-pct.")
    return use_pct, "Assumed, from the overcommit."


def _warn_of_archiving(histories: Sequence[ServerHistory], start_s: float, now_s: float | None) -> None:
    """`nova-manage db archive_deleted_rows` hides deleted servers from the API."""
    first_end_s = min(history.end_s for history in histories)
    if now_s and now_s - start_s > DAY_S and first_end_s - start_s > (now_s - start_s) / 4:
        since = (
            "at all"
            if first_end_s == math.inf
            else f"before the last {(now_s - first_end_s) / DAY_S:.1f} days"
        )
        progress(
            f"Nova shows no server deleted {since}. If it archives them, see --days and --notifications."
        )
