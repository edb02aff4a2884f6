"""Stepping the load of an empty host, to give it a first curve."""

import contextlib
import csv
import io
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

import oslo_messaging
from oslo_config import cfg

from nova_green import conf, rpc
from nova_green.compute import reporting
from nova_green.compute.load_generator import load_generators
from nova_green.compute.private_oslo_messaging import register_client_options
from nova_green.compute.probe import Probe
from nova_green.compute.settings import Settings, read_settings
from nova_green.conf.messaging import turn_off_queue_manager
from nova_green.core.power import CURVE_LOADS, CURVE_POINTS
from nova_green.core.sampling import load_between
from nova_green.errors import GreenError, InputError

READINGS_PER_STEP = 10
SETTLING_SHARE = 0.3  # of each step, while fans, clocks and the meter's own average catch up
METER_WAIT_S = 5.0  # beyond ipmitool's own timeouts


def read_config(arguments: Sequence[str]) -> tuple[cfg.ConfigOpts, Settings]:
    """The configuration that nova-compute would have with these arguments."""
    from nova.conf import compute, libvirt, netconf, paths

    config = cfg.ConfigOpts()
    for module in (compute, libvirt, netconf, paths):
        module.register_opts(config)
    conf.register(config, conf.sampler)
    register_client_options(config)
    try:
        config(arguments, project="nova", prog="nova-compute")
        if not (config.config_file or config.config_dir):
            raise InputError("no nova.conf found: give --config-file")
        turn_off_queue_manager(config)
        return config, read_settings(config, config.host)
    except (cfg.Error, OSError, ValueError) as error:
        raise InputError(" ".join(str(error).split())) from error


def calibrate(
    config: cfg.ConfigOpts,
    settings: Settings,
    out: Path,
    step_s: float,
    busy_pct: float,
    progress: Callable[[str], None],
) -> dict[str, Any]:
    """Measure, save the samples to `out`, and cache the curve that the controller fits to them."""
    if not settings.meters:
        raise InputError("[green_sampler] meter is none, so there is nothing to measure")
    for path in (out, settings.curve_file):
        if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise InputError(f"{path}: cannot be written")
    _require_no_guests(settings)
    _require_all_online(settings)
    _require_idle(settings, min(step_s, 3.0), busy_pct)

    probe = Probe(replace(settings, interval_s=step_s / READINGS_PER_STEP, smoothing_s=0.0), lambda: 0)
    samples: list[rpc.Sample] = []
    probe.start()
    try:
        scope = _wait_for_meter(probe, 2 * settings.meter_setup.ipmi_timeout_s + METER_WAIT_S)
        progress(f"Measuring with {probe.meter_name} ({scope}) for {CURVE_POINTS} steps of {step_s:g} s")
        with load_generators() as set_load:
            for share in CURVE_LOADS:
                set_load(share)
                step = _measure_step(probe, step_s)
                _require_no_guests(settings)
                if probe.scope != scope:
                    raise GreenError(f"the meter changed to {probe.meter_name}: set [green_sampler] meter")
                samples += step
                load = sum(sample.load for sample in step) / len(step)
                power_w = sum(sample.power_w or 0 for sample in step) / len(step)
                progress(f"{share:4.0%} asked, {load:4.0%} measured: {power_w:.0f} W")
    finally:
        probe.stop()
        if samples:
            _save_samples(out, settings.host, samples)
            progress(f"Saved {len(samples)} samples in {out}")

    kept = f"the samples are in {out}, which `nova-green curve fit` reads"
    try:
        reply = _send(config, settings.host, scope, samples)
    except Exception as error:
        cause = " ".join(str(error).split("\n")[0].split()) or "no connection to the broker"
        raise GreenError(f"the controller did not take the samples ({cause}): {kept}") from error
    curve = reporting.curve_in(reply)
    if curve is None:
        raise GreenError(f"the controller fitted no curve ({reply.get('status')}): {kept}")
    reporting.save_curve(settings.curve_file, curve)
    return {
        "host": settings.host,
        "status": reply.get("status"),
        "scope": curve.scope,
        "power_w": list(curve.power_w),
        "samples": len(samples),
        "samples_file": str(out),
    }


def _require_no_guests(settings: Settings) -> None:
    if count := settings.counters.guests():
        raise GreenError(f"{settings.host} runs {count} guest(s): disable its compute service and empty it")


def _require_all_online(settings: Settings) -> None:
    cpus, online = settings.counters.cpus, os.cpu_count() or 1
    if cpus and online < cpus:
        raise GreenError(
            f"only {online} of {cpus} CPUs are online, because of [libvirt] cpu_power_management: bring the "
            "dedicated CPUs online with `chcpu --enable`, calibrate, and then restart nova-compute"
        )


def _require_idle(settings: Settings, watch_s: float, busy_pct: float) -> None:
    before = settings.counters.read()
    time.sleep(watch_s)
    load = load_between(before, settings.counters.read())
    if load is None:
        raise GreenError("the CPU counters do not advance: check [green_sampler] load_source")
    if 100 * load > busy_pct:
        raise GreenError(f"{settings.host} is busy: its load is {load:.0%}, above --busy-pct {busy_pct:g}")


def _wait_for_meter(probe: Probe, timeout_s: float) -> str:
    deadline_s = time.monotonic() + timeout_s
    while not probe.scope:
        if probe.meter_loop.error or time.monotonic() > deadline_s:
            raise GreenError(f"no usable meter: {probe.meter_loop.problem}")
        time.sleep(0.02)
    return probe.scope


def _measure_step(probe: Probe, step_s: float) -> list[rpc.Sample]:
    settled_s = time.time() + probe.lag_s + SETTLING_SHARE * step_s
    time.sleep(probe.lag_s + step_s)
    taken = []
    with contextlib.suppress(IndexError):
        while True:
            taken.append(probe.samples.popleft())
    step = [sample for sample in taken if sample.time_s >= settled_s and sample.power_w]
    if not step:
        cause = probe.meter_loop.error or probe.load_loop.error or "if it is slow, raise --step-time"
        raise GreenError(f"the meter gave no reading for a whole step: {cause}")
    return step


def _save_samples(path: Path, host: str, samples: Sequence[rpc.Sample]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("time", "host", "load_pct", "power_w"))
    writer.writerows((f"{s.time_s:.2f}", host, f"{100 * s.load:.2f}", f"{s.power_w:.2f}") for s in samples)
    reporting.write_shared(path, text.getvalue())


def _send(config: cfg.ConfigOpts, host: str, scope: str, samples: Sequence[rpc.Sample]) -> rpc.ReportReply:
    reply: Future[rpc.ReportReply] = Future()

    def call() -> None:
        try:
            send = reporting.controller_call(oslo_messaging.get_rpc_transport(config), reporting.TIMEOUT_S)
            reply.set_result(send(host, scope, samples, True, None))
        except Exception as error:
            reply.set_exception(error)

    # The RabbitMQ driver retries its first connection for ever, whatever the call's timeout.
    threading.Thread(target=call, daemon=True).start()
    return reply.result(1.5 * reporting.TIMEOUT_S)
