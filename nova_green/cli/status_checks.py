"""The checks of `nova-green status`. Each reads the `Evidence`, and gives an oslo.upgradecheck result."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oslo_upgradecheck.upgradecheck import Code, Result

from nova_green.cli.move_check import moves
from nova_green.client import Client, NotInstalled, Unavailable
from nova_green.conf.nova_weighers import PCI_ADVICE, WEIGHER, is_ours, pci_can_overrule
from nova_green.core.records import (
    BAD_SENSOR,
    FROM_PROMETHEUS,
    LIBVIRT_AWAY,
    LOAD_FROM_PROC,
    MAX_SHOWN_AGE_S,
    Phase,
)
from nova_green.errors import GreenError

MAX_NAMED = 10
MIN_DECISIONS = 10

Json = Mapping[str, Any]
Finding = tuple[Code, str]


@dataclass
class Evidence:
    """What the command found in files and through the APIs. A field is None if it could not be read."""

    settings: dict[str, Json] = field(default_factory=dict)  # of each nova.conf that was read, by its path
    retry_counts: dict[str, int] = field(default_factory=dict)  # of each placement.conf
    expected_policy: str | None = None
    api_problem: Finding | None = None
    controller: Json | None = None
    hosts: Sequence[Json] | None = None
    workers: Sequence[Json] | None = None
    latest_decisions: Json = field(default_factory=lambda: {"weighed": 0, "overruled": 0})
    schedulers: Sequence[str] = ()  # that Nova shows as up
    name_mistakes: Sequence[str] = ()  # in the nova.conf files

    def all_settings(self) -> dict[str, Json]:
        return self.settings | {worker["scheduler"]: worker["settings"] for worker in self.workers or ()}


def controller(evidence: Evidence) -> Iterable[Finding]:
    if evidence.api_problem:
        yield evidence.api_problem
    elif evidence.controller and not evidence.controller["acting"]:
        asleep = _hosts(evidence, lambda host: host["phase"] != Phase.AWAKE)
        if asleep:
            yield Code.FAILURE, f"No controller is acting, so only `rescue` wakes {_named(asleep)}."
        else:
            yield Code.WARNING, "No controller is acting. Start one that has credentials in [green_nova]."
    elif evidence.controller:
        yield (
            Code.SUCCESS,
            "The controller {name} is the leader, in {mode} mode.".format_map(evidence.controller),
        )
        for reason in evidence.controller["sleep_suspended"]:
            yield Code.WARNING, f"No host can go to sleep: {reason}."
    for problem in (evidence.controller or {}).get("clock_problems", ()):
        yield Code.WARNING, f"Check the clocks: {problem}."


def weigher_loaded(evidence: Evidence) -> Iterable[Finding]:
    for where, settings in evidence.all_settings().items():
        if not any(map(is_ours, settings["weight_classes"])):
            yield Code.FAILURE, f"{where}: [filter_scheduler] weight_classes lacks {WEIGHER}."
        elif settings["mode"] != "on":
            yield Code.WARNING, f"{where}: [green] mode is {settings['mode']}, so Nova chooses as before."
    silent = set(evidence.schedulers) - {worker["scheduler"] for worker in evidence.workers or ()}
    if silent or not evidence.all_settings():
        yield (
            Code.WARNING,
            f"There is no report from {_named(silent) or 'any scheduler'}. A scheduler reports only if it "
            "is nova-green-scheduler, or has the weigher and has placed a server since it started. "
            "Boot a server, or give --nova-conf.",
        )


def weigher_in_effect(evidence: Evidence) -> Iterable[Finding]:
    if not evidence.all_settings():
        yield Code.WARNING, "This was not checked, because no scheduler's settings are known."
    for where, settings in evidence.all_settings().items():
        multiplier, by_weigher = settings["multiplier"], dict(settings["rivals"])
        # Only a warning, because it does nothing in a cloud without PCI devices.
        if pci_can_overrule(by_weigher.get("pci", 0.0), multiplier):
            yield Code.WARNING, f"{where}: pci_weight_multiplier is {by_weigher.pop('pci'):g}. {PCI_ADVICE}"
        rivals = sum(map(abs, by_weigher.values()))
        # The second host gets half the weight of the first, and each rival can make up its whole multiplier.
        if multiplier / 2 <= rivals:
            yield (
                Code.FAILURE if multiplier <= rivals else Code.WARNING,
                f"{where}: the multipliers of Nova's own weighers add up to {rivals:g}, and can outweigh "
                f"[green] weight_multiplier = {multiplier:g}. Raise it above {2 * rivals:g}.",
            )
        if (size := settings["host_subset_size"]) > 1:
            yield (
                Code.WARNING,
                f"{where}: with host_subset_size = {size}, Nova picks at random among the best hosts.",
            )
    weighed, overruled = (evidence.latest_decisions[key] for key in ("weighed", "overruled"))
    if weighed >= MIN_DECISIONS and overruled > weighed / 2:
        yield (
            Code.WARNING,
            f"Other weighers overruled {overruled} of the last {weighed} choices. See `nova-green explain`.",
        )


def placement_race(evidence: Evidence) -> Iterable[Finding]:
    if not evidence.retry_counts:
        yield Code.WARNING, "This was not checked, because no API shows the setting. Give --placement-conf."
    for path, count in evidence.retry_counts.items():
        if count <= 1:
            yield (
                Code.WARNING,
                f"{path}: [placement] allocation_conflict_retry_count is {count}, which can put a resized or "
                "migrated server in ERROR. Remove the setting. nova-green-scheduler keeps simultaneous "
                "boots from overfilling a host.",
            )


def holds(evidence: Evidence) -> Iterable[Finding]:
    if evidence.workers is None:
        yield Code.WARNING, "This was not checked, because it needs nova-green-api."
        return
    running = set(evidence.schedulers)
    refusing = {worker["scheduler"] for worker in evidence.workers if not worker.get("holds")}
    holding = (running & {worker["scheduler"] for worker in evidence.workers}) - refusing
    if not holding:
        yield (
            Code.SUCCESS,
            "No scheduler holds requests, so a request that needs a sleeping host fails. To hold it while "
            "the host wakes, run nova-green-scheduler.",
        )
        return
    yield Code.SUCCESS, f"Requests are held by {_named(holding)}."
    if others := running - holding:
        yield (
            Code.WARNING,
            f"They are not held by {_named(others)}, so the full headroom stays awake. Run "
            "nova-green-scheduler there, with [green] hold_requests = true and mode = on.",
        )


def policy(evidence: Evidence) -> Iterable[Finding]:
    loaded: dict[str, set[str]] = defaultdict(set)
    for worker in evidence.workers or ():
        if worker["policy"]:
            loaded[worker["policy"]].add(worker["scheduler"])
        if worker["policy_problem"]:
            yield Code.FAILURE, f"{worker['scheduler']} refuses its file: {worker['policy_problem']}."
    if not loaded:
        yield Code.WARNING, "This was not checked, because no weigher has reported."
    for name, schedulers in sorted(loaded.items()):
        yield Code.SUCCESS, f"{name} is loaded on {_named(schedulers)}."
    if len(loaded) > 1:
        yield Code.FAILURE, "The schedulers have different policies, so they fill different hosts."
    if evidence.expected_policy and loaded.keys() - {evidence.expected_policy}:
        yield Code.FAILURE, f"The expected policy is {evidence.expected_policy}."


def meters(evidence: Evidence) -> Iterable[Finding]:
    awake = {host["host"] for host in evidence.hosts or () if host["state"] in (Phase.AWAKE, "unknown")}
    ages_s = {host["host"]: host["report_age_s"] for host in evidence.hosts or () if host["host"] in awake}
    if never := [host for host, age_s in ages_s.items() if age_s is None]:
        yield Code.WARNING, f"No sampler has ever reported from {_named(never)}."
    silent = {host for host, age_s in ages_s.items() if age_s and age_s > MAX_SHOWN_AGE_S}
    scraped = _hosts(evidence, lambda host: host.get("report_source") == FROM_PROMETHEUS)
    if sampled := silent.difference(scraped):
        yield Code.FAILURE, f"The sampler has gone silent on {_named(sampled)}."
    if stale := silent.intersection(scraped):
        yield Code.FAILURE, f"Prometheus has nothing recent of {_named(stale)}."
    for status in BAD_SENSOR:
        if faulty := _hosts(evidence, lambda host, status=status: host["curve_status"] == status):  # type: ignore[misc]
            yield Code.WARNING, f"The meter's status is {status} on {_named(faulty)}."


def configuration(evidence: Evidence) -> Iterable[Finding]:
    for text in evidence.name_mistakes:
        yield Code.WARNING, f"{text}."
    yield from _notices(evidence, "configuration")


def _notices(evidence: Evidence, subject: str) -> Iterable[Finding]:
    # An older API sends none.
    for notice in (evidence.controller or {}).get("notices", ()):
        if notice["subject"] == subject:
            code = Code.FAILURE if notice["is_failure"] else Code.WARNING
            yield code, f"Controller {notice['controller']}: {notice['text']}."


def bmcs(evidence: Evidence) -> Iterable[Finding]:
    yield from _notices(evidence, "inventory")
    if stranded := _hosts(evidence, lambda host: host["bmc_unreachable"] and host["phase"] != Phase.AWAKE):
        yield Code.FAILURE, f"The BMC does not answer, so nothing can wake {_named(stranded)}."
    if others := _hosts(evidence, lambda host: host["bmc_unreachable"] and host["phase"] == Phase.AWAKE):
        yield Code.WARNING, f"The BMC of {_named(others)} does not answer. See `nova-green host show`."
    if quarantined := _hosts(evidence, lambda host: host["quarantine"]):
        yield (
            Code.WARNING,
            f"These hosts are in quarantine until you run `host clear`: {_named(quarantined)}.",
        )


def libvirt(evidence: Evidence) -> Iterable[Finding]:
    if lost := _hosts(evidence, _has_lost_libvirt):
        yield (
            Code.WARNING,
            f"nova-compute has lost libvirt on {_named(lost)}. Start libvirtd there. The host then returns "
            "to service by itself.",
        )
    on_proc = _hosts(evidence, lambda host: LOAD_FROM_PROC in (host["sensor_problem"] or ""))
    if only_ours := set(on_proc).difference(lost):
        yield (
            Code.WARNING,
            f"The sampler cannot use libvirt on {_named(only_ours)}, so energy is shared out by vCPUs alone. "
            "`nova-green host show` gives libvirt's error.",
        )


def _has_lost_libvirt(host: Json) -> bool:
    is_waking = host["phase"] == Phase.WAKING and LIBVIRT_AWAY in (host["phase_reason"] or "")
    return is_waking or LIBVIRT_AWAY in host["awake_because"]


def sleeping_versions(evidence: Evidence) -> Iterable[Finding]:
    newest = max(
        (one["nova_version"] or 0 for one in (*(evidence.hosts or ()), *(evidence.workers or ()))), default=0
    )
    old = _hosts(
        evidence, lambda host: host["phase"] != Phase.AWAKE and (host["nova_version"] or newest) < newest
    )
    if old:
        yield (
            Code.FAILURE,
            f"These sleeping hosts have an older Nova than the newest service (version {newest}): "
            f"{_named(old)}. Nova may not start after the next upgrade. "
            "Run `nova-green maintenance on --wait`, and upgrade them.",
        )


CHECKS = {
    "Controller": controller,
    "Configuration": configuration,
    "Weigher loaded": weigher_loaded,
    "Weigher in effect": weigher_in_effect,
    "Holds": holds,
    "Placement race": placement_race,
    "Policy": policy,
    "Meters": meters,
    "BMCs": bmcs,
    "libvirt": libvirt,
    "Moves": moves,
    "Nova on sleeping hosts": sleeping_versions,
}
NEED_HOSTS = (meters, bmcs, libvirt, moves, sleeping_versions)


def run_checks(evidence: Evidence) -> dict[str, Result]:
    results = {}
    for name, check in CHECKS.items():
        findings = list(dict.fromkeys(check(evidence)))
        if check in NEED_HOSTS and evidence.hosts is None:
            findings = [(Code.WARNING, "This was not checked, because it needs nova-green-api.")]
        code = max((code for code, _ in findings), default=Code.SUCCESS)
        results[name] = Result(code, " ".join(text for _, text in findings) or None)
    return results


def ask_cloud(evidence: Evidence, connect: Callable[[], Client]) -> None:
    """Add what the APIs show to the evidence, or else why they could not be asked."""
    try:
        client = connect()
        listed, schedulers = client.hosts(), client.schedulers()
        evidence.hosts, evidence.controller = listed["hosts"], listed["controller"]
        evidence.workers, evidence.latest_decisions = schedulers["workers"], schedulers["latest_decisions"]
        services = client.nova("/os-services", binary="nova-scheduler")["services"]
        evidence.schedulers = [service["host"] for service in services if service["state"] == "up"]
    except GreenError as error:
        # The weigher is useful alone, so a cloud without our API gets only a warning.
        may_run_weigher_alone = isinstance(error, NotInstalled) or bool(evidence.settings)
        is_broken = isinstance(error, Unavailable) or not may_run_weigher_alone
        evidence.api_problem = (Code.FAILURE if is_broken else Code.WARNING, f"{error}.")


class Check(NamedTuple):
    name: str
    result: str  # success, warning or failure
    text: str | None


def check_cloud(client: Client) -> list[Check]:
    """Run the checks that need no file. A failed request does not raise, but fails the check `Controller`."""
    evidence = Evidence()
    ask_cloud(evidence, lambda: client)
    return [
        Check(name, result.code.name.lower(), result.details)
        for name, result in run_checks(evidence).items()
        if CHECKS[name] is not placement_race
    ]


def _hosts(evidence: Evidence, wanted: Callable[[Json], object]) -> list[str]:
    return [host["host"] for host in evidence.hosts or () if wanted(host)]


def _named(names: Iterable[str]) -> str:
    listed = sorted(names)
    text = ", ".join(listed[:MAX_NAMED])
    return f"{text} and {len(listed) - MAX_NAMED} more" if len(listed) > MAX_NAMED else text
