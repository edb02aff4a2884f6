import pytest

from tests.cloud.harness.logs import pytest_runtest_call, pytest_runtest_makereport, watching_logs  # noqa: F401
from tests.cloud.harness.sleep import SleepRig
from tests.libvirt.harness.cloud import LibvirtCloud

# While libvirtd is away, Nova's own errors pass through our wrapper of its driver, and through `main`.
NOVA_MISSES_LIBVIRT = r"nova\.exception\.HypervisorUnavailable|nova\.compute\.manager libvirt\.libvirtError"


@pytest.fixture(scope="session")
def running_cloud():
    with LibvirtCloud() as cloud:
        cloud.learn_curves()
        yield cloud


@pytest.fixture
def cloud(running_cloud, request):
    """The session's cloud, with every service running, every curve learned and no servers."""
    running_cloud.reset(start_controller="rig" not in request.fixturenames)
    with watching_logs(running_cloud, request.node):
        yield running_cloud


@pytest.fixture
def rig(cloud):
    """For a controller that acts. Afterwards no guest may have lost power, and every host must come back."""
    rig = SleepRig(cloud, timeout_s=180)
    try:
        yield rig
        rig.check_and_wake_all()
    finally:
        rig.close()


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(900))
        item.add_marker(pytest.mark.may_log_traceback(NOVA_MISSES_LIBVIRT))
