"""Write the reference of all options and the reference of all commands, from the code.

The pages must be the same on every machine. So they use none of argparse's own formatting, which changes with
the terminal and the version of Python, and no flag's parsed default, which may come from the environment.
"""

import argparse
import configparser
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

from cliff.command import Command
from cliff.lister import Lister
from cliff.show import ShowOne
from oslo_config import cfg

from nova_green import conf
from nova_green.api_command import ApiCommand

ROOT = Path(__file__).resolve().parents[1]
TEMPLATES = Path(__file__).with_name("templates")

# For each group, what the page adds to the group's own help.
GROUP_NOTES = {
    "green": "See [the filter and the weigher](../admin/scheduler.md).",
    "green_sampler": "See [the sampler](../admin/sampler.md).",
    "green_controller": "See [the controller](../admin/controller.md).",
    "green_database": "See [the controller](../admin/controller.md).",
    "green_nova": "nova-green-controller, `nova-green rescue` and `nova-green uninstall finish` read this "
    "group from nova-green.conf. See [the controller](../admin/controller.md).",
    "green_activation": "See [host sleep](../admin/sleep.md).",
    "green_consolidation": "See [consolidation](../admin/consolidation.md).",
    "green_prometheus": "See [Prometheus](../admin/prometheus.md).",
    "green_site": "See [running a site](../admin/site.md).",
    "green_jobs": "See [jobs](../user/jobs.md#for-operators).",
    "green_pools": "See [pools](../user/pools.md#for-operators).",
    "green_api": "See [running the API](../admin/controller.md#running-the-api).",
}

# The extra that a command needs, and the page that explains it. A key is a whole command, or its first word.
COMMAND_NOTES = {
    "action": ("client", "admin/sleep.md"),
    "blocker": ("client", "admin/consolidation.md#servers-that-keep-hosts-awake"),
    "booking": ("client", "admin/capacity.md#bookings"),
    "burst": ("client", "admin/capacity.md#bursts"),
    "config": ("controller", "admin/controller.md#checking-the-configuration"),
    "curve calibrate": (None, "admin/sampler.md#calibrating-a-new-host"),
    "curve fit": ("controller", "admin/curves.md#fitting-from-a-file"),
    "db": ("controller", "admin/upgrade.md#the-database"),
    "demo": ("demo", "admin/scheduler.md#the-demo"),
    "explain": ("client", "admin/watching.md#explain"),
    "headroom": ("client", "admin/capacity.md#headroom"),
    "host": ("client", "admin/sleep.md"),
    "host clear": ("client", "admin/runbook.md#clearing-a-host"),
    "host energy": ("client", "admin/savings.md#what-was-used"),
    "host hold": ("client", "admin/capacity.md#orders-for-a-host"),
    "host release": ("client", "admin/capacity.md#orders-for-a-host"),
    "host sleep": ("client", "admin/capacity.md#orders-for-a-host"),
    "host unvouch": ("client", "admin/bmc.md#vouching-for-a-bmc"),
    "host vouch": ("client", "admin/bmc.md#vouching-for-a-bmc"),
    "host wake": ("client", "admin/capacity.md#orders-for-a-host"),
    "import cloud": ("client", "try/your-cloud.md#import"),
    "import trace": ("sim", "try/your-cloud.md#import"),
    "inventory import": ("controller", "admin/ironic.md"),
    "job": ("client", "user/jobs.md"),
    "maintenance": ("client", "admin/runbook.md"),
    "plan": ("client", "admin/consolidation.md"),
    "policy": (None, "try/your-cloud.md#install-and-roll-back"),
    "policy check": ("sim", "try/your-cloud.md#check"),
    "pool": ("client", "user/pools.md"),
    "rate": ("client", "admin/savings.md#prices-carbon-and-pue"),
    "reproduce": ("train", "results.md"),
    "rescue": ("controller", "admin/runbook.md#rescue"),
    "savings": ("client", "admin/savings.md"),
    "setup": ("client", "admin/setup.md"),
    "simulate": ("sim", "simulation/simulator.md"),
    "site calibrate": ("controller", "admin/site.md#calibrating-the-room"),
    "site show": ("client", "admin/site.md"),
    "status": ("client", "admin/watching.md#status"),
    "trace": ("sim", "simulation/simulator.md#traces"),
    "train placement": ("train", "simulation/training.md"),
    "train queue": ("train", "simulation/queue.md#training"),
    "train routing": ("train", "simulation/routing.md#training"),
    "train site": ("train", "simulation/site-simulator.md#training"),
    "uninstall": ("controller", "admin/runbook.md#uninstalling"),
    "usage": ("client", "user/usage.md"),
    "workflow": ("client", "user/jobs.md#workflows"),
}

# The classes whose flags the page explains once, and the link that stands for those flags.
SHARED_FLAGS: dict[type, str] = {
    ApiCommand: "[login flags](#login-flags)",
    Lister: "[output flags](#output-flags)",
    ShowOne: "[output flags](#output-flags)",
}


def _markdown(text: str) -> str:
    """Help as one line. Outside its `code`, nothing is read as markup, and names of flags become code."""
    parts = re.split(r"(`[^`]*`)", " ".join(text.split()))
    for index in range(0, len(parts), 2):
        escaped = re.sub(r"[*<]", r"\\\g<0>", parts[index])
        parts[index] = re.sub(r"(?<![\w-])--[a-z][a-z-]*(=\S*\w)?|\[[a-z_]+\]", r"`\g<0>`", escaped)
    return "".join(parts)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(text.replace("|", r"\|") for text in line) + " |" for line in lines)


