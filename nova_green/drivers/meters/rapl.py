"""RAPL energy counters, through the kernel's powercap files. They cover part of the server only."""

import time
from pathlib import Path
from typing import NamedTuple

from nova_green.core.scopes import CPU, CPU_DRAM, PLATFORM
from nova_green.drivers.meters import Meter, MeterError, MeterSetup, plausible_w
from nova_green.drivers.meters.native import off_hub

# More than any such zone draws. `core` and `uncore` are left out, since they are parts of a package.
CEILING_W = {"psys": 4000.0, "package": 1000.0, "dram": 400.0}
PROBE_S = 0.25


class Zone(NamedTuple):
    kind: str
    counter: Path
    range_uj: int


class RaplMeter(Meter):
    def __init__(self, setup: MeterSetup) -> None:
        self._clock = setup.clock
        zones = _find_zones(setup.sysfs / "class/powercap")
        # Firmware may list a psys or dram zone that it never feeds.
        before = _read_uj(zones)
        time.sleep(PROBE_S)
        live = [zone for zone, a, b in zip(zones, before, _read_uj(zones), strict=True) if a != b]
        kinds = {zone.kind for zone in live}
        if "psys" in kinds:
            # psys includes the packages, and is the same counter wherever it is listed.
            self.scope, self._zones = PLATFORM, [zone for zone in live if zone.kind == "psys"][:1]
        elif "package" in kinds:
            self.scope, self._zones = CPU_DRAM if "dram" in kinds else CPU, live
        else:
            raise MeterError("no RAPL package counter is running")
        self._last = _read_uj(self._zones), self._clock()

    def read_w(self) -> float:
        before, before_s = self._last
        after, after_s = self._last = _read_uj(self._zones), self._clock()
        gap_s, total_w = after_s - before_s, 0.0
        for zone, start_uj, end_uj in zip(self._zones, before, after, strict=True):
            longest_s = zone.range_uj / 1e6 / CEILING_W[zone.kind]
            if not 0 < gap_s < longest_s:
                raise MeterError(f"the {zone.kind} counter can wrap unseen: read it within {longest_s:.0f} s")
            power_w = (end_uj - start_uj) % zone.range_uj / 1e6 / gap_s
            if power_w > CEILING_W[zone.kind]:
                raise MeterError(f"the {zone.kind} counter was reset")
            total_w += power_w
        return plausible_w(total_w)


def _find_zones(powercap: Path) -> list[Zone]:
    # AMD's zones are called intel-rapl too. The MMIO interface shows the same counters a second time.
    folders = sorted(powercap.glob("intel-rapl:*")) or sorted(powercap.glob("intel-rapl-mmio:*"))
    # Zones are told apart by folder: every socket's memory is named `dram`.
    zones = [
        Zone(kind, folder / "energy_uj", int((folder / "max_energy_range_uj").read_text()))
        for folder in folders
        if (kind := (folder / "name").read_text().strip().partition("-")[0]) in CEILING_W
    ]
    if not zones:
        raise MeterError("no RAPL zones")
    return zones


def _read_uj(zones: list[Zone]) -> list[int]:
    try:
        return off_hub(lambda: [int(zone.counter.read_text()) for zone in zones])
    except PermissionError as error:
        raise MeterError(
            "only root may read energy_uj: install nova-green's udev rule 70-nova-green-rapl.rules"
        ) from error
