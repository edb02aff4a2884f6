"""Finding a server's watts and inlet temperature in what each vendor's Redfish shows of its chassis."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from nova_green.drivers.meters.ipmi import SERVER
from nova_green.drivers.parts import names_a_part
from nova_green.drivers.power import common
from nova_green.drivers.power.redfish_http import as_path, dig, last_part, link
from nova_green.drivers.power.redfish_pages import Document, Follow, Pages

OEM_WATTS = (
    ("ts_fujitsu", "ChassisPowerConsumption", "CurrentPowerConsumptionW"),  # idrac_exporter issue 121
    ("Public", "TotalPower"),  # Inspur: idrac_exporter issue 173
)
WHOLE_CONTEXTS = (None, "Chassis", "Intake", "SystemBoard")
# A DGX H100 calls every power sensor a voltage regulator. With these, only a clear name shows a total.
SUPPLY_CONTEXTS = ("PowerSupply", "PowerSubsystem", "ACInput", "DCBus", "VoltageRegulator")
WHOLE_WORD = re.compile("sys|total|server|chassis|node|platform", re.IGNORECASE)
# Of names without separators. OpenBMC begins an id with the type, as in power_total_power.
TOTAL = re.compile(
    r"(power|pwr)?((system(board)?|sys|total|server|chassis|node|platform)\d?)+(hsc)?(ac)?(input)?"
    r"(power|pwr)?(in|input|consumption|consumed|usage|draw|watts)?0?"
)
SUPPLY_INPUT = re.compile(r"(power)?(psu?|powersupply)(slot)?\d+(pin|(power|pwr)?(ac)?in(put)?(power|pwr)?)")
NOT_NOW = re.compile("limit|cap|budget|alloc|rated|headroom|peak|max|min(?!put)|avg|average|avail")
LIKELY_ID = re.compile("pow|pwr|inlet|intake|ambient", re.IGNORECASE)
MAX_AVERAGE_MIN = 1  # a longer average still shows a sleeping host as awake
# Limits for sensors that only their context calls an intake. 45 C is the top of ASHRAE's class A4.
MAX_UNNAMED_INLET_C, MAX_INLET_SPREAD_C = 45, 8


def find_watts(follow: Follow, pages: Pages | None = None, has_own_supplies: bool = True) -> float | None:
    """`pages` is needed for the sources that are collections."""
    return next(filter(None, map(common.watts, _watts_by_trust(follow, pages, has_own_supplies))), None)


def _watts_by_trust(follow: Follow, pages: Pages | None, has_own_supplies: bool) -> Iterator[object]:
    power = follow("Power")
    control = _server_control(_enabled(dig(power, "PowerControl")))
    yield dig(control, "PowerConsumedWatts")
    excerpt = dig(follow("EnvironmentMetrics"), "PowerWatts")
    if not names_a_part(_source_of(excerpt), dig(excerpt, "PhysicalContext")):
        yield dig(excerpt, "Reading")
    for keys in OEM_WATTS:
        yield dig(power, "Oem", *keys)
    if has_own_supplies:
        yield _old_supplies_w(power)
        if pages:
            yield _supplies_w(pages, follow("PowerSubsystem", "PowerSupplies"))
    if pages:
        inputs_w: list[object] = []
        for sensor in _sensors(follow, pages):
            if sensor is None:
                inputs_w.append(None)
            elif _is_enabled(sensor) and _is_total(sensor):
                yield sensor.get("Reading")
            elif _is_enabled(sensor) and _is_supply_input(sensor):
                inputs_w.append(sensor.get("Reading"))
        if has_own_supplies:
            yield _sum_w(inputs_w)
    if common.watts(interval_min := dig(control, "PowerMetrics", "IntervalInMin")):
        if interval_min <= MAX_AVERAGE_MIN:
            yield dig(control, "PowerMetrics", "AverageConsumedWatts")
        elif pages:
            pages.note(f"its average over {interval_min:g} minutes is too slow to use")


def _server_control(controls: list[Document]) -> Document | None:
    """Lenovo lists its CPUs and memory beside the server. They must not be added, or stand in for it."""
    for index, control in enumerate(controls):
        name, context = str(control.get("Name")), control.get("PhysicalContext")
        is_named_whole = context == "Chassis" or bool(WHOLE_WORD.search(name))
        is_whole = context in WHOLE_CONTEXTS and (is_named_whole or index == 0)
        is_all_supplies = context == "PowerSupply" and (is_named_whole or len(controls) == 1)
        if (is_whole or is_all_supplies) and not names_a_part(name):
            return control
    return None


def _old_supplies_w(power: Any) -> float | None:
    # An iDRAC 7 gives a supply's rated input, which is above its capacity (telegraf issue 9575).
    supplies: list[tuple[Any, Any]] = [
        (s.get("PowerInputWatts"), common.watts(s.get("PowerCapacityWatts")))
        for s in _enabled(dig(power, "PowerSupplies"))
    ]
    supplies = [supply for supply in supplies if supply != (None, None)]  # Supermicro's empty bays
    return _sum_w(w if _is_number(w) and w < (rated_w or 0) else None for w, rated_w in supplies)


def _supplies_w(pages: Pages, collection: Any) -> float | None:
    return _sum_w(
        dig(pages.get(link(supply, "Metrics")), "InputPowerWatts", "Reading")
        for supply in pages.members(collection)
        if supply is None or _is_enabled(supply)
    )


def _sum_w(inputs_w: Iterable[Any]) -> float | None:
    """One of two supplies missing a reading must not look like half the power."""
    total_w = 0.0
    for input_w in inputs_w:
        if not (_is_number(input_w) and (input_w == 0 or common.watts(input_w))):
            return None
        total_w += input_w
    return total_w


def _sensors(follow: Follow, pages: Pages) -> Iterator[Document | None]:
    def is_useful(sensor: Document) -> bool:
        temperature = _temperature(sensor, "Reading")
        is_intake = _measures(sensor, "Temperature") and (temperature.is_named or temperature.says_intake)
        return is_intake or _is_total(sensor) or _is_supply_input(sensor)

    return pages.members(follow("Sensors"), is_useful, lambda path: not LIKELY_ID.search(last_part(path)))


def _measures(sensor: Document, kind: str) -> bool:
    units = ("W", "Watts") if kind == "Power" else ("Cel", "C")
    given = sensor.get("ReadingType"), sensor.get("ReadingUnits") or None
    return given != (None, None) and given[0] in (kind, None) and given[1] in (*units, None)


def _plain_names(sensor: Document) -> list[str]:
    names = (sensor.get(key) for key in ("Name", "Id"))
    return [re.sub(r"[\W_]", "", name[:100].lower()) for name in names if isinstance(name, str)]


def _is_total(sensor: Document) -> bool:
    names, context = _plain_names(sensor), sensor.get("PhysicalContext")
    is_part = (
        names_a_part(sensor.get("Name"), sensor.get("Id")) or sensor.get("PhysicalSubContext") == "Output"
    )
    if is_part or not _measures(sensor, "Power") or any(map(NOT_NOW.search, names)):
        return False
    if any(map(TOTAL.fullmatch, names)):
        return context in WHOLE_CONTEXTS + SUPPLY_CONTEXTS
    return context == "Chassis" or (context in WHOLE_CONTEXTS and any(map(SERVER.fullmatch, names)))


def _is_supply_input(sensor: Document) -> bool:
    says_so = (sensor.get("PhysicalContext"), sensor.get("PhysicalSubContext")) == ("PowerSupply", "Input")
    return _measures(sensor, "Power") and (says_so or any(map(SUPPLY_INPUT.fullmatch, _plain_names(sensor))))


class _Temperature(NamedTuple):
    reading: object
    is_named: bool  # as the server's inlet
    says_intake: bool
    is_part: bool


def _temperature(sensor: Document, key: str) -> _Temperature:
    names = [name for one in ("Name", "Id", "DeviceName") if isinstance(name := sensor.get(one), str)]
    names.append(_source_of(sensor))
    context = sensor.get("PhysicalContext")
    is_part = names_a_part(*names, context)
    is_named = not is_part and any(map(common.is_inlet, names))
    return _Temperature(
        sensor.get(key) if _is_enabled(sensor) else None, is_named, context == "Intake", is_part
    )


def find_inlet_c(follow: Follow, pages: Pages | None = None) -> float | None:
    return next(filter(None, map(common.celsius, _inlets_by_trust(follow, pages))), None)


def _inlets_by_trust(follow: Follow, pages: Pages | None) -> Iterator[object]:
    yield _inlet_among(_entries(dig(follow("Thermal"), "Temperatures")), "ReadingCelsius")
    metrics = follow("ThermalSubsystem", "ThermalMetrics")
    for name in ("Intake", "Ambient"):
        if not names_a_part(_source_of(excerpt := dig(metrics, "TemperatureSummaryCelsius", name))):
            yield dig(excerpt, "Reading")
    yield _inlet_among(_entries(dig(metrics, "TemperatureReadingsCelsius")), "Reading")
    environment = follow("EnvironmentMetrics")
    yield dig(environment, "AmbientTemperatureCelsius", "Reading")
    # This one may be a CPU's.
    yield _inlet_among(_entries([dig(environment, "TemperatureCelsius")]), "Reading")
    if pages:
        sensors = list(_sensors(follow, pages))
        temperatures = [sensor for sensor in sensors if sensor and _measures(sensor, "Temperature")]
        yield _inlet_among(temperatures, "Reading", is_whole=None not in sensors)


def _inlet_among(sensors: list[Document], key: str, is_whole: bool = True) -> float | None:
    temperatures = [_temperature(sensor, key) for sensor in sensors]
    # The name comes first: Dell and Supermicro give their inlet the context SystemBoard.
    if named := [one.reading for one in temperatures if one.is_named]:
        return common.warmest(named)
    # A DGX H100 gives every sensor the context Intake.
    intakes = [one for one in temperatures if one.says_intake]
    readings: list[Any] = [one.reading for one in intakes if _is_number(one.reading) and one.reading]
    if not (is_whole and readings) or any(one.is_part for one in intakes):
        return None
    is_air = max(readings) <= min(MAX_UNNAMED_INLET_C, min(readings) + MAX_INLET_SPREAD_C)
    return common.warmest(readings) if is_air else None


def _source_of(excerpt: Any) -> str:
    """The id of the sensor that it was copied from."""
    return last_part(as_path(dig(excerpt, "DataSourceUri")) or "")


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _entries(entries: Any) -> list[Document]:
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _is_enabled(entry: Document) -> bool:
    # An iDRAC gives no Status for its power control.
    return dig(entry, "Status", "State") not in ("Absent", "Disabled", "UnavailableOffline")


def _enabled(entries: Any) -> list[Document]:
    return list(filter(_is_enabled, _entries(entries)))
