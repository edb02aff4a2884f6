"""Graphs of tasks, given as each task's parents."""

from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter

MAX_NAMED = 10  # the most tasks of a cycle that an error names


def in_order(parents: Mapping[str, Collection[str]]) -> list[str]:
    """Parents before their children. Raises ValueError, naming an unknown parent or a cycle."""
    for task, own in parents.items():
        for parent in own:
            if parent not in parents:
                raise ValueError(f"task {task!r} comes after {parent!r}, which is not a task")
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = error.args[1]
        names = " -> ".join(map(repr, cycle[:MAX_NAMED]))
        if len(cycle) > MAX_NAMED:
            names += " -> ..."
        raise ValueError(f"the tasks form a cycle: {names}") from None
