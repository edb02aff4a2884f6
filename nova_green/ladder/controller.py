"""The steps that start the controller and the API, and give them measurements."""

import os
import re
from pathlib import Path

from oslo_config import types

from nova_green.ladder import scheduler
from nova_green.ladder.changes import (
    AS_ADMIN,
    IN_CLONE,
    ON_COMPUTES,
    ON_CONTROLLER,
    Changes,
    Commands,
    Edit,
    command,
)
from nova_green.ladder.facts import PROMETHEUS, SAMPLER, Facts, agreed
from nova_green.ladder.files import GREEN_CONF, Files

USER = "nova-green"
API_PORT = 8797
AUTHTOKEN = "keystone_authtoken"
PLACEHOLDERS = {
    "TRANSPORT_URL": "the value of [DEFAULT] transport_url in the scheduler's nova.conf",
    "KEYSTONE_URL": "the URL of keystone",
    "PASSWORD": f"the password of the keystone user {USER}, with each $ written as $$",
    "API_ADDRESS": "the address on which nova-green-api is to listen",
    "API_CERTIFICATE": "the path of a PEM certificate for that address",
    "API_KEY": "the path of that certificate's key",
    "REGION": "the name of your region",
}
INSTALL = [
    "python3 -m venv /opt/nova-green",
    "/opt/nova-green/bin/pip install '.[controller]'",
    "ln -sf /opt/nova-green/bin/nova-green /usr/local/bin/",
    "install -D -m 644 etc/systemd/nova-green.sysusers.conf /etc/sysusers.d/nova-green.conf",
    "systemd-sysusers",
    "install -m 644 etc/systemd/*.service /etc/systemd/system/",
]
# Whoever forgot --green-conf must not lose the file.
CREATE_FILE = f"test -e {GREEN_CONF} || install -D -m 640 -g nova-green /dev/null {GREEN_CONF}"
ONE_NODE = (
    "Choose one node. Controllers on several nodes must share a database and a lock server, as "
    "docs/admin/sleep.md explains, or each of them acts on its own."
)
SERVICES = "nova-green-controller nova-green-api"
WITHOUT_SAMPLER = (
    "A host without the sampler sleeps only if Prometheus has its node_dmi_info, with a UUID or a serial "
    "number, and a libvirt exporter for it. A scheduler must also have told the controller its cell. "
    "`nova-green host show HOST` says what is missing."
)
PLAIN_URL = re.compile(r"https?://[\w.:\[\]/-]+")  # with no login in it, and no query
PLAIN_NAME = re.compile(r"[^\n$]+")


def is_running(facts: Facts) -> bool | None:
    cloud, green = facts.cloud, facts.green
    if cloud.controller:
        return bool(cloud.controller["acting"])
    if cloud.api_is_down or cloud.api_is_registered is False:
        return False
    return (
        bool(green.text("DEFAULT", "transport_url") and _has_login(green, "green_nova"))
        if green.paths
        else None
    )


def start(facts: Facts) -> Changes:
    cloud, green = facts.cloud, facts.green
    changes = Changes(
        notes=["No host is switched and no server is moved. Users' jobs are accepted from now on."],
        restart=[Commands(ON_CONTROLLER, [f"systemctl enable {SERVICES}", f"systemctl restart {SERVICES}"])],
        check=[
            config_check(facts),
            Commands(AS_ADMIN, [scheduler.status_command(facts), "nova-green host list"]),
        ],
    )
    is_installed = bool(cloud.api_is_registered or cloud.controller)
    if is_installed and not green.paths:
        changes.notes.append("To see what the controller's files lack, give them with --green-conf.")
    else:
        changes.edits += _first_lines(facts)
        changes.notes += _broker_notes(facts)
    if not is_installed:
        changes.notes.append(ONE_NODE)
        if green.paths and list(map(os.path.abspath, green.paths)) != [GREEN_CONF]:
            changes.notes.append(
                f"The systemd units read only {GREEN_CONF}. To use other files, change ExecStart in both, "
                f"and let the user {USER} read the files."
            )
        changes.prepare.append(Commands(ON_CONTROLLER + IN_CLONE, [*INSTALL, *_file_commands(green)]))
        changes.commands.append(Commands(AS_ADMIN, _keystone_commands(facts)))
    scheduler.record_decisions(facts, changes)
    words = {edit.value for edit in changes.edits}
    words.update(word for one in changes.commands for line in one.lines for word in re.findall(r"\w+", line))
    changes.placeholders = {word: text for word, text in PLACEHOLDERS.items() if word in words}
    return changes


