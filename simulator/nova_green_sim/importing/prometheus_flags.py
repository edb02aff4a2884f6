"""The flags of `import cloud` that say where Prometheus is, and what to ask it."""

import argparse
import importlib
from pathlib import Path
from typing import NamedTuple

from nova_green.core.scopes import SCOPES, WALL
from nova_green.errors import InputError, missing_extra
from nova_green.prometheus.client import Client, open_client
from nova_green.prometheus.history import LEAST_STEP_S
from nova_green.prometheus.matching import read_names
from nova_green.prometheus.presets import AUTO, PRESETS, Queries

PREFIX = "prometheus_"
TIMEOUT_S = 120.0  # Prometheus's own default
STEP_BOUNDS_S = 10, 86_400


class Prometheus(NamedTuple):
    client: Client
    queries: Queries
    label: str | None
    names: dict[str, str]
    step_s: float | None


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prometheus",
        metavar="URL",
        help="fit each host's curve, and take real CPU use, from the history in this Prometheus",
    )

    def add(name: str, metavar: str | None, text: str, **more: object) -> None:
        parser.add_argument(f"--prometheus-{name}", metavar=metavar, help=text, **more)  # type: ignore[arg-type]

    add("preset", None, "the exporter of the watts (default: auto, which tries each)", choices=PRESETS)
    add("load-query", "PROMQL", "your own query for the busy share of each host's CPUs, from 0 to 1")
    add("power-query", "PROMQL", "your own query for each host's watts")
    add("power-scope", None, "what the watts of your own query cover (default: wall)", choices=SCOPES)
    add("guest-cpus-query", "PROMQL", "your own query for each server's busy CPUs, with its id in `uuid`")
    add("label", "NAME", "the label that holds a host's name (default: the usual ones are tried)")
    add("names", "CSV", "a file with the columns name and host, for series that do not match", type=Path)
    add("step-s", "N", "the seconds between readings (default: 300, or more beyond ten days)", type=int)
    add("username", "NAME", "log in with this name and --prometheus-password-file")
    add("password-file", "FILE", "the file that holds the password", type=Path)
    add("token-file", "FILE", "the file that holds a bearer token", type=Path)
    add("ca-file", "PEM", "trust the authorities in this file, in place of the system's", type=Path)
    add("timeout-s", "N", f"how many seconds one query may take (default: {TIMEOUT_S:g})", type=float)


def connect(args: argparse.Namespace) -> Prometheus | None:
    """None without --prometheus. It asks one question, so that a wrong URL or login shows at once."""
    given = {
        name.removeprefix(PREFIX): value
        for name, value in vars(args).items()
        if name.startswith(PREFIX) and value is not None
    }
    if (url := getattr(args, "prometheus", None)) is None:
        if given:
            raise InputError(f"--prometheus-{next(iter(given)).replace('_', '-')} needs --prometheus")
        return None
    step_s, (least_s, most_s) = given.get("step_s"), STEP_BOUNDS_S
    if step_s is not None and not least_s <= step_s <= most_s:
        raise InputError(f"--prometheus-step-s is {step_s}, but must be from {least_s} to {most_s}")
    if "power_scope" in given and "power_query" not in given:
        raise InputError("--prometheus-power-scope needs --prometheus-power-query")
    try:
        importlib.import_module("nova_green.curves.fit")
    except ImportError as error:
        raise missing_extra(error, "controller") from error
    try:
        login = {name: given.get(name) for name in ("username", "password_file", "token_file", "ca_file")}
        client = open_client({"url": url, "timeout_s": given.get("timeout_s", TIMEOUT_S), **login})
        queries = Queries(
            preset=given.get("preset", AUTO),
            rate_window_s=min(step_s or LEAST_STEP_S, LEAST_STEP_S),
            load_query=given.get("load_query"),
            power_query=given.get("power_query"),
            power_scope=given.get("power_scope", WALL),
            guest_cpus_query=given.get("guest_cpus_query"),
        )
    except ValueError as error:
        raise InputError(f"--prometheus: {error}") from None
    names = read_names(given["names"]) if "names" in given else {}
    client.instant("vector(1)")
    return Prometheus(client, queries, given.get("label"), names, step_s)