def _page(name: str, **parts: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8").format(**parts)


def _literal(value: Any) -> str:
    """A value as it is written in a configuration file."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    return ",".join(map(_literal, value)) if isinstance(value, list) else str(value)


def _type_and_bounds(option: cfg.Opt) -> str:
    kind = option.type.type_name.removesuffix(" value")
    kind = {"floating point": "number", "multi valued": "string, may be repeated"}.get(kind, kind)
    low, high = getattr(option.type, "min", None), getattr(option.type, "max", None)
    if low is not None and high is not None:
        return f"{kind}, from {_literal(low)} to {_literal(high)}"
    if low is not None:
        return f"{kind}, at least {_literal(low)}"
    return kind if high is None else f"{kind}, at most {_literal(high)}"


def _option_row(option: cfg.Opt) -> list[str]:
    default = option.default if option.sample_default is None else option.sample_default
    lines = [_markdown(option.help or "")]
    for choice, meaning in (getattr(option.type, "choices", None) or {}).items():
        lines.append(f"`{choice}`: {_markdown(meaning)}" if meaning else f"`{choice}`")
    if older := [f"`{old.name.replace('-', '_')}`" for old in option.deprecated_opts if old.name]:
        lines.append(f"The older name {' or '.join(older)} also works.")
    if option.deprecated_for_removal:
        lines.append(_markdown(f"This option is deprecated. {option.deprecated_reason or ''}"))
    shown_default = "Not set" if default in (None, "", [], {}) else f"`{_literal(default)}`"
    return [f"`{option.dest}`", _type_and_bounds(option), shown_default, "<br>".join(lines)]


def options_page() -> str:
    contents, sections = [], []
    for group, options in conf.list_opts():
        contents.append(f"[`[{group.name}]`](#{group.name})")
        sections += [
            f"## [{group.name}]",
            f"{_markdown(group.help or '')} {GROUP_NOTES[group.name]}",
            _table(("Option", "Type", "Default", "Meaning"), map(_option_row, options)),
        ]
    return _page("options.md", contents=", ".join(contents), groups="\n\n".join(sections))


def _commands() -> Iterator[tuple[str, Command]]:
    """From setup.cfg, because the entry points of the installed package may be older."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg", encoding="utf-8")
    for line in sorted(setup["options.entry_points"]["nova_green.commands"].strip().splitlines()):
        name, target = line.split(" = ")
        yield name.replace("_", " "), EntryPoint(name, target, "").load()(None, None)


def _arguments(command: Command) -> list[argparse.Action]:
    # argparse has no public way to list the arguments of a parser.
    return [one for one in command.get_parser("nova-green")._actions if one.help != argparse.SUPPRESS]


def _flags_of(base: type) -> set[tuple[str, ...]]:
    bare = type("Bare", (base,), {"take_action": None})(None, None)
    return {tuple(argument.option_strings) for argument in _arguments(bare)}


def _syntax(argument: argparse.Action) -> str:
    """How an argument is typed, such as `--limit N`."""
    if argument.metavar:
        value = str(argument.metavar)
    elif argument.choices:
        value = "{" + ",".join(map(str, argument.choices)) + "}"
    else:
        value = argument.dest.upper()
    forms = {0: "", "?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} [{value} ...]"}
    return f"{', '.join(argument.option_strings)} {forms.get(argument.nargs, value)}".strip()


def _argument_table(arguments: Iterable[argparse.Action]) -> str:
    rows = []
    for argument in sorted(arguments, key=lambda one: bool(one.option_strings)):
        text = _markdown((argument.help or "") % vars(argument))
        if argument.metavar and argument.choices:
            text += f"<br>The choices are {', '.join(f'`{choice}`' for choice in argument.choices)}."
        rows.append((f"`{_syntax(argument)}`", text))
    return _table(("Argument", "Meaning"), rows)


def _command_section(name: str, command: Command) -> Iterator[str]:
    bases = [base for base in SHARED_FLAGS if isinstance(command, base)]
    shared = _flags_of(Command).union(*map(_flags_of, bases))
    arguments = [one for one in _arguments(command) if tuple(one.option_strings) not in shared]
    required_flags = [_syntax(one) for one in arguments if one.option_strings and one.required]
    positionals = [_syntax(one) for one in arguments if not one.option_strings]
    extra, page = COMMAND_NOTES.get(name) or COMMAND_NOTES[name.split()[0]]

    yield f"## {name}"
    yield _markdown(command.get_description())
    yield f"```text\n{' '.join(['nova-green', name, *positionals, *required_flags])} [FLAGS]\n```"
    if arguments:
        yield _argument_table(arguments)
    sentences = [f"It needs the `[{extra}]` extra." if extra else "It needs no extra."]
    if bases:
        sentences.append(f"It takes the {' and the '.join(SHARED_FLAGS[base] for base in bases)}.")
    yield " ".join([*sentences, f"See [{page.partition('#')[0]}](../{page})."])


def commands_page() -> str:
    commands = dict(_commands())
    by_first_word: dict[str, list[str]] = {}
    for name in commands:
        by_first_word.setdefault(name.split()[0], []).append(f"[`{name}`](#{name.replace(' ', '-')})")
    return _page(
        "commands.md",
        contents="\n".join(f"- {', '.join(links)}" for links in by_first_word.values()),
        commands="\n\n".join(part for entry in commands.items() for part in _command_section(*entry)),
    )


PAGES = {"docs/reference/options.md": options_page, "docs/reference/commands.md": commands_page}


def main() -> None:
    for path, render in PAGES.items():
        (ROOT / path).write_text(render(), encoding="utf-8")


if __name__ == "__main__":
    main()
