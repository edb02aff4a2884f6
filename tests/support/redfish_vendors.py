"""What a chassis links to, written to show each vendor's quirks. The figures are made up.

In each list of temperatures, the last is that of the air from the room.
"""

ENABLED = {"Status": {"State": "Enabled"}}


def control(power_w, **fields):
    return {"PowerConsumedWatts": power_w, **fields}


def supply(capacity_w, **fields):
    return {"PowerCapacityWatts": capacity_w, **ENABLED, **fields}


def thermal(*sensors):
    keys = "Name", "PhysicalContext", "ReadingCelsius"
    return {"Temperatures": [dict(zip(keys, sensor, strict=True)) | ENABLED for sensor in sensors]}


def dell_thermal(inlet_c):
    """The inlet has the same context as the exhaust, so only its name tells them apart."""
    return thermal(
        ("System Board Exhaust Temp", "SystemBoard", 38), ("System Board Inlet Temp", "SystemBoard", inlet_c)
    )


VENDORS = {
    # Its power control has no Status, and its supplies give fractions of a watt.
    "dell": {
        "Power": {
            "PowerControl": [control(410)],
            "PowerSupplies": [
                supply(1100, PowerInputWatts=w, LastPowerOutputWatts=185) for w in (201, 206.5)
            ],
        },
        "Thermal": dell_thermal(22),
    },
    # Newer firmware gives a second figure, which differs a little.
    "dell_with_environment_metrics": {
        "Power": {
            "PowerControl": [control(300)],
            "PowerSupplies": [supply(800, PowerInputWatts=w) for w in (150.25, 148.75)],
        },
        "EnvironmentMetrics": {"PowerWatts": {"Reading": 303.0}},
        "Thermal": dell_thermal(18),
    },
    # A supply's input is its rating, and not a reading.
    "dell_idrac7": {
        "Power": {"PowerControl": [control(154)], "PowerSupplies": [supply(495, PowerInputWatts=594)] * 2},
        "Thermal": dell_thermal(23),
    },
    # Its supplies give only their output, and several parts have an inlet of their own.
    "hpe": {
        "Power": {
            "PowerControl": [control(365, PowerMetrics={"AverageConsumedWatts": 340, "IntervalInMin": 20})],
            "PowerSupplies": [supply(800, LastPowerOutputWatts=w) for w in (190, 175)],
        },
        "Thermal": thermal(
            ("12-Board Inlet", "SystemBoard", 32),
            ("40-P/S 1 Inlet", "PowerSupply", 29),
            ("01-Inlet Ambient", "Intake", 21),
        ),
    },
    # Its CPUs and memory are listed after the server, and each supply gives the output of all of them.
    "lenovo": {
        "Power": {
            "PowerControl": [
                control(520, PhysicalContext="Chassis", **ENABLED),
                control(210, PhysicalContext="CPUSubsystem", **ENABLED),
                control(30, PhysicalContext="MemorySubsystem", **ENABLED),
            ],
            "PowerSupplies": [supply(1100, PowerInputWatts=w, LastPowerOutputWatts=470) for w in (270, 244)],
        },
        "EnvironmentMetrics": {"PowerWatts": {"Reading": 510}},
        "Thermal": thermal(("Exhaust Temp", "Back", 33), ("Ambient Temp", "Intake", 17)),
    },
    # An empty bay is listed as an enabled supply with no figures, and the GPUs have a warmer inlet.
    "supermicro": {
        "Power": {
            "PowerControl": [control(1500, **ENABLED)],
            "PowerSupplies": [
                supply(2000, PowerInputWatts=750),
                supply(None, PowerInputWatts=None),
                supply(2000, PowerInputWatts=756),
            ],
        },
        "Thermal": thermal(("GPU Inlet Temp", "GPU", 37), ("Inlet Temp", "SystemBoard", 24)),
    },
    # As in the standard's example, EnvironmentMetrics has other watts and a CPU's temperature.
    "dmtf": {
        "Power": {
            "PowerControl": [control(280, **ENABLED)],
            "PowerSupplies": [supply(600, LastPowerOutputWatts=260)],
        },
        "EnvironmentMetrics": {"PowerWatts": {"Reading": 315}, "TemperatureCelsius": {"Reading": 48}},
        "Thermal": thermal(("CPU1 Temp", "CPU", 48), ("Chassis Intake Temp", "Intake", 26)),
    },
}
