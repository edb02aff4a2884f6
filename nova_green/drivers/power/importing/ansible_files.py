"""The hosts, groups and variables of a static Ansible inventory. Nothing is run, evaluated or decrypted.

No message quotes a line of a file, since the line may hold a password.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from nova_green.errors import InputError
from nova_green.formats.delimited import read_lines
from nova_green.formats.notes import doubt

VAULT = "$ANSIBLE_VAULT"
YAML_SUFFIXES = (".yml", ".yaml", ".json")
# Ansible passes over these in an inventory's directory.
IGNORED = re.compile(
    r"\..*|(host|group)_vars|vars_plugins|.*(~|\.(pyc|pyo|swp|bak|rpm|md|txt|rst|orig|cfg|retry))"
)
SECTION = re.compile(r"\[([^:\]\s]+)(?::(hosts|vars|children))?\]\s*(#.*)?")
RANGE = re.compile(r"\[(\d*|[a-z]):(\d+|[a-z])(?::([1-9]\d*))?\]")
MAX_HOSTS_IN_A_PATTERN = 100_000

Variables = dict[str, Any]


class _Loader(yaml.SafeLoader):
    """A value with a tag, such as !vault or !unsafe, stays the text that it is."""


_Loader.add_multi_constructor(  # type: ignore[no-untyped-call, unused-ignore]
    "!", lambda loader, tag, node: node.value if isinstance(node.value, str) else None
)


class AnsibleInventory:
    def __init__(self, paths: Sequence[Path]) -> None:
        """Each is a file or a directory. As with Ansible's `-i`, a later one overrides an earlier one."""
        self.hosts: dict[str, Variables] = {}
        self._groups_of: dict[str, set[str]] = defaultdict(set)
        self._parents: dict[str, set[str]] = defaultdict(set)
        self._group_variables: dict[str, Variables] = defaultdict(dict)
        self._folders = [path if path.is_dir() else path.parent for path in paths]
        self._beside: dict[tuple[str, str], Variables] = {}
        for path in paths:
            for file in _files(path):
                self._read(file)

    def groups(self, host: str) -> list[str]:
        """Those that have the host, in the order in which their variables apply."""
        depths: dict[str, int] = {"all": 0}

        def depth(group: str, below: tuple[str, ...]) -> int:
            if group in below:
                raise InputError(f"the group {group} is among its own children")
            if group not in depths:
                above = (depth(parent, (*below, group)) for parent in self._parents[group])
                depths[group] = 1 + max(above, default=0)
            return depths[group]

        for group in self._groups_of[host]:
            depth(group, ())
        return sorted(depths, key=lambda group: (depths[group], self._priority(group), group))

    def variables(self, host: str) -> Variables:
        """By Ansible's order of precedence."""
        groups = self.groups(host)
        layers = [
            *(self._group_variables[group] for group in groups),
            *(self._variables_beside("group_vars", group) for group in groups),
            self.hosts[host],
            self._variables_beside("host_vars", host),
        ]
        return {key: value for layer in layers for key, value in layer.items()}

    def _priority(self, group: str) -> int:
        text = str(self._group_variables[group].get("ansible_group_priority"))
        return int(text) if re.fullmatch(r"-?\d+", text) else 1

    def _variables_beside(self, kind: str, name: str) -> Variables:
        if "/" in name or not name.strip("."):
            return {}  # a chroot is listed by its path, and holds no variables
        if (kind, name) not in self._beside:
            found = self._beside[kind, name] = {}
            for folder in self._folders:
                spellings = (folder / kind / f"{name}{suffix}" for suffix in ("", *YAML_SUFFIXES))
                first = next((path for path in spellings if path.exists()), None)
                for file in _files(first) if first else ():
                    if file == first or file.suffix in ("", *YAML_SUFFIXES):
                        found.update(_mapping(file, _yaml(file, _text(file))))
        return self._beside[kind, name]

    def _read(self, path: Path) -> None:
        text = _text(path)
        first = next((line.strip() for line in text.splitlines() if line.strip()[:1] not in "#;"), "")
        if text.startswith("#!"):
            doubt(path, "it is a program, which is not run, so its hosts are missing")
        elif path.suffix in YAML_SUFFIXES or re.fullmatch(r"---.*|\{.*|[\w-]+:(\s+#.*)?", first):
            groups = _mapping(path, _yaml(path, text))
            if "plugin" in groups:
                doubt(path, "it sets up a plugin, which is not run, so its hosts are missing")
                return
            for group, body in groups.items():
                self._read_yaml_group(path, group, body, ())
        else:
            self._read_ini(path, text)

    def _read_yaml_group(self, path: Path, group: str, body: Any, above: tuple[str, ...]) -> None:
        if group in above:
            raise InputError(f"{path}: the group {group} is among its own children")
        body = _mapping(path, body)
        self._group_variables[group].update(_mapping(path, body.get("vars")))
        for pattern, variables in _mapping(path, body.get("hosts")).items():
            self._add_hosts(path, group, pattern, _mapping(path, variables))
        for child, inner in _mapping(path, body.get("children")).items():
            self._parents[child].add(group)
            self._read_yaml_group(path, child, inner, (*above, group))

    def _read_ini(self, path: Path, text: str) -> None:
        group, kind = "ungrouped", "hosts"
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            try:
                if line[:1] in "#;":
                    continue
                if section := SECTION.fullmatch(line):
                    group, kind = section[1], section[2] or "hosts"
                elif kind == "vars":
                    key, value = map(str.strip, line.split("=", 1))
                    self._group_variables[group][key] = _ini_value(value)
                elif kind == "children":
                    self._parents[line.split()[0]].add(group)
                else:
                    pattern, *pairs = shlex.split(line, comments=True)
                    if "=" in pattern:
                        raise ValueError
                    self._add_hosts(path, group, pattern, dict(pair.split("=", 1) for pair in pairs))
            except ValueError:
                raise InputError(f"{path}: line {number} is not a line of an Ansible inventory") from None

    def _add_hosts(self, path: Path, group: str, pattern: str, variables: Variables) -> None:
        without_port = re.sub(r"^((?:[^:\[]|\[[^\]]*\])+):\d+$", r"\1", pattern)
        for count, host in enumerate(_expanded(without_port)):
            if count == MAX_HOSTS_IN_A_PATTERN:
                raise InputError(f"{path}: a range has more than {MAX_HOSTS_IN_A_PATTERN:,} hosts")
            self.hosts.setdefault(host, {}).update(variables)
            self._groups_of[host].add(group)


