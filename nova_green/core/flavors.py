"""What a flavor asks of Placement, as far as its extra specs and its server's image tell."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

AGGREGATE_PREFIX = "aggregate_instance_extra_specs:"

# Either may name a request group, as in `resources1:VGPU`.
_RESOURCE = re.compile(r"resources([\w-]*):(\w+)")
_TRAIT = re.compile(r"trait[\w-]*:(\w+)")
# Nova compares with these, or with plain equality if the value starts with none of them.
_OPERATORS = ("=", "<", ">", "!", "s=", "s!", "s<", "s>")

# Server metadata, which its owner can set, or a flavor's extra spec.
MOVABLE_KEY = "green:movable"


_PCI_ALIAS = "pci_passthrough:alias"
# What these ask for either cannot be live-migrated, or only between hosts that the API does not let us match.
_DEVICES = ("accel:device_profile", "hw:pmem", _PCI_ALIAS)
# Most of these need a key that only the owner's token can read. An image can ask for them too.
_SECRETS = ("hw:ephemeral_encryption", "hw:mem_encryption", "hw:tpm_version")
_TIED_TO_HOST = (*_DEVICES, *_SECRETS)
_FALSE = ("false", "no", "off", "0", "f", "n")
_CPU_SPECS = ("hw:cpu_policy", "hw:cpu_thread_policy", "hw:cpu_realtime_mask")
_CPU_RANGE = re.compile(r"\s*(\^?)\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?")
_THREADS_TRAIT = "HW_CPU_HYPERTHREADING"
_THREAD_POLICIES = {"require": "required", "isolate": "forbidden"}
PORTABLE_RESOURCES = frozenset({"VCPU", "PCPU", "MEMORY_MB", "DISK_GB"})


class Needs(NamedTuple):
    resources: dict[str, float]
    required_traits: frozenset[str]
    forbidden_traits: frozenset[str]
    aggregate_metadata: dict[str, str]


def needs_of(vcpus: int, ram_mb: int, disk_gb: int, extra_specs: Mapping[str, str]) -> Needs:
    own = _cpus(vcpus, extra_specs) | {"MEMORY_MB": ram_mb, "DISK_GB": disk_gb}
    in_groups: Counter[str] = Counter()
    traits: dict[str, set[str]] = {"required": set(), "forbidden": set()}
    if threads := _THREAD_POLICIES.get(extra_specs.get("hw:cpu_thread_policy", "")):
        traits[threads].add(_THREADS_TRAIT)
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


def _cpus(vcpus: int, extra_specs: Mapping[str, str]) -> dict[str, int]:
    """As `_translate_pinning_policies` of Nova's scheduler."""
    policy = extra_specs.get("hw:cpu_policy")
    if policy not in ("dedicated", "mixed"):
        return {"PCPU" if "resources:PCPU" in extra_specs else "VCPU": vcpus}
    pinned = vcpus
    if policy == "mixed":
        mask = extra_specs.get("hw:cpu_dedicated_mask") or extra_specs.get("hw:cpu_realtime_mask") or "^"
        pinned = _count_in_mask(mask, vcpus)
    emulator = extra_specs.get("hw:emulator_threads_policy") == "isolate"
    return {"VCPU": vcpus - pinned, "PCPU": pinned + emulator}


def _count_in_mask(mask: str, vcpus: int) -> int:
    """Of a mask such as `0-3,^2`. One that starts with `^` takes from all the CPUs."""
    chosen, excluded = set(range(vcpus) if mask.strip().startswith("^") else ()), set[int]()
    for rule in filter(None, map(_CPU_RANGE.fullmatch, mask.split(","))):
        cpus = range(int(rule[2]), min(int(rule[3] or rule[2]) + 1, vcpus))
        (excluded if rule[1] else chosen).update(cpus)
    return len(chosen - excluded)


def with_image(extra_specs: Mapping[str, str], image: Mapping[str, Any]) -> dict[str, str]:
    """The extra specs that would ask for the same as the flavor and the image's properties together."""
    asked = {spec: str(image[_property(spec)]) for spec in _CPU_SPECS if _property(spec) in image}
    asked |= {key: value for key, value in image.items() if _TRAIT.fullmatch(key) and value == "required"}
    merged = asked | dict(extra_specs)
    # Only here does Nova let the image overrule the flavor.
    if "hw:cpu_realtime_mask" in asked:
        merged["hw:cpu_realtime_mask"] = asked["hw:cpu_realtime_mask"]
    return merged


def image_tie(image: Mapping[str, Any]) -> str:
    """The property that keeps a server of this image from moving, or ""."""
    return next((name for name in map(_property, _SECRETS) if _is_set(image, name)), "")


def _property(extra_spec: str) -> str:
    return extra_spec.replace(":", "_")


def _is_set(properties: Mapping[str, Any], key: str) -> bool:
    return str(properties.get(key, "false")).strip().lower() not in _FALSE


def needs_devices(extra_specs: Mapping[str, str]) -> bool:
    """Such a flavor names an alias or a profile, and the API does not say which hosts have one free."""
    return any(key in extra_specs for key in _DEVICES)


def tie_to_host(extra_specs: Mapping[str, str]) -> str:
    """The extra spec or resource class that keeps such a server from moving, or ""."""
    specs = [key for key in _TIED_TO_HOST if _is_set(extra_specs, key)]
    return next(
        iter(specs + sorted(needs_of(1, 1, 0, extra_specs).resources.keys() - PORTABLE_RESOURCES)), ""
    )


def cold_tie_to_host(extra_specs: Mapping[str, str]) -> str:
    """The extra spec that forbids even a cold migration, or "". That would empty persistent memory."""
    return next((key for key in _TIED_TO_HOST if key != _PCI_ALIAS and _is_set(extra_specs, key)), "")


def opts_out(properties: Mapping[str, str]) -> bool:
    return any(
        key.lower() == MOVABLE_KEY and value.strip().lower() in ("false", "no", "off", "0")
        for key, value in properties.items()
    )
