"""How much the plugin slows the other commands of `openstack`.

Usage: python benchmarks/osc_plugin.py

It runs `openstack module list`, which calls no service, so the plugin's share is as large as it can be. For
the runs without the plugin, a copy of nova-green's metadata that has no entry points hides the real one.
It counts instructions if `perf` can, and otherwise CPU time.
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from common import print_table

PROGRAM = str(Path(sys.executable).with_name("openstack"))
COMMAND = [PROGRAM, "module", "list"]
PERF = ["perf", "stat", "-x,", "-e", "instructions:u"]
TARGET = 0.05


def environment(folder: Path, has_plugin: bool) -> dict[str, str]:
    """Each has its own folder, which also holds stevedore's cache of entry points."""
    folder.mkdir()
    if not has_plugin:
        (metadata := folder / "nova_green.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Name: nova-green\nVersion: {version('nova-green')}\n")
    plain = {name: value for name, value in os.environ.items() if not name.startswith("OS_")}
    plain.pop("PYTHONDONTWRITEBYTECODE", None)
    env = plain | {"PYTHONPATH": str(folder), "XDG_CACHE_HOME": str(folder / "cache"), "PYTHONHASHSEED": "0"}
    # This also fills the caches.
    listed = subprocess.run(
        [PROGRAM, "command", "list"], env=env, cwd=folder, capture_output=True, check=True
    )
    if (b"green host list" in listed.stdout) != has_plugin:
        sys.exit(f"The plugin is {'not installed' if has_plugin else 'not hidden'}")
    return env


def counts_instructions() -> bool:
    if not shutil.which("perf"):
        return False
    return subprocess.run([*PERF, "true"], capture_output=True, text=True).stderr[:1].isdigit()


def million_instructions(env: dict[str, str]) -> float:
    done = subprocess.run([*PERF, *COMMAND], env=env, capture_output=True, text=True, check=True)
    return int(done.stderr.splitlines()[-1].partition(",")[0]) / 1e6


def cpu_ms(env: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(COMMAND, env=env, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def main() -> int:
    measure, unit, rounds = (
        (million_instructions, "Million instructions", 3) if counts_instructions() else (cpu_ms, "CPU ms", 21)
    )
    with tempfile.TemporaryDirectory() as folder:
        both = [environment(Path(folder, str(has_plugin)), has_plugin) for has_plugin in (False, True)]
        # In turns, so that a change in the machine's load touches both alike.
        pairs = [[measure(env) for env in both] for _ in range(rounds)]
    added = statistics.median(after / before - 1 for before, after in pairs)
    medians = [f"{statistics.median(column):,.0f}" for column in zip(*pairs, strict=True)]
    print_table(
        f"{unit} of `openstack module list`, as the median of {rounds} pairs of runs",
        ["Without the plugin", "With it", "Added", "Target"],
        [[*medians, f"{added:.1%}", f"{TARGET:.0%}"]],
    )
    return int(added > TARGET)


if __name__ == "__main__":
    sys.exit(main())
