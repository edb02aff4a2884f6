"""Every library that we import is named in setup.cfg, under the extra of the module that imports it."""

import ast
import configparser
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("nova_green", "simulator/nova_green_sim", "agents/nova_green_agents")
# By the start of a module's path. The longest match counts, and everything else is in the base package.
EXTRAS = {
    "agents/": "train",
    "simulator/": "sim",
    "nova_green/api/": "controller",
    "nova_green/cli/move_check.py": "client",
    "nova_green/cli/status_checks.py": "client",
    "nova_green/client/": "client",
    "nova_green/controller/": "controller",
    "nova_green/curves/": "controller",
    "nova_green/dashboard/": "dashboard",
    "nova_green/db/": "controller",
    "nova_green/demo/": "demo",
    "nova_green/drivers/modbus.py": "controller",
    "nova_green/drivers/power/": "controller",
    "nova_green/osc/": "openstackclient",
    "nova_green/thermal/fit.py": "controller",
    "nova_green/transport.py": "client",
    "nova_green/workflows/": "client",
}
# These modules run only inside Nova's own services.
INSIDE_NOVA, BROUGHT_BY_NOVA = ("nova_green/compute/", "nova_green/scheduler/"), {"nova", "oslo-service"}
# The `dev` extra leaves these out, so their metadata may be absent.
NOT_ALWAYS_INSTALLED = {
    "django": ["Django"],
    "horizon": ["horizon"],
    "libvirt": ["libvirt-python"],
    "openstack_dashboard": ["horizon"],
}

SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def named_in(requirements):
    names = set()
    for name, extras in re.findall(r"^([\w.-]+)(?:\[(.*?)\])?", requirements, re.MULTILINE):
        names |= set().union(*map(declared, extras.split(","))) if name == "nova-green" else {canonical(name)}
    return names


def declared(extra):
    own = SETUP["options.extras_require"][extra] if extra else ""
    return named_in(SETUP["options"]["install_requires"]) | named_in(own)


def imports_in(node, in_function=False):
    """Each imported top-level module, and whether it is imported only when a function runs."""
    if isinstance(node, ast.Import):
        yield from ((alias.name.partition(".")[0], in_function) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield node.module.partition(".")[0], in_function
    for child in ast.iter_child_nodes(node):
        yield from imports_in(child, in_function or isinstance(node, ast.FunctionDef))


def third_party_imports():
    for folder in PACKAGES:
        for path in (ROOT / folder).rglob("*.py"):
            for module, in_function in imports_in(ast.parse(path.read_text())):
                if module not in sys.stdlib_module_names and not module.startswith("nova_green"):
                    yield str(path.relative_to(ROOT)), module, in_function


def available_to(path):
    start = max((start for start in EXTRAS if path.startswith(start)), key=len, default=None)
    return declared(EXTRAS.get(start)) | (BROUGHT_BY_NOVA if path.startswith(INSIDE_NOVA) else set())


def test_every_import_is_declared():
    distributions = NOT_ALWAYS_INSTALLED | packages_distributions()
    # An import inside a function is how a module uses another extra, but never one that is only for tests.
    for_users = set().union(*map(declared, SETUP["options.extras_require"].keys() - {"cloud", "dev"}))
    found = set(third_party_imports())
    undeclared = {
        (path, module)
        for path, module, in_function in found
        if (for_users if in_function else available_to(path)).isdisjoint(
            map(canonical, distributions.get(module, ()))
        )
    }
    assert found
    assert not undeclared


def test_only_the_test_cloud_needs_novaclient():
    assert [extra for extra in SETUP["options.extras_require"] if "python-novaclient" in declared(extra)] == [
        "cloud",
        "guests",
    ]
