"""Site files, logs of a room, and tiny site policies."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nova_green.controller.site.config import load_sites
from nova_green.core.site.features import SITE_FEATURE_COUNT, SITE_FEATURE_VERSION, SITE_FEATURES
from nova_green.core.site.inlet import inlet_after_c
from nova_green.core.site.thermal import AC, SLOT_S, Room, cooling_w
from nova_green.core.units import DAY_S
from nova_green.policy.file import PolicyInfo
from nova_green.thermal.file import RoomFile, write_room_file
from tests.support import cooling_plant as plant

LOG_HEADER = "time,inlet_c,outside_c,it_w,fan_pct,ac,cooling_w"


def load_site(path):
    [site] = load_sites(path)
    return site


def write_site(folder, name="lab", **site):
    return write_sites(folder, {name: site})


def write_sites(folder, sites):
    """Nested dicts become tables. A key that is None is left out."""

    def lines(path, table):
        yield f"[{path}]"
        table = {key: value for key, value in table.items() if value is not None}
        yield from (f"{key} = {json.dumps(v)}" for key, v in table.items() if not isinstance(v, dict))
        for key, value in table.items():
            if isinstance(value, dict):
                yield from lines(f"{path}.{key}", value)

    usual = {"time_zone": "UTC", "policy": "solar-rule"}
    tables = [line for name, site in sites.items() for line in lines(f"sites.{name}", usual | site)]
    path = folder / "site.toml"
    path.write_text("\n".join(["version = 1", *tables, ""]))
    return path


def plant_tables(folder, address, expiry_s=60, watchdog_s=120, error_c=0.2, **cooling):
    """The signals, cooling and room of a calibrated site that acts on a `CoolingPlant`."""
    write_room_file(folder / "room.toml", RoomFile(Room(), error_c, Room._fields[:-1]))
    device = {"driver": "modbus", "address": address}
    sensor = device | {"table": "input", "expiry_s": expiry_s}
    registers = {
        "fan_register": plant.FAN,
        "ac_register": plant.AC_ON,
        "watchdog_register": plant.WATCHDOG,
        "control_register": plant.CONTROL,
    }
    return {
        "signals": {
            "inlet": sensor | {"register": plant.INLET, "scale": 0.1, "unit": "C"},
            "outside": sensor | {"register": plant.OUTSIDE, "scale": 0.1, "unit": "C"},
            "solar": sensor | {"register": plant.SOLAR, "type": "uint16", "unit": "W"},
        },
        "cooling": device | registers | {"mode": "act", "watchdog_s": watchdog_s} | cooling,
        "room": {"file": "room.toml"},
    }


def log_rows(room, days=3, steps_s=(300,), noise_c=0.05, peak_w=4000, use_ac=True, load_varies=True, seed=0):
    """Rows of `LOG_HEADER`, from a room whose own controller picks a setting for each."""
    random = np.random.default_rng(seed)
    rows, time_s, inlet_c, setting, it_w = [], 1.8e9, 25.0, 50.0, 0.6 * peak_w
    while time_s < 1.8e9 + days * DAY_S:
        step_s = float(random.choice(steps_s))
        outside_c = 16 + 8 * np.sin(2 * np.pi * time_s / DAY_S)
        if random.random() < step_s / 600:
            setting = AC if use_ac and random.random() < 0.3 else float(random.integers(15, 101))
            it_w = random.uniform(0.2, 1.0) * peak_w if load_varies else it_w
        seen_c = inlet_c + noise_c * random.standard_normal()
        fan_pct, ac = (0, 1) if setting == AC else (setting, 0)
        rows.append([time_s, seen_c, outside_c, it_w, fan_pct, ac, cooling_w(room, setting)])
        inlet_c = inlet_after_c(room, setting, inlet_c, outside_c, it_w, step_s / SLOT_S)
        time_s += step_s
    return rows


def write_log(path, rows, header=LOG_HEADER):
    cells = ([cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row] for row in rows)
    path.write_text("\n".join([header, *map(",".join, cells), ""]))
    return path


def site_model(actions, fails_below_zero=None):
    """A policy that always proposes `actions`, or gives NaN while the named feature is negative."""
    weights = np.zeros((SITE_FEATURE_COUNT, 4), np.float32)
    if fails_below_zero:
        weights[SITE_FEATURES.index(fails_below_zero)] = 1e-20
    nodes = [
        helper.make_node("MatMul", ["features", "weights"], ["tiny"]),
        helper.make_node("Sqrt", ["tiny"], ["root"]),
        helper.make_node("Add", ["root", "bias"], ["actions"]),
    ]
    graph = helper.make_graph(
        nodes,
        "site",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, SITE_FEATURE_COUNT])],
        [helper.make_tensor_value_info("actions", TensorProto.FLOAT, [None, 4])],
        [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(np.float32(actions), "bias")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    info = PolicyInfo("site", SITE_FEATURE_VERSION, SITE_FEATURES, "test", 0, {})
    onnx.helper.set_model_props(model, info.to_metadata())
    return model.SerializeToString()
