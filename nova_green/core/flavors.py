"""What a flavor asks of Placement, as far as its extra specs tell."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

AGGREGATE_PREFIX = "aggregate_instance_extra_specs:"

# Either may name a request group, as in `resources1:VGPU`.
_RESOURCE = re.compile(r"resources([\w-]*):(\w+)")
_TRAIT = re.compile(r"trait[\w-]*:(\w+)")
# Nova compares with these, or with plain equality if the value starts with none of them.
_OPERATORS = ("=", "<", ">", "!", "s=", "s!", "s<", "s>")

# Server metadata, which its owner can set, or a flavor's extra spec.
MOVABLE_KEY = "green:movable"


# What these ask for either cannot be live-migrated, or only between hosts that the API does not let us match.
_DEVICES = ("accel:device_profile", "hw:pmem", "pci_passthrough:alias")
_TIED_TO_HOST = (*_DEVICES, "hw:mem_encryption", "hw:tpm_version")
PORTABLE_RESOURCES = frozenset({"VCPU", "PCPU", "MEMORY_MB", "DISK_GB"})


class Needs(NamedTuple):
    resources: dict[str, float]
    required_traits: frozenset[str]
    forbidden_traits: frozenset[str]
    aggregate_metadata: dict[str, str]


def needs_of(vcpus: int, ram_mb: int, disk_gb: int, extra_specs: Mapping[str, str]) -> Needs:
    pinned = extra_specs.get("hw:cpu_policy") == "dedicated" or "resources:PCPU" in extra_specs
    own = {"PCPU" if pinned else "VCPU": vcpus, "MEMORY_MB": ram_mb, "DISK_GB": disk_gb}
    in_groups: Counter[str] = Counter()
    traits: dict[str, set[str]] = {"required": set(), "forbidden": set()}
    metadata = {}
    for key, value in extra_specs.items():
        if (match := _RESOURCE.fullmatch(key)) and value.strip().isdecimal():
            if match[1]:
                in_groups[match[2]] += int(value)
                own.pop(match[2], None)
            else:
                own[match[2]] = int(value)
        elif (match := _TRAIT.fullmatch(key)) and value in traits:
            traits[value].add(match[1])
        elif key.startswith(AGGREGATE_PREFIX) and not value.startswith(_OPERATORS):
            metadata[key.removeprefix(AGGREGATE_PREFIX)] = value
    resources = {name: float(amount) for name, amount in (Counter(own) + in_groups).items()}
    return Needs(resources, frozenset(traits["required"]), frozenset(traits["forbidden"]), metadata)


def needs_devices(extra_specs: Mapping[str, str]) -> bool:
    """Such a flavor names an alias or a profile, and the API does not say which hosts have one free."""
    return any(key in extra_specs for key in _DEVICES)


def tie_to_host(extra_specs: Mapping[str, str]) -> str:
    """The extra spec or resource class that keeps such a server from moving, or ""."""
    specs = [key for key in _TIED_TO_HOST if extra_specs.get(key, "false").lower() != "false"]
    return next(
        iter(specs + sorted(needs_of(1, 1, 0, extra_specs).resources.keys() - PORTABLE_RESOURCES)), ""
    )


def opts_out(properties: Mapping[str, str]) -> bool:
    return any(
        key.lower() == MOVABLE_KEY and value.strip().lower() in ("false", "no", "off", "0")
        for key, value in properties.items()
    )
