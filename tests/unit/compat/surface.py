"""Lists what docs/compatibility.md calls public, one fact on each line, so that an addition changes no line.

`python -m tests.unit.compat.surface` adds the new lines to surface.txt, and `--print` only prints today's.
It imports Nova and starts the API, so it needs a process of its own.
"""

import ast
import dataclasses
import importlib
import inspect
import os
import re
import sys
import tempfile
from importlib.metadata import distribution, entry_points
from pathlib import Path

import yaml

import nova_green
from nova_green import rpc, stats
from nova_green.api.app import HTTP_CODES
from nova_green.api.policy import list_rules
from nova_green.conf import list_opts
from nova_green.controller.metrics import GAUGES, SCS_GAUGES
from nova_green.controller.rpc.counters import REGISTRY
from nova_green.core.records import DISABLED_PREFIX
from nova_green.policy.file import KNOWN_FEATURES

LISTING = Path(__file__).with_name("surface.txt")
ROOT = Path(nova_green.__file__).parents[1]

# Not in each module's `__all__`, which would take names from programs that use `from module import *`.
PUBLIC_NAMES = {
    "nova_green.api.wsgi": ["application"],
    "nova_green.client": ["ApiError", "Client", "NotInstalled", "Unavailable", "open_cloud"],
    "nova_green.core.jobs.queue": ["QUEUE_FEATURES"],
    "nova_green.core.jobs.routing": ["ROUTING_FEATURES"],
    "nova_green.core.placement.features": ["FORECAST_FEATURES", "PLACEMENT_FEATURES"],
    "nova_green.core.site.features": ["SITE_ACTIONS", "SITE_FEATURES"],
    "nova_green.core.site.forecast": ["FORECAST_FEATURES"],
    "nova_green.core.site.series": ["Series"],
    "nova_green.drivers.cooling": ["Cooling", "CoolingError"],
    "nova_green.drivers.meters": ["Meter", "MeterError", "MeterSetup"],
    "nova_green.drivers.power": ["Bmc", "BmcError", "Identity", "Secret", "Sensors"],
    "nova_green.drivers.signals": ["Sample", "SignalError", "Source"],
    "nova_green.errors": ["GreenError", "InputError"],
    "nova_green.scheduler": ["GreenFilter", "GreenWeigher"],
    "nova_green_sim.site.env": ["ENV_ID", "SiteEnv", "SiteVectorEnv"],
}
# Nova alone calls these classes, so only their names are public.
CALLED_BY_NOVA = "nova_green.scheduler"
# Keystone is not asked anything until a request comes.
API_CONFIG = """
[green_database]
connection = sqlite://
[keystone_authtoken]
www_authenticate_uri = http://127.0.0.1
auth_type = password
auth_url = http://127.0.0.1
"""


