"""The checks of `nova-green config check`. None of them writes anything."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from oslo_config import cfg

from nova_green import conf as options
from nova_green.cli.bmc_check import Hosts, ask_all, in_parallel, judge, read_hosts
from nova_green.conf.files import files_of, sections_of
from nova_green.conf.mistakes import Mistake, did_you_mean, likely, value_mistakes
from nova_green.conf.paths import file_problem, sampler_mistakes
from nova_green.conf.reloading import read_as
from nova_green.conf.spelling import IN_NOVA, name_mistakes
from nova_green.controller import config_checks
from nova_green.controller.cloud.gateway import open_gateway
from nova_green.controller.cloud.objects import Snapshot
from nova_green.controller.inventory_names import name_problems
from nova_green.controller.jobs.task import QUEUE_RULE, ROUTING_RULE
from nova_green.controller.leader import check_url
from nova_green.controller.rpc.service import RpcService
from nova_green.controller.site.config import SiteConfig
from nova_green.controller.site.service import read_sites
from nova_green.core.placement.cheapest import ALL_RULES
from nova_green.db.database import Database
from nova_green.db.revision import State, read_revision
from nova_green.drivers.power.inventory import Inventory, load_inventory
from nova_green.errors import GreenError
from nova_green.policy.file import load_policy
from nova_green.policy.source import LEARNED, policy_path

SUCCESS, WARNING, FAILURE = "success", "warning", "failure"
MIN_TIMEOUT_S = 1.0

Value = TypeVar("Value")


class Finding(NamedTuple):
    check: str
    result: str
    details: str


def run_checks(file_flags: Sequence[str], timeout_s: float) -> Iterator[Finding]:
    try:
        conf = read_as("nova-green-controller", file_flags)
        in_names = name_mistakes(conf)
    except GreenError as error:
        yield Finding("Options", FAILURE, str(error))
        return
    if not files_of(conf):
        yield Finding("Options", FAILURE, "no configuration file was found: give --config-file")
        return
    if in_values := list(value_mistakes(conf, *options.MODULES)):
        yield from _findings("Options", [*in_names, *in_values])
        yield Finding("Other checks", WARNING, "they were not made, because some values cannot be read")
        return
    in_options = [*in_names, *config_checks.option_mistakes(conf), *config_checks.login_mistakes(conf)]
    in_paths = [*config_checks.path_mistakes(conf), *sampler_mistakes(conf), *_api_mistakes(conf)]
    yield from _findings("Options", [*in_options, *_url_mistakes(conf)], ", ".join(files_of(conf)))
    yield from _findings("Programs and files", in_paths, "all that the options name are there")
    sites: list[SiteConfig] = _or_else(lambda: read_sites(conf).configs, [])
    yield from _policies(conf, sites)
    ours = {one.name for one in sections_of(conf)} & {module.GROUP.name for module in options.MODULES}
    is_only_for_nova = bool(ours) and ours <= set(IN_NOVA)
    if not is_only_for_nova:
        yield from _cloud(conf, sites, max(timeout_s, MIN_TIMEOUT_S))


def _findings(check: str, mistakes: Iterable[Mistake], if_none: str = "") -> list[Finding]:
    found = [Finding(check, FAILURE if one.is_certain else WARNING, one.text) for one in mistakes]
    return found or [Finding(check, SUCCESS, if_none)]


def _or_else(read: Callable[[], Value], instead: Value) -> Value:
    """For what another check reports the failure of."""
    try:
        return read()
    except (GreenError, cfg.Error, ValueError):
        return instead


def _url_mistakes(conf: cfg.ConfigOpts) -> Iterator[Mistake]:
    """Neither of these connects before it is started."""
    try:
        RpcService(conf, Database("sqlite://"))
        if url := conf.green_activation.coordination_url:
            check_url(url)
    except GreenError as error:
        yield Mistake(str(error))


def _api_mistakes(conf: cfg.ConfigOpts) -> Iterator[Mistake]:
    for name in ("tls_cert_file", "tls_key_file"):
        if conf.green_api[name] and (problem := file_problem(conf.green_api[name])):
            yield Mistake(f"[green_api] {name}: {problem}")
    if conf.green_api.tls_key_file and not conf.green_api.tls_cert_file:
        yield Mistake("[green_api] tls_key_file needs tls_cert_file")


def _policies(conf: cfg.ConfigOpts, sites: Sequence[SiteConfig]) -> list[Finding]:
    named = [
        ("[green] policy", conf.green.policy or "efficient", "placement", list(ALL_RULES)),
        *(("[green] site_policies", path, "placement", []) for path in conf.green.site_policies.values()),
        ("[green_jobs] queue_policy", conf.green_jobs.queue_policy, "queue", [QUEUE_RULE]),
        ("[green_jobs] routing_policy", conf.green_jobs.routing_policy, "routing", [ROUTING_RULE]),
        *((f"site {one.name}", str(one.policy_file), "site", []) for one in sites if one.policy_file),
    ]
    mistakes = []
    for place, name, kind, rules in named:
        try:
            if (name.lower() if kind == "placement" else name) not in rules:
                load_policy(policy_path(name, kind), kind)
        except GreenError as error:
            mistakes.append(Mistake(f"{place}: {error}{did_you_mean(likely(name, [LEARNED, *rules]))}"))
    return _findings("Policies", mistakes, "each is a rule, or a file that loads")


def _cloud(conf: cfg.ConfigOpts, sites: Sequence[SiteConfig], timeout_s: float) -> Iterator[Finding]:
    calls: dict[str, Callable[[], Any]] = {
        "Database": functools.partial(_database, conf),
        "Nova": functools.partial(_observe, conf),
    }
    answers = in_parallel(calls, timeout_s)
    for check, answer in answers.items():
        if isinstance(answer, GreenError):
            yield Finding(check, FAILURE, str(answer))
    hosts = Hosts()
    if not isinstance(answers["Database"], GreenError):
        finding, hosts = answers["Database"]
        yield finding
    snapshot = answers["Nova"] if isinstance(answers["Nova"], Snapshot) else None
    if snapshot:
        yield Finding("Nova", SUCCESS, f"Nova and Placement answer, with {len(snapshot.services)} hosts")
        if snapshot.unreachable:
            yield Finding("Nova", WARNING, f"the cell of {len(snapshot.unreachable)} hosts does not answer")
    elif answers["Nova"] is None:
        yield Finding("Nova", WARNING, "it was not asked, because [green_nova] has no usable credentials")
    if conf.green_site.file:
        mistakes = [*config_checks.site_mistakes(conf), *_zone_mistakes(sites, snapshot)]
        yield from _findings("Site file", mistakes, f"it has {', '.join(site.name for site in sites)}")
    if conf.green_activation.inventory:
        yield from _inventory(conf, snapshot, hosts, timeout_s)


def _database(conf: cfg.ConfigOpts) -> tuple[Finding, Hosts]:
    found = read_revision(conf)
    hosts = Hosts() if found.state == State.EMPTY else _or_else(lambda: read_hosts(conf), Hosts())
    if found.state == State.CURRENT:
        return Finding("Database", SUCCESS, f"it has the latest revision, {found.revision}"), hosts
    if found.state != State.NEWER and conf.green_database.auto_upgrade:
        return Finding("Database", WARNING, f"{found.problem}, or let a service do it as it starts"), hosts
    return Finding("Database", FAILURE, found.problem), hosts


def _observe(conf: cfg.ConfigOpts) -> Snapshot | None:
    gateway = _or_else(lambda: open_gateway(conf), None)
    return gateway.observe() if gateway else None


def _zone_mistakes(sites: Sequence[SiteConfig], snapshot: Snapshot | None) -> Iterator[Mistake]:
    if snapshot and not snapshot.unreachable:
        zones = {service.zone for service in snapshot.services.values() if service.zone}
        for site in sites:
            if site.zone and site.zone not in zones:
                meant = did_you_mean(likely(site.zone, zones))
                yield Mistake(f"site {site.name}: Nova has no host in the zone {site.zone}{meant}")


def _inventory(
    conf: cfg.ConfigOpts, snapshot: Snapshot | None, hosts: Hosts, timeout_s: float
) -> Iterator[Finding]:
    mistakes = list(config_checks.inventory_mistakes(conf))
    bmcs: Inventory | None = _or_else(lambda: load_inventory(Path(conf.green_activation.inventory)), None)
    if snapshot and bmcs is not None:
        # A managed host may be left out on purpose, and then never sleeps.
        has_unknown = bool(bmcs.keys() - snapshot.services.keys() - snapshot.unreachable)
        mistakes += [Mistake(text, has_unknown) for text in name_problems(bmcs, snapshot)]
    if bmcs is not None:
        mistakes += [Mistake(f"{host} is not awake, and has no BMC") for host in hosts.not_awake - set(bmcs)]
    yield from _findings("Inventory", mistakes, f"it has {len(bmcs or ())} hosts")
    for host, answer in ask_all(bmcs or {}, timeout_s).items():
        if isinstance(answer, GreenError):
            yield Finding(f"BMC of {host}", FAILURE, str(answer))
        else:
            mistake, if_none = judge(host, answer, hosts)
            yield from _findings(f"BMC of {host}", [mistake] if mistake else [], if_none)
