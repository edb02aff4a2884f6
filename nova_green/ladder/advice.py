"""What `nova-green setup` prints, as a document for JSON and as text."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from nova_green.ladder.facts import Facts, Json
from nova_green.ladder.steps import STEPS, State, next_step, states_of

WIDTH = 100


def advise(facts: Facts, wanted: str | None = None) -> dict[str, Any]:
    """The state of every step, and the changes for the wanted one, or else the next."""
    states = states_of(facts)
    following = next_step(states)
    shown = None
    if name := wanted or following:
        changes = STEPS[name].changes(facts)
        changes.notes[:0] = _cautions(name, states)
        shown = {"name": name, "title": STEPS[name].title, **asdict(changes)}
    return {
        "files": [*facts.nova.paths, *facts.green.paths],
        "steps": [
            {"name": name, "title": STEPS[name].title, "state": state.value} for name, state in states.items()
        ],
        "next": following,
        "step": shown,
        "warnings": list(facts.cloud.problems),
    }


def _cautions(name: str, states: dict[str, State]) -> Iterator[str]:
    names = list(states)
    earlier, later = names[: names.index(name)], names[names.index(name) + 1 :]
    if undone := [one for one in earlier if states[one] == State.TO_DO]:
        yield f"These earlier steps are not done: {', '.join(undone)}."
    if states[name] == State.DONE:
        yield "This step is already done."
    elif states[name] == State.UNKNOWN:
        then = f" If it is, go on with --step {later[0]}." if later else ""
        yield f"It takes {STEPS[name].shown_by} to see whether this step is done.{then}"


def as_text(advice: Json) -> str:
    """Lines and commands are neither indented nor wrapped, so that they can be pasted."""
    ladder = [
        f"{'>' if one['name'] == advice['next'] else ' '} {one['name']:<15}{one['state']:<9}{one['title']}"
        for one in advice["steps"]
    ]
    blocks = ["\n".join(ladder), *(_prose(f"Warning: {text}") for text in advice["warnings"])]
    blocks += _step_blocks(advice["step"]) if advice["step"] else ["No step is left."]
    return "\n\n".join(blocks) + "\n"


def _step_blocks(step: Json) -> Iterator[str]:
    heading = f"Step {step['name']}: {step['title']}"
    yield f"{heading}\n{'=' * len(heading)}"
    notes = [*step["notes"], *(f"Replace {word} with {text}." for word, text in step["placeholders"].items())]
    if notes:
        yield "\n".join(_prose(f"- {note}", "  ") for note in notes)
    yield from _command_blocks("First run this", step["prepare"])
    for file in dict.fromkeys(edit["file"] for edit in step["edits"]):
        yield from _file_blocks(file, [edit for edit in step["edits"] if edit["file"] == file])
    yield from _command_blocks("Run this", step["commands"])
    yield from _command_blocks("To put it in force, run this", step["restart"])
    yield from _command_blocks("To check it, run this", step["check"])


def _file_blocks(file: str, edits: Sequence[Json]) -> Iterator[str]:
    repeated = dict.fromkeys(edit["option"] for edit in edits if edit["repeats"])
    kept = "".join(f" Keep any other lines of {option}." for option in repeated)
    yield _prose(f"Put these lines in {file}, in place of any that set the same options.{kept}")
    order = list(dict.fromkeys(edit["section"] for edit in edits))
    in_order = sorted(edits, key=lambda edit: order.index(edit["section"]))
    for section, its in itertools.groupby(in_order, lambda edit: edit["section"]):
        yield "\n".join([f"[{section}]", *(f"{edit['option']} = {edit['value']}" for edit in its)])


def _command_blocks(opening: str, groups: Sequence[Json]) -> Iterator[str]:
    for group in groups:
        yield _prose(f"{opening} {group['where']}:")
        yield "\n".join(group["lines"])


def _prose(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