def is_measuring(facts: Facts) -> bool | None:
    green, hosts = facts.green, facts.cloud.hosts
    in_files = None
    if has_prometheus(green):
        # Whoever wrote `false` has chosen to keep the curves from the weigher.
        in_files = bool(green.text("green_prometheus", "publish_curves"))
    signs = ("report_age_s", "load_pct", "curve_w")
    in_cloud = None if hosts is None else any(host[sign] is not None for host in hosts for sign in signs)
    return agreed(in_files, in_cloud)


def measure(facts: Facts) -> Changes:
    way = facts.measure_with or (PROMETHEUS if has_prometheus(facts.green) else SAMPLER)
    changes = _from_prometheus(facts) if way == PROMETHEUS else _from_sampler()
    changes.check.append(Commands(f"{AS_ADMIN}, after a few minutes", ["nova-green host list"]))
    return changes


def config_check(facts: Facts) -> Commands:
    flags = [f"--config-file={path}" for path in facts.green.paths or [GREEN_CONF]]
    where = "as the user nova-green on the controller's node"
    return Commands(where, [command("nova-green", "config", "check", *flags)])


def _from_sampler() -> Changes:
    install = f"{scheduler.INSTALL_IN_NOVA} '.[libvirt]'"
    return Changes(
        notes=[
            "This runs our sampler inside nova-compute, which gives the best measurements. To keep stock "
            "nova-compute and read your Prometheus, give --measure-with prometheus. The two can be mixed.",
            scheduler.DROP_IN.format("nova-compute"),
            "The drop-in also names the files that let Nova's user read IPMI and RAPL.",
        ],
        placeholders=dict(scheduler.CONSTRAINTS),
        prepare=[Commands(ON_COMPUTES + scheduler.IN_NOVAS_PYTHON, [install])],
        commands=[Commands(ON_COMPUTES + IN_CLONE, scheduler.drop_in("nova-compute"))],
        restart=[Commands(ON_COMPUTES, ["systemctl restart nova-compute"])],
    )


def _from_prometheus(facts: Facts) -> Changes:
    green = facts.green
    changes = Changes(
        notes=[
            "The compute hosts keep stock nova-compute. The controller gives their curves to the weigher in "
            "aggregates named nova-green-curve-N.",
            "If Prometheus needs a login, also set username and password_file, or token_file.",
            WITHOUT_SAMPLER,
        ],
        placeholders={} if has_prometheus(green) else {"PROMETHEUS_URL": "the URL of your Prometheus"},
        edits=green.set_if_unset("green_prometheus", "url", "PROMETHEUS_URL"),
        restart=[Commands(ON_CONTROLLER, ["systemctl restart nova-green-controller"])],
        check=[config_check(facts)],
    )
    if not green.get("green_prometheus", "publish_curves", types.Boolean(), False):
        changes.edits += green.set("green_prometheus", "publish_curves", "true")
    scheduler.record_decisions(facts, changes)
    return changes


def has_prometheus(green: Files) -> bool:
    return bool(green.text("green_prometheus", "url"))


def _has_login(green: Files, section: str) -> bool:
    return bool(green.text(section, "auth_type") or green.text(section, "auth_section"))


def _file_commands(green: Files) -> list[str]:
    """Files that were written before the group existed are closed to the service, or open to everybody."""
    if not green.paths:
        return [CREATE_FILE]
    # Any other file may be Nova's too, and Nova would not start if it lost its group.
    own = [path for path in green.paths if Path(path).resolve().parent.name == Path(GREEN_CONF).parent.name]
    return [command("chgrp", "--", USER, *own), command("chmod", "--", "640", *own)] if own else []


