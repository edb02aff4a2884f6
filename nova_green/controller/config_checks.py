"""The mistakes that the controller refuses, at its start and at a reload. No device or service is asked."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from oslo_config import cfg

from nova_green import conf as options
from nova_green.conf.mistakes import EVIDENT_LIKENESS, Mistake, did_you_mean, likely, value_mistakes
from nova_green.conf.paths import command_problem, file_problem, program_problem
from nova_green.conf.spelling import for_our_services, name_mistakes
from nova_green.controller.cloud.gateway import open_gateway
from nova_green.controller.jobs.task import QUEUE_RULE, ROUTING_RULE
from nova_green.controller.site.service import read_sites
from nova_green.core.migration.time_windows import parse_windows
from nova_green.drivers.power.inventory import load_inventory
from nova_green.errors import GreenError
from nova_green.policy.source import LEARNED
from nova_green.prometheus.live import open_source

GROUPS = (
    *(options.controller, options.database, options.nova, options.site, options.prometheus),
    *(options.activation, options.consolidation, options.jobs, options.pools),
)


def all_mistakes(conf: cfg.ConfigOpts) -> list[Mistake]:
    options.register(conf, *GROUPS)
    in_names = for_our_services(name_mistakes(conf))
    if in_values := list(value_mistakes(conf, *GROUPS)):
        return in_names + in_values
    checks = (
        option_mistakes,
        login_mistakes,
        path_mistakes,
        inventory_mistakes,
        site_mistakes,
        source_mistakes,
    )
    return in_names + [mistake for check in checks for mistake in check(conf)]


def option_mistakes(conf: cfg.ConfigOpts) -> Iterator[Mistake]:
    """Of options that are each of the right type."""
    settings, moving = conf.green_activation, conf.green_consolidation
    if settings.mode == "act" and not settings.inventory:
        yield Mistake("[green_activation] mode = act needs an inventory")
    if moving.mode == "act" and settings.mode != "act":
        yield Mistake("[green_consolidation] mode = act needs [green_activation] mode = act")
    try:
        ZoneInfo(moving.time_zone)
        parse_windows(moving.windows)
    except (KeyError, OSError, ValueError) as error:
        yield Mistake(f"[green_consolidation] windows or time_zone: {error}")


def login_mistakes(conf: cfg.ConfigOpts) -> Iterator[Mistake]:
    try:
        gateway = open_gateway(conf)
    except GreenError as error:
        yield Mistake(str(error))
    except (cfg.Error, ValueError):
        # The library's message would quote a part of the value.
        yield Mistake("[green_nova] has a value that cannot be read. A $ in a password must be written as $$")
    else:
        if not gateway and conf.green_activation.mode == "act":
            yield Mistake("[green_activation] mode = act needs credentials in [green_nova]")
        if not gateway and conf.green_site.file:
            yield Mistake("[green_site] file needs credentials in [green_nova]")


def path_mistakes(conf: cfg.ConfigOpts) -> Iterator[Mistake]:
    for name in ("before_sleep_command", "after_wake_command"):
        for problem in filter(None, map(command_problem, filter(None, conf.green_activation[name]))):
            yield Mistake(f"[green_activation] {name}: {problem}")
    login = conf.green_nova
    for name in ("certfile", "keyfile") if login.insecure else ("cafile", "certfile", "keyfile"):
        # The CA certificates may be a directory of them.
        if login[name] and not os.path.isdir(login[name]) and (problem := file_problem(login[name])):
            yield Mistake(f"[green_nova] {name}: {problem}")
    for name, rule in (("queue_policy", QUEUE_RULE), ("routing_policy", ROUTING_RULE)):
        policy = conf.green_jobs[name]
        if policy not in (LEARNED, rule) and (problem := file_problem(policy)):
            meant = likely(policy, (LEARNED, rule), EVIDENT_LIKENESS)
            yield Mistake(f"[green_jobs] {name}: {problem}{did_you_mean(meant)}")
    folder, origin = conf.green_pools.source_dir, conf.get_location("source_dir", "green_pools")
    if origin and origin.location.is_user_controlled and not os.path.isdir(folder):
        yield Mistake(f"[green_pools] source_dir: {folder} is not a directory", is_certain=False)


def source_mistakes(conf: cfg.ConfigOpts) -> Iterator[Mistake]:
    try:
        open_source(conf)
    except GreenError as error:
        yield Mistake(str(error))


def inventory_mistakes(conf: cfg.ConfigOpts) -> Iterator[Mistake]:
    if not (path := conf.green_activation.inventory):
        return
    if problem := file_problem(path):
        yield Mistake(f"[green_activation] inventory: {problem}")
        return
    try:
        tables = load_inventory(Path(path)).tables
    except GreenError as error:
        yield Mistake(str(error))
        return
    # Not in `load_inventory`: `rescue` must wake the other hosts all the same.
    hosts_by_problem: dict[str, list[str]] = {}
    for host, table in tables.items():
        for problem in _program_problems(table):
            hosts_by_problem.setdefault(problem, []).append(host)
    for problem, (host, *others) in hosts_by_problem.items():
        yield Mistake(f"{path}: host {host!r}{f' and {len(others)} more' if others else ''}: {problem}")


def site_mistakes(conf: cfg.ConfigOpts) -> Iterator[Mistake]:
    if not (path := conf.green_site.file):
        return
    if problem := file_problem(path):
        yield Mistake(f"[green_site] file: {problem}")
        return
    try:
        sites = read_sites(conf)
    except GreenError as error:
        yield Mistake(str(error))
        return
    for site in sites.configs:
        place, table = f"{path}: site {site.name}", sites.tables[site.name]
        if site.policy_file and (problem := file_problem(site.policy_file)):
            yield Mistake(f"{place}: policy: {problem}")
        for problem in _program_problems(table.get("cooling", {})):
            yield Mistake(f"{place}: cooling: {problem}")
        for part in ("signals", "forecasts"):
            for name, signal in table.get(part, {}).items():
                reads_file = "path" in signal and signal.get("driver", "file") == "file"
                # The program that writes it may not have run yet.
                if reads_file and (problem := file_problem(Path(path).parent / signal["path"])):
                    yield Mistake(f"{place}: {part}.{name}: {problem}", is_certain=False)


def _program_problems(table: Mapping[str, Any]) -> Iterator[str]:
    if table.get("driver") != "command":
        return
    for key, words in table.items():
        if key.endswith("_command") and words:
            filled = [word.replace("{address}", table.get("address", "")) for word in words]
            if problem := program_problem(filled):
                yield f"{key}: {problem}"
