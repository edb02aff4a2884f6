"""Task graphs, read or generated, and a Poisson stream of them as arrays."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Ints
from nova_green.core.units import DAY_S
from nova_green.errors import InputError
from nova_green.workflows.wfformat_dax import Workflow, format_of, read_recorded
from nova_green_sim.inputs.fleet import Fleet

# Most recordings name no size, so a task gets one of the four smallest usual flavors. Table II's largest
# server has little more than a GB for each core.
TASK_CPUS = (1.0, 2.0, 4.0, 8.0)
GB_PER_CPU = 1.0
ESTIMATE_SIGMA = 0.5  # a third of the estimates are wrong by more than a factor of 1.65
MAX_RUN_S = 30 * DAY_S
MAX_FILES, MAX_TASKS, MAX_LINKS = 1000, 2_000_000, 20_000_000


class Graph(NamedTuple):
    """Parents come before their children."""

    run_s: Floats
    cpus: Floats  # NaN where none is recorded
    ram_gb: Floats  # the same
    parent: Ints  # this and the rest have an element for each link, in the order of the children
    child: Ints
    link_gb: Floats


class Work(NamedTuple):
    """All tasks of a run, workflow after workflow."""

    arrival_s: Floats  # of each workflow
    workflow: Ints
    run_s: Floats  # on a CPU of speed 1
    estimate_s: Floats  # what a policy is told instead
    cpus: Floats
    ram_gb: Floats
    first_parent: Ints  # where a task's stretch of `parents` and `link_gb` starts, and then the end
    parents: Ints
    link_gb: Floats
    first_child: Ints
    children: Ints


def workflow_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if format_of(file) and file.is_file())
    # Archives made on macOS hold a hidden twin of each file.
    files = sorted(f for f in found if not any(part.startswith(".") for part in f.relative_to(path).parts))
    if not 0 < len(files) <= MAX_FILES:
        raise InputError(f"{path}: has {len(files)} .json, .xml or .dax files, but needs 1 to {MAX_FILES}")
    return files


def read_graphs(path: Path, fleet: Fleet) -> list[Graph]:
    return [_graph_of(file, read_recorded(file), fleet) for file in workflow_files(path)]


def _graph_of(path: Path, workflow: Workflow, fleet: Fleet) -> Graph:
    numbers = {task.name: number for number, task in enumerate(workflow.tasks)}
    sizes, links = [], []
    for number, task in enumerate(workflow.tasks):
        if task.run_s is None or task.run_s > MAX_RUN_S:
            raise InputError(f"{path}: task {task.name!r} needs a run time of at most {MAX_RUN_S:.0f} s")
        cpus, ram_gb = math.ceil(task.cores or 0), task.ram_gb or 0.0
        if not ((fleet.cpus >= cpus) & (fleet.ram_gb >= ram_gb)).any():
            raise InputError(f"{path}: task {task.name!r} fits no host: {cpus} cores and {ram_gb:.3g} GB")
        sizes.append((max(task.run_s, 1.0), cpus or np.nan, ram_gb or np.nan))
        links += [(numbers[parent], number, size / 1e9) for parent, size in task.parents.items()]
    run_s, all_cpus, all_gb = np.array(sizes).T
    parent, child, link_gb = np.array(links).reshape(-1, 3).T
    return Graph(run_s, all_cpus, all_gb, parent.astype(np.int64), child.astype(np.int64), link_gb)


def generate_graph(rng: np.random.Generator) -> Graph:
    """Stages that fan out, run side by side and join, as scientific workflows do."""
    width, longest_s = int(np.exp(rng.uniform(0.7, 3.2))), np.exp(rng.uniform(np.log(20), np.log(15_000)))
    widths = rng.choice([1, max(width // 4, 1), width, width], rng.integers(2, 7))
    stage_s = longest_s * np.exp(-rng.exponential(2.0, len(widths)))
    run_s = np.maximum(np.repeat(stage_s, widths) * rng.lognormal(0, 0.3, widths.sum()), 1.0)
    starts = np.cumsum(widths) - widths
    links = [
        (start - before + parent, start + child)
        for before, after, start in zip(widths[:-1], widths[1:], starts[1:], strict=True)
        for child in range(after)
        for parent in range(child % before, before, after)
    ]
    parent, child = np.array(links).T
    link_gb = np.exp(rng.uniform(np.log(1e-4), np.log(0.5))) * rng.lognormal(0, 1, len(links))
    return Graph(run_s, np.full(len(run_s), np.nan), np.full(len(run_s), np.nan), parent, child, link_gb)


def stream(graphs: Sequence[Graph], count: int, gap_s: float, fleet: Fleet, rng: np.random.Generator) -> Work:
    """`count` workflows, each any of `graphs`, that arrive `gap_s` apart on average."""
    chosen = [graphs[number] for number in rng.integers(len(graphs), size=count)]
    tasks, links = np.array([(len(graph.run_s), len(graph.parent)) for graph in chosen]).T
    if tasks.sum() > MAX_TASKS or links.sum() > MAX_LINKS:
        raise InputError(
            f"{count} workflows have {tasks.sum()} tasks and {links.sum()} links, but the limits are "
            f"{MAX_TASKS} and {MAX_LINKS}: lower `workflows` in a scenario file"
        )
    run_s, cpus, ram_gb, parent, child, link_gb = map(np.concatenate, zip(*chosen, strict=True))
    offsets = np.repeat(np.cumsum(tasks) - tasks, links)
    parent, child = parent + offsets, child + offsets

    # A size of our own choosing must leave the task a host that it fits.
    models = np.unique(np.column_stack([fleet.cpus, fleet.ram_gb]), axis=0)
    most_cpus, most_gb = np.zeros((2, len(run_s)))
    for model_cpus, model_gb in models:
        holds = ~(cpus > model_cpus) & ~(ram_gb > model_gb)
        most_cpus[holds], most_gb[holds] = model_cpus, model_gb
    cpus = np.where(np.isnan(cpus), np.minimum(rng.choice(TASK_CPUS, len(cpus)), most_cpus), cpus)
    ram_gb = np.where(np.isnan(ram_gb), np.minimum(cpus * GB_PER_CPU, most_gb), ram_gb)

    by_parent, edges = np.argsort(parent, kind="stable"), np.arange(len(run_s) + 1)
    gaps_s = rng.exponential(gap_s, count)
    return Work(
        np.cumsum(gaps_s) - gaps_s[0],
        np.repeat(np.arange(count), tasks),
        run_s,
        run_s * rng.lognormal(0, ESTIMATE_SIGMA, len(run_s)),
        cpus,
        ram_gb,
        np.searchsorted(child, edges),
        parent,
        link_gb,
        np.searchsorted(parent[by_parent], edges),
        child[by_parent],
    )
