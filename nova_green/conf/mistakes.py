"""Mistakes in a configuration, and what a service does about them."""

import difflib
import logging
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import NamedTuple

from oslo_config import cfg

from nova_green.errors import InputError

LOG = logging.getLogger(__name__)

MAX_COMPARED_CHARS = 255
EVIDENT_LIKENESS = 0.8  # as difflib measures it


class Mistake(NamedTuple):
    text: str  # holds no secret
    is_certain: bool = True  # otherwise it may be meant, or belong to another program
    group: str = ""  # ours that it concerns, if it is in a name


def likely(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that is most like this one, if any is like it."""
    near = difflib.get_close_matches(name[:MAX_COMPARED_CHARS], list(known), 1, likeness)
    return near[0] if near else None


def did_you_mean(name: str | None) -> str:
    return f" (did you mean {name}?)" if name else ""


def refuse(mistakes: Iterable[Mistake]) -> list[str]:
    """Raises one error for all the certain ones. Otherwise it logs the others, and returns them."""
    found = list(dict.fromkeys(mistakes))
    if certain := [one.text for one in found if one.is_certain]:
        raise InputError("; ".join(certain))
    for one in found:
        LOG.warning("%s", one.text)
    return [one.text for one in found]


def value_mistakes(conf: cfg.ConfigOpts, *modules: ModuleType) -> Iterator[Mistake]:
    for module in modules:
        for option in module.OPTS:
            if problem := _value_problem(conf, module.GROUP.name, option):
                yield Mistake(f"[{module.GROUP.name}] {option.dest} {problem}")


def _value_problem(conf: cfg.ConfigOpts, group: str, option: cfg.Opt) -> str:
    try:
        value = conf[group][option.dest]
    except (cfg.NoSuchOptError, cfg.NoSuchGroupError, RecursionError):
        return "has a $ that names no other option: write it as $$"
    except (cfg.Error, ValueError, TypeError):
        # The library's message quotes the value, which may have swallowed the next line.
        return f"must be {_rule(option)}"
    # An empty number reads as None, and NaN passes every bound.
    return "must have a value" if (value is None and option.default is not None) or value != value else ""


def _rule(option: cfg.Opt) -> str:
    if choices := getattr(option.type, "choices", None):
        return f"one of {', '.join(map(str, choices))}"
    bounds = {"at least": getattr(option.type, "min", None), "at most": getattr(option.type, "max", None)}
    limits = "".join(f", {words} {bound:g}" for words, bound in bounds.items() if bound is not None)
    return f"a valid {option.type.type_name}{limits}"