def _ini_value(text: str) -> str:
    """Ansible first tries it as a literal of Python, so only quotes or a number can have a comment."""
    found = re.fullmatch(r"""(?:"([^"]*)"|'([^']*)'|(\d+))\s*(?:#.*)?""", text)
    return "".join(found.groups("")) if found else text


def _expanded(pattern: str) -> Iterator[str]:
    """cn[01:03] is cn01, cn02 and cn03."""
    if not (found := RANGE.search(pattern)):
        yield pattern
        return
    first, last, step = found[1] or "0", found[2], int(found[3] or 1)
    if first.isdigit() and last.isdigit():
        parts = (str(number).zfill(len(first)) for number in range(int(first), int(last) + 1, step))
    else:
        parts = (chr(code) for code in range(ord(first[0]), ord(last[0]) + 1, step))
    for part in parts:
        for rest in _expanded(pattern[found.end() :]):
            yield pattern[: found.start()] + part + rest


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    try:
        return [
            file for one in sorted(path.iterdir()) if not IGNORED.fullmatch(one.name) for file in _files(one)
        ]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _text(path: Path) -> str:
    text = "".join(read_lines(path))
    if text.startswith(VAULT):
        doubt(path, "it is encrypted, so what it sets is not seen")
        return ""
    return text


def _yaml(path: Path, text: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path}: {f'line {mark.line + 1}: ' if mark else ''}not valid YAML") from None


def _mapping(path: Path, value: Any) -> Variables:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"{path}: it has a list or a single value where Ansible expects `name: value`")
    return {str(key): inner for key, inner in (value or {}).items()}
