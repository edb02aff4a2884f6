"""The console of a job's server after it has stopped, which holds the job's result.

With Nova's default settings a guest's console is a pty. A stopped domain has none, so the libvirt driver says
that there is no console, although the log that virtlogd wrote is still there.
"""

import logging
from collections.abc import Callable
from typing import Any

from nova_green.compute import private_nova
from nova_green.core.jobs.records import JOB_METADATA_KEY
from nova_green.core.jobs.results import CUT_NOTICE, MAX_CONSOLE_BYTES

LOG = logging.getLogger(__name__)


def serve_stopped_jobs(driver: Any, not_available: type[Exception]) -> None:
    """Answer from the log where the driver raises `not_available` for a job's server.

    This is done beneath Nova's manager, which would record that error as a fault of the server and send a
    notification of it. The manager also goes on to cut and decode the answer, as it does for any other.
    """
    from_driver: Callable[[Any, Any], Any] = driver.get_console_output

    def get_console_output(context: Any, instance: Any) -> Any:
        try:
            return from_driver(context, instance)
        except not_available:
            log = _log_of_job(driver, instance)
            if log is None:
                raise
            return log

    driver.get_console_output = get_console_output


def _log_of_job(driver: Any, instance: Any) -> bytes | None:
    try:
        is_job = JOB_METADATA_KEY in instance.metadata
        log = private_nova.console_log(driver, instance) if is_job else None
        return CUT_NOTICE.encode() + log if log and len(log) >= MAX_CONSOLE_BYTES else log
    except Exception:
        LOG.exception("The console log of a job's server cannot be read")
        return None
