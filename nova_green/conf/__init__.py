"""Options. Each module holds one group, as `GROUP` and `OPTS`, to register on whichever config is in use."""

import logging
from dataclasses import fields
from types import ModuleType
from typing import Any, TypeVar, cast

from oslo_config import cfg

from nova_green.conf import (
    activation,
    api,
    consolidation,
    controller,
    database,
    green,
    jobs,
    nova,
    pools,
    prometheus,
    sampler,
    site,
)
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

Settings = TypeVar("Settings")

MODULES = (
    green,
    sampler,
    controller,
    database,
    nova,
    activation,
    consolidation,
    site,
    jobs,
    pools,
    api,
    prometheus,
)


def register(conf: cfg.ConfigOpts, *modules: ModuleType) -> None:
    """Register the given groups, or all of them."""
    for module in modules or MODULES:
        # By name: configs that are given the same group object also share its overrides.
        conf.register_opts(module.OPTS, group=module.GROUP.name)


def repair(conf: cfg.ConfigOpts, *modules: ModuleType) -> None:
    """Replace each unreadable value with its default, or `mode` with `off`, and log it.

    Nova's services read every registered option as they start, so a typo in ours would otherwise stop them.
    """
    for module in modules:
        for opt in module.OPTS:
            try:
                value = conf[module.GROUP.name][opt.dest]
                # An empty number reads as None, and NaN passes every bound.
                if (value is None and opt.default is not None) or value != value:
                    raise ValueError("not a number")
            except (cfg.Error, ValueError, TypeError) as error:
                value = "off" if opt.dest == "mode" else opt.default
                LOG.error("[%s] %s is invalid, using %s: %s", module.GROUP.name, opt.dest, value, error)
                conf.set_override(opt.dest, value, group=module.GROUP.name)


def require(conf: cfg.ConfigOpts, *modules: ModuleType) -> None:
    """For our own services, which should rather not start than run on a guess."""
    for module in modules:
        for option in module.OPTS:
            value = conf[module.GROUP.name][option.dest]
            if (value is None and option.default is not None) or value != value:
                raise GreenError(f"[{module.GROUP.name}] {option.dest} must have a value")


def settings_from(options: Any, kind: type[Settings]) -> Settings:
    """One of the core's dataclasses, filled from the options with the same names.

    A group that reloads stands in for the dataclass, so that the planners see each change.
    """
    if getattr(options, "is_live", False):
        return cast(Settings, options)
    return kind(**{field.name: options[field.name] for field in fields(kind)})  # type: ignore[arg-type]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(module.GROUP, module.OPTS) for module in MODULES]
