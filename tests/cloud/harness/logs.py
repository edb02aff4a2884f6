"""A pytest plugin that reads the logs of a cloud's services during each test that has the fixture `cloud`."""

import contextlib
import shutil

import pytest

from tests.cloud.harness.processes import ROOT
from tests.support.tracebacks import LogFolder

CLOUD = pytest.StashKey()
LOGS = pytest.StashKey()


@contextlib.contextmanager
def watching_logs(cloud, item):
    item.stash[CLOUD] = cloud, {name: service.mark() for name, service in cloud.services.items()}
    logs = item.stash[LOGS] = LogFolder(cloud.site.state / "log")
    yield
    logs.note_new_tracebacks()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A traceback through our code fails the test, in whichever service's log it is."""
    try:
        return (yield)
    finally:
        if LOGS in item.stash:
            item.stash[LOGS].note_new_tracebacks()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show what the services logged during a failed test, and keep their whole logs."""
    report = yield
    if report.failed and CLOUD in item.stash and item.stash[CLOUD][0].site.state.exists():
        cloud, marks = item.stash[CLOUD]
        for name, service in cloud.services.items():
            since = marks.get(name, 0)
            troubled = not service.running or " ERROR " in service.log(since)
            if troubled or name == "scheduler" or name in cloud.controllers:
                report.sections.append((f"log of {name}", service.tail(since=since)))
        kept = ROOT / ".cloud" / cloud.site.state.name
        shutil.copytree(cloud.site.state / "log", kept, dirs_exist_ok=True)
        report.sections.append(("all logs", str(kept)))
    return report
