"""Tables whose columns have fixed names, when a file has them under other names or in other units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nova_green.errors import InputError
from nova_green.formats.choices import Choices
from nova_green.formats.delimited import NoHeader, Table, expected_columns, find_header
from nova_green.formats.notes import doubt, tell
from nova_green.formats.time_columns import find_timed
from nova_green.formats.titles import matches, normalise, pattern_of, words
from nova_green.formats.units import SPELLINGS, cells_have_units, measure, parser_for

Layouts = Sequence[Sequence[str]]
FILLER = ("temp", "temperature", "power", "speed", "time", "size", "in")  # as in `Inlet temperature (F)`


def read_columns(
    path: Path,
    layouts: Layouts,
    choices: Choices,
    optional: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
) -> Table:
    """Like `read_table`. `units` has the unit of each column whose name does not end in it."""
    names = list(dict.fromkeys(name for layout in (*layouts, optional) for name in layout))
    choices.allow(path, keys_for(names, units))

    def found(titles: list[str]) -> list[str]:
        exact = [normalise(title) for title in titles]
        loose = present(titles, names, choices)
        # A layout that is there under its own names comes first, unless it is part of another.
        own = next((set(layout) for layout in layouts if set(layout) <= set(exact)), None)
        is_part = own and any(own < set(layout) <= set(loose) for layout in layouts)
        return exact if own and not (choices or is_part) else loose

    try:
        table = find_header(path, layouts, found, expected_columns(layouts))
    except NoHeader as error:
        raise with_advice(error, choices) from None
    return with_our_columns(table, layouts[table.layout], optional, choices, units)


def read_timed_columns(
    path: Path, names: Sequence[str], choices: Choices, optional: Sequence[str] = ()
) -> Table:
    """The same for one layout, which also has a time."""
    try:
        table = find_timed(path, names, lambda titles: present(titles, names, choices), choices)
    except NoHeader as error:
        raise with_advice(error, choices) from None
    return with_our_columns(table, names, optional, choices)


def tell_columns(table: Table, *more: str) -> None:
    tell(table.path, "; ".join([f"read {', '.join(table.uses)}", *more]))


def keys_for(names: Sequence[str], units: Mapping[str, str] | None = None) -> list[str]:
    with_unit = [f"{name}.unit" for name in names if _own_unit(name, units)]
    return [*(f"{name}.column" for name in names), *with_unit]


def with_advice(error: NoHeader, choices: Choices) -> NoHeader:
    if not error.missing:
        return error
    return NoHeader(f"{error}; to use another column, give {choices.flag(f'{error.missing}.column', 'NAME')}")


def present(titles: Sequence[str], names: Sequence[str], choices: Choices) -> list[str]:
    def is_there(name: str) -> bool:
        if named := choices.get(f"{name}.column"):
            return any(matches(pattern_of(named), title) for title in titles)
        return any(_unit_in(title, name) is not None for title in titles)

    return list(filter(is_there, names))


def with_our_columns(
    table: Table,
    needed: Sequence[str],
    optional: Sequence[str],
    choices: Choices,
    units: Mapping[str, str] | None = None,
) -> Table:
    """With each column under our name, and with its numbers in our unit."""
    ours = replace(table, cells=dict(table.cells), titles=dict(table.titles), converted={})
    uses = []
    for name in dict.fromkeys((*needed, *optional)):
        if not (source := _source(table, name, choices)):
            continue
        title, use = table.title(source), name if source == name else f"{table.title(source)!r} as {name}"
        if own := _own_unit(name, units):
            parse, key = parser_for(own), f"{name}.unit"
            unit = parse(choices.get(key) or _unit_in(title, name) or words(title).rpartition("_")[2])
            if choices.get(key) and not unit:
                known = next(spellings for spellings in SPELLINGS.values() if own in spellings)
                raise choices.refusal(table.path, key, " or ".join(known))
            if not unit and (source == name or choices.get(f"{name}.column")):
                unit = parse(own)
            if not unit or (unit.factor, unit.offset) != (1, 0) or cells_have_units(table, source):
                values, unit = measure(table, source, parse, unit)
                if not unit:
                    cause = f"{title!r} names no unit: name it {name}, or give {choices.flag(key, 'UNIT')}"
                    if name in needed:
                        raise InputError(f"{table.path}: {cause}")
                    doubt(table.path, f"{cause}. It is left out")
                    continue
                ours.converted[name] = values
            if use != name or name in ours.converted or not name.endswith(f"_{own}"):
                use += f" (in {unit.name})"
        ours.cells[name], ours.titles[name] = table.cells[source], title
        uses.append(use)
    return replace(ours, uses=tuple(uses))


def _source(table: Table, name: str, choices: Choices) -> str | None:
    if named := choices.get(f"{name}.column"):
        return table.column_named(named)
    if name in table.cells:
        return name
    units = {column: _unit_in(table.title(column), name) for column in table.cells}
    found = [column for column, unit in units.items() if unit] or [
        c for c, unit in units.items() if unit == ""
    ]
    if len(found) > 1 and len({units[column] for column in found}) < len(found):
        advice = choices.flag(f"{name}.column", "NAME")
        raise InputError(f"{table.path}: both {found[0]} and {found[1]} could be {name}: give {advice}")
    return found[0] if found else None


def _own_unit(name: str, units: Mapping[str, str] | None) -> str:
    ending = name.rpartition("_")[2]
    return ending if "_" in name and ending in SPELLINGS else (units or {}).get(name, "")


def _unit_in(title: str, name: str) -> str | None:
    """The unit with which a title names our column: mb for `RAM (MB)` and ram_gb. None for another."""
    own = _own_unit(name, None)
    if normalise(title).replace("_", "") == name.replace("_", ""):
        return own
    stem = name.removesuffix(own)
    for spelling in (normalise(title), words(title)):
        if own and f"{spelling}_".startswith(stem):
            unit = "_".join(word for word in spelling[len(stem) :].split("_") if word not in FILLER)
            if not unit or unit in SPELLINGS[own]:
                return unit
    return None
