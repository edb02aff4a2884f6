"""The steps that let the controller switch hosts and move servers, and that price the saving."""

import itertools
from collections.abc import Iterator

from nova_green.ladder.changes import AS_ADMIN, ON_CONTROLLER, RELOAD_CONTROLLER, Changes, Commands, command
from nova_green.ladder.controller import WITHOUT_SAMPLER, config_check, has_prometheus
from nova_green.ladder.facts import Facts, Json, agreed
from nova_green.ladder.scheduler import status_command

INVENTORY = "/etc/nova-green/inventory.toml"
MANAGED_KEY = "green:managed"
AGGREGATE = "green"
NOTIFICATIONS = "oslo_messaging_notifications"
# Nova's options that say where notifications go, and the controller's that say where it listens.
NOTIFICATION_ROUTE = {
    (NOTIFICATIONS, "transport_url"): (NOTIFICATIONS, "transport_url"),
    ("DEFAULT", "control_exchange"): ("green_activation", "notification_exchange"),
    (NOTIFICATIONS, "topics"): ("green_activation", "notification_topics"),
}


def has_inventory(facts: Facts) -> bool | None:
    if facts.green.paths:
        return bool(facts.green.text("green_activation", "inventory"))
    # No API shows the option, but a controller does not start in `act` mode without it.
    return True if is_sleeping(facts) else None


def list_bmcs(facts: Facts) -> Changes:
    path = facts.green.text("green_activation", "inventory", INVENTORY) or INVENTORY
    if "\n" in path:
        raise facts.green.invalid("green_activation", "inventory")
    changes = Changes(
        edits=facts.green.set_if_unset("green_activation", "inventory", path),
        restart=[RELOAD_CONTROLLER],
        check=[config_check(facts)],
    )
    if facts.cloud.has_ironic:
        changes.notes.append(
            "This cloud has Ironic. If it manages the compute hosts themselves, switch them with the "
            "`ironic` driver. That needs no BMC password, and Ironic's power sync does not undo a sleep."
        )
        changes.placeholders = {
            "CLOUDS_FILE": "the path of a clouds.yaml that the user nova-green can read",
            "IRONIC_CLOUD": "the entry of that file with which the controller is to log in to Ironic",
        }
        source = "--from-ironic=IRONIC_CLOUD", "--clouds-file=CLOUDS_FILE"
        line = command("nova-green", "inventory", "import", *source, f"--output={path}")
        changes.prepare.append(Commands(f"{ON_CONTROLLER}, {AS_ADMIN}", [line]))
    else:
        changes.notes.append(
            f"First write each host's BMC into {path}, as etc/inventory.toml.sample shows. `nova-green "
            "inventory import` can write that file from Ironic, an Ansible inventory or a CSV file."
        )
    return changes


def has_managed_hosts(facts: Facts) -> bool | None:
    aggregates = facts.cloud.aggregates
    return None if aggregates is None else any(_is_managed(one) and one["hosts"] for one in aggregates)


def manage_hosts(facts: Facts) -> Changes:
    cloud, aggregates = facts.cloud, facts.cloud.aggregates or ()
    changes = Changes(
        notes=["Only these hosts may sleep. Leave out any that runs a control service or a Ceph monitor."],
        check=[Commands(AS_ADMIN, ["nova-green host list"])],
    )
    lines, managed = [], [one for one in aggregates if _is_managed(one)]
    if managed:
        name = managed[0]["name"]
    else:
        taken = {one["name"] for one in aggregates}
        names = itertools.chain([AGGREGATE], (f"{AGGREGATE}-{number}" for number in itertools.count(2)))
        name = next(one for one in names if one not in taken)
        lines.append(command("openstack", "aggregate", "create", "--property", f"{MANAGED_KEY}=true", name))
    computes = cloud.hosts_running("nova-compute", status="enabled")
    control = computes & (cloud.hosts_running("nova-scheduler") | cloud.hosts_running("nova-conductor"))
    if control:
        changes.notes.append(
            f"These run Nova's control services, and are left out: {', '.join(sorted(control))}."
        )
    hosts = sorted(computes - control - {host for one in managed for host in one["hosts"]})
    if not computes - control:
        hosts, changes.placeholders["HOST"] = (
            ["HOST"],
            "Nova's name for a host. Repeat the command for each one",
        )
    for host in hosts:
        end_of_flags = ["--"] if name.startswith("-") or host.startswith("-") else []
        lines.append(command("openstack", "aggregate", "add", "host", *end_of_flags, name, host))
    if lines:
        changes.commands.append(Commands(AS_ADMIN, lines))
    return changes


