"""Opens each kind of stored file as the product does, and returns everything that was read."""

import contextlib
import functools
import os
import sqlite3
import tempfile
from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

import numpy as np

from nova_green.compute.reporting import load_curve
from nova_green.controller.metrics import Collector
from nova_green.controller.site.config import load_sites
from nova_green.controller.site.policy import SitePolicy
from nova_green.core.sleep.planner import Planner
from nova_green.core.sleep.settings import ActivationSettings
from nova_green.curves.window import SAMPLE
from nova_green.db import curves, decisions, jobs, moves, pools, sites, usage
from nova_green.db.actions import action_page
from nova_green.db.database import Database
from nova_green.db.host_reports import READINGS, REPORTS, VIEWS
from nova_green.db.hosts import load_records
from nova_green.db.settings import load_setting
from nova_green.drivers.power.inventory import load_inventory
from nova_green.policy.file import load_policy
from nova_green.thermal.file import read_room_file
from nova_green.workflows.yaml_format import read_request
from nova_green_sim.cloud.scenario import find_scenario
from nova_green_sim.multisite.scenario import find_multisite_scenario
from nova_green_sim.pools.scenario import find_pools_scenario
from nova_green_sim.queue.scenario import find_queue_scenario
from nova_green_sim.site.scenario import find_site_scenario

NOW_S = 1_000_001_000.0  # shortly after the database was last written
SETTINGS = ("leader", "maintenance", "status", "removal", "planner", "plan", "job_desk")
POLICIES = ("placement-1", "placement-2", "site", "queue", "routing")
SCENARIOS = {
    "mixed-fleet": find_scenario,
    "production": find_scenario,
    "parasol": find_site_scenario,
    "queue": find_queue_scenario,
    "multisite": find_multisite_scenario,
    "pools": find_pools_scenario,
}


@contextlib.contextmanager
def upgraded_database(folder):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "green.sqlite")
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.executescript((folder / "database.sql").read_text())
        with contextlib.closing(Database(f"sqlite:///{path}")) as database:
            database.upgrade()
            yield database


def read_database(folder):
    with upgraded_database(folder) as database:
        curve = curves.load_curve(database, "cn1")
        # It was added before the upgrade, so it must not count a second time.
        usage.add_usage(database, "cn1", "batch-1", [usage.Usage(11574, "s1", "p1", 9.0, 9.0, 9.0)], False)
        return {
            "curve": curve,
            "pending_samples": _samples(curve.pending),
            "window": _samples(curves.load_window(database, "cn1")),
            "reports": REPORTS.load(database),
            "readings": READINGS.load(database),
            "views": VIEWS.load(database),
            "hosts": load_records(database),
            "actions": action_page(database, None, None, 100),
            "moves": moves.load_moves(database),
            "submission": jobs.load_submission(database, "w1"),
            "jobs": jobs.job_page(database, 0, 100),
            "pools": pools.load_pools(database),
            "members": pools.load_members(database),
            "learned": _learned_by_pool(database),
            "decisions": decisions.decision_page(database, 100),
            "workers": decisions.live_workers(database, NOW_S),
            "usage": {
                by: usage.usage_page(database, by, (11574, 11574), None, 100) for by in ("server", "host")
            },
            "settings": {name: load_setting(database, name) for name in SETTINGS},
            "restored_planner": Planner(ActivationSettings(), load_setting(database, "planner")).to_saved(),
            "site_statuses": sites.load_statuses(database),
            "restored_site_memory": _restored_site_memory(folder, database),
            "ac_started_s": sites.ac_started_s(database, "east"),
            "metrics": _metrics_of_settings(database),
        }


def _samples(packed):
    samples = np.frombuffer(packed, SAMPLE)
    return {name: samples[name] for name in SAMPLE.names}


def _learned_by_pool(database):
    pool = pools.load_pools(database, id="web")[0].pool
    valuer = pool.valuer(1)
    valuer.restore(pools.load_learned(database, pool))
    return {name: array.ravel() for name, array in valuer.learned().items()}


def _restored_site_memory(folder, database):
    slots = SitePolicy(read_site(folder)[0], None, None)
    slots.restore(sites.load_memory(database, "east"), NOW_S)
    saved, stored = slots.to_saved(NOW_S), sites.load_memory(database, "east")["memory"]
    return saved | {"memory": saved["memory"][: len(stored)]}  # a later release may add places


def _metrics_of_settings(database):
    """Settings are plain dicts, so only a reader can show that their keys are still understood."""
    wanted = ("last_cycle_timestamp_seconds", "sleep_suspended", "maintenance", "site_state", "site_signal")
    families = {family.name: family for family in Collector(database, 60, lambda: NOW_S).collect()}
    return {
        name: [[one.labels, one.value] for one in families[f"nova_green_{name}"].samples] for name in wanted
    }


def read_policies(folder):
    policies = {name: load_policy(folder / "policies" / f"{name}.onnx") for name in POLICIES}
    return {
        name: {"info": one.info, "digest": one.digest, "cohorts": one.cohorts}
        for name, one in policies.items()
    }


def scores_of(folder, name):
    policy = load_policy(folder / "policies" / f"{name}.onnx")
    features = np.arange(3 * len(policy.info.features), dtype=np.float32) % 7 / 7
    return policy.score(features.reshape(3, -1))


@contextlib.contextmanager
def drivers_keep_their_arguments():
    """Each driver that is built has them as `arguments`, with its secrets read."""

    def keeping(build):
        @functools.wraps(build)
        def build_and_keep(driver, **given):
            build(driver, **given)
            driver.arguments = {key: value() if callable(value) else value for key, value in given.items()}
            driver.class_name = type(driver).__name__

        return build_and_keep

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.dict(os.environ, STORED_PASSWORD="from-the-environment"))
        for kind in ("power", "signals", "cooling"):
            for driver in (entry.load() for entry in entry_points(group=f"nova_green.{kind}")):
                patches.enter_context(mock.patch.object(driver, "__init__", keeping(driver.__init__)))
        yield


@drivers_keep_their_arguments()
def read_inventory(folder):
    return load_inventory(folder / "inventory.toml")


@drivers_keep_their_arguments()
def read_site(folder):
    return load_sites(folder / "site.toml")


def read_scenarios(folder):
    return {base: find(str(folder / "scenarios" / f"{base}.toml")) for base, find in SCENARIOS.items()}


def read_imported_scenario(folder):
    scenario = find_scenario(str(folder / "scenarios/imported/scenario.toml"))
    fleet, trace = scenario.load()
    return {"scenario": scenario, "fleet": fleet, "trace": trace}


READERS = {
    "database": read_database,
    "policies": read_policies,
    "curve": lambda folder: load_curve(folder / "curve.json"),
    "inventory": read_inventory,
    "site": read_site,
    "room": lambda folder: read_room_file(folder / "room.toml"),
    "workflow": lambda folder: read_request(folder / "workflow.yaml", {}, None),
    "scenarios": read_scenarios,
    "imported-scenario": read_imported_scenario,
}
