"""Finding a server's watts and inlet temperature in what each vendor's Redfish shows."""

from collections.abc import Callable, Iterator
from typing import Any

from nova_green.drivers.power import common
from nova_green.drivers.power.redfish_session import dig

# Fetches what a chassis links to by these names in turn, or gives None.
Follow = Callable[..., Any]

OEM_WATTS = (
    ("ts_fujitsu", "ChassisPowerConsumption", "CurrentPowerConsumptionW"),  # idrac_exporter issue 121
    ("Public", "TotalPower"),  # Inspur: idrac_exporter issue 173
)


def find_watts(follow: Follow) -> float | None:
    return next(filter(None, map(common.watts, _watts_by_trust(follow))), None)


def _watts_by_trust(follow: Follow) -> Iterator[object]:
    power = follow("Power")
    # Lenovo lists its CPUs and memory after the server. They are not to be added, nor to stand in for it.
    for control in _enabled(dig(power, "PowerControl"))[:1]:
        if control.get("PhysicalContext") in (None, "Chassis", "Intake", "SystemBoard", "PowerSupply"):
            yield control.get("PowerConsumedWatts")
    yield dig(follow("EnvironmentMetrics"), "PowerWatts", "Reading")
    for keys in OEM_WATTS:
        yield dig(power, "Oem", *keys)
    # An iDRAC 7 gives a supply's rated input, which is above its capacity (telegraf issue 9575).
    supplies: list[tuple[Any, Any]] = [
        (s.get("PowerInputWatts"), common.watts(s.get("PowerCapacityWatts")))
        for s in _enabled(dig(power, "PowerSupplies"))
    ]
    supplies = [supply for supply in supplies if supply != (None, None)]  # Supermicro's empty bays
    if all(type(input_w) in (int, float) and 0 <= input_w < (rated_w or 0) for input_w, rated_w in supplies):
        yield sum(input_w for input_w, _ in supplies)


def find_inlet_c(follow: Follow) -> float | None:
    sensors = _enabled(dig(follow("Thermal"), "Temperatures"))
    named = [sensor for sensor in sensors if common.is_inlet(str(sensor.get("Name")))]
    intakes = [sensor for sensor in sensors if sensor.get("PhysicalContext") == "Intake"]
    # The name comes first: Dell and Supermicro give their inlet the context SystemBoard.
    if inlet_c := common.warmest(sensor.get("ReadingCelsius") for sensor in named or intakes):
        return inlet_c
    # EnvironmentMetrics has a temperature too, but it may be a CPU's.
    summary = dig(follow("ThermalSubsystem", "ThermalMetrics"), "TemperatureSummaryCelsius")
    return common.celsius(dig(summary, "Intake", "Reading")) or common.celsius(
        dig(summary, "Ambient", "Reading")
    )


def _enabled(entries: Any) -> list[dict[str, Any]]:
    # An iDRAC gives no Status for its power control.
    return [
        entry
        for entry in (entries if isinstance(entries, list) else ())
        if isinstance(entry, dict)
        and dig(entry, "Status", "State") not in ("Absent", "Disabled", "UnavailableOffline")
    ]
