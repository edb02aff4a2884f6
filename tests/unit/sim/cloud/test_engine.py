import itertools
import json
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from nova_green.core.placement.cheapest import cheapest
from nova_green.core.placement.features import cost_features, forecast_features
from nova_green.core.placement.lifetimes import BY_AGE, NOBODY, OLDEST, Forecast, stays_s
from nova_green.core.placement.rules import RULES, Hosts, Request
from nova_green.core.power import power_w
from nova_green.server_models import SERVER_MODELS, ServerModel
from nova_green_sim import jit
from nova_green_sim.cloud import engine, placing
from nova_green_sim.cloud.engine import NOWHERE, RULE_NAMES, world_of
from nova_green_sim.cloud.lower_bound import floor_kwh
from nova_green_sim.cloud.run import advance, find_policy, simulate
from nova_green_sim.cloud.workload import Workload, generate
from nova_green_sim.inputs.fleet import fleet_of, read_fleet
from nova_green_sim.inputs.trace import peak, trace_of
from nova_green_sim.inputs.trace_formats import read_trace
from tests.support.data import public_file

# 100 W idle, and 10 W more for each vCPU.
LINEAR = ServerModel("linear", 10, 20, 5, tuple(range(100, 201, 10)))


def vms(*rows):
    return trace_of(*np.array(rows, dtype=float).T.copy())


@pytest.fixture(scope="module")
def crowded():
    fleet = fleet_of(SERVER_MODELS, 2)
    trace = generate(Workload(days=1, peak_share=2, flavor_decay=0.8), fleet, np.random.default_rng(0))
    return world_of(fleet, trace)


@pytest.mark.parametrize(
    ("sleep", "empty_j"), [(True, 2 * 600 * 100 + (1400 + 2400) * 5), (False, 5000 * 100)]
)
def test_energy_of_a_worked_example(sleep, empty_j):
    world = world_of(fleet_of([LINEAR], 2), vms((50, 1000, 3, 1), (3050, 5, 1, 1)), sleep)
    assert simulate(world, "efficient").energy_kwh * 3.6e6 == pytest.approx(1000 * 130 + empty_j)


def test_departures_come_first_and_what_does_not_fit_is_refused():
    trace = vms((10, 5, 10, 1), (0, 10, 10, 1), (12, 9, 1, 1), (20, 0, 1, 20), (20, 9, 1, 1), (21, 9, 1, 20))
    outcome = simulate(world_of(fleet_of([LINEAR], 1), trace), "pack")
    assert outcome.host_of.tolist() == [0, 0, NOWHERE, 0, NOWHERE, 0]


def forecast_by_age(trace, host_of, candidates, vm):
    rows, ages_s = np.full((len(candidates), OLDEST), NOBODY), np.zeros((len(candidates), OLDEST))
    for slot, host in enumerate(candidates):
        oldest_s = np.sort(trace.arrival_s[host_of == host])[:OLDEST]
        rows[slot, : len(oldest_s)], ages_s[slot, : len(oldest_s)] = 0, trace.arrival_s[vm] - oldest_s
    stay_s = stays_s(BY_AGE.remaining_s, rows.ravel(), ages_s.ravel())
    return Forecast(stay_s, BY_AGE.remaining_s[0, 0], np.nan, stay_s)


