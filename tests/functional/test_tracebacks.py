"""Nova's fixtures replace the handlers of the log, and may use green threads. Tracebacks are still seen."""

import logging
import threading

import pytest
from nova.tests.fixtures import StandardLogging


@pytest.mark.logs_traceback("nova_green.example: it failed", "Exception in thread example")
def test_tracebacks_are_seen_under_novas_logging_fixture():
    def fail():
        logging.getLogger("nova_green.example").error("it failed", exc_info=ValueError())
        raise ValueError

    with StandardLogging() as log:
        thread = threading.Thread(target=fail, name="example")
        thread.start()
        thread.join()
        assert "it failed" in log.logger.output
