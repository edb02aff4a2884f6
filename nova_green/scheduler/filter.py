"""Keep new servers off hosts whose CPUs are already busy."""

import logging
import time
from collections.abc import Iterable
from typing import Any

from nova.scheduler import filters, utils

from nova_green import conf
from nova_green.core.placement.rules import within_load_limit
from nova_green.scheduler import explanation
from nova_green.scheduler.candidates import read_candidates
from nova_green.scheduler.sender import SENDER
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
                kept = self._filter(states, spec_obj)
                if CONF.green.record_decisions:
                    SENDER.start()  # its heartbeat also shows whether the weigher is missing
                if len(kept) == 1 and self._is_last() and explanation.is_wanted(spec_obj):
                    explanation.record_only_host(spec_obj, kept[0])
                return kept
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
        over = sorted(state.host for state in states if getattr(state, OVERLOADED))
        setattr(spec, explanation.OVER_LIMIT, over)
        if options.mode.lower() == "shadow":
            LOG.info(
                "Shadow: for server %s, %d of %d hosts are over the load limit and would be avoided: %s",
                *(spec.instance_uuid, len(over), len(states), ", ".join(over[:10])),
            )
            return states
        return passing if options.strict or self._leaves_enough_hosts(len(passing), spec) else states

    def _is_last(self) -> bool:
        return type(self).__name__ not in CONF.filter_scheduler.enabled_filters[:-1]

    def _leaves_enough_hosts(self, passing: int, spec: Any) -> bool:
        """Whether the other hosts can be dropped without refusing what stock Nova would place."""
        if not self._is_last():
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
