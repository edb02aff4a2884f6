import gc
import os
from importlib.util import find_spec

import pytest

# Other suites run beside this one, so a pool of workers would only take their core.
os.environ["NOVA_GREEN_JOBS"] = "1"
# With Nova, JAX and numba loaded, the default spends a fifth of the time looking for cycles.
gc.set_threshold(100_000, 20, 50)

ENGINES = {
    "cloud": (
        "sim/cloud/",
        "sim/importing/",
        "sim/policy_check/",
        "sim/report/",
        "sim/test_",
        "agents/placement/",
    ),
    "site": ("sim/site/", "agents/site/"),
    "multisite": ("sim/multisite/", "core/jobs/test_routing"),
    "queue": ("sim/queue/", "agents/queue/"),
}


def pytest_configure(config):
    config.addinivalue_line("markers", "long: `make test-long` runs it, and CI does not")
    config.pluginmanager.import_plugin("pytester")
    config.pluginmanager.import_plugin("tests.support.tracebacks")
    if find_spec("hypothesis"):  # the test cloud's environment does not have it
        make_hypothesis_repeatable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Give the tests of one engine to one worker, so that numba compiles the engine only once."""
    if config.pluginmanager.has_plugin("xdist"):
        for item in items:
            for engine, folders in ENGINES.items():
                if item.nodeid.removeprefix("tests/unit/").startswith(folders):
                    item.add_marker(pytest.mark.xdist_group(engine))


def make_hypothesis_repeatable():
    from hypothesis import HealthCheck, settings
    from hypothesis.internal.conjecture import providers

    settings.register_profile(
        "repeatable",
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile("repeatable")
    # PRIVATE API of Hypothesis, held by tests/unit/test_conftest.py. It draws some values from the constants
    # of every imported module that it takes for local, and has no setting to stop that. A test's examples
    # would then depend on which tests ran before it.
    providers.is_local_module_file = lambda path: False
