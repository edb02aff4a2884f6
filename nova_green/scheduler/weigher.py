"""Prefer the host on which a server will cost the least energy."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from nova.scheduler import utils, weights

from nova_green import conf
from nova_green.conf.nova_weighers import PCI_ADVICE, is_ours, pci_can_overrule
from nova_green.core.arrays import Floats, Ints
from nova_green.core.placement.cheapest import ALL_RULES, CHEAPEST, cheapest
from nova_green.core.placement.features import (
    COST_FEATURE_VERSION,
    FORECAST_FEATURE_VERSION,
    cost_features,
    forecast_features,
    placement_features,
)
from nova_green.core.placement.lifetimes import BY_AGE
from nova_green.core.placement.rules import RULES, Hosts, Request, efficient
from nova_green.policy.file import Policy
from nova_green.policy.source import policy_path
from nova_green.policy.watch import WatchedPolicy
from nova_green.scheduler.candidates import (
    Kinds,
    States,
    by_aggregates,
    log_unusable_loads,
    read_candidates,
    read_curves,
    read_forecast,
    read_site_ranks,
    zone_of,
)
from nova_green.scheduler.explanation import Ranking, is_dry_run, is_wanted, record_ranking
from nova_green.scheduler.filter import OVERLOADED
from nova_green.scheduler.recent import RecentChoices
from nova_green.scheduler.sender import SENDER
from nova_green.scheduler.settings import CONF, LOG, LogOnce
from nova_green.stats import DRAINING_METADATA_KEY

MULTIPLIER_METADATA_KEY = "green_weight_multiplier"
OUTRANKING_MULTIPLIERS = ("soft_affinity_weight_multiplier", "soft_anti_affinity_weight_multiplier")


class GreenWeigher(weights.BaseHostWeigher):
    """Ranks all candidates in one batch, and weighs them 1, 1/2, 1/3, ...

    Nova scales raw scores to 0..1, which would leave the best two hosts too close for its spreading weighers
    not to swap them. Ranks keep the leaders apart, whatever the policy and the size of the cloud.
    """

    minval, maxval = 0.0, 1.0

    def __init__(self) -> None:
        conf.repair(CONF, conf.green)
        self._log_once = LogOnce()
        self._multiplier: float = CONF.green.weight_multiplier
        self._policy_name: str = CONF.green.policy or "efficient"
        self._rule = RULES.get(self._policy_name.lower(), efficient)
        self._is_cheapest = self._policy_name.lower() == CHEAPEST
        self._watched: WatchedPolicy | None = None
        self._local: dict[str, WatchedPolicy] = {}
        # By id. Nova replaces an aggregate's object when it changes, and holding it keeps the id from reuse.
        self._without_multiplier: dict[int, Any] = {}
        if CONF.green.mode.lower() != "off" and self._policy_name.lower() not in ALL_RULES:
            path = policy_path(self._policy_name, "placement")
            self._watched = WatchedPolicy(path, "placement", CONF.green.policy_check_interval_s)
        if CONF.green.mode.lower() != "off":
            self._local = {
                zone: WatchedPolicy(
                    policy_path(name, "placement"), "placement", CONF.green.policy_check_interval_s
                )
                for zone, name in CONF.green.site_policies.items()
            }
        # Only then do the hosts arrive with the sum of all the other weighers.
        self._is_last = is_ours((CONF.filter_scheduler.weight_classes or [""])[-1])
        self._has_multipliers = False
        self._recent = RecentChoices()
        SENDER.describe_policy = self._describe_policy
        outranked = [
            name for name in OUTRANKING_MULTIPLIERS if 0 < CONF.filter_scheduler[name] <= self._multiplier
        ]
        if outranked and CONF.green.mode.lower() == "on":
            LOG.warning("Energy outranks %s: raise them to %g", ", ".join(outranked), 100 * self._multiplier)
        pci_multiplier = CONF.filter_scheduler.pci_weight_multiplier or 0.0
        if pci_can_overrule(pci_multiplier, self._multiplier) and CONF.green.mode.lower() == "on":
            LOG.warning("pci_weight_multiplier is %g. %s", pci_multiplier, PCI_ADVICE)

    def weight_multiplier(self, host_state: Any) -> float:
        # Nova's helper is slow for a call made once per host, so it runs only where the key may be set.
        for aggregate in host_state.aggregates:
            if id(aggregate) not in self._without_multiplier:
                value = utils.get_weight_multiplier(host_state, MULTIPLIER_METADATA_KEY, self._multiplier)
                return value if math.isfinite(value) else self._multiplier
        return self._multiplier

    def _weigh_object(self, host_state: Any, weight_properties: Any) -> float:
        """Nova requires this method, but a lone host has no rank."""
        return 0.0

    def weigh_objects(self, weighed_obj_list: Sequence[Any], weight_properties: Any) -> list[float]:
        result = [0.0] * len(weighed_obj_list)
        try:
            mode = CONF.green.mode.lower()
            if mode == "off" or not result or utils.request_is_rebuild(weight_properties):
                return result
            states = States([weighed.obj for weighed in weighed_obj_list])
            places, ranking = self._rank(states, weight_properties)
            if ranking is None:
                return result
            if mode == "shadow":
                best = ", ".join(ranking.states[index].host for index in ranking.order[:3])
                LOG.info("Shadow: for server %s, would choose %s", weight_properties.instance_uuid, best)
            else:
                if not is_dry_run(weight_properties):
                    ranking = self._recent.reorder(ranking)
                for rank, index in enumerate(ranking.order, 1):
                    result[places[index]] = 1 / rank
        except Exception:
            self._log_once(logging.ERROR, "GreenWeigher failed, and stays neutral", exc_info=True)
            return result
        try:
            if is_wanted(weight_properties):
                record_ranking(weight_properties, ranking, self._winner(weighed_obj_list, result))
        except Exception:
            self._log_once(logging.ERROR, "A decision could not be recorded", exc_info=True)
        return result

    def _winner(self, weighed: Sequence[Any], ours: list[float]) -> Any:
        if not self._is_last:
            return None
        multipliers = (
            [self.weight_multiplier(one.obj) for one in weighed]
            if self._has_multipliers
            else self._multiplier
        )
        return weighed[int(np.argmax(np.multiply(ours, multipliers) + [one.weight for one in weighed]))].obj

    def _describe_policy(self) -> tuple[str, str]:
        if not self._watched:
            return CHEAPEST if self._is_cheapest else self._rule.__name__, ""
        policy = self._watched.current()
        return policy.digest if policy else self._rule.__name__, self._watched.problem

    def _rank(self, states: list[Any], spec: Any) -> tuple[Sequence[int], Ranking | None]:
        """The places in `states` of the hosts that have CPUs, and their ranking."""
        candidates = read_candidates(states, spec, CONF.green, time.time())
        if not candidates.sized.all():
            sized = np.flatnonzero(candidates.sized).tolist()
            return sized, self._rank([states[i] for i in sized], spec)[1] if sized else None
        log_unusable_loads(states, candidates.measured, self._log_once)
        kinds = by_aggregates(states)
        hosts = candidates.hosts._replace(
            curves_w=read_curves(states, candidates.hosts.cpus, self._log_once, kinds)
        )
        scores, stay_s, policy = self._score(states, hosts, candidates.request, spec)
        if not np.isfinite(scores).all():
            raise ValueError("scores are not finite")
        avoided = self._avoided(states, kinds)
        # The avoided get no weight at all, or an aggregate's large multiplier could lift one to the top.
        order = _best_first(states, scores, np.flatnonzero(avoided == avoided.min()))
        if CONF.green.prefer_green_sites:
            order.sort(key=read_site_ranks(states, CONF.green, time.time()).__getitem__)
        if self._local:
            order = self._by_local_policies(order, states, hosts, candidates.request, spec)
        return range(len(states)), Ranking(
            states, order, hosts, candidates.request, scores, avoided.tolist(), stay_s, policy
        )

    def _by_local_policies(
        self, order: list[int], states: list[Any], hosts: Hosts, request: Request, spec: Any
    ) -> list[int]:
        """Two policies' scores do not compare, so each only rearranges the places of its own zone."""
        zones, ranked = np.array([zone_of(states[index]) for index in order]), np.array(order)
        for zone, watched in self._local.items():
            members = ranked[zones == zone]
            try:
                if len(members) > 1 and (policy := watched.current()):
                    own = (
                        [states[index] for index in members],
                        Hosts._make(column[members] for column in hosts),
                    )
                    scores, _ = _policy_scores(policy, *own, request, spec)
                    ranked[zones == zone] = members[np.argsort(-scores, kind="stable")]
            except Exception as error:
                self._log_once(
                    logging.ERROR, "The policy of zone %s failed, and is left out: %s", zone, error
                )
        return list(ranked.tolist())

    def _avoided(self, states: list[Any], kinds: Kinds) -> Ints:
        """1 for a host that is being emptied and 2 for one over the load limit."""
        aggregates = {id(aggregate): aggregate for state in kinds.examples for aggregate in state.aggregates}
        self._without_multiplier = {
            key: aggregate
            for key, aggregate in aggregates.items()
            if MULTIPLIER_METADATA_KEY not in aggregate.metadata
        }
        self._has_multipliers = len(self._without_multiplier) < len(aggregates)
        draining = {
            key for key, aggregate in aggregates.items() if DRAINING_METADATA_KEY in aggregate.metadata
        }
        drains = np.array([not draining.isdisjoint(map(id, state.aggregates)) for state in kinds.examples])
        return np.where([getattr(state, OVERLOADED, False) for state in states], 2, drains[kinds.kind_of])

    def _score(
        self, states: list[Any], hosts: Hosts, request: Request, spec: Any
    ) -> tuple[Floats, Floats | None, str]:
        """Also how long each host's servers are expected to stay, and whose scores they are."""
        if self._is_cheapest:
            forecast = read_forecast(states, hosts, spec, BY_AGE, time.time())
            return cheapest(hosts, request, forecast), forecast.stay_s, CHEAPEST
        try:
            policy = self._watched and self._watched.current()
            if policy:
                return *_policy_scores(policy, states, hosts, request, spec), policy.digest
        except Exception as error:
            self._log_once(logging.ERROR, "The policy failed, and `efficient` stands in: %s", error)
        return self._rule(hosts, request), None, self._rule.__name__


def _best_first(states: list[Any], scores: Floats, among: Ints) -> list[int]:
    """Ties go to a host with a migration coming in, which otherwise looks empty, and then by name.

    So every worker fills the same host.
    """
    order = among[np.argsort(-scores[among], kind="stable")]
    ranked = scores[order]
    same = np.concatenate(([False], ranked[1:] == ranked[:-1], [False]))
    places = list(order.tolist())
    for first, last in np.flatnonzero(same[1:] != same[:-1]).reshape(-1, 2).tolist():
        places[first : last + 1] = sorted(
            places[first : last + 1],
            key=lambda n: (-states[n].vcpus_used, states[n].host, states[n].nodename),
        )
    return places


def _policy_scores(
    policy: Policy, states: list[Any], hosts: Hosts, request: Request, spec: Any
) -> tuple[Floats, Floats | None]:
    if policy.info.feature_version < FORECAST_FEATURE_VERSION:
        return policy.score(placement_features(hosts, request)).astype(np.float64), None
    forecast = read_forecast(states, hosts, spec, policy.cohorts, time.time())
    features = forecast_features if policy.info.feature_version < COST_FEATURE_VERSION else cost_features
    return policy.score(features(hosts, request, forecast)).astype(np.float64), forecast.stay_s
