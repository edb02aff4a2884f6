"""What the controller reads, from a real Prometheus that holds the last half hour of a small cloud."""

import socket
import time

import numpy as np
import pytest
from oslo_config import cfg

from nova_green import conf as options
from nova_green.core.scopes import CPU, CPU_DRAM, WALL
from nova_green.errors import GreenError
from nova_green.prometheus.live import HostReading, open_source
from tests.support import prometheus
from tests.support.prometheus import series

NAMES = "kolla", "slow", "rebooted", "twice", "tinkoff", "broken", "silent", "rapl", "old", "absent"
HOSTS = {name: f"{name}.example.org" for name in NAMES}


def history(now_s):
    fast, slow = now_s - np.arange(1200.0, -1, -15), now_s - np.array([1380.0, 600])

    def steady(metric, instance, value, times_s=fast, **labels):
        return series(metric, instance=instance, **labels), times_s, np.full(len(times_s), value)

    def counter(metric, instance, rate, times_s=fast, **labels):
        return series(metric, instance=instance, **labels), times_s, rate * (times_s - times_s[0] + 100)

    for instance, times_s in (("10.0.0.1:9100", fast), ("slow:9100", slow), ("rebooted:9100", fast[-4:])):
        for cpu, mode, rate in (("0", "idle", 0.9), ("1", "idle", 0.5), ("1", "iowait", 0.1)):
            yield counter("node_cpu_seconds_total", instance, rate, times_s, cpu=cpu, mode=mode)
    yield steady("node_uname_info", "10.0.0.1:9100", 1, nodename="kolla")
    firmware = {"product_uuid": "u-1", "system_vendor": "Dell Inc.", "product_name": "R640"}
    yield steady("node_dmi_info", "10.0.0.1:9100", 1, product_serial="7XK2", **firmware)
    yield steady("idrac_system_machine_info", "10.9.0.1", 1, serial="CN123", sku="7XK2")
    yield steady("idrac_power_control_consumed_watts", "10.9.0.1", 310, id="0")
    yield steady("idrac_power_control_consumed_watts", "10.9.0.1", 90, id="1")
    yield steady("redfish_chassis_power_average_consumed_watts", "10.9.0.2", 250, slow, server="slow")
    yield steady("ipmi_dcmi_power_consumption_watts", "10.9.0.3", 200)
    for zone, watts in (("package", 80), ("dram", 10), ("core", 60)):
        yield steady("kepler_node_cpu_watts", "rapl:28282", watts, zone=zone)
    for mode in ("idle", "dynamic"):
        yield counter("kepler_node_package_joules_total", "old", 30, mode=mode, source="rapl-sysfs")

    for instance, count, times_s in (("10.0.0.1:9177", 2, fast), ("slow:9177", 0, slow)):
        yield steady("libvirt_domains", instance, count, times_s)
        yield steady("libvirt_up", instance, 1, times_s)
        yield steady("up", instance, 1, times_s)
    yield steady("libvirt_domain_openstack_info", "10.0.0.1:9177", 1, domain="d1", instance_id="server-1")
    yield counter("libvirt_domain_info_cpu_time_seconds_total", "10.0.0.1:9177", 1.5, domain="d1")
    yield steady("libvirt_up", "tinkoff:9177", 1)
    yield steady("libvirt_domain_info_meta", "tinkoff:9177", 1, domain="d2", uuid="server-2")
    yield counter("libvirt_domain_info_cpu_time_seconds_total", "tinkoff:9177", 0.5, domain="d2")
    for name, goes_on in (("broken", "libvirt_up"), ("silent", "up")):
        yield steady("libvirt_domains", name, 0, fast[:-1])
        for metric in ("libvirt_up", "up"):
            yield steady(metric, name, 1, fast if metric == goes_on else fast[:-1])
    for number in (0, 1):
        yield steady("node_dmi_info", f"twice:910{number}", 1, product_serial=f"S{number}X")
        yield steady("libvirt_domains", f"twice:917{number}", number)
        yield steady("libvirt_up", f"twice:917{number}", 1)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    prometheus.backfill(folder, history(int(time.time())))
    with prometheus.running(folder) as address:
        yield address


