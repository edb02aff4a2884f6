"""Keep new servers off hosts whose CPUs are already busy."""

import logging
import time
from collections.abc import Iterable
from typing import Any

from nova.scheduler import filters, utils

from nova_green import conf
from nova_green.core.placement import within_load_limit
from nova_green.scheduler.candidates import read_candidates
from nova_green.scheduler.settings import CONF, LOG, LogOnce

# Set on a HostState, which lives for one request, so that the weigher ranks the host last.
OVERLOADED = "green_overloaded"


class GreenFilter(filters.BaseHostFilter):
    """The load limit of PAS: measured load plus the request's expected use stays under `load_limit_pct`.

    Empty hosts, hosts with no fresh load and requests for dedicated CPUs always pass.
    """

    RUN_ON_REBUILD = False

    def __init__(self) -> None:
        conf.repair(CONF, conf.green)
        self._log_once = LogOnce()

    def host_passes(self, host_state: Any, spec_obj: Any) -> bool:
        return bool(self.filter_all([host_state], spec_obj))

    def filter_all(self, filter_obj_list: Iterable[Any], spec_obj: Any) -> list[Any]:
        states = list(filter_obj_list)
        try:
            # Nova applies RUN_ON_REBUILD only in the method that this one replaces.
            if states and CONF.green.mode.lower() != "off" and not utils.request_is_rebuild(spec_obj):
                return self._filter(states, spec_obj)
        except Exception:
            self._log_once(logging.ERROR, "GreenFilter failed, and passes every host", exc_info=True)
        return states

    def _filter(self, states: list[Any], spec: Any) -> list[Any]:
        options = CONF.green
        candidates = read_candidates(states, spec, options, time.time())
        if candidates.pinned:
            return states
        limit = options.load_limit_pct / 100
        passes = within_load_limit(candidates.hosts, candidates.request, limit) | ~candidates.measured
        passing = [state for state, passed in zip(states, passes.tolist(), strict=True) if passed]
        for state, passed in zip(states, passes.tolist(), strict=True):
            setattr(state, OVERLOADED, not passed)
        if len(passing) == len(states):
            return states
        if options.mode.lower() == "shadow":
            over = sorted(state.host for state in states if getattr(state, OVERLOADED))
            LOG.info(
                "Shadow: for server %s, %d of %d hosts are over the load limit and would be avoided: %s",
                *(spec.instance_uuid, len(over), len(states), ", ".join(over[:10])),
            )
            return states
        return passing if options.strict or self._leaves_room(len(passing), spec) else states

    def _leaves_room(self, passing: int, spec: Any) -> bool:
        """Whether the other hosts can be dropped without refusing what stock Nova would place."""
        enabled = CONF.filter_scheduler.enabled_filters
        if type(self).__name__ in enabled[:-1]:
            self._log_once(
                logging.WARNING,
                "GreenFilter is not last in enabled_filters, so it only ranks busy hosts last",
            )
            return False
        # A dropped host is gone for every server of a multi-create. Each host is sure to fit only one.
        count = spec.num_instances if "num_instances" in spec else 1
        group = spec.instance_group if "instance_group" in spec else None
        together = count > 1 and group is not None and group.policy == "affinity"
        return bool(passing >= count and not together)
