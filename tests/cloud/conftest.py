import shutil

import pytest

from tests.cloud.harness.cloud import Cloud
from tests.cloud.harness.processes import ROOT
from tests.cloud.harness.sleep import SleepRig
from tests.support.tracebacks import LogFolder

CLOUD = pytest.StashKey()
LOGS = pytest.StashKey()


@pytest.fixture(scope="session")
def running_cloud():
    with Cloud() as cloud:
        yield cloud


@pytest.fixture(scope="session")
def curves(running_cloud):
    """Every host has its true power curve."""
    running_cloud.reset()
    running_cloud.learn_curves()


@pytest.fixture
def stock_scheduler():
    """Has `cloud` run nova-scheduler. It holds no request, so builds fail and the headroom is not lean."""


@pytest.fixture
def cloud(running_cloud, request):
    """The session's cloud, with every service running and no servers."""
    used = request.fixturenames
    running_cloud.reset(start_controller="rig" not in used, stock_scheduler="stock_scheduler" in used)
    marks = {name: service.mark() for name, service in running_cloud.services.items()}
    request.node.stash[CLOUD] = running_cloud, marks
    logs = request.node.stash[LOGS] = LogFolder(running_cloud.site.state / "log")
    yield running_cloud
    logs.note_new_tracebacks()


@pytest.fixture
def rig(curves, cloud):
    """For a controller that acts. Afterwards no server may have lost power, and every host must come back."""
    rig = SleepRig(cloud)
    try:
        yield rig
        rig.check_and_wake_all()
    finally:
        rig.close()


def pytest_collection_modifyitems(items):
    """Tests of the stock scheduler come last, so that the scheduler is changed only once."""
    items.sort(key=lambda item: "stock_scheduler" in getattr(item, "fixturenames", ()))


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
