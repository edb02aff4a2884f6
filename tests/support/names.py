"""Lists what modules define, with the arguments that each function and class takes.

`python -m tests.support.names` prints the list of the checkout that is installed, to be kept for a release.
"""

import ast
import enum
import importlib
import importlib.util
import inspect
import sys
from pathlib import Path

PACKAGES = ("nova_green", "nova_green_sim", "nova_green_agents")
# Importing the first runs the migrations, and importing the second starts the API.
NOT_IMPORTABLE = {"nova_green.db.migrations.env", "nova_green.api.wsgi"}


def source_files():
    for package in PACKAGES:
        folder = Path(importlib.util.find_spec(package).origin).parent
        for path in sorted(folder.rglob("*.py")):
            parts = path.relative_to(folder).with_suffix("").parts
            yield ".".join((package, *parts)).removesuffix(".__init__"), path


def arguments_of(value):
    """As in a `def`, but with only a `=` for each default. None for what takes no arguments of its own."""
    function = getattr(value, "py_func", value)  # what numba compiled
    if not (inspect.isfunction(function) or inspect.ismethod(function) or inspect.isclass(function)):
        return None
    if isinstance(function, enum.EnumType):
        return None
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # an exception that inherits a built-in constructor
        return None
    return [
        {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**", one.KEYWORD_ONLY: ":"}.get(one.kind, "")
        + one.name
        + ("" if one.default is one.empty else "=")
        for one in parameters
    ]


def members_in(definition):
    """The methods, fields and attributes that the source of a class gives it."""
    assigned = [
        node.attr
        for node in ast.walk(definition)
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) == "self"
    ]
    return list(dict.fromkeys([*_defined_in(definition), *assigned]))


def _defined_in(scope):
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                names = (one for one in ast.walk(target) if isinstance(one, ast.Name))
                yield from (one.id for one in names if isinstance(one.ctx, ast.Store))


def _entry(name, value):
    arguments = arguments_of(value)
    return name if arguments is None else f"{name}({','.join(arguments)})"


def lines_of(module_name, path):
    """A line for the module, and one for each of its names. That of a class goes on with its members."""
    module, tree = importlib.import_module(module_name), ast.parse(path.read_text())
    classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
    yield module_name
    for name in dict.fromkeys(_defined_in(tree)):
        if not name.startswith("_") and name != "LOG":
            value = getattr(module, name)
            members = [one for one in members_in(classes[name]) if one[0] != "_"] if name in classes else []
            yield " ".join(
                ["   ", _entry(name, value), *(_entry(one, getattr(value, one, None)) for one in members)]
            )


if __name__ == "__main__":
    import nova_green.demo.bootstrap  # noqa: F401  (must come before anything imports Nova)

    for name, path in source_files():
        if name not in NOT_IMPORTABLE:
            sys.__stdout__.write("".join(f"{line}\n" for line in lines_of(name, path)))
