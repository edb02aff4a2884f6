"""Claims that are checked after they are made, since simultaneous claims can overfill a host in Placement."""

import logging
from typing import Any

from nova import exception

from nova_green.scheduler import private_nova
from nova_green.scheduler.settings import LOG, LogOnce

SHARED_TRAIT = "MISC_SHARES_VIA_AGGREGATE"

_LOG_ONCE = LogOnce()


class CheckedPlacement:
    """Stands in for Nova's Placement client during one pass."""

    def __init__(self, client: Any, with_disabled_hosts: bool) -> None:
        self._client, self._with_disabled_hosts = client, with_disabled_hosts
        self._summaries: private_nova.Summaries = {}
        self._claims: dict[str, dict[str, Any]] = {}  # by server, and then by provider
        self.lost_a_race = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def get_allocation_candidates(self, context: Any, resources: Any) -> Any:
        if self._with_disabled_hosts:
            private_nova.include_disabled_hosts(resources)
        found = self._client.get_allocation_candidates(context, resources)
        if found and found[1]:
            self._summaries |= found[1]
        return found

    def claim_resources(self, context: Any, server: str, request: Any, *args: Any, **kwargs: Any) -> bool:
        """False makes Nova go on to the next host."""
        if not self._claim(context, server, request, *args, **kwargs):
            return False
        claim = self._claims[server] = request["allocations"]
        try:
            if not self._is_overfilled(context, claim):
                return True
        except Exception:
            _LOG_ONCE(logging.ERROR, "A claim could not be checked, and is kept", exc_info=True)
            return True
        LOG.info("Giving up the claim of server %s, since simultaneous claims overfilled its host", server)
        self.lost_a_race = True
        try:
            self._give_up(context, server)
        except Exception as error:
            LOG.warning("The claim of server %s could not be given up: %s", server, error)
            # Only the reply may have been lost, and a server must not start without an allocation.
            return bool(claim.keys() <= self._allocations(context, server)["allocations"].keys())
        return False

    def give_up_all(self, context: Any) -> None:
        for server in list(self._claims):
            try:
                self._give_up(context, server)
            except Exception as error:
                LOG.error(
                    "The claim of server %s remains. Run `nova-manage placement audit`: %s", server, error
                )

    def _claim(self, *args: Any, **kwargs: Any) -> Any:
        """Most servers have no allocation yet. Not asking saves about the time that our check takes."""
        try:
            return private_nova.claim_for_new_consumer(self._client, *args, **kwargs)
        except exception.AllocationUpdateFailed:
            return self._client.claim_resources(*args, **kwargs)

    def _is_overfilled(self, context: Any, claim: dict[str, Any]) -> bool:
        for provider, part in claim.items():
            reply = self._client.get(
                f"/resource_providers/{provider}/usages", global_request_id=context.global_id
            )
            reply.raise_for_status()
            used, inventory = reply.json()["usages"], self._summaries[provider]["resources"]
            if any(used[name] > inventory[name]["capacity"] for name in part["resources"]):
                return True
        return False

    def _give_up(self, context: Any, server: str) -> None:
        """A server that is being evacuated keeps what it has on its old host."""
        claim, body = self._claims[server], self._allocations(context, server)
        earlier = {provider: part for provider, part in body["allocations"].items() if provider not in claim}
        if earlier:
            # Nova adds nothing on a provider that both hosts share, such as a storage cluster.
            classes = {name for part in earlier.values() for name in part["resources"]}
            shared = {
                provider: part
                for provider, part in body["allocations"].items()
                if provider in claim and self._is_shared(provider) and classes.isdisjoint(part["resources"])
            }
            if not self._client.put_allocations(context, server, body | {"allocations": earlier | shared}):
                raise RuntimeError("Placement refused the change")
        else:
            self._client.delete_allocation_for_instance(context, server, force=True)
            if self._allocations(context, server)["allocations"]:
                raise RuntimeError("Placement kept the allocation")
        del self._claims[server]

    def _is_shared(self, provider: str) -> bool:
        return SHARED_TRAIT in self._summaries[provider]["traits"]

    def _allocations(self, context: Any, server: str) -> Any:
        return self._client.get_allocs_for_consumer(context, server)
