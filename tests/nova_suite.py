"""A pytest plugin that runs Nova's own functional tests with our filter and weigher enabled."""

import nova_green.demo.bootstrap  # isort: skip

import sys

import nova.conf
import nova.scheduler.host_manager
import nova.test
import pytest

# Nova's fixtures forbid os.uname, which these call as they are imported.
import nova_green.policy.runtime  # noqa: F401
from nova_green.conf.nova_weighers import WEIGHER
from nova_green.scheduler import GreenFilter, GreenWeigher, sender

CONF = nova.conf.CONF
CALLS = {GreenFilter: 0, GreenWeigher: 0}


@pytest.fixture(autouse=True)
def our_classes(monkeypatch):
    """Added as each scheduler starts, since many tests first set filters and weighers of their own."""
    start, set_up = nova.scheduler.host_manager.HostManager.__init__, nova.test.TestCase.setUp

    def start_with_ours(manager):
        options = CONF.filter_scheduler
        ours = {
            "available_filters": "nova_green.scheduler.GreenFilter",
            "enabled_filters": "GreenFilter",
            "weight_classes": WEIGHER,
        }
        for option, name in ours.items():
            CONF.set_override(
                option, [*(other for other in options[option] if other != name), name], "filter_scheduler"
            )
        start(manager)

    def set_up_from_the_wheel(case):
        set_up(case)
        case.flags(api_paste_config=f"{sys.prefix}/etc/nova/api-paste.ini", group="wsgi")

    def count(kind, method):
        original = getattr(kind, method)

        def counted(*arguments):
            CALLS[kind] += 1
            return original(*arguments)

        monkeypatch.setattr(kind, method, counted)

    monkeypatch.setattr(nova.scheduler.host_manager.HostManager, "__init__", start_with_ours)
    monkeypatch.setattr(nova.test.TestCase, "setUp", set_up_from_the_wheel)
    # No controller runs here, and the thread would outlive the test's broker.
    monkeypatch.setattr(sender.SENDER, "start", lambda: None)
    # Our classes catch every error and log it, so a fault would otherwise pass unseen.
    monkeypatch.setattr(
        "nova_green.scheduler.settings.LOG.log", lambda level, *rest, **_: logged.append((level, rest))
    )
    logged = []
    count(GreenFilter, "filter_all")
    count(GreenWeigher, "weigh_objects")
    yield
    assert not [text for level, text in logged if level >= 40]


def pytest_sessionfinish(session):
    print(f"\nCalls: {', '.join(f'{kind.__name__} {count}' for kind, count in CALLS.items())}")
    if not all(CALLS.values()):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
