"""Doing by program what an operator does with the text of `nova-green setup`."""

import re
from pathlib import Path

PUT = re.compile(r"Put these lines in (\S+), in place of")


def paste_lines(text, fill=None):
    """Edit the files as the text says. `fill` has the values of placeholders."""
    path, kept = None, []
    for block in text.split("\n\n"):
        sentence = " ".join(block.split())
        if found := PUT.match(sentence):
            path, kept = Path(found[1]), re.findall(r"Keep any other lines of (\w+)", sentence)
        elif block.startswith("["):
            header, *lines = block.splitlines()
            pairs = [line.split(" = ", 1) for line in lines]
            old = _without(path.read_text(), header, {option for option, _ in pairs}.difference(kept))
            new = [f"{option} = {(fill or {}).get(value, value)}" for option, value in pairs]
            path.write_text("\n".join([*old, header, *new, ""]))


def _without(text, header, options):
    section, is_dropped = None, False
    for line in text.splitlines():
        if line.startswith("["):
            section = line
        if not line.startswith(" "):
            is_dropped = section == header and line.partition("=")[0].strip() in options
        if not is_dropped:
            yield line
