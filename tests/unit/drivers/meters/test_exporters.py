"""Kepler's and Scaphandre's pages, with the names and labels of their source code, over real HTTP."""

import http.server
import threading
from dataclasses import replace

import pytest

from nova_green.drivers.meters import MeterError, MeterSetup, open_meter

KEPLER = "# TYPE kepler_node_cpu_watts gauge\n" + "".join(
    f'kepler_node_cpu_watts{{node_name="a",path="aggregated-{zone}",zone="{zone}"}} {watts}\n'
    for zone, watts in (("core", 60), ("dram", 1.25e1), ("package", 90))
)
PLATFORM = 'kepler_platform_watts{{source_id="{}",source_type="PowerControl"}} {}\n'
SCAPHANDRE = 'scaph_host_power_microwatts{value_source="powercap_rapl_pkg"} 102500000\n'
DRAM = 'scaph_domain_power_microwatts{domain_name="dram",socket_id="0"} 12500000\n'
PROCESS = 'scaph_process_power_consumption_microwatts{cmdline="sh -c "unescaped"} 9\n'


def control(chassis, power_w, name="System Power Control"):
    labels = f'chassis_id="{chassis}",source_name="{name}",source_type="PowerControl"'
    return f"kepler_platform_watts{{{labels}}} {power_w}\n"


@pytest.fixture
def exporter():
    class Page(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.page.encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        server.setup = MeterSetup(None, exporter_url=f"http://127.0.0.1:{server.server_port}/metrics")
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "page", "scope", "power_w"),
    [
        ("kepler", KEPLER, "cpu+dram", 102.5),
        ("kepler", KEPLER.replace("dram", "uncore"), "cpu", 90),
        ("kepler", KEPLER.replace("core", "psys"), "platform", 60),
        ("kepler", KEPLER + PLATFORM.format("cpu", 200) + PLATFORM.format("server", 708), "wall", 708),
        ("scaphandre", PROCESS + SCAPHANDRE + DRAM, "cpu+dram", 102.5),
        ("kepler", KEPLER + control("1", 250) + control("Enclosure.Internal.0-1", 400), "wall", 250),
        ("kepler", KEPLER + control("1", 99, "CPU Sub-system Power"), "cpu+dram", 102.5),
        ("kepler", KEPLER + control("1", "NaN"), "cpu+dram", 102.5),
        ("kepler", KEPLER + control("1", 120).replace("PowerControl", "PowerSupply"), "cpu+dram", 102.5),
        ("scaphandre", SCAPHANDRE, "cpu", 102.5),
        ("scaphandre", SCAPHANDRE + DRAM.replace("12500000", "0"), "cpu", 102.5),
        ("scaphandre", SCAPHANDRE.replace("pkg", "psys") + DRAM, "platform", 102.5),
    ],
)
def test_the_widest_reading_is_taken_and_named(exporter, name, page, scope, power_w):
    exporter.page = page
    _, meter = open_meter([name], exporter.setup)
    assert (meter.scope, meter.read_w()) == (scope, power_w)


@pytest.mark.parametrize(
    "page",
    [
        "",
        SCAPHANDRE,
        DRAM + SCAPHANDRE[:-4],
        DRAM + SCAPHANDRE.replace("102500000", "NaN"),
        DRAM + SCAPHANDRE.replace('"}', ""),
    ],
)
def test_a_reading_that_is_cut_short_or_covers_less_is_no_reading(exporter, page):
    exporter.page = SCAPHANDRE + DRAM
    _, meter = open_meter(["scaphandre"], exporter.setup)
    exporter.page = page
    with pytest.raises(MeterError):
        meter.read_w()


def test_an_old_keplers_estimates_are_not_taken(exporter):
    exporter.page = 'kepler_node_platform_joules_total{mode="dynamic",source="trained_power_model"} 9\n'
    with pytest.raises(MeterError, match="no reading in kepler_node_cpu_watts"):
        open_meter(["kepler"], exporter.setup)


def test_an_enclosure_never_stands_in_for_its_blade(exporter):
    exporter.page = KEPLER + control("blade", 250) + control("frame", 2100)
    with pytest.raises(MeterError, match=r"set kepler_chassis .* blade, frame"):
        open_meter(["kepler"], exporter.setup)
    with pytest.raises(MeterError, match="kepler_chassis names"):
        open_meter(["kepler"], replace(exporter.setup, kepler_chassis="bald"))
    assert open_meter(["kepler"], replace(exporter.setup, kepler_chassis="blade"))[1].read_w() == 250
    exporter.page = control("blade", 250)
    _, meter = open_meter(["kepler"], exporter.setup)
    exporter.page = control("frame", 2100)
    with pytest.raises(MeterError, match="0 W"):
        meter.read_w()
