"""Nova's scheduler manager, which also checks its claims and holds requests while hosts wake.

Any failure of ours ends in the answer that Nova would have given.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import oslo_messaging
from nova import exception
from nova.scheduler import manager, utils

from nova_green import conf, rpc
from nova_green.scheduler import private_nova
from nova_green.scheduler.hold import Hold, Refused
from nova_green.scheduler.leader import Leader
from nova_green.scheduler.placing import place
from nova_green.scheduler.request import Request
from nova_green.scheduler.sender import SENDER
from nova_green.scheduler.settings import CONF, LOG


class Holder:
    """The holds of one worker."""

    def __init__(self) -> None:
        self._leader = Leader()
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._held = 0

    @property
    def holds(self) -> bool:
        return CONF.green.hold_requests and CONF.green.mode.lower() == "on" and not self._stopping.is_set()

    def start(self) -> None:
        self._stopping.clear()
        SENDER.set_holds(self.holds)
        if self.holds or (CONF.green.record_decisions and CONF.green.mode.lower() != "off"):
            SENDER.start()

    def stop(self) -> None:
        self._stopping.set()
        if SENDER.holds:
            SENDER.holds = False
            SENDER.report_now()

    def hold(self, request: Request, refusal: Exception) -> Any:
        """The Selections for a request that Nova has just refused, or else NoValidHost."""
        is_ours = (request.context.global_request_id or "").startswith(rpc.OWN_REQUEST_PREFIX)
        if is_ours or not self.holds:
            raise refusal
        try:
            hold = Hold(request, self._leader, self._stopping, lambda: self._held)
            if selections := hold.look():
                return selections
            if hold.needs_sleepers:
                with self._thread() as has_thread:
                    return hold.wait(has_thread)
        except Refused as ending:
            raise exception.NoValidHost(reason=f"{rpc.REFUSAL_MARK}{ending}") from None
        except Exception:
            LOG.exception("The request for %s cannot be held, so Nova's refusal stands", request.servers)
        raise refusal

    @contextlib.contextmanager
    def _thread(self) -> Iterator[bool]:
        """Whether this thread may wait. Half of the worker's threads stay free for other requests."""
        with self._lock:
            may_wait = self._held < CONF.executor_thread_pool_size // 2
            if may_wait:
                self._held += 1
        try:
            yield may_wait
        finally:
            if may_wait:
                with self._lock:
                    self._held -= 1


class GreenSchedulerManager(manager.SchedulerManager):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.green_holder: Holder | None = None
        try:
            conf.repair(CONF, conf.green)
            private_nova.call_before_stop(_end_holds)
            self.green_holder = Holder()
        except Exception:
            LOG.exception("nova-green cannot be set up, so this is stock nova-scheduler")

    def post_start_hook(self) -> None:
        """Nova calls this in each worker, after the fork."""
        super().post_start_hook()
        try:
            if self.green_holder:
                self.green_holder.start()
        except Exception:
            LOG.exception("This worker cannot report to the nova-green controller")

    def select_destinations(self, context: Any, *args: Any, **kwargs: Any) -> Any:
        spec, servers = kwargs.get("spec_obj"), kwargs.get("instance_uuids")
        # A rebuild, or a call in the form of an old conductor, claims nothing.
        makes_claims = (
            spec and servers and kwargs.get("return_objects") and not utils.request_is_rebuild(spec)
        )
        if self.green_holder is None or not makes_claims or CONF.green.mode.lower() == "off":
            return super().select_destinations(context, *args, **kwargs)
        request = Request(self, context, spec, list(servers or ()), bool(kwargs.get("return_alternates")))
        try:
            return place(request)
        except exception.NoValidHost as error:
            refusal = error
        except exception.NovaException:
            raise
        except Exception:
            LOG.exception("Scheduling %s failed, so Nova tries again without nova-green", servers)
            return super().select_destinations(context, *args, **kwargs)
        try:
            return self.green_holder.hold(request, refusal)
        except exception.NoValidHost as error:
            raise _expected(error) from None


def _expected(refusal: Exception) -> Exception:
    """As `expected_exceptions` would wrap it, but with no traceback to suggest a fault of ours."""
    refusal.__traceback__, refusal.__suppress_context__ = None, True
    wrapped: Any = oslo_messaging.ExpectedException()
    wrapped.exc_info = (type(refusal), refusal, None)
    return wrapped


def _end_holds(service_manager: Any) -> None:
    try:
        if isinstance(service_manager, GreenSchedulerManager) and service_manager.green_holder:
            service_manager.green_holder.stop()
    except Exception:
        LOG.exception("The controller could not be told that this worker is stopping")
