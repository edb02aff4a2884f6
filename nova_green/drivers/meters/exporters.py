"""Kepler and Scaphandre, through their metrics pages. Both read RAPL, so the sampler needs no rights to."""

import abc
import http.client
import time
import urllib.request
from collections.abc import Sequence

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from nova_green.core.scopes import CPU, CPU_DRAM, PLATFORM, WALL
from nova_green.drivers.meters import Meter, MeterError, MeterSetup, plausible_w
from nova_green.drivers.parts import names_a_part

TIMEOUT_S = 10.0
MAX_PAGE_BYTES = 64 * 2**20  # both list every process
PIECE_BYTES = 2**16


class ExporterMeter(Meter):
    default_url: str
    names: tuple[str, ...]  # of the metrics that it needs

    def __init__(self, setup: MeterSetup) -> None:
        self._url = setup.exporter_url or self.default_url
        # The page is this host's own, so a proxy from the environment would only lead elsewhere.
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        offers = self.offers_w(self._scrape())
        if not any(power_w > 0 for power_w in offers.values()):
            raise MeterError(f"the page has no reading in {' or '.join(self.names)}")
        self.scope = next(scope for scope, power_w in offers.items() if power_w > 0)

    @abc.abstractmethod
    def offers_w(self, samples: Sequence[Sample]) -> dict[str, float]:
        """Watts by scope, the widest first, and 0 for one that is absent."""

    def read_w(self) -> float:
        return plausible_w(self.offers_w(self._scrape())[self.scope])

    def _scrape(self) -> list[Sample]:
        deadline_s, page = time.monotonic() + TIMEOUT_S, bytearray()
        try:
            with self._opener.open(self._url, timeout=TIMEOUT_S) as response:
                while piece := response.read1(PIECE_BYTES):
                    page += piece
                    if len(page) > MAX_PAGE_BYTES or time.monotonic() > deadline_s:
                        raise MeterError(
                            f"the page is over {MAX_PAGE_BYTES >> 20} MiB or {TIMEOUT_S:g} s long"
                        )
        except (OSError, http.client.HTTPException) as error:
            raise MeterError(f"the page cannot be read: {getattr(error, 'reason', error)}") from error
        # A line with no end may have been cut in the middle of its number.
        lines = page.decode(errors="replace").split("\n")[:-1]
        try:
            families = text_string_to_metric_families(
                "\n".join(one for one in lines if one.startswith(self.names))
            )
            return [sample for family in families for sample in family.samples]
        except (ValueError, IndexError) as error:
            raise MeterError("the page is not in Prometheus's text format") from error


class KeplerMeter(ExporterMeter):
    """Release 0.10 or later. Earlier ones may give a model's estimate as if it were measured."""

    default_url = "http://127.0.0.1:28282/metrics"
    names = ("kepler_node_cpu_watts", "kepler_platform_watts")

    def __init__(self, setup: MeterSetup) -> None:
        self._chassis, self._is_open = setup.kepler_chassis or None, False
        super().__init__(setup)
        if setup.kepler_chassis and self.scope != WALL:
            raise MeterError("Kepler shows no PowerControl watts for the chassis that kepler_chassis names")

    def offers_w(self, samples: Sequence[Sample]) -> dict[str, float]:
        psys_w, package_w, dram_w = (
            sum(_values(samples, self.names[0], zone=zone)) for zone in ("psys", "package", "dram")
        )
        return {
            WALL: self._wall_w(samples),
            PLATFORM: psys_w,
            CPU_DRAM: package_w and dram_w and package_w + dram_w,
            CPU: package_w,
        }

    def _wall_w(self, samples: Sequence[Sample]) -> float:
        # Supplies are left out. Kepler gives their output, and each of a Lenovo's gives that of all.
        by_chassis: dict[str, float] = {}
        for sample in samples:
            label = sample.labels.get
            is_control = sample.name == self.names[1] and label("source_type") == "PowerControl"
            # A BMC may list its CPUs and memory beside the whole server.
            if is_control and not names_a_part(label("source_name"), label("source_id")):
                chassis = label("chassis_id", "")
                by_chassis[chassis] = max(by_chassis.get(chassis, 0.0), sample.value)
        if self._chassis is None and not self._is_open:
            servers = [chassis for chassis in by_chassis if not names_a_part(chassis)]
            if len(servers) > 1:
                raise MeterError(f"set kepler_chassis to the server's own, among: {', '.join(servers)}")
            # It is kept, so that an enclosure never stands in for a blade that misses a reading.
            self._chassis = servers[0] if servers else None
        self._is_open = True
        return 0.0 if self._chassis is None else by_chassis.get(self._chassis, 0.0)


class ScaphandreMeter(ExporterMeter):
    """Release 1.0 or later."""

    default_url = "http://127.0.0.1:8080/metrics"
    names = ("scaph_host_power_microwatts", "scaph_domain_power_microwatts")

    def offers_w(self, samples: Sequence[Sample]) -> dict[str, float]:
        host_w = sum(_values(samples, self.names[0])) / 1e6
        if _values(samples, self.names[0], value_source="powercap_rapl_psys"):
            scope = PLATFORM
        else:
            # Firmware may list a dram zone that it never feeds.
            has_dram = any(value > 0 for value in _values(samples, self.names[1], domain_name="dram"))
            scope = CPU_DRAM if has_dram else CPU
        return dict.fromkeys((PLATFORM, CPU_DRAM, CPU), 0.0) | {scope: host_w}


def _values(samples: Sequence[Sample], name: str, **labels: str) -> list[float]:
    return [one.value for one in samples if one.name == name and labels.items() <= one.labels.items()]
