"""Our requirements and OpenStack's upper constraints. docs/admin/releases.md says how to use this."""

import argparse
import configparser
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
TABLE = Path(__file__).with_name("openstack-pins.txt")
URL = "https://releases.openstack.org/constraints/upper/{release}"
PYTHON = {"python_version": "3.11"}
UNPINNED = "-"
FIRST_WITH_CONTROLLER = "2025.1"
# By Nova's major version: its release of OpenStack, and what else its tests need.
# Nova 29 and 30 import pkg_resources, which setuptools no longer has.
NOVAS = {
    29: ("2024.1", "openstack-placement==11.*", "setuptools<81"),
    30: ("2024.2", "openstack-placement==12.*", "setuptools<81"),
    31: ("2025.1", "openstack-placement==13.*"),
    32: ("2025.2", "openstack-placement==14.*"),
    33: ("2026.1", "openstack-placement==15.*"),
}

Pins = dict[str, str]  # versions, by the library's canonical name


def read_table() -> dict[str, Pins]:
    """By release, oldest first."""
    header, *rows = (line.split() for line in TABLE.read_text().splitlines() if line and line[0] != "#")
    return {release: {row[0]: row[n] for row in rows} for n, release in enumerate(header[1:], 1)}


def extras_for(release: str) -> list[str]:
    return ["libvirt", "client", *(["controller"] if release >= FIRST_WITH_CONTROLLER else [])]


def requirements_of(extras: Sequence[str]) -> list[Requirement]:
    """Those of the base package, and of these extras."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")

    def expand(lines: str) -> Iterator[Requirement]:
        for one in map(Requirement, filter(None, lines.splitlines())):
            if one.name == "nova-green":
                for extra in one.extras:
                    yield from expand(setup["options.extras_require"][extra])
            else:
                yield one

    return list(expand(f"{setup['options']['install_requires']}\nnova-green[{','.join(extras)}]"))


def refused(requirements: Sequence[Requirement], pins: Pins) -> Pins:
    """The pins that these requirements do not allow."""
    return {
        name: pins[name]
        for one in requirements
        if pins.get(name := canonicalize_name(one.name), UNPINNED) != UNPINNED
        and pins[name] not in one.specifier
    }


def pins_in(text: str) -> Pins:
    """Of a file of upper constraints, in which a library may have a line for each version of Python."""
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return {
        canonicalize_name(one.name): pin.version
        for one in map(Requirement, filter(None, lines))
        if not one.marker or one.marker.evaluate(PYTHON)
        for pin in one.specifier
    }


def differences(in_table: Pins, published: Pins) -> list[str]:
    return [
        f"{name} is {published.get(name, UNPINNED)}, but the table has {version}"
        for name, version in in_table.items()
        if published.get(name, UNPINNED) != version
    ]


def read_published(release: str, folder: Path | None) -> str:
    if folder:
        return (folder / f"{release}.txt").read_text()
    with urllib.request.urlopen(URL.format(release=release), timeout=60) as response:
        return str(response.read().decode())


def pip_resolves(constraints: str, extras: Sequence[str]) -> bool:
    """This also finds conflicts between our libraries' own requirements and the pins."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(constraints)
        file.flush()
        options = ["--quiet", "--dry-run", "--ignore-installed", "--constraint", file.name]
        command = [sys.executable, "-m", "pip", "install", *options, "--editable", f".[{','.join(extras)}]"]
        return subprocess.run(command, cwd=ROOT).returncode == 0


def check(releases: Sequence[str], folder: Path | None) -> bool:
    table, is_good = read_table(), True
    for release in releases:
        text = read_published(release, folder)
        problems = differences(table[release], pins_in(text))
        if not pip_resolves(text, extras_for(release)):
            problems.append("pip cannot install nova-green")
        print(f"{release}: {'; '.join(problems) or 'ok'}", flush=True)
        is_good &= not problems
    return is_good


def constraints_for_nova(nova: int) -> list[str]:
    """For the functional tests, which have the controller in Nova's process.

    A pin that is too old for the controller gives way to the first later one that is not.
    """
    if nova not in NOVAS:
        return [f"nova=={nova}.*"]  # with the newest of every library
    release, *others = NOVAS[nova]
    table, requirements = read_table(), requirements_of(["demo"])
    pins = dict(table[release])
    for later in (one for one in table if one > release):
        pins |= {name: table[later][name] for name in refused(requirements, pins)}
    return [f"nova=={nova}.*", *others, *(f"{name}=={pin}" for name, pin in pins.items() if pin != UNPINNED)]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    checking = commands.add_parser("check", help="Check the table, and that pip can install nova-green.")
    checking.add_argument("--files", type=Path, help="A directory with 2024.1.txt and so on, to master.txt.")
    checking.add_argument("--release", action="append", choices=list(read_table()))
    pinning = commands.add_parser("pins", help="Print the constraints for testing one major version of Nova.")
    pinning.add_argument("nova", type=int)
    arguments = parser.parse_args(argv)
    if arguments.command == "pins":
        print(*constraints_for_nova(arguments.nova), sep="\n")
        return 0
    try:
        return 0 if check(arguments.release or list(read_table()), arguments.files) else 1
    except OSError as error:
        print(f"Cannot read OpenStack's upper constraints: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
