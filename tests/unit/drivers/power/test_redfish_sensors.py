"""Where Redfish may keep a server's watts and inlet, and what must never be taken for them."""

import pytest

from nova_green.drivers.power import redfish_pages
from tests.support.redfish_server import CHASSIS, ROOT, SYSTEM, ref

OTHER = f"{ROOT}/Systems/2"


def chassis(kind=None, power_w=None, systems=(SYSTEM,), contains=(), inside=None):
    links = {"ComputerSystems": list(map(ref, systems)), "Contains": [ref(f"/c/{one}") for one in contains]}
    return {"ChassisType": kind, "Links": links | {"ContainedBy": inside and ref(f"/c/{inside}")}}, power_w


def publish(server, linked, found):
    server.system["Links"] = {"Chassis": [ref(f"/c/{name}") for name in linked]}
    server.pages[f"{ROOT}/Chassis"] = {"Members": [ref(f"/c/{name}") for name in found]}
    for name, (document, power_w) in found.items():
        server.pages[f"/c/{name}"] = document | {"EnvironmentMetrics": ref(f"/e/{name}")}
        server.pages[f"/e/{name}"] = {"PowerWatts": {"Reading": power_w}}


@pytest.mark.parametrize(
    ("linked", "found", "power_w"),
    [
        ("a", {"a": chassis("Component"), "b": chassis("Module", 80), "c": chassis("Shelf", 900)}, 900),
        ("a", {"a": chassis(), "b": chassis(None, 900)}, 900),
        ("ab", {"a": chassis("Enclosure", 2100), "b": chassis("Blade", 250)}, 250),
        ("ab", {"a": chassis("Enclosure", 2100, systems=()), "b": chassis("Sled")}, None),
        ("a", {"a": chassis(None, 2100, contains="b"), "b": chassis(None, 250)}, 250),
        ("a", {"a": chassis("RackMount", 2100), "b": chassis("Sled", systems=(), inside="a")}, None),
        ("a", {"a": chassis("RackMount", 2100, contains="b"), "b": chassis(systems=[OTHER])}, None),
        ("a", {"a": chassis("Enclosure", 2100, contains="z")}, None),
        ("a", {"a": chassis("Enclosure", 400)}, 400),
        ("a", {"a": chassis("Rack", 9000, contains="z")}, None),
        ("a", {"a": chassis("Rack", 9000, systems=())}, None),
        ("a", {"a": chassis("Rack", 400)}, 400),
        ("a", {"a": chassis("RackMount", contains="b"), "b": chassis(None, 35)}, None),
        ("a", {"a": chassis("RackMount", 400, contains="b"), "b": chassis("Enclosure", 35)}, 400),
        ("a", {"a": chassis("RackMount"), "GPU_0": chassis("RackMount", 80)}, None),
        ("ab", {"a": chassis("StorageEnclosure", 35), "b": chassis("Zone", 800)}, None),
        ("", {"a": chassis("Blade", 300, systems=[OTHER]), "b": chassis("Blade", 250)}, 250),
    ],
)
def test_only_the_servers_own_chassis_gives_its_watts(server, bmc, linked, found, power_w):
    publish(server, linked, found)
    assert [bmc.read_sensors().power_w for _ in range(2)] == [power_w] * 2


def test_a_chassis_that_another_system_names_too_is_shared(server, connect):
    publish(server, "a", {"a": chassis(None, 2100, systems=())})
    server.pages[f"{ROOT}/Systems"]["Members"].append(ref(OTHER))
    server.pages[OTHER] = {"Links": {"Chassis": [ref("/c/a")]}}
    assert "several servers" in connect("redfish", server.url, system_id="1").read_sensors().problem


def sensor(name, reading, context=None, kind="Power", **fields):
    return {"Name": name, "Reading": reading, "PhysicalContext": context, "ReadingType": kind, **fields}


def degrees(name, reading, context=None, **fields):
    return sensor(name, reading, context, "Temperature", **fields)


def show_sensors(server, sensors):
    server.show(Sensors={"Members": [ref(f"/s/{n}") for n in range(len(sensors))]})
    server.pages |= {f"/s/{n}": one for n, one in enumerate(sensors) if one}


INPUTS = [sensor(f"PSU{n} Input Power", 150, "PowerSupply") for n in (1, 2)]


@pytest.mark.parametrize(
    ("sensors", "power_w"),
    [
        ([sensor("CPU Power", 90), sensor("System Board Pwr Consumption", 600, "SystemBoard")], 600),
        (
            [sensor("PWR_MB_HSC", 200, "VoltageRegulator"), sensor("PWR_SYSTEM", 1950, "VoltageRegulator")],
            1950,
        ),
        ([sensor("Power reading", 374, "Chassis")], 374),
        ([sensor("total power", 232, Id="power_total_power")], 232),
        ([*INPUTS, sensor("PSU1 Output Power", 140, "PowerSupply")], 300),
        ([sensor("Feed", 80, "PowerSupply", PhysicalSubContext="Input")] * 2, 160),
        ([*INPUTS, None], None),
        ([INPUTS[0], sensor("PSU2 Input Power", None)], None),
        ([sensor("Total Power", 800, "GPU"), sensor("Total GPU Power", 800, "Chassis")], None),
        ([sensor("Power", 90, "VoltageRegulator"), sensor("Power Limit", 500, "Chassis")], None),
        ([sensor("Total Power", 2, ReadingUnits="kW"), sensor("Total", 9, "Chassis", "EnergykWh")], None),
        ([sensor("Total Power", 300, Status={"State": "Absent"})], None),
    ],
)
def test_watts_under_sensors(server, bmc, sensors, power_w):
    show_sensors(server, sensors)
    assert bmc.read_sensors().power_w == power_w


