"""`import cloud --prometheus`, against a real Prometheus."""

import contextlib
import csv

import numpy as np
import pytest

from nova_green.core.power import CURVE_LOADS
from nova_green.curves.file import fit_file
from nova_green.formats.delimited import read_table
from nova_green_sim.inputs.fleet import CURVE_COLUMNS
from tests.support import imported_cloud, prometheus
from tests.support.commands import run_command
from tests.support.data import public_file
from tests.support.prometheus import series

END_S, DAY_S = 1_767_225_600, 86_400
START_S = END_S - 2 * DAY_S
HOSTS = "fast", "slow", "serial", "listed", "relabelled", "twice", "rapl", "unmetered", "absent"
SERVERS = [
    imported_cloud.server("late", "fast", END_S - DAY_S, vcpus=8),
    *(imported_cloud.server(f"on-{host}", host, START_S - 1, vcpus=32) for host in HOSTS),
]
IPMI = "ipmi_dcmi_power_consumption_watts"


def load_at(times_s):
    return 0.5 + 0.5 * np.sin(2 * np.pi * times_s / (4 * 3600))


def true_w(load):
    return 100 + 200 * load


def history():
    times_s = np.arange(START_S, END_S + 1, 60)
    idle_s = np.cumsum(60 * (1 - load_at(times_s - 30)))
    is_up = (times_s < START_S + 20_000) | (times_s > START_S + 40_000)
    for host in HOSTS[:-1]:
        name = series("node_cpu_seconds_total", instance=f"{host}:9100", cpu="0", mode="idle")
        yield name, times_s[is_up], idle_s[is_up]

    def watts(metric, at_s, share=1.0, **labels):
        return series(metric, **labels), at_s, share * true_w(load_at(at_s))

    yield watts(IPMI, times_s, instance="fast")
    yield watts("redfish_chassis_power_average_consumed_watts", times_s[::13], instance="slow")
    yield watts("idrac_power_control_consumed_watts", times_s, instance="10.9.0.1")
    yield watts(IPMI, times_s, instance="10.9.0.2")
    yield watts(IPMI, times_s[:1000], instance="relabelled")
    yield watts(IPMI, times_s[1010:], instance="relabelled", rack="2")
    yield watts(IPMI, times_s, instance="twice")
    yield watts(IPMI, times_s, 2.0, instance="twice:9290")
    yield watts("kepler_node_cpu_watts", times_s, 0.2, instance="rapl", zone="package")
    ones = np.ones(len(times_s))
    yield series("idrac_system_machine_info", instance="10.9.0.1", serial="7XK2"), times_s, ones
    yield series("node_dmi_info", instance="serial:9100", product_serial="7XK2"), times_s, ones
    late_s, domain = times_s[times_s >= END_S - DAY_S], {"instance": "fast:9177", "domain": "d1"}
    yield series("libvirt_domain_info_meta", uuid="late", **domain), late_s, ones[: len(late_s)]
    yield series("libvirt_domain_info_cpu_time_seconds_total", **domain), late_s, 2 * (late_s - late_s[0])


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    prometheus.backfill(folder, history())
    # So few that two days do not fit into one query.
    with prometheus.running(folder, flags=["--query.max-samples=3000"]) as address:
        yield address


@pytest.fixture
def import_from(tmp_path, capsys):
    def run(url, *flags, hosts=HOSTS, servers=SERVERS, end_s=END_S):
        with imported_cloud.answering(hosts, servers, end_s):
            words = "--days", 2, "--out", tmp_path / "cloud", "--prometheus", url, *flags
            return run_command(capsys, "import", "cloud", *words)

    return run


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def curves_of(folder, source):
    rows = [row for row in rows_of(folder / "fleet.csv") if row["curve"] == source]
    return [[float(row[name]) for name in CURVE_COLUMNS] for row in rows for _ in range(int(row["count"]))]


def test_curves_and_cpu_use_come_from_history(url, import_from, tmp_path):
    (names := tmp_path / "names.csv").write_text("name,host\n10.9.0.2,listed\n")
    done, folder = import_from(url, "--prometheus-names", names), tmp_path / "cloud"
    assert done.out["curves"] == {"prometheus": 5, "same model": 4}
    for curve_w in curves_of(folder, "prometheus"):
        assert curve_w == pytest.approx(true_w(CURVE_LOADS), abs=8)
    rows = {row["host"]: row for row in rows_of(folder / "prometheus.csv")}
    failed = {host: row["status"] for host, row in rows.items() if row["status"] != "ok"}
    assert failed == {"twice": "too_few_samples", "unmetered": "no_power", "absent": "no_load"}
    # No slow scrape is counted twice.
    assert 150 < int(rows["slow"]["samples"]) <= 2 * DAY_S / (13 * 60)
    assert "twice has series that differ" in (folder / "unmatched.txt").read_text()

    assert done.out["cpu_use_pct"] == pytest.approx(50, abs=3)
    use_pct = {row["vcpus"]: row["cpu_use_pct"] for row in rows_of(folder / "trace.csv")}
    assert (float(use_pct["8"]), use_pct["32"]) == (pytest.approx(25, abs=0.5), "")


