"""What tests/conftest.py does for every test, shown on small suites in processes of their own."""

import re

import pytest
from hypothesis import settings

from tests.support.data import ROOT

GUARDED_SUITE = """
import logging, subprocess, sys, threading

import pytest

from nova_green.stats import format_load
from tests.support.tracebacks import LogFolder

OURS, OTHER = logging.getLogger("nova_green.example"), logging.getLogger("other")
expects = pytest.mark.logs_traceback

SERVICE = '''
import sys
from oslo_config import cfg
from oslo_log import log
from nova_green.stats import format_load

log.register_options(cfg.CONF)
cfg.CONF([], default_config_files=[], default_config_dirs=[])
log.setup(cfg.CONF, "service")
for bug in (lambda: 1 / 0, lambda: format_load(None), lambda: format_load(1)):
    try:
        try:
            bug()
        except Exception as error:
            raise RuntimeError("a consequence") from error
    except RuntimeError as error:
        log.getLogger("nova.manager").exception("a task failed")
        last = error
sys.excepthook = sys.__excepthook__
raise last
'''

def our_bug():
    format_load(None)

def log_failure(logger=OURS, bug=lambda: 1 / 0):
    try:
        bug()
    except Exception:
        logger.exception("left for %s", "later")

def on_a_thread(target):
    thread = threading.Thread(target=target)
    thread.start()
    thread.join()

@pytest.fixture
def logs_at_setup():
    log_failure()

@pytest.fixture
def logs_at_teardown():
    yield
    log_failure()

@pytest.fixture(scope="module")
def service_log():
    done = subprocess.run([sys.executable, "-c", SERVICE], capture_output=True, text=True)
    return done.stdout + done.stderr

def test_failed_logged(): log_failure()
def test_passed_after_a_failed_test(): OURS.error("no traceback")
def test_failed_logged_on_a_thread(): on_a_thread(log_failure)
def test_failed_thread_ended(): on_a_thread(lambda: 1 / 0)
def test_passed_thread_exited(): on_a_thread(sys.exit)
def test_failed_at_setup(logs_at_setup): pass
def test_error_at_teardown(logs_at_teardown): pass
def test_passed_not_ours(): log_failure(OTHER)
def test_failed_our_code_in_another_log(): log_failure(OTHER, our_bug)

def test_failed_not_propagated(monkeypatch):
    monkeypatch.setattr(OURS, "propagate", False)
    log_failure()

def test_failed_below_the_level(caplog):
    caplog.set_level(logging.CRITICAL, OURS.name)
    log_failure()

def test_failed_logging_disabled():
    logging.disable()
    log_failure()
    logging.disable(logging.NOTSET)

def test_passed_levels_still_apply(caplog):
    OURS.info("hidden")
    OURS.warning("shown")
    assert [(one.message, one.filename) for one in caplog.records] == [("shown", "test_guarded.py")]

@expects("left for later")
def test_passed_expected_by_message(): log_failure()

@expects("ZeroDivisionError")
def test_passed_expected_of_a_thread(): on_a_thread(lambda: 1 / 0)

@expects("ZeroDivisionError")
def test_passed_expected_at_teardown(logs_at_teardown): pass

@expects("ZeroDivisionError")
def test_failed_one_more_than_expected():
    log_failure()
    log_failure(bug=our_bug)

@expects("ZeroDivisionError")
def test_error_expected_but_absent(): pass

@expects("ZeroDivisionError")
def test_skipped_expects_nothing(): pytest.skip()

def test_failed_in_a_services_log(tmp_path, service_log):
    logs = LogFolder(tmp_path)
    (tmp_path / "service.log").write_text(service_log)
    logs.note_new_tracebacks()

def test_passed_in_a_services_log_before_the_test(tmp_path, service_log):
    (tmp_path / "service.log").write_text(service_log)
    LogFolder(tmp_path).note_new_tracebacks()

# Two come from oslo.log and one from the interpreter. The division by zero does not pass through our code.
@expects("(?s)a task failed.*'NoneType' object.*a consequence", "(?s)a task failed.*'int' object")
@expects("(?ms)^AttributeError: 'int' object.*^RuntimeError: a consequence")
def test_passed_expected_in_a_services_log(tmp_path, service_log):
    logs = LogFolder(tmp_path)
    (tmp_path / "service.log").write_text(service_log)
    logs.note_new_tracebacks()
    assert "ZeroDivisionError" in service_log
"""

DRAWING_SUITE = """
from hypothesis import given, settings, strategies as st

def examples():
    drawn = []

    @settings(derandomize=True, max_examples=200, database=None)
    @given(st.integers())
    def draw(number):
        drawn.append(number)

    draw()
    return drawn

def test_an_import_changes_no_example():
    before = examples()
    import local_constants
    assert examples() == before
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return pytester.runpytest_subprocess


def test_only_an_unexpected_or_absent_traceback_fails_a_test(pytester, run):
    pytester.makepyfile(test_guarded=GUARDED_SUITE)
    output = str(run("-p", "tests.conftest", "--strict-markers", "-v").stdout)
    # Each test is named for its last outcome. An error is a failure that comes at teardown.
    outcomes = dict(re.findall(r"^test_guarded.py::(\w+) ([A-Z]+)", output, re.MULTILINE))
    names = re.findall(r"def (test_([a-z]+)\w+)", GUARDED_SUITE)
    assert outcomes == {name: outcome.upper() for name, outcome in names}
    assert "nova_green.example: left for later\nTraceback" in output
    assert "No traceback was logged that matches: ZeroDivisionError" in output


def test_hypothesis_draws_the_same_examples_whatever_has_been_imported(pytester, run):
    pytester.makepyfile(test_drawing=DRAWING_SUITE, local_constants="SIZES = 1234567, 7654321, 2468013")
    run("-p", "tests.conftest").assert_outcomes(passed=1)
    # If this one passes, Hypothesis no longer draws local constants, and conftest.py can leave it alone.
    run().assert_outcomes(failed=1)


def test_hypothesis_keeps_no_examples_between_runs():
    assert (settings().derandomize, settings().database, settings().deadline) == (True, None, None)
