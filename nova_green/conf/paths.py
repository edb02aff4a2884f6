"""Whether the programs and files that a configuration names are there. Nothing is run."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from oslo_config import cfg

from nova_green.conf.mistakes import EVIDENT_LIKENESS, Mistake, did_you_mean, likely

INTERPRETER = re.compile(r"(ba|da|z)?sh|perl|python[\d.]*")
MAX_FIRST_LINE_BYTES = 256


def command_problem(command: str) -> str:
    try:
        return program_problem(shlex.split(command))
    except ValueError as error:
        return str(error)


def program_problem(words: Sequence[str]) -> str:
    """Why the command cannot run, or "". Its arguments may be secrets, so only a script's path is shown."""
    if not (words and words[0]) or any("\0" in word for word in words):
        return "it must be a program and its arguments"
    program = words[0]
    if (found := shutil.which(program)) is None:
        return _why_not_found(program)
    if len(words) > 1 and INTERPRETER.fullmatch(Path(program).name) and words[1].startswith("/"):
        return file_problem(words[1])
    if (interpreter := _interpreter_of(found)) and not shutil.which(interpreter):
        return f"{program} begins with #! and {interpreter!r}, which cannot be run"
    return ""


def file_problem(name: str | Path) -> str:
    if os.path.isdir(name):
        return f"{name} is a directory"
    if os.path.exists(name):
        return "" if os.access(name, os.R_OK) else f"{name} cannot be read by this user"
    path = Path(name)
    if os.path.isdir(path.parent) and not os.access(path.parent, os.X_OK):
        return f"{path.parent} cannot be read by this user"
    near = _likely_file(path.name, [path.parent])
    return f"{name} does not exist{did_you_mean(near and str(path.parent / near))}"


def sampler_mistakes(conf: cfg.ConfigOpts) -> Iterator[Mistake]:
    """Only of what the operator has named. The defaults may be absent from a host that does not need them."""

    def is_set(name: str) -> bool:
        origin = conf.get_location(name, "green_sampler")
        return origin is not None and origin.location.is_user_controlled

    options = conf.green_sampler
    if is_set("ipmi_command") and (problem := command_problem(options.ipmi_command)):
        yield Mistake(f"[green_sampler] ipmi_command: {problem}")
    if is_set("dmi_path") and not os.path.isdir(options.dmi_path):
        yield Mistake(f"[green_sampler] dmi_path: {options.dmi_path} is not a directory")


def _why_not_found(program: str) -> str:
    if re.search(r"[=\s]", program) and not os.path.exists(program):
        return "its first word is not a program: no shell runs it, so it cannot begin by setting a variable"
    if os.sep not in program:
        return f"{program} is not in PATH{did_you_mean(_likely_file(program, os.get_exec_path()))}"
    return f"{program} is not executable" if os.path.isfile(program) else file_problem(program)


def _likely_file(name: str, folders: Iterable[str | Path]) -> str | None:
    readable = [folder for folder in folders if os.path.isdir(folder) and os.access(folder, os.R_OK)]
    others = {entry for folder in readable for entry in os.listdir(folder)} - {name}
    return likely(name, others, EVIDENT_LIKENESS)


def _interpreter_of(program: str) -> str:
    """What its #! line names. As for the kernel, a carriage return is part of that name."""
    if not os.access(program, os.R_OK):
        return ""
    with open(program, "rb") as file:
        named = re.match(rb"#![ \t]*([^ \t\n\0]+)", file.readline(MAX_FIRST_LINE_BYTES))
    return os.fsdecode(named[1]) if named else ""