def literal(value):
    """The same text on every machine and in every version of Python."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and value.is_integer():
        return repr(int(value))
    if isinstance(value, dict):
        return repr(value)
    if isinstance(value, str | Path):
        return repr(str(value))
    return repr(value) if isinstance(value, int | float | None) else "an object"


def arguments(subject, function):
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        by_place = one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)
        default = "" if one.default is one.empty else f" = {literal(one.default)}"
        yield f"{subject} takes {one.name}{default} ({place if by_place else one.kind.description})"


def members(subject, owner):
    yield from (f"{subject} extends {base.__name__}" for base in owner.__bases__ if base is not object)
    if hasattr(owner, "_fields") or dataclasses.is_dataclass(owner) or "__init__" in vars(owner):
        yield from arguments(subject, owner)
    for name in {*vars(owner), *inspect.get_annotations(owner)}:
        if not name.startswith("_"):
            member = getattr(owner, name, None)
            is_abstract = getattr(member, "__isabstractmethod__", False)
            yield f"{subject}.{name}" + (" is abstract" if is_abstract else "")
            if inspect.isfunction(member) and not dataclasses.is_dataclass(owner):
                yield from arguments(f"{subject}.{name}", member)


def python_names():
    for module_name, names in PUBLIC_NAMES.items():
        module = importlib.import_module(module_name)
        for name in names:
            subject, value = f"python {module_name}:{name}", getattr(module, name)
            yield f"{subject} = {value!r}" if isinstance(value, str) else subject
            if inspect.isfunction(value):
                yield from arguments(subject, value)
            elif inspect.isclass(value) and module_name != CALLED_BY_NOVA:
                yield from members(subject, value)


def entry_point_names():
    for entry in distribution("nova-green").entry_points:
        yield f"entry-point {entry.group} {entry.name}"
        # The arguments of these drivers are their keys in the inventory and in the site file.
        if entry.group in ("nova_green.power", "nova_green.signals", "nova_green.cooling"):
            yield from arguments(f"driver {entry.group} {entry.name}", entry.load())


def commands():
    for entry in entry_points(group="nova_green.commands"):
        subject, command = f"command {entry.name.replace('_', ' ')}:", entry.load()
        # The flags that format the output are cliff's, and differ between its releases.
        base = next(one for one in command.__mro__ if one.__module__.startswith("cliff."))
        of_cliff = {action.dest for action in _actions_of(type("Plain", (base,), {"take_action": None}))}
        own = [action for action in _actions_of(command) if action.dest not in of_cliff]
        by_place = [action for action in own if not action.option_strings]
        for action in own:
            for flag in action.option_strings or [f"argument {by_place.index(action)}"]:
                required = " is required" if action.required else f" = {literal(action.default)}"
                yield f"{subject} {flag}{required}"
                yield from (f"{subject} {flag} may be {choice}" for choice in action.choices or ())


def _actions_of(command):
    return command(None, None).get_parser("nova-green")._actions


def options():
    for group, group_options in list_opts():
        for option in group_options:
            default = option.default if option.sample_default is None else option.sample_default
            # A renamed option must keep its old name, and so its line.
            for one in (option, *option.deprecated_opts):
                name = (one.name or option.name).replace("-", "_")
                yield f"option [{getattr(one, 'group', None) or group.name}] {name} = {literal(default)}"
            for choice in getattr(option.type, "choices", None) or ():
                yield f"option [{group.name}] {option.dest} may be {choice}"


def api():
    yield from (f"policy-rule {rule.name} = {rule.check_str}" for rule in list_rules())
    for rule in importlib.import_module("nova_green.api.wsgi").application.url_map.iter_rules():
        path = re.sub("<[^>]*>", "*", rule.rule)
        yield from (f"route {path} {method}" for method in rule.methods - {"HEAD", "OPTIONS"})
    yield from (f"error-code {code} {status}" for status, code in HTTP_CODES.items())
    for node in _nodes_in("nova_green/api"):
        match node:
            case ast.Call(args=[ast.Constant(status), ast.Constant(code), *_]):
                if ast.unparse(node.func).endswith("ApiError"):
                    yield f"error-code {code} {status}"


def _nodes_in(folder):
    for path in (ROOT / folder).rglob("*.py"):
        yield from ast.walk(ast.parse(path.read_text()))


def names_in_the_source():
    rules = {rule.name for rule in list_rules()}
    for folder in ("nova_green", "simulator", "agents"):
        for node in _nodes_in(folder):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value not in rules:
                if re.fullmatch("green:[a-z_]+|green_weight_multiplier", node.value):
                    yield f"metadata {node.value}"
                elif re.fullmatch("NOVA_GREEN_[A-Z_]+", node.value):
                    yield f"variable {node.value}"


def monitoring():
    for name, gauge in ({f"nova_green_{name}": one for name, one in GAUGES.items()} | SCS_GAUGES).items():
        yield f"metric {name}"
        yield from (f"metric {name} has the label {label}" for label in gauge.labels)
    yield from (f"metric {counter.name}_total" for counter in REGISTRY.collect())
    for group in yaml.safe_load((ROOT / "etc/prometheus/alerts.yaml").read_text())["groups"]:
        yield from (f"alert {rule['alert']}" for rule in group["rules"] if "alert" in rule)


def messages():
    yield f"rpc {rpc.EXCHANGE} {rpc.TOPIC} {rpc.VERSION}"
    yield f"disabled-reason {DISABLED_PREFIX}"
    keys = (key for name, key in vars(stats).items() if name.endswith("_KEY"))
    yield from (f"stats-key {key}" for key in keys if key.startswith(stats.PREFIX))


def features():
    for (kind, version), names in KNOWN_FEATURES.items():
        yield from (
            f"feature {kind} version {version}: {place:02} {name}" for place, name in enumerate(names)
        )
    actions = importlib.import_module("nova_green.core.site.features").SITE_ACTIONS
    yield from (f"site-action {place} {name}" for place, name in enumerate(actions))


def todays_lines():
    # Some variables change the defaults of flags and options.
    for name in [name for name in os.environ if name.startswith(("OS_", "NOVA_GREEN_"))]:
        del os.environ[name]
    parts = python_names, entry_point_names, commands, options, api, names_in_the_source
    with tempfile.NamedTemporaryFile("w", suffix=".conf") as config:
        config.write(API_CONFIG)
        config.flush()
        os.environ["NOVA_GREEN_CONFIG"] = config.name
        return {line for part in (*parts, monitoring, messages, features) for line in part()}


def main(words):
    # The API logs to the standard output.
    output, sys.stdout = sys.stdout, sys.stderr
    today = todays_lines()
    if words == ["--print"]:
        output.writelines(f"{line}\n" for line in sorted(today))
        return
    listed = set(LISTING.read_text().splitlines())
    LISTING.write_text("".join(f"{line}\n" for line in sorted(listed | today)))
    output.writelines(f"added: {line}\n" for line in sorted(today - listed))
    output.writelines(f"NO LONGER TRUE: {line}\n" for line in sorted(listed - today))


if __name__ == "__main__":
    main(sys.argv[1:])
