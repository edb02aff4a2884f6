"""The options, read once, so that several samplers can share a process and its configuration."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from oslo_config import cfg

from nova_green.compute.cpus import count_with_parked
from nova_green.compute.firmware import read_firmware
from nova_green.compute.libvirt_connection import LibvirtConnection, nova_uri
from nova_green.compute.load import CpuCounters
from nova_green.conf import sampler
from nova_green.drivers.meters import AUTO_METERS, MeterSetup
from nova_green.errors import InputError


@dataclass(frozen=True)
class Settings:
    host: str
    curve_file: Path
    counters: CpuCounters
    meters: tuple[str, ...]  # to try in turn
    meter_setup: MeterSetup
    interval_s: float
    report_interval_s: float
    meter_lag_s: float | None
    smoothing_s: float
    firmware: Callable[[], dict[str, str]] = dict
    guest_cpu_s: Callable[[], dict[str, float]] = dict
    usage_interval_s: float = 900.0
    unix_clock: Callable[[], float] = time.time

    @property
    def usage_file(self) -> Path:
        return self.curve_file.with_name(f"green-usage-{quote(self.host, safe='')}.json")


def read_settings(
    conf: cfg.ConfigOpts, host: str, driver_stats: Callable[[], Mapping[str, int]] | None = None
) -> Settings:
    """`conf` holds Nova's options as well as ours. Nothing is opened yet."""
    options = conf.green_sampler
    for opt in sampler.OPTS:
        # oslo.config lets NaN through its bounds, and reads an empty number as None.
        value = options[opt.dest]
        if value != value or (value is None and opt.default is not None):
            raise InputError(f"[green_sampler] {opt.dest} must be a number")

    uri, driver = nova_uri(conf.libvirt), getattr(conf, "compute_driver", None) or ""
    on_libvirt, source = driver.startswith("libvirt."), options.load_source.lower()
    if source == "auto" and driver and not (on_libvirt or conf.libvirt.connection_uri):
        source = "proc"  # there is no libvirtd to wait for
    cpus = count_with_parked(conf) if on_libvirt else None

    def counters() -> CpuCounters:
        return CpuCounters(source, uri, driver_stats, cpus=cpus)

    meter = options.meter.lower() or "auto"
    return Settings(
        host=host,
        curve_file=Path(conf.state_path) / f"green-curve-{quote(host, safe='')}.json",
        counters=counters(),
        meters={"auto": AUTO_METERS, "none": ()}.get(meter, (meter,)),
        meter_setup=MeterSetup(
            cpu_times=counters().read,  # its own, since another thread calls it
            seed=host,
            ipmi_command=options.ipmi_command,
            ipmi_timeout_s=options.ipmi_timeout_s,
            ipmi_sensors=tuple(options.ipmi_sensors),
            ipmi_trust_deactivated=options.ipmi_trust_deactivated,
            model_power_w=tuple(options.model_power_w),
            model_noise_w=options.model_noise_w,
            exporter_url=options.exporter_url,
            meter_window_s=options.meter_window_s,
            kepler_chassis=options.kepler_chassis,
        ),
        interval_s=options.interval_s,
        report_interval_s=options.report_interval_s,
        meter_lag_s=options.meter_lag_s,
        smoothing_s=options.smoothing_s,
        firmware=partial(
            read_firmware, Path(options.dmi_path), uri if on_libvirt else None, LibvirtConnection(uri)
        ),
        guest_cpu_s=counters().guest_cpu_s if on_libvirt else dict,
        usage_interval_s=options.usage_interval_s,
    )