@pytest.mark.parametrize("name", [*RULES, "cheapest", "learned"])
def test_compiled_choices_are_those_of_the_interpreted_core(crowded, name):
    fleet, trace, policy = crowded.fleet, crowded.trace, find_policy(name)
    host_of = np.full(len(trace.vcpus), NOWHERE)
    for vm in crowded.arrivals:
        living = (host_of != NOWHERE) & (trace.end_s > trace.arrival_s[vm])
        used, used_gb = (
            np.bincount(host_of[living], x[living], 10) * 1.0 for x in (trace.vcpus, trace.ram_gb)
        )
        fit = (used + trace.vcpus[vm] <= fleet.vcpus) & (used_gb + trace.ram_gb[vm] <= fleet.ram_gb)
        if fit.any():
            columns = (fleet.cpus, used, fleet.vcpus, used, fleet.ram_gb, used_gb, fleet.curves_w)
            choice = Hosts._make(c[fit] for c in columns), Request(*(x[vm] for x in trace[2:5]))
            forecast = forecast_by_age(trace, np.where(living, host_of, NOWHERE), np.flatnonzero(fit), vm)
            if name == "learned":
                scores = policy.score(cost_features(*choice, forecast))
            else:
                scores = cheapest(*choice, forecast) if name == "cheapest" else RULES[name](*choice)
            host_of[vm] = np.flatnonzero(fit)[scores.argmax()]
    outcome = simulate(crowded, policy)
    assert outcome.refused > 0
    assert outcome.host_of.tolist() == host_of.tolist()
    assert set(RULE_NAMES) == set(RULES)


def test_compiled_features_equal_interpreted_ones(crowded):
    world = world_of(crowded.fleet._replace(vcpus=crowded.fleet.cpus * 4), crowded.trace, expected_use=0.25)
    state = engine.initial_state(world)
    advance(world, state, 40_000.0, "spread")
    cohorts = find_policy("learned").cohorts
    features = placing.next_features(
        world, state, engine.lifetime_table(cohorts, world.trace), np.inf, NOWHERE
    )
    trace, count = world.trace, len(features)
    now_s = trace.arrival_s[world.arrivals[state.progress[engine.ARRIVED]]]
    rows, ages_s = np.full((count, OLDEST), NOBODY), np.zeros((count, OLDEST))
    for slot, host in enumerate(state.fitting[:count]):
        oldest_s = np.sort(trace.arrival_s[(state.host_of == host) & (trace.end_s > now_s)])[:OLDEST]
        rows[slot, : len(oldest_s)], ages_s[slot, : len(oldest_s)] = 0, now_s - oldest_s
    stay_s = stays_s(cohorts.remaining_s, rows.ravel(), ages_s.ravel())
    forecast = Forecast(stay_s, cohorts.remaining_s[0, 0], np.nan)
    assert len(set(stay_s)) > 1
    assert features == pytest.approx(
        forecast_features(*engine.choice(world, state, count), forecast), abs=1e-6
    )


def test_a_policy_cannot_see_when_a_vm_will_leave(crowded):
    fleet, trace, policy = (
        crowded.fleet._replace(vcpus=crowded.fleet.cpus * 4),
        crowded.trace,
        find_policy("learned"),
    )
    longer = trace._replace(end_s=np.where(trace.end_s > 40_000, trace.end_s * 3, trace.end_s))
    hosts = [simulate(world_of(fleet, one), policy).host_of for one in (trace, longer)]
    assert np.array_equal(*(one[trace.arrival_s < 40_000] for one in hosts)) and not np.array_equal(*hosts)


@pytest.mark.parametrize(("consolidates", "ages_s"), [(False, [9000, 5000]), (True, [0, 5000])])
def test_where_vms_are_consolidated_only_those_that_cannot_move_anchor_a_host(consolidates, ages_s):
    trace = vms((0, 9, 1, 1), (0, 9, 1, 1), (0, 9, 1, 1))._replace(
        host=np.array([0, 1, NOWHERE]),
        age_s=np.array([9000.0, 5000, 0]),
        movable=np.array([True, False, True]),
    )
    world = world_of(fleet_of([LINEAR], 3), trace)._replace(consolidates=consolidates)
    state, cohorts = engine.initial_state(world), find_policy("learned").cohorts
    forecast = placing.forecast(
        world, state, engine.lifetime_table(cohorts, trace), engine.next_request(world, state, 0.0)
    )
    assert forecast.stay_s.tolist() == [
        *cohorts.remaining_s[0, np.log2(np.divide(ages_s, 60) + 1).astype(int)],
        0,
    ]


