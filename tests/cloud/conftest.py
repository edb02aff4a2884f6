import contextlib

import pytest

from tests.cloud.harness.cloud import Cloud
from tests.cloud.harness.logs import pytest_runtest_call, pytest_runtest_makereport, watching_logs  # noqa: F401
from tests.cloud.harness.sleep import SleepRig

START_TIMEOUT_S = 300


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
    with watching_logs(running_cloud, request.node):
        yield running_cloud


@pytest.fixture
def rig(curves, cloud, monkeypatch):
    """For a controller that acts. Afterwards no server may have lost power, and every host must come back."""
    # The curves are known, and fitting them again and again would take a fifth of the controller's time.
    monkeypatch.setattr(cloud, "refit_interval_s", 60)
    with contextlib.ExitStack() as stack:
        cloud.admin.nova.flavors.delete("c128")
        stack.callback(cloud.admin.add_flavors, [128])
        rig = stack.enter_context(contextlib.closing(SleepRig(cloud)))
        yield rig
        rig.check_and_wake_all()


def pytest_configure(config):
    config.addinivalue_line("markers", "stock: given to every test that has the fixture `stock_scheduler`")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests of the stock scheduler come last, so that the scheduler is changed only once."""
    for item in items:
        if "stock_scheduler" in getattr(item, "fixturenames", ()):
            item.add_marker("stock")
    items.sort(key=lambda item: bool(item.get_closest_marker("stock")))


def pytest_collection_finish(session):
    """The first test that needs the cloud waits for its start, and so gets more time."""
    for item in session.items:
        if "running_cloud" in getattr(item, "fixturenames", ()):
            own = item.get_closest_marker("timeout")
            own_s = float(own.args[0] if own else session.config.getini("timeout"))
            item.add_marker(pytest.mark.timeout(own_s + START_TIMEOUT_S), append=False)
            break
