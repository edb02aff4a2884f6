import pytest

from tests.cloud.harness.cloud import Cloud
from tests.cloud.harness.logs import pytest_runtest_call, pytest_runtest_makereport, watching_logs  # noqa: F401
from tests.cloud.harness.sleep import SleepRig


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
def rig(curves, cloud):
    """For a controller that acts. Afterwards no server may have lost power, and every host must come back."""
    rig = SleepRig(cloud)
    cloud.admin.nova.flavors.delete("c128")
    try:
        yield rig
        rig.check_and_wake_all()
    finally:
        rig.close()
        cloud.admin.add_flavors([128])


def pytest_collection_modifyitems(items):
    """Tests of the stock scheduler come last, so that the scheduler is changed only once."""
    items.sort(key=lambda item: "stock_scheduler" in getattr(item, "fixturenames", ()))