def is_sleeping(facts: Facts) -> bool | None:
    return _is_acting(facts, "green_activation", facts.cloud.controller)


def let_hosts_sleep(facts: Facts) -> Changes:
    nova = facts.nova
    changes = Changes(
        notes=[
            "Empty hosts are shut down from now on. First read the advice in `nova-green action list`.",
            "Each host must shut down when its power button is pressed, and start nova-compute at boot.",
        ],
        edits=facts.green.set("green_activation", "mode", "act"),
        restart=[RELOAD_CONTROLLER],
        check=[Commands(AS_ADMIN, [status_command(facts), "nova-green host list"])],
    )
    if has_prometheus(facts.green):
        changes.notes.append(WITHOUT_SAMPLER)
    if not nova.paths:
        changes.notes.append(f"Nova's conductors and schedulers need [{NOTIFICATIONS}] driver = messagingv2.")
    elif not {"messaging", "messagingv2"} & set(nova.values(NOTIFICATIONS, "driver")):
        changes.edits += nova.add(NOTIFICATIONS, "driver", "messagingv2")
        changes.notes.append(
            "Nova's notifications let a failed request wake a host, so give the conductors that line too. If "
            "nothing else reads the queues `notifications.*`, limit them with a RabbitMQ policy."
        )
        where = "as root wherever those services run"
        changes.restart.insert(0, Commands(where, ["systemctl try-restart nova-conductor nova-scheduler"]))
    changes.notes += _notification_notes(facts)
    return changes


def _notification_notes(facts: Facts) -> Iterator[str]:
    """No value is shown, because one of them holds a password."""
    for novas, ours in NOTIFICATION_ROUTE.items():
        if facts.nova.text(*novas) and not facts.green.text(*ours):
            yield (
                f"nova.conf sets [{novas[0]}] {novas[1]}. If it is not the default, give [{ours[0]}] "
                f"{ours[1]} the same value and restart the controller, or a failed request may wake no host."
            )


def is_consolidating(facts: Facts) -> bool | None:
    return _is_acting(facts, "green_consolidation", facts.cloud.plan)


def consolidate(facts: Facts) -> Changes:
    green = facts.green
    changes = Changes(
        notes=[
            "Servers are moved from now on, so live migration must work. First read `nova-green plan show`."
        ],
        edits=green.set("green_consolidation", "mode", "act"),
        restart=[RELOAD_CONTROLLER],
        check=[Commands(AS_ADMIN, ["nova-green plan show", "nova-green blocker list"])],
    )
    if facts.nova.text("libvirt", "images_type") == "rbd":
        changes.edits += green.set_if_unset("green_consolidation", "shared_storage", "true")
    elif not green.text("green_consolidation", "shared_storage"):
        changes.notes.append("If the servers' own disks are on Ceph or NFS, also set shared_storage = true.")
    if not green.text("green_consolidation", "windows"):
        changes.notes.append(
            "Moves may start at any time, unless you set a line such as `windows = Mon-Fri 22:00-06:00, "
            "Sat-Sun`, and `time_zone`."
        )
    return changes


def has_rates(facts: Facts) -> bool | None:
    return None if facts.cloud.rates is None else bool(facts.cloud.rates)


def set_rates(facts: Facts) -> Changes:
    line = "nova-green rate set --since FIRST_DAY --price PRICE --currency CURRENCY --carbon GRAMS"
    return Changes(
        placeholders={
            "FIRST_DAY": "the day from which the rates hold, as YYYY-MM-DD. It may be in the past",
            "PRICE": "the price of one kWh",
            "CURRENCY": "a code such as EUR",
            "GRAMS": "the grams of CO2 for each kWh",
        },
        commands=[Commands(AS_ADMIN, [line])],
        check=[Commands(AS_ADMIN, ["nova-green savings"])],
    )


def _is_managed(aggregate: Json) -> bool:
    return bool(aggregate["metadata"].get(MANAGED_KEY, "").strip().lower() == "true")


def _is_acting(facts: Facts, section: str, reported: Json | None) -> bool | None:
    in_files = facts.green.text(section, "mode") == "act" if facts.green.paths else None
    return agreed(in_files, reported["mode"] == "act" if reported else None)