def _first_lines(facts: Facts) -> list[Edit]:
    green, login = facts.green, _login(facts.nova, AUTHTOKEN)
    edits = green.set_if_unset("DEFAULT", "transport_url", "TRANSPORT_URL")
    # The default lock would be in the private /tmp of the systemd unit.
    edits += green.set_if_unset("green_activation", "coordination_url", "file:///var/lib/nova-green/lock")
    region = {"region_name": name} if (name := _region(facts)) else {}
    for section, options in {
        "green_nova": login | region,
        AUTHTOKEN: {"www_authenticate_uri": login["auth_url"]} | login,
    }.items():
        if not _has_login(green, section):
            edits += [edit for pair in options.items() for edit in green.set_if_unset(section, *pair)]
    if not (green.text("green_api", "bind_host") or facts.cloud.api_is_registered):
        edits += green.set("green_api", "bind_host", "API_ADDRESS")
        edits += green.set_if_unset("green_api", "tls_cert_file", "API_CERTIFICATE")
        edits += green.set_if_unset("green_api", "tls_key_file", "API_KEY")
    return edits


def _login(files: Files, section: str) -> dict[str, str]:
    """A user of our own, with the keystone and the project of the login in that section."""

    def its(option: str, form: re.Pattern[str]) -> str:
        value = files.text(section, option)
        return value if form.fullmatch(value) else ""

    login = {
        "auth_type": "password",
        "auth_url": its("auth_url", PLAIN_URL) or "KEYSTONE_URL",
        "username": USER,
        "password": "PASSWORD",
        "project_name": its("project_name", PLAIN_NAME) or "service",
    }
    for domain in ("user_domain", "project_domain"):
        if name := its(f"{domain}_name", PLAIN_NAME):
            login[f"{domain}_name"] = name
        else:
            login[f"{domain}_id"] = its(f"{domain}_id", PLAIN_NAME) or "default"
    if cafile := its("cafile", PLAIN_NAME):
        login["cafile"] = cafile
    return login


def _region(facts: Facts) -> str:
    name = facts.cloud.region or facts.nova.text("placement", "region_name")
    return name if PLAIN_NAME.fullmatch(name) else ""


def _login_to_create(facts: Facts) -> dict[str, str] | None:
    """A file that names our user does not show that keystone has it. None if the operator chose another."""
    green, sections = facts.green, ("green_nova", AUTHTOKEN)
    for section in sections:
        if green.text(section, "username") == USER:
            return _login(green, section)
    return None if all(_has_login(green, one) for one in sections) else _login(facts.nova, AUTHTOKEN)


def _keystone_commands(facts: Facts) -> list[str]:
    green, lines = facts.green, []
    if login := _login_to_create(facts):
        user_domain, project_domain = (
            login.get(f"{one}_domain_name") or login[f"{one}_domain_id"] for one in ("user", "project")
        )
        project = f"--project={login['project_name']}", f"--project-domain={project_domain}"
        user = f"--user={USER}", f"--user-domain={user_domain}"
        creation = "--or-show", f"--domain={user_domain}", *project, "--password-prompt"
        lines += [
            command("openstack", "user", "create", *creation, USER),
            *(command("openstack", "role", "add", *project, *user, role) for role in ("admin", "service")),
        ]
    address = green.get("green_api", "bind_host", types.HostAddress(), "")
    scheme = "http" if address and not green.text("green_api", "tls_cert_file") else "https"
    if address in ("", "0.0.0.0", "::"):
        address = "API_ADDRESS"
    port = green.get("green_api", "bind_port", types.Port(), API_PORT)
    url = f"{scheme}://{f'[{address}]' if ':' in address else address}:{port}"
    return [
        *lines,
        "openstack service create --name nova-green nova-green",
        command(
            "openstack",
            "endpoint",
            "create",
            f"--region={_region(facts) or 'REGION'}",
            "nova-green",
            "public",
            url,
        ),
    ]


def _broker_notes(facts: Facts) -> list[str]:
    notes = [
        "For each cell whose hosts use another broker or virtual host, add a line "
        "[green_controller] cell_transport_urls."
    ]
    rabbit = "oslo_messaging_rabbit"
    if facts.nova.has_options(rabbit) and not facts.green.has_options(rabbit):
        notes.append(f"Also copy [{rabbit}] from nova.conf. It is not shown, because it can hold secrets.")
    return notes
