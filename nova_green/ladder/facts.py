"""What is known of an installation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nova_green.ladder.files import GREEN_CONF, NOVA_CONF, Files

Json = Mapping[str, Any]

SAMPLER, PROMETHEUS = "sampler", "prometheus"


@dataclass
class Cloud:
    """The answers of the cloud's APIs. A field is None if it could not be read."""

    region: str | None = None
    has_ironic: bool = False
    services: Sequence[Json] | None = None  # Nova's
    aggregates: Sequence[Json] | None = None
    api_is_registered: bool | None = None
    api_is_down: bool = False
    controller: Json | None = None
    hosts: Sequence[Json] | None = None
    workers: Sequence[Json] | None = None  # of the schedulers
    latest_decisions: Json | None = None
    plan: Json | None = None
    rates: Sequence[Json] | None = None
    problems: list[str] = field(default_factory=list)

    def hosts_running(self, binary: str, **wanted: str) -> set[str]:
        """`wanted` has other fields of Nova's service, such as `state`."""
        fields = {"binary": binary, **wanted}.items()
        return {one["host"] for one in self.services or () if fields <= one.items()}


@dataclass
class Facts:
    nova: Files = field(default_factory=lambda: Files(NOVA_CONF))
    green: Files = field(default_factory=lambda: Files(GREEN_CONF))
    settings: Json | None = None  # of `nova`, in the form in which a scheduler reports its own
    cloud: Cloud = field(default_factory=Cloud)
    measure_with: str | None = None  # the operator's choice


def agreed(*signs: bool | None) -> bool | None:
    """True if every sign that is known says so, and None if none is known."""
    known = [sign for sign in signs if sign is not None]
    return all(known) if known else None
