"""The steps that change nova-scheduler."""

import re

from oslo_config import types

from nova_green.conf.nova_weighers import WEIGHER, is_ours, pci_can_overrule
from nova_green.ladder.changes import (
    AS_ADMIN,
    IN_CLONE,
    ON_SCHEDULERS,
    RESTART_SCHEDULERS,
    Changes,
    Commands,
    Edit,
    command,
)
from nova_green.ladder.facts import Facts, Json, agreed
from nova_green.ladder.files import Files

GROUP = "filter_scheduler"
FILTER_NAME = "GreenFilter"
FILTER = f"nova_green.scheduler.{FILTER_NAME}"
# Nova's defaults, which are the same in releases 29 to 34.
DEFAULT_CLASSES = {
    "available_filters": ["nova.scheduler.filters.all_filters"],
    "enabled_filters": [
        "ComputeFilter",
        "ComputeCapabilitiesFilter",
        "ImagePropertiesFilter",
        "ServerGroupAntiAffinityFilter",
        "ServerGroupAffinityFilter",
    ],
    "weight_classes": ["nova.scheduler.weights.all_weighers"],
}
DEFAULT_MAX_PLACEMENT_RESULTS = 1000
DEFAULT_SOFT_MULTIPLIER = 1.0
SOFT_MULTIPLIERS = ("soft_affinity_weight_multiplier", "soft_anti_affinity_weight_multiplier")
SOFT_OVER_ENERGY = 100  # see the help of [green] weight_multiplier
MAX_RAISED_MULTIPLIER = 10_000  # build failures and cells, at 1,000,000, must still outrank energy

INSTALL_IN_NOVA = "pip install -c UPPER_CONSTRAINTS"
CONSTRAINTS = {
    "UPPER_CONSTRAINTS": "the constraints of your OpenStack release, such as "
    "https://releases.openstack.org/constraints/upper/2025.1"
}
IN_NOVAS_PYTHON = f"{IN_CLONE}, with the pip of Nova's own environment"
NO_NOVA_CONF = (
    "The lines for [filter_scheduler] are left out, because your own filters and weighers are not known. "
    "Give a scheduler's files with --nova-conf."
)
DROP_IN = (
    "Before the restart, check the program's path in the drop-in, and add the arguments that `systemctl "
    "status {0}` shows. With RPM packages, the service is openstack-{0}."
)


def is_loaded(facts: Facts) -> bool | None:
    return agreed(*(_has_weigher(one) and one["mode"] != "off" for one in _settings(facts)))


def shadow(facts: Facts) -> Changes:
    changes = _loading(facts)
    if not is_on(facts):
        changes.edits += facts.nova.set("green", "mode", "shadow")
    has_controller = facts.cloud.api_is_registered or facts.cloud.controller or facts.green.paths
    if not (has_controller or is_loaded(facts)):
        changes.edits += facts.nova.set("green", "record_decisions", "false")
    return changes


def is_on(facts: Facts) -> bool | None:
    return agreed(*(_has_weigher(one) and one["mode"] == "on" for one in _settings(facts)))


def turn_on(facts: Facts) -> Changes:
    nova, changes = facts.nova, _loading(facts)
    changes.edits += nova.set("green", "mode", "on")
    if facts.settings:
        multiplier = _multiplier(facts.settings)
        if multiplier != facts.settings["multiplier"]:
            changes.edits += nova.set("green", "weight_multiplier", f"{multiplier:.10g}")
            changes.notes.append("weight_multiplier is raised, or Nova's own weighers would outweigh energy.")
        for option in SOFT_MULTIPLIERS:
            # With 0, the operator has turned that weigher off.
            if (
                0
                < nova.get(GROUP, option, types.Float(), DEFAULT_SOFT_MULTIPLIER)
                < SOFT_OVER_ENERGY * multiplier
            ):
                changes.edits += nova.set(GROUP, option, f"{SOFT_OVER_ENERGY * multiplier:.10g}")
        own = [
            name for name in _classes(nova, "weight_classes") if not name.startswith(("nova.", "nova_green."))
        ]
        if own:
            changes.notes.append(
                f"Your own weighers stay loaded: {', '.join(own)}. One that must outrank energy needs a "
                f"multiplier of about {SOFT_OVER_ENERGY * multiplier:.10g}."
            )
    hosts = len(facts.cloud.hosts_running("nova-compute"))
    limit = nova.get("scheduler", "max_placement_results", types.Integer(), DEFAULT_MAX_PLACEMENT_RESULTS)
    if nova.paths and hosts > limit:
        # The best host must be among the candidates, also after the cloud has grown.
        changes.edits += nova.set("scheduler", "max_placement_results", str(2 * hosts))
    changes.notes.append(
        "Servers are now packed, and simultaneous boots can then overfill a host. The step `scheduler` "
        "prevents that, so take it soon."
    )
    return changes