@pytest.mark.parametrize(
    ("sensors", "inlet_c"),
    [
        ([degrees("TEMP_GB1_INLET1", 31, "Intake"), degrees("TEMP_AMBIENT", 22, "Intake")], 22),
        ([degrees("Front Panel", 21, "Intake"), degrees("CPU1", 60, "CPU")], 21),
        ([degrees("Ambient", None, "Intake"), degrees("Board 3", 39, "Intake")], None),
        ([degrees("Retimer 3", 40, "Intake"), degrees("Board 3", 39, "Intake")], None),
        ([degrees("Temp 1", 25, "Intake"), degrees("Temp 2", 41, "Intake")], None),
        ([degrees("Temp 1", 57, "Intake")], None),
        ([degrees("Inlet Temp", 33, "PowerSupply"), degrees("Inlet Temp", 30, "LiquidInlet")], None),
        ([sensor("Inlet", 40, "Intake", "Humidity")], None),
    ],
)
def test_inlets_in_each_kind_of_list(server, connect, sensors, inlet_c):
    show_sensors(server, sensors)
    assert connect("redfish", server.url).read_sensors().inlet_c == inlet_c
    sensors = [one for one in sensors if one["ReadingType"] == "Temperature"]
    server.show(Thermal={"Temperatures": [one | {"ReadingCelsius": one["Reading"]} for one in sensors]})
    assert connect("redfish", server.url).read_sensors().inlet_c == inlet_c
    server.show(ThermalSubsystem={"ThermalMetrics": ref("/metrics")})
    server.pages["/metrics"] = {"TemperatureReadingsCelsius": sensors}
    assert connect("redfish", server.url).read_sensors().inlet_c == inlet_c


def excerpt(reading, source):
    return {"Reading": reading, "DataSourceUri": f"{CHASSIS}/Sensors/{source}"}


def averaged(minutes):
    return {"PowerControl": [{"PowerMetrics": {"AverageConsumedWatts": 340, "IntervalInMin": minutes}}]}


CONTROLS = [{"Name": name, "PowerConsumedWatts": w} for name, w in [("CPU Power", 99), ("Server Power", 708)]]


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({"EnvironmentMetrics": {"PowerWatts": excerpt(85, "GPU_0_Power")}}, (None, None)),
        ({"EnvironmentMetrics": {"TemperatureCelsius": excerpt(39, "CPU1Temp")}}, (None, None)),
        ({"EnvironmentMetrics": {"TemperatureCelsius": excerpt(21, "InletTemp")}}, (None, 21)),
        ({"EnvironmentMetrics": {"AmbientTemperatureCelsius": {"Reading": 22}}}, (None, 22)),
        ({"Power": {"PowerControl": CONTROLS}}, (708, None)),
        ({"Power": averaged(1)}, (340, None)),
        ({"Power": averaged(20)}, (None, None)),
    ],
)
def test_other_sources(server, bmc, resources, expected):
    server.show(**resources)
    assert bmc.read_sensors()[:2] == expected


def test_supplies_count_only_if_all_answer_and_are_the_servers_own(server, bmc):
    server.show(PowerSubsystem={"PowerSupplies": ref("/ps")})
    server.pages |= {"/ps": {"Members": [ref(f"/ps/{n}") for n in range(3)]}}
    server.pages |= {f"/ps/{n}": {"Metrics": ref(f"/m/{n}")} for n in (0, 1)}
    server.pages |= {"/ps/2": {"Status": {"State": "Absent"}}, "/m/0": {"InputPowerWatts": {"Reading": 303}}}
    assert bmc.read_sensors().power_w is None
    server.pages["/m/1"] = {"InputPowerWatts": {"Reading": 308}}
    assert bmc.read_sensors().power_w == 611
    server.pages[CHASSIS]["ChassisType"] = "Blade"
    assert bmc.read_sensors().power_w is None


def test_many_sensors_are_searched_over_several_readings_and_then_left_alone(server, bmc, monkeypatch):
    monkeypatch.setattr(redfish_pages, "MAX_REQUESTS", 15)
    show_sensors(server, [sensor("Fan", 9)] * 20 + [sensor("Total Power", 500), degrees("Inlet", 20)])
    assert "more than one reading may fetch" in bmc.read_sensors().problem
    assert bmc.read_sensors() == (500, 20, "")
    server.requests.clear()
    assert bmc.read_sensors() == (500, 20, "")
    assert [path for _, path in server.requests] == [SYSTEM, f"{CHASSIS}/Sensors", "/s/20", "/s/21"]


def test_pages_of_sensors_are_followed_but_not_in_a_circle(server, bmc):
    show_sensors(server, [sensor("Total Power", 500)])
    second = f"{CHASSIS}/Sensors?$skip=1"
    server.pages[second] = {"Members": [ref("/s/0")], "Members@odata.nextLink": second}
    server.pages[f"{CHASSIS}/Sensors"] = {"Members": [], "Members@odata.nextLink": second}
    assert bmc.read_sensors().power_w == 500
    assert server.requests.count(("GET", second)) == 1


def test_a_resource_that_is_refused_costs_no_login(server, bmc):
    server.show(Power={}, EnvironmentMetrics={"PowerWatts": {"Reading": 140}})
    server.faults[f"{CHASSIS}/Power"] = 403
    assert ([bmc.read_sensors().power_w for _ in range(3)], server.logins) == ([140] * 3, 1)
