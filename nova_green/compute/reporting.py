"""Sending samples to the controller, and keeping the curve that it returns."""

import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import oslo_messaging

from nova_green import rpc, stats
from nova_green.errors import GreenError, first_line
from nova_green.formats.atomic_write import write_output

LOG = logging.getLogger(__name__)

CACHE_VERSION = 1
TIMEOUT_S = 30.0


class SamplerState(rpc.ReportState, total=False):
    libvirt_problem: str  # why the load comes from /proc/stat
    cpus: int  # with those that Nova has taken offline; only from a host on which it does that
    model: str  # the maker, product and CPU, by which its peers are found


# (host, scope, samples, calibration, state) -> the controller's reply
Report = Callable[[str, str | None, Sequence[rpc.Sample], bool, rpc.ReportState | None], rpc.ReportReply]


def controller_call(transport: oslo_messaging.Transport, timeout_s: float = TIMEOUT_S) -> Report:
    client = oslo_messaging.get_rpc_client(transport, rpc.target(), timeout=timeout_s, retry=1)

    def report(
        host: str,
        scope: str | None,
        samples: Sequence[rpc.Sample],
        calibration: bool,
        state: rpc.ReportState | None,
    ) -> rpc.ReportReply:
        try:
            return client.call(
                {},
                "report_samples",
                host=host,
                scope=scope,
                cpus=(state or {}).get("cpus") or os.cpu_count() or 1,
                samples=[list(sample) for sample in samples],
                calibration=calibration,
                state=state,
            )
        except oslo_messaging.MessagingTimeout as error:
            # Its own text holds a message id, and would be logged anew each time.
            raise GreenError(f"no reply within {timeout_s:g} s") from error
        except (oslo_messaging.RemoteError, TimeoutError, ValueError) as error:
            # The controller's refusals come as built-in errors, with its traceback in their text.
            raise GreenError(first_line(error)) from error

    return report


def curve_in(fields: Mapping[str, Any]) -> stats.Curve | None:
    """The curve in a reply or a cache file, if the scheduler would accept it."""
    try:
        return stats.read_curve({stats.CURVE_KEY: stats.format_curve(fields["scope"], fields["power_w"])})
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def load_curve(path: Path) -> stats.Curve | None:
    try:
        fields = json.loads(path.read_bytes())
        curve = curve_in(fields) if fields["version"] == CACHE_VERSION else None
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        curve = None
    if curve is None:
        LOG.warning("Ignoring %s, which is not a readable curve file of version %d", path, CACHE_VERSION)
    return curve


def save_curve(path: Path, curve: stats.Curve | None) -> None:
    if curve is None:
        path.unlink(missing_ok=True)
    else:
        write_shared(path, json.dumps({"version": CACHE_VERSION, **curve._asdict()}) + "\n")


def write_shared(path: Path, text: str) -> None:
    write_output(path, text.encode(), mode=0o644)  # root may calibrate, and nova must read the result
