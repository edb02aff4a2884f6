"""Prints each row of the table of old names that leads nowhere. It imports Nova, in a process of its own.

Its arguments are listings for `old_names`, which needs the same slow imports and so shares the process.
"""

import importlib
import inspect
import pkgutil
import sys

from nova_green._moved.names import MEMBERS, MODULES, OBJECTS
from tests.unit.compat.old_names import has_member, print_faults


def has_name(owner, name):
    """As an attribute, or as an argument of the function or of one of the class's methods."""
    if not inspect.isclass(owner):
        return name in inspect.signature(owner).parameters
    methods = [getattr(owner, key, None) for key in vars(owner)]
    functions = [one for one in methods if inspect.isfunction(one) or inspect.ismethod(one)]
    return any(has_name(function, name) for function in functions) or has_member(owner, name)


def faults():
    for old, new in MODULES.items():
        if importlib.import_module(old) is not importlib.import_module(new):
            yield f"{old} is not {new}"
    for old, new in OBJECTS.items():
        if pkgutil.resolve_name(old) is not pkgutil.resolve_name(new):
            yield f"{old} is not {new}"
    for path, renames in MEMBERS.items():
        owner = pkgutil.resolve_name(path)
        yield from (f"{path} has no {new}" for new in renames.values() if not has_name(owner, new))


if __name__ == "__main__":
    import nova_green.demo.bootstrap  # noqa: F401  (must come before anything imports Nova)

    print_faults(sys.argv[1:])
    sys.__stdout__.write("".join(f"{fault}\n" for fault in faults()))
