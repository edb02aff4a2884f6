"""A pytest plugin that fails a test during which an unexpected traceback is logged.

The services log a bug and go on, so without this a test could pass over one. These tracebacks count:

- any that one of our loggers is given, on any thread, whether or not the record would be shown;
- any that another logger shows, if it passes through our code;
- an exception that ends a thread;
- in the test cloud, any in a service's log that passes through our code.

A test that expects one says so with `@pytest.mark.logs_traceback("regex")`. The pattern is searched for in
the message and the traceback, and the test fails if it matches none. `may_log_traceback` only allows one.

PYTEST_DONT_REWRITE, because the test cloud imports this before pytest loads it as a plugin.
"""

import logging
import os
import re
import threading
import traceback
from collections import deque
from importlib.util import find_spec
from pathlib import Path

import pytest

PACKAGES = ("nova_green", "nova_green_sim", "nova_green_agents")
FOLDERS = [Path(find_spec(package).origin).parent for package in PACKAGES]
OUR_FRAMES = {f'File "{path}{os.sep}' for folder in FOLDERS for path in (folder, folder.resolve())}
FIRST_LINE = "Traceback (most recent call last):"
CHAINED = ("During handling of the above exception", "The above exception was", FIRST_LINE)
MAX_SHOWN = 3

# The patterns of a test that have matched nothing yet. Only a test that has passed is held to them.
UNMATCHED = pytest.StashKey()
HAS_PASSED = pytest.StashKey()

_unjudged = deque()  # any thread may append


def note(text):
    """Count a traceback against the test that is running."""
    _unjudged.append(text)


def passes_through_our_code(text):
    return any(frame in text for frame in OUR_FRAMES)


def pytest_configure(config):
    config.addinivalue_line("markers", "logs_traceback(regex): the test must log a traceback that matches")
    config.addinivalue_line("markers", "may_log_traceback(regex): the test may log a traceback that matches")
    patches = pytest.MonkeyPatch()
    config.add_cleanup(patches.undo)
    _watch_loggers(patches)


def pytest_sessionstart(session):
    # Later than `pytest_configure`, in which pytest sets a hook of its own that only warns.
    patches = pytest.MonkeyPatch()
    session.config.add_cleanup(patches.undo)
    patches.setattr(threading, "excepthook", _note_end_of_thread)


def _watch_loggers(patches):
    """A handler would not do: Nova's fixtures remove handlers, and a level can stop a record before them."""
    is_enabled_for, handle = logging.Logger.isEnabledFor, logging.Logger.handle

    def is_ours(logger):
        return logger.name.partition(".")[0] in PACKAGES

    def note_and_handle(logger, record):
        if record.exc_info and record.exc_info[1] is not None:
            text = "".join(traceback.format_exception(record.exc_info[1]))
            if is_ours(logger) or passes_through_our_code(text):
                note(f"{logger.name}: {record.getMessage()}\n{text}")
        # Our loggers make every record, so their level is applied here.
        if not is_ours(logger) or is_enabled_for(logger, record.levelno):
            handle(logger, record)

    def makes_record(logger, level):
        return is_ours(logger) or is_enabled_for(logger, level)

    patches.setattr(logging.Logger, "isEnabledFor", makes_record)
    patches.setattr(logging.Logger, "handle", note_and_handle)


def _note_end_of_thread(ended):
    if ended.exc_type is not SystemExit:
        text = "".join(traceback.format_exception(ended.exc_type, ended.exc_value, ended.exc_traceback))
        note(f"Exception in thread {getattr(ended.thread, 'name', '')}\n{text}")


# The innermost wrapper, so that the others see the failure.
@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.when == "setup":
        return report  # what its fixtures logged is judged with the test itself
    patterns = [pattern for marker in item.iter_markers("logs_traceback") for pattern in marker.args]
    unmatched, unexpected = item.stash.setdefault(UNMATCHED, set(patterns)), []
    patterns += [pattern for marker in item.iter_markers("may_log_traceback") for pattern in marker.args]
    while _unjudged:
        text = _unjudged.popleft()
        matching = {pattern for pattern in patterns if re.search(pattern, text)}
        unmatched -= matching
        if not matching:
            unexpected.append(text)
    if unexpected:
        advice = 'If the test should cause them, mark it with @pytest.mark.logs_traceback("regex").'
        shown = list(dict.fromkeys(unexpected))[:MAX_SHOWN]
        _fail(
            report, "\n\n".join([f"Unexpected tracebacks were logged: {len(unexpected)}. {advice}", *shown])
        )
    if report.when == "call":
        item.stash[HAS_PASSED] = report.passed
    elif unmatched and item.stash.get(HAS_PASSED, False):
        _fail(report, f"No traceback was logged that matches: {', '.join(sorted(unmatched))}")
    return report


def _fail(report, text):
    if report.failed:
        report.sections.append(("tracebacks", text))
    else:
        report.outcome, report.longrepr = "failed", text


class LogFolder:
    """The logs of other processes, from now on."""

    def __init__(self, folder):
        self._folder = folder
        self._read_bytes = {path: path.stat().st_size for path in folder.glob("*.log")}

    def note_new_tracebacks(self):
        for path in sorted(self._folder.glob("*.log")):
            with path.open("rb") as file:
                file.seek(self._read_bytes.get(path, 0))
                added = file.read().decode(errors="replace")
                self._read_bytes[path] = file.tell()
            for text in filter(passes_through_our_code, tracebacks_in(added)):
                note(f"{path.name}: {text}")


def tracebacks_in(log):
    """Each with its causes, and with the line before it, which is its message."""
    lines, end = log.splitlines(), 0
    for start, line in enumerate(lines):
        if start >= end and FIRST_LINE in line:
            prefix, end = line.partition(FIRST_LINE)[0].rstrip(), start + 1
            while end < len(lines) and _continues(prefix, lines[end - 1], lines[end]):
                end += 1
            yield "\n".join(lines[max(start - 1, 0) : end])


def _continues(prefix, previous, line):
    if prefix:  # oslo.log starts every line of one traceback with the same time, process and logger
        return line.startswith(prefix)
    return not line or line.startswith((" ", *CHAINED)) or previous.startswith(" ")