def is_holding(facts: Facts) -> bool | None:
    cloud = facts.cloud
    if not _allows_holds(facts.nova):
        return False
    if cloud.workers is None:
        return None
    # nova-green-scheduler reports as it starts, so a silent scheduler is a stock one.
    silent = cloud.hosts_running("nova-scheduler", state="up") - {one["scheduler"] for one in cloud.workers}
    return bool(cloud.workers) and not silent and all(one.get("holds") for one in cloud.workers)


def hold_requests(facts: Facts) -> Changes:
    nova = facts.nova
    changes = Changes(
        notes=[DROP_IN.format("nova-scheduler")],
        edits=[] if _allows_holds(nova) else nova.set("green", "hold_requests", "true"),
        commands=[Commands(ON_SCHEDULERS + IN_CLONE, drop_in("nova-scheduler"))],
        restart=[RESTART_SCHEDULERS],
        check=[Commands(f"{AS_ADMIN}, and read the row Holds", [status_command(facts)])],
    )
    if nova.paths and not nova.get("service_user", "send_service_user_token", types.Boolean(), False):
        changes.notes.append(
            "A user's token may expire while a request is held. Set up Nova's [service_user] tokens, so that "
            "the build can still reach Glance, Neutron and Cinder."
        )
    return changes


def record_decisions(facts: Facts, changes: Changes) -> None:
    """Add what makes the schedulers report to the controller, if they were told not to."""
    if not facts.nova.get("green", "record_decisions", types.Boolean(), True):
        changes.edits += facts.nova.set("green", "record_decisions", "true")
        changes.restart.append(RESTART_SCHEDULERS)


def drop_in(service: str) -> list[str]:
    return [f"cp -r etc/systemd/{service}.service.d /etc/systemd/system/", "systemctl daemon-reload"]


def status_command(facts: Facts) -> str:
    return command("nova-green", "status", *(f"--nova-conf={path}" for path in facts.nova.paths))


def _settings(facts: Facts) -> list[Json]:
    """Of the files and of the running schedulers, which differ until a restart."""
    running = [worker["settings"] for worker in facts.cloud.workers or ()]
    return [facts.settings, *running] if facts.settings else running


def _has_weigher(settings: Json) -> bool:
    return any(map(is_ours, settings["weight_classes"]))


def _allows_holds(nova: Files) -> bool:
    return bool(nova.get("green", "hold_requests", types.Boolean(), True))


def _loading(facts: Facts) -> Changes:
    """What loads both plugins. Whoever has only the weigher may have left the filter out on purpose."""
    changes = Changes(
        restart=[RESTART_SCHEDULERS],
        check=[
            Commands("after you have booted a server, and read the weigher's rows", [status_command(facts)])
        ],
    )
    settings = _settings(facts)
    if settings and all(map(_has_weigher, settings)):
        return changes
    changes.prepare.append(Commands(ON_SCHEDULERS + IN_NOVAS_PYTHON, [f"{INSTALL_IN_NOVA} ."]))
    changes.placeholders |= CONSTRAINTS
    if not facts.settings:
        changes.notes.append(NO_NOVA_CONF)
    elif not _has_weigher(facts.settings):
        changes.edits += _class_edits(facts.nova)
    return changes


def _class_edits(nova: Files) -> list[Edit]:
    available = nova.values(GROUP, "available_filters")
    # The first line of this option replaces its default, so the default must be written too.
    lacking = [] if available else [*DEFAULT_CLASSES["available_filters"]]
    if not any(name.startswith("nova_green.") and name.endswith(FILTER_NAME) for name in available):
        lacking.append(FILTER)
    others = [name for name in _classes(nova, "enabled_filters") if name != FILTER_NAME]
    return [
        *nova.add(GROUP, "available_filters", *lacking),
        *nova.set(GROUP, "enabled_filters", ",".join([*others, FILTER_NAME])),
        *nova.set(GROUP, "weight_classes", ",".join([*_classes(nova, "weight_classes"), WEIGHER])),
    ]


def _classes(nova: Files, option: str) -> list[str]:
    names: list[str] = nova.get(GROUP, option, types.List(), DEFAULT_CLASSES[option])
    if not all(re.fullmatch(r"[\w.]+", name) for name in names):
        raise nova.invalid(GROUP, option)
    return names


def _multiplier(settings: Json) -> float:
    """The second host gets half the weight of the first, and that gap must exceed all the rivals together."""
    multiplier, rivals = max(settings["multiplier"], 1.0), dict(settings["rivals"])
    if pci_can_overrule(rivals["pci"], multiplier):
        del rivals["pci"]  # `status` advises to remove that setting
    while multiplier / 2 <= sum(map(abs, rivals.values())) and multiplier < MAX_RAISED_MULTIPLIER:
        multiplier *= 10
    return float(multiplier)
