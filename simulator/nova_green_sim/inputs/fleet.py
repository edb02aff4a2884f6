"""The simulated hosts, and the fleet file that describes them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats, Ints, Mask
from nova_green.core.placement.lifetimes import project_number
from nova_green.core.power import MAX_POWER_W
from nova_green.errors import InputError
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.formats.columns import read_columns, tell_columns
from nova_green.formats.delimited import Table
from nova_green.formats.notes import doubt
from nova_green.server_models import ServerModel
from nova_green_sim.inputs.trace import NO_NAME, NO_NUMBERS, NO_SWITCHES

MAX_HOSTS = 10_000
MAX_VCPUS = 4096
MAX_RAM_GB = 100_000
MAX_RATIO = 1000
MAX_AGGREGATES = 64  # of one host
OPTIONAL = ("cpu_ratio", "ram_ratio", "may_sleep", "zone", "aggregates")
USUAL_GB_PER_VCPU = 100  # memory in MB gives more, from the smallest flavors on
LEAST_PEAK_W = 5.0
CURVE_COLUMNS = tuple(f"w{load}" for load in range(0, 101, 10))


class Fleet(NamedTuple):
    """An element for each host."""

    model: Ints  # hosts of one model are alike in everything below
    cpus: Floats
    vcpus: Floats  # what may be allocated: more than `cpus` under overcommit
    ram_gb: Floats
    sleep_w: Floats
    curves_w: Floats  # [host, 11]
    # As in `Trace`, these may be left out, and names are numbers.
    never_sleeps: Mask = NO_SWITCHES
    zone: Ints = NO_NUMBERS
    aggregates: Ints = NO_NUMBERS.reshape(0, 1)  # [host, any], rising, and padded in front with `NO_NAME`

    def filled(self) -> "Fleet":
        hosts = len(self.cpus)
        return Fleet._make(one if len(one) else np.zeros((hosts, *one.shape[1:]), one.dtype) for one in self)

    def take(self, hosts: Ints) -> "Fleet":
        return Fleet._make(column[hosts] for column in self.filled())


def fleet_of(models: Sequence[ServerModel], counts: int | Ints) -> Fleet:
    """Hosts in the order of their models, without overcommit."""
    _, cpus, ram_gb, sleep_w, curves_w = zip(*models, strict=True)
    numbers = np.arange(len(models))
    columns = (np.array(column, dtype=float) for column in (cpus, cpus, ram_gb, sleep_w, curves_w))
    return Fleet(numbers, *columns).take(np.repeat(numbers, counts))


def whole_numbers(table: Table, column: str, least: int, most: int) -> Floats:
    values = table.numbers(column)
    valid = (values >= least) & (values <= most) & (values == np.round(values))
    table.require(valid, column, f"a whole number from {least} to {most}")
    return values


def memory_gb(table: Table, column: str) -> Floats:
    values = table.numbers(column)
    table.require((values > 0) & (values <= MAX_RAM_GB), column, f"above 0 and at most {MAX_RAM_GB} GB")
    return values


def check_memory(table: Table, column: str, ram_gb: Floats, vcpus: Floats) -> None:
    if (usual := np.median(ram_gb / vcpus)) > USUAL_GB_PER_VCPU:
        advice = f"if it is in MB, give --read INPUT.{column}.unit=MB"
        doubt(table.path, f"{column} is usually {usual:g} GB for each vCPU: {advice}")


def read_fleet(path: Path, choices: Choices = NO_CHOICES) -> Fleet:
    layout = ("count", "vcpus", "ram_gb", "sleep_w", *CURVE_COLUMNS)
    table = read_columns(path, [layout], choices, OPTIONAL, dict.fromkeys(CURVE_COLUMNS, "w"))
    if "model" in table.cells:
        # A spreadsheet's sums would pass for one more, very large, model.
        names = [name.lower().rstrip(":") for name in table.texts("model")]
        is_sum = np.isin(names, ("total", "totals", "grand total", "subtotal", "sum"))
        table.require(~is_sum, "model", "a server model: remove the row of totals")
    counts = whole_numbers(table, "count", 0, MAX_HOSTS)
    table.require(np.cumsum(counts) <= MAX_HOSTS, "count", f"within the limit of {MAX_HOSTS} hosts in all")
    if not counts.any():
        raise InputError(f"{path}: has no hosts: every count is 0")
    cpus, ram_gb = whole_numbers(table, "vcpus", 1, MAX_VCPUS), memory_gb(table, "ram_gb")

    curves_w = curves_in(table)
    sleep_w = table.numbers("sleep_w")
    table.require((sleep_w >= 0) & (sleep_w <= curves_w[:, 0]), "sleep_w", "from 0 to w0")
    check_memory(table, "ram_gb", ram_gb, cpus)
    if curves_w[:, -1].min() < LEAST_PEAK_W:
        doubt(path, f"w100 is only {curves_w[:, -1].min():g} W, as if it were in kW: check its unit")
    for name in table.named(r"(cpu|ram)_(allocation|overcommit)\w*"):
        if (ours := f"{name[:3]}_ratio") not in table.cells:
            doubt(path, f"{name} is left out: to use it, give {choices.flag(f'{ours}.column', name)}")

    vcpus, ram_gb = cpus * _ratios(table, "cpu_ratio"), ram_gb * _ratios(table, "ram_ratio")
    models = np.arange(len(counts))
    places = ~table.switches("may_sleep", True), numbered_names(table, "zone"), _aggregates(table)
    tell_columns(table)
    fleet = Fleet(models, cpus, vcpus, ram_gb, sleep_w, curves_w, *places)
    return fleet.take(np.repeat(models, counts.astype(int)))


def name_number(name: str) -> int:
    """Of a zone, an aggregate or a server group, in any letter case."""
    return project_number(name.strip().lower())


def numbered_names(table: Table, column: str) -> Ints:
    names = table.names(column) if column in table.cells else [""] * len(table.lines)
    numbers = {name: name_number(name) for name in set(names)}
    return np.array([numbers[name] for name in names], dtype=np.int64)


def _aggregates(table: Table) -> Ints:
    texts = table.names("aggregates") if "aggregates" in table.cells else [""] * len(table.lines)
    rows = [sorted(set(map(name_number, re.split("[,;|+]", text))) - {NO_NAME}) for text in texts]
    counts = np.array(list(map(len, rows)))
    table.require(counts <= MAX_AGGREGATES, "aggregates", f"at most {MAX_AGGREGATES} names")
    return np.array([[NO_NAME] * (max(counts.max(), 1) - len(row)) + row for row in rows], dtype=np.int64)


def curves_in(table: Table) -> Floats:
    curves_w = np.column_stack([table.numbers(column) for column in CURVE_COLUMNS])
    for point, column in enumerate(CURVE_COLUMNS):
        watts = curves_w[:, point]
        table.require(
            (watts > 0) & (watts <= MAX_POWER_W), column, f"above 0 and at most {MAX_POWER_W:.0f} W"
        )
        if point:
            table.require(watts >= curves_w[:, point - 1], column, f"at least {CURVE_COLUMNS[point - 1]}")
    return curves_w


def _ratios(table: Table, column: str) -> Floats:
    """Nova's allocation ratios, which are 1 unless given."""
    if column not in table.cells:
        return np.ones(len(table.lines))
    ratios = np.nan_to_num(table.numbers(column, optional=True), nan=1.0)
    table.require((ratios > 0) & (ratios <= MAX_RATIO), column, f"above 0 and at most {MAX_RATIO}")
    return ratios