def test_what_did_not_match_is_shown(url, import_from):
    done = import_from(url, "--prometheus-preset", "ipmi")
    assert done.out["curves"]["prometheus"] == 2
    assert "{instance='10.9.0.2'} is none of Nova's hosts" in done.err


def test_rapl_gives_the_rise_and_the_rest_is_assumed(url, import_from, tmp_path):
    import_from(url, "--prometheus-preset", "kepler")
    (curve_w,), (assumed_w, *_) = (curves_of(tmp_path / "cloud", name) for name in ("processor", "assumed"))
    assert (curve_w[0], curve_w[-1] - curve_w[0]) == (assumed_w[0], pytest.approx(40, abs=2))


def test_more_points_than_prometheus_gives_at_once(url, import_from, tmp_path):
    queries = "--prometheus-load-query", f'({IPMI}{{instance="fast"}} - 100) / 200'
    queries += "--prometheus-power-query", f'{IPMI}{{instance="fast"}} + 50'
    import_from(url, "--prometheus-step-s", 15, *queries)
    assert curves_of(tmp_path / "cloud", "prometheus") == [pytest.approx(true_w(CURVE_LOADS) + 50, abs=3)]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--prometheus-label", "rack"), "See --prometheus-label"),
        (("--prometheus-load-query", f'{IPMI}{{instance="fast"}}'), "not shares from 0 to 1"),
        (("--prometheus-step-s", 0), "must be from 10"),
        (("--prometheus-timeout-s", "nan"), "timeout_s must be"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(url, import_from, tmp_path, flags, cause):
    done = import_from(url, *flags)
    assert done.status and cause in done.err
    assert not (tmp_path / "cloud").exists()


@contextlib.contextmanager
def holding(folder, samples):
    """A Prometheus with each host's (times, loads, watts), as node_exporter and idrac_exporter give them."""

    def exported():
        for host, (times_s, load, power_w) in samples.items():
            before_s = np.append(times_s[0] - 300, times_s)
            idle_s = np.append(0, np.cumsum(np.diff(before_s) * (1 - load)))
            yield series("node_cpu_seconds_total", instance=host, cpu="0", mode="idle"), before_s, idle_s
            read = np.isfinite(power_w)
            yield series("idrac_power_control_consumed_watts", instance=host), times_s[read], power_w[read]

    prometheus.backfill(folder, exported())
    with prometheus.running(folder) as address:
        yield address


def texas_tech():
    columns = "timestamp", "node", "cpu_load", "system_power_w"
    table = read_table(public_file("server_power/ttu_nocona_racks23-24_2023-05.csv.gz"), columns)
    times_s, nodes = table.times("timestamp"), np.array(table.texts("node"))
    load = (table.numbers("cpu_load", optional=True) / 12_800).clip(0, 1)
    power_w = table.numbers("system_power_w", optional=True)
    whole = np.isfinite(load)
    rows = {node: whole & (nodes == node) for node in np.unique(nodes[whole]).tolist()}
    return {node: (times_s[of], load[of], power_w[of]) for node, of in rows.items()}


def generated():
    random, times_s = np.random.default_rng(0), np.arange(END_S - DAY_S, END_S + 1, 300)
    samples = {}
    for number, most in enumerate((1.0, 1.0, 0.4)):
        at_s = times_s[random.random(len(times_s)) > 0.1]
        load = random.uniform(0, most, len(at_s)).round(3)
        samples[f"node{number}"] = at_s, load, (true_w(load**0.7) + random.normal(0, 5, len(load))).round()
    return samples


@pytest.mark.parametrize("source", [generated, pytest.param(texas_tech, marks=pytest.mark.slow)])
def test_the_curves_equal_those_of_curve_fit(source, import_from, tmp_path):
    samples = source()
    rows = [
        f"{at_s:.0f},{host},{100 * load},{power_w}\n"
        for host, columns in samples.items()
        for at_s, load, power_w in zip(*columns, strict=True)
        # To `curve fit`, a row without watts is a failed sensor. In Prometheus it is only a gap.
        if np.isfinite(power_w)
    ]
    (path := tmp_path / "samples.csv").write_text("time,host,load_pct,power_w\n" + "".join(rows))
    expected = fit_file(path)

    end_s = float(max(times_s[-1] for times_s, _, _ in samples.values()))
    servers = [imported_cloud.server("one", next(iter(samples)), end_s - DAY_S)]
    with holding(tmp_path, samples) as url:
        import_from(url, hosts=list(samples), servers=servers, end_s=end_s)
    found = [
        (row["host"], row["status"], int(row["samples"]))
        for row in rows_of(tmp_path / "cloud/prometheus.csv")
    ]
    assert found == [(fit.host, fit.status, fit.samples) for fit in expected]
    curves_w = sorted(fit.power_w for fit in expected if fit.power_w)
    assert len(curves_w) > len(samples) / 2
    assert sorted(curves_of(tmp_path / "cloud", "prometheus")) == curves_w
