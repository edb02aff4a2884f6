"""Prints each name of a release that no longer works. It imports Nova, so `table_rows` runs it."""

import ast
import functools
import importlib
import inspect
import itertools
import sys
import textwrap
from pathlib import Path

from nova_green._moved import _OldAttribute
from nova_green._moved.names import MEMBERS
from tests.support.names import arguments_of, members_in


def parsed(entry):
    name, bracket, arguments = entry.removesuffix(")").partition("(")
    return name, [one for one in arguments.split(",") if one] if bracket else None


def renames_of(value):
    owners = value.__mro__ if inspect.isclass(value) else [value]
    paths = (f"{getattr(one, '__module__', '')}:{getattr(one, '__qualname__', '')}" for one in owners)
    return {old: new for path in paths for old, new in MEMBERS.get(path, {}).items()}


def takes_the_same(old_arguments, value, renames):
    """Each old argument is in its place and keeps its default, and each added one has a default."""
    old_arguments, new_arguments = list(old_arguments), list(arguments_of(value) or [])
    if old_arguments and old_arguments[-1].startswith("**") and old_arguments[-1] in new_arguments:
        new_arguments.remove(old_arguments.pop())  # it is always last, so an added argument comes before it
    for old, new in itertools.zip_longest(old_arguments, new_arguments):
        if old is None:
            if not (new.endswith("=") or new.startswith("*")):
                return False
            continue
        name = old.strip("*:=")
        spellings = {old, old.replace(name, renames.get(name, name))}
        if new not in spellings | {f"{one}=" for one in spellings}:
            return False
    return True


@functools.cache
def members_in_the_source(owner):
    return members_in(ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0])


def has_member(owner, name):
    if isinstance(inspect.getattr_static(owner, name, None), _OldAttribute):
        name = renames_of(owner)[name]
    if hasattr(owner, name):
        return True
    ours = (one for one in owner.__mro__ if one.__module__.startswith("nova_green"))
    return any(name in members_in_the_source(one) for one in ours)


def faults_of(module, line):
    (name, arguments), *members = map(parsed, line.split())
    if not hasattr(module, name):
        yield f"{name} is gone"
        return
    value = getattr(module, name)
    renames = renames_of(value)
    if arguments is not None and not takes_the_same(arguments, value, renames):
        yield f"{name} took {arguments}, and now takes {arguments_of(value)}"
    for member, arguments in members:
        if not has_member(value, member):
            yield f"{name}.{member} is gone"
        elif arguments is not None and not takes_the_same(
            arguments, getattr(value, member), renames | renames_of(getattr(value, member))
        ):
            yield f"{name}.{member} took {arguments}, and now takes {arguments_of(getattr(value, member))}"


def faults(listing):
    for line in listing.splitlines():
        if not line.startswith(" "):
            module_name, module = line, importlib.import_module(line)
        else:
            yield from (f"{module_name}: {fault}" for fault in faults_of(module, line))


def print_faults(paths):
    for path in paths:
        sys.__stdout__.write("".join(f"{fault}\n" for fault in faults(Path(path).read_text())))
