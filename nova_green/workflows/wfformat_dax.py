"""Workflows as other systems record them: WfFormat (WfCommons) and Pegasus DAX."""

import gzip
import json
import math
import re
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from nova_green.core.jobs.dag import in_order
from nova_green.errors import InputError
from nova_green.formats.notes import doubt
from nova_green.formats.text import is_trimmed_name

MAX_FILE_BYTES = 32 * 2**20  # after decompression
WFFORMAT, DAX = "wfformat", "dax"


class Task(NamedTuple):
    name: str
    kind: str  # the program that it runs
    parents: dict[str, float]  # with the bytes that it takes from each
    run_s: float | None = None
    cores: float | None = None
    ram_gb: float | None = None


class Workflow(NamedTuple):
    name: str
    format: str
    tasks: list[Task]  # parents first


class _Node(NamedTuple):
    task: Task
    inputs: dict[str, float]  # bytes, by file
    outputs: dict[str, float]


def read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return data


def format_of(path: Path) -> str | None:
    """By the file's ending. None for our own YAML."""
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    return {".json": WFFORMAT, ".xml": DAX, ".dax": DAX}.get(ending)


def read_recorded(path: Path) -> Workflow:
    if not (kind := format_of(path)):
        raise InputError(f"{path}: a workflow must be WfFormat (.json) or Pegasus DAX (.xml or .dax)")
    data = read_bytes(path)
    try:
        name, nodes, edges = _wfformat(json.loads(data)) if kind == WFFORMAT else _dax(data)
        if negative := sum(_drop_negative_sizes(node) for node in nodes):
            doubt(path, f"{negative} sizes of files are below 0, and count as 0")
        return Workflow(name or path.name.partition(".")[0], kind, _linked(nodes, edges))
    except KeyError as error:
        raise InputError(f"{path}: not a workflow in {kind}: {error} is missing") from None
    except (AttributeError, TypeError) as error:
        raise InputError(f"{path}: not a workflow in {kind}: a value has the wrong type ({error})") from None
    except (ValueError, LookupError, OverflowError, RecursionError, ElementTree.ParseError) as error:
        raise InputError(f"{path}: {error}") from None


def _drop_negative_sizes(node: _Node) -> int:
    """Pegasus's generator draws sizes at random, and some come out below 0."""
    negative = [(sizes, file) for sizes in (node.inputs, node.outputs) for file in sizes if sizes[file] < 0]
    for sizes, file in negative:
        sizes[file] = 0.0
    return len(negative)


def _linked(nodes: list[_Node], edges: list[tuple[str, str]]) -> list[Task]:
    """`edges` are (parent, child)."""
    if not nodes:
        raise ValueError("it has no tasks")
    name, count = Counter(node.task.name for node in nodes).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} tasks are named {name!r}")
    by_name = {node.task.name: node for node in nodes}
    for parent, child in edges:
        if child not in by_name:
            raise ValueError(f"{child!r} comes after {parent!r}, but is not a task")
        made = by_name[parent].outputs if parent in by_name else {}
        taken = by_name[child].inputs
        by_name[child].task.parents[parent] = sum(taken[file] for file in sorted(taken.keys() & made.keys()))
    return [by_name[name].task for name in in_order({node.task.name: node.task.parents for node in nodes})]


def _amount(task: str, key: str, value: Any, unit: float = 1.0) -> float | None:
    if value is None:
        return None
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"task {task!r}: {key} is {str(value)[:40]!r}, but must be a number of at least 0")
    return number / unit


def _size(task: str, key: str, value: Any) -> float:
    """It may be below 0."""
    if (text := str(value).strip()).startswith("-"):
        return -(_amount(task, key, text[1:]) or 0.0)
    return _amount(task, key, value) or 0.0


def _programs(document: Any, runs: Mapping[Any, Any]) -> dict[Any, str]:
    """By task. Nextflow records a task's whole script as its program, and a script is no kind of task."""
    if str((document.get("runtimeSystem") or {}).get("name")).lower() == "nextflow":
        return {}
    programs = {
        key: str((run.get("command") or {}).get("program") or "").strip() for key, run in runs.items()
    }
    if all(is_trimmed_name(program) for program in programs.values() if program):
        return programs
    return {key: text for key, text in programs.items() if is_trimmed_name(text) and " " not in text}


def _wfformat(document: Any) -> tuple[str, list[_Node], list[tuple[str, str]]]:
    workflow = document["workflow"]
    if "specification" not in workflow:
        raise ValueError(f"WfFormat {document.get('schemaVersion')} is too old: convert it to 1.5 or later")
    sizes = {file["id"]: file.get("sizeInBytes") for file in workflow["specification"].get("files", ())}
    runs = {run["id"]: run for run in workflow.get("execution", {}).get("tasks", ())}
    nodes, edges, programs = [], [], _programs(document, runs)
    for entry in workflow["specification"]["tasks"]:
        name, run = str(entry["id"]), runs.get(entry["id"], {})
        # Without its number, or the tag that Nextflow adds in brackets.
        kind = programs.get(entry["id"]) or re.sub(r"_(ID)?\d+$| \(.*\)$", "", entry.get("name", name))
        task = Task(
            name,
            str(kind),
            {},
            _amount(name, "runtimeInSeconds", run.get("runtimeInSeconds")),
            _amount(name, "coreCount", run.get("coreCount"))
            or _amount(name, "avgCPU", run.get("avgCPU"), 100),
            _amount(name, "memoryInBytes", run.get("memoryInBytes"), 2**30),
        )
        inputs, outputs = (
            {file: _size(name, "sizeInBytes", sizes.get(file)) for file in entry.get(key, ())}
            for key in ("inputFiles", "outputFiles")
        )
        nodes.append(_Node(task, inputs, outputs))
        edges += [(str(parent), name) for parent in entry.get("parents", ())]
        edges += [(name, str(child)) for child in entry.get("children", ())]
    return str(document.get("name") or ""), nodes, edges


class _Builder(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise ValueError("a DAX has no DOCTYPE, whose entities could grow without limit")


def _dax(data: bytes) -> tuple[str, list[_Node], list[tuple[str, str]]]:
    root = ElementTree.fromstring(data, ElementTree.XMLParser(target=_Builder()))
    if root.tag.rpartition("}")[2] != "adag":
        raise ValueError("not a Pegasus DAX: its first element is not <adag>")
    if root.find("{*}dax") is not None or root.find("{*}dag") is not None:
        raise ValueError("workflows within a workflow (<dax> or <dag>) are not supported")
    nodes = []
    for job in root.iterfind("{*}job"):
        name = job.attrib["id"]
        # Version 3 moved these from attributes to profiles.
        facts = {profile.get("key"): profile.text for profile in job.iterfind("{*}profile")} | job.attrib
        inputs, outputs = (
            {
                use.get("file") or use.attrib["name"]: _size(name, "size", use.get("size"))
                for use in job.iterfind("{*}uses")
                if use.get("link") in (link, "inout")
            }
            for link in ("input", "output")
        )
        run_s, cores = (_amount(name, key, facts.get(key)) for key in ("runtime", "cores"))
        nodes.append(_Node(Task(name, job.attrib["name"], {}, run_s, cores), inputs, outputs))
    edges = [
        (parent.attrib["ref"], child.attrib["ref"])
        for child in root.iterfind("{*}child")
        for parent in child.iterfind("{*}parent")
    ]
    return root.get("name", ""), nodes, edges