def source(**values):
    conf = cfg.ConfigOpts()
    options.register(conf, options.prometheus)
    for name, value in values.items():
        conf.set_override(name, value, group="green_prometheus")
    return open_source(conf)


@pytest.fixture(scope="module")
def readings(url):
    return source(url=url).read(HOSTS)


def test_a_host_known_only_by_addresses_is_found_by_its_nodename_and_serial(readings):
    one = readings.by_host["kolla"]
    assert (one.load, one.power_w, one.power_scope, one.guests) == (pytest.approx(0.25), 310, WALL, 2)
    assert (one.uuid, one.serial, one.model) == ("u-1", "7XK2", "Dell Inc. R640")
    assert one.guest_cpus == {"server-1": pytest.approx(1.5, rel=0.2)}
    assert max(one.load_age_s, one.power_age_s, one.guests_age_s) < 120


def test_slow_scrapes_are_found_with_their_true_age(readings):
    one = readings.by_host["slow"]
    assert (one.load, one.power_w, one.guests) == (pytest.approx(0.25), 250, 0)
    assert all(600 <= age_s < 720 for age_s in (one.load_age_s, one.power_age_s, one.guests_age_s))


def test_the_time_before_a_boot_is_not_load(readings):
    assert readings.by_host["rebooted"].load == pytest.approx(0.25)


@pytest.mark.parametrize("host", ["tinkoff", "broken", "silent", "twice", "absent"])
def test_guests_are_unknown_unless_the_last_scrape_counted_them_all(readings, host):
    assert readings.by_host[host].guests is None


def test_tinkoffs_exporter_still_gives_cpu_use(readings):
    assert readings.by_host["tinkoff"].guest_cpus == {"server-2": pytest.approx(0.5, rel=0.2)}


def test_rapl_is_not_taken_for_the_wall(readings):
    found = [(readings.by_host[host].power_w, readings.by_host[host].power_scope) for host in ("rapl", "old")]
    assert found == [(90, CPU_DRAM), (60, CPU)]


def test_what_does_not_match_is_listed_and_not_used(readings):
    assert readings.by_host["twice"] == HostReading()
    assert readings.unmatched == [
        "firmware: twice has 2 series that differ",
        "guests: twice has 2 series that differ",
        "power from ipmi_exporter: {instance='10.9.0.3'} is none of Nova's hosts",
    ]


def test_a_file_names_a_bmc_and_a_preset_picks_the_exporter(url, tmp_path):
    (names := tmp_path / "names.csv").write_text("name,host\n10.9.0.3,absent\n")
    found = source(url=url, names_file=str(names), preset="ipmi").read(HOSTS).by_host
    assert {host: one.power_w for host, one in found.items() if one.power_w} == {"absent": 200}


def test_an_own_query_has_the_age_of_its_scrape(url):
    query = "2 * max by (server) (last_over_time(redfish_chassis_power_average_consumed_watts[1h])) # two"
    one = source(url=url, power_query=query).read(HOSTS).by_host["slow"]
    assert one.power_w == 500
    assert one.power_age_s >= 600


def test_a_bad_query_is_explained(url):
    with pytest.raises(GreenError, match=r"refuses a query.*parse error"):
        source(url=url, load_query="busy +").read(HOSTS)


def test_a_server_that_never_answers_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(GreenError, match="no answer within"):
        source(url=f"http://127.0.0.1:{mute.getsockname()[1]}", timeout_s=0.1).read(HOSTS)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"url": "http://me:secret@127.0.0.1"}, "with no login"),
        ({"username": "me"}, "username goes with password_file"),
        ({"token_file": "/nonexistent"}, "token_file cannot be read"),
        ({"ca_file": "/nonexistent"}, "ca_file cannot be read"),
        ({"guests_query": "vector(0)"}, "guests_query must read a metric"),
    ],
)
def test_bad_options_are_refused(values, cause):
    with pytest.raises(GreenError, match=rf"\[green_prometheus\] .*{cause}"):
        source(**{"url": "https://127.0.0.1"} | values)


def test_without_a_url_there_is_no_source():
    assert source() is None
