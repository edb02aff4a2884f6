"""Keeps the names of earlier releases working, from the table in `names.py`.

An old module name gives the same module object as its new name. Each old name warns once.
"""

import functools
import importlib
import inspect
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from nova_green._moved.names import MEMBERS, MODULES, OBJECTS


class MovedWarning(DeprecationWarning):
    """A name of an earlier release was used. It still works."""


_warned: set[str] = set()


def _warn(old: str, new: str) -> None:
    if old not in _warned:
        _warned.add(old)
        warnings.warn(f"{old} is now {new}", MovedWarning, stacklevel=3)


def _by_module(paths: Mapping[str, Any]) -> dict[str, list[str]]:
    """The `module:name` keys of a table, under the module that is loaded today when `module` is imported."""
    found = defaultdict(list)
    for path in paths:
        module = path.partition(":")[0]
        found[MODULES.get(module, module)].append(path)
    return dict(found)


_OLD_OBJECTS, _WITH_OLD_MEMBERS = _by_module(OBJECTS), _by_module(MEMBERS)


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name in MODULES:
            return ModuleSpec(name, _OldModuleLoader())
        if name not in _OLD_OBJECTS and name not in _WITH_OLD_MEMBERS:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _LoaderWithOldNames(name, spec.origin)
        return spec


class _OldModuleLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        old, new = module.__name__, MODULES[module.__name__]
        _warn(old, new)
        # An import returns what sys.modules holds once the loader is done.
        sys.modules[old] = importlib.import_module(new)


class _LoaderWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if old_paths := _OLD_OBJECTS.get(module.__name__):
            _serve_old_objects(module, old_paths)
        for path in _WITH_OLD_MEMBERS.get(module.__name__, ()):
            _serve_old_members(module, path.partition(":")[2], MEMBERS[path])


def _serve_old_objects(module: ModuleType, old_paths: Sequence[str]) -> None:
    by_name = {path.partition(":")[2]: path for path in old_paths}

    def find(name: str) -> Any:
        if name == "__all__":  # for `from module import *`
            return [*(present for present in vars(module) if not present.startswith("_")), *by_name]
        if name not in by_name:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        old, new = by_name[name], OBJECTS[by_name[name]]
        _warn(old, new)
        new_module, _, new_name = new.partition(":")
        return getattr(importlib.import_module(new_module), new_name)

    vars(module)["__getattr__"] = find


def _serve_old_members(module: ModuleType, name: str, renames: Mapping[str, str]) -> None:
    class_name, _, last_name = name.rpartition(".")
    parent = getattr(module, class_name) if class_name else module
    owner = getattr(parent, last_name)
    if not inspect.isclass(owner):
        setattr(parent, last_name, _with_old_keywords(owner, renames))
        return
    for key, member in list(vars(owner).items()):
        if inspect.isfunction(member):
            setattr(owner, key, _with_old_keywords(member, renames))
        elif isinstance(member, staticmethod | classmethod):
            setattr(owner, key, type(member)(_with_old_keywords(member.__func__, renames)))
    for old, new in renames.items():
        if not hasattr(owner, old):
            setattr(owner, old, _OldAttribute(f"{name}.{old}", new))


def _with_old_keywords(function: Callable[..., Any], renames: Mapping[str, str]) -> Callable[..., Any]:
    is_replace = function.__name__ == "_replace"  # of a named tuple, which takes any of its fields
    parameters = list(renames.values() if is_replace else inspect.signature(function).parameters)
    renamed = {old: new for old, new in renames.items() if new in parameters and old not in parameters}
    if not renamed:
        return function

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for old in keywords.keys() & renamed.keys():
            _warn(f"the argument {old} of {function.__qualname__}", renamed[old])
            # Assigned last, so that it wins over the present value that `dataclasses.replace` passes too.
            keywords[renamed[old]] = keywords.pop(old)
        return function(*arguments, **keywords)

    return call


class _OldAttribute:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new

    def __get__(self, instance: Any, owner: type) -> Any:
        value = getattr(owner if instance is None else instance, self._new)
        _warn(self._old, self._new)
        return value

    def __set__(self, instance: Any, value: Any) -> None:
        _warn(self._old, self._new)
        setattr(instance, self._new, value)


def install() -> None:
    # First, because a file may now be found under an old name, in a package that was renamed.
    sys.meta_path.insert(0, _Finder())