def test_vms_start_on_the_hosts_that_they_name_if_they_fit():
    trace = vms((0, 9, 6, 1), (0, 9, 6, 1), (0, 9, 1, 1), (5, 9, 1, 1))._replace(host=np.array([2, 2, 7, 1]))
    assert simulate(world_of(fleet_of([LINEAR], 3), trace), "pack").host_of.tolist() == [2, 0, 0, 0]


@pytest.mark.parametrize("name", ["marginal", "learned"])
def test_a_run_in_steps_equals_a_run_in_one(crowded, name):
    policy, state, end_s = find_policy(name), engine.initial_state(crowded), crowded.trace.span_s
    for until_s in np.linspace(0, end_s, 50):
        advance(crowded, state, until_s, policy)
        assert (state.host_of[crowded.trace.arrival_s > until_s] == NOWHERE).all()
    whole = simulate(crowded, policy)
    assert state.host_of.tolist() == whole.host_of.tolist()
    assert engine.energy_kwh(crowded, state, end_s) == whole.energy_kwh


@pytest.mark.parametrize("load", [1, 60, 130, 215, 500])
def test_floor_is_the_best_of_all_splits(load):
    fleet = fleet_of(SERVER_MODELS[:2], 1)
    splits = np.array([s for s in itertools.product(range(65), range(129)) if sum(s) == min(load, 192)])
    best_w = min(np.where(s, power_w(fleet.curves_w, s / fleet.cpus), fleet.sleep_w).sum() for s in splits)
    assert floor_kwh(fleet, vms((0, 9999, load, 1), (3600, 1, 1, 1))) == pytest.approx(best_w / 1000)


def test_published_figures_on_the_huawei_trace():
    fleet = read_fleet(public_file("../benchmarks/mixed_fleet_60.csv"))
    assert all(np.array_equal(*pair) for pair in zip(fleet, fleet_of(SERVER_MODELS, 12), strict=True))
    world = world_of(fleet, read_trace(public_file("vm_traces/huawei_east1_days01-20.csv.gz"))[1])
    assert [round(simulate(world, rule).energy_kwh) for rule in RULE_NAMES] == [5632, 4889, 3568, 2782]
    assert round(floor_kwh(fleet, world.trace)) == 2452


def test_generated_work_is_seeded_and_sized_to_the_fleet():
    fleet = fleet_of(SERVER_MODELS, 12)
    first, again, other = (generate(Workload(), fleet, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert 0.45 < peak(first, first.vcpus) / fleet.vcpus.sum() < 0.85


def test_strided_columns_do_not_compile_the_engine_again():
    fleet, columns = fleet_of(SERVER_MODELS, 1), np.ones((3, 4)).T
    strided, plain = (world_of(fleet, trace_of(*one)) for one in (columns, columns.copy()))
    assert numba.typeof(strided) == numba.typeof(plain)


def test_cache_moves_when_the_core_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    (tmp_path / "rule.py").write_text("a")
    before = jit.cache_dir((tmp_path,))
    assert before == jit.cache_dir((tmp_path,))
    (tmp_path / "rule.py").write_text("b")
    assert before != jit.cache_dir((tmp_path,))


@pytest.mark.parametrize("writable", [True, False])
def test_compiled_code_is_never_cached_beside_the_package(tmp_path, writable):
    base = tmp_path / "cache"
    if not writable:
        base.write_text("a file, where a directory should be")
    code = (
        "import json, numpy as np; from nova_green_sim.cloud.lower_bound import _with_host as f;"
        "print(json.dumps([f(np.ones(1), np.ones(1), np.full(1, 9.0))[0], f.stats.cache_path]))"
    )
    env = {**os.environ, "NUMBA_CACHE_DIR": str(base)}
    result, cache = json.loads(subprocess.check_output([sys.executable, "-c", code], env=env))
    assert result == 2
    assert cache.startswith(str(base / "nova-green")) if writable else cache is None
