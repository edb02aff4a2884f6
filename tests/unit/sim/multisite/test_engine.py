import numpy as np
import pytest

from nova_green.core.jobs.routing import JobToRoute, Sites, routing_features
from nova_green.core.power import CURVE_LOADS, power_w
from nova_green.core.site.thermal import SLOT_S
from nova_green_agents.routing.episodes import varied_episode
from nova_green_agents.routing.rewards import critical, energy_j
from nova_green_sim.inputs.fleet import Fleet
from nova_green_sim.multisite import engine, run
from nova_green_sim.multisite.scenario import RULES, MultisiteScenario
from nova_green_sim.multisite.setup import EVALUATION, TRAINING, load_setup
from nova_green_sim.multisite.workflows import Graph, stream
from nova_green_sim.multisite.world import NOWHERE, Federation, Links, initial_state, world_of


@pytest.fixture(scope="module")
def small_setup():
    return load_setup(MultisiteScenario(sites=3, hosts=2))


def diamond():
    """Four tasks that each fill a host, on two sites of one host. The second is twice as fast, and sunny."""
    fours = np.full(4, 4.0)
    links = np.array([0, 0, 1, 2]), np.array([1, 2, 3, 3]), np.array([1.0, 1.0, 2.0, 2.0])
    graph = Graph(np.array([100.0, 200.0, 300.0, 100.0]), fours, fours, *links)
    fleet = Fleet(
        np.arange(2), fours[:2], fours[:2], fours[:2], np.zeros(2), np.tile(50 + 50 * CURVE_LOADS, (2, 1))
    )
    work = stream([graph], 1, 1.0, fleet, np.random.default_rng(0))
    federation = Federation(fleet, np.array([1.0, 2.0]), np.arange(2))
    return world_of(federation, work, Links(1, 0.1, 30), np.array([[0.0], [70.0]]), np.ones(2))


def test_a_diamond_worked_by_hand():
    world = diamond()
    state, _ = run.simulate(world, "green-opt")
    assert state.tasks["host"].tolist() == [1, 1, 0, 1]
    assert state.tasks["end_s"].tolist() == [50, 150, 50 + 10 + 300, 360 + 20 + 50]
    score = run.score(world, state)
    assert score.energy_kwh * 3.6e6 == pytest.approx(100 * (50 + 100 + 310 + 70) + 30 * (10 + 20))
    assert score.grid_kwh * 3.6e6 == pytest.approx(score.energy_kwh * 3.6e6 - 70 * (50 + 100 + 70))
    assert score.makespan_s == 430
    assert critical(world, state).tolist() == [True, False, True, True]


def test_compiled_features_are_those_of_the_controller():
    world = diamond()
    rows = engine.next_site_rows(world, initial_state(world), NOWHERE)
    columns = [[0, 70], [0, 0], [50, 50], [100, 100], [4, 4], [0, 0], [0, 0], [1, 2], [1, 1]]
    errand = JobToRoute(4, 4, world.work.estimate_s[0], np.zeros(2))
    np.testing.assert_allclose(
        rows, routing_features(Sites(*np.array(columns, dtype=float)), errand), atol=1e-6
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("policy", [*RULES, "learned"])
def test_a_crowded_run_keeps_order_and_capacity_and_agrees_with_another_meter(small_setup, policy, seed):
    world = varied_episode(small_setup, 15, np.random.default_rng(seed)).world
    world = world._replace(work=world.work._replace(arrival_s=world.work.arrival_s / 100))
    state, _ = run.simulate(world, run.find_policy(policy, 2))
    work, tasks, hosts = world.work, state.tasks, world.hosts
    child = np.repeat(np.arange(len(tasks)), np.diff(work.first_parent))
    assert (tasks["start_s"][child] >= tasks["end_s"][work.parents]).all()
    assert (tasks["start_s"] >= work.arrival_s[work.workflow]).all()

    edges_s = np.unique([*tasks["start_s"], *tasks["end_s"], *np.arange(0, tasks["end_s"].max(), SLOT_S)])
    running = (tasks["start_s"] <= edges_s[:-1, None]) & (edges_s[:-1, None] < tasks["end_s"])
    on_host = tasks["host"][:, None] == np.arange(len(hosts))
    cpus, ram_gb, transfer_w = (
        running * size @ on_host for size in (work.cpus, work.ram_gb, tasks["transfer_w"])
    )
    assert (cpus <= hosts["cpus"]).all() and (ram_gb <= hosts["ram_gb"]).all()
    awake_w = np.array([power_w(world.curves_w, row / hosts["cpus"]) for row in cpus])
    host_w = np.where(cpus > 0, awake_w, hosts["sleep_w"]) + transfer_w
    site_w = host_w @ (hosts["site"][:, None] == np.arange(len(world.sites)))
    solar_w = world.solar_w.take((edges_s[:-1] // SLOT_S).astype(int), axis=1, mode="wrap").T
    score, hours = run.score(world, state), np.diff(edges_s) / 3600
    assert score.energy_kwh == pytest.approx(site_w.sum(1) @ hours / 1000)
    assert score.grid_kwh == pytest.approx(np.maximum(site_w - solar_w, 0).sum(1) @ hours / 1000)
    assert run.floor_kwh(world) < score.energy_kwh
    # What training charges to the tasks is all that they added.
    asleep_kwh = hosts["sleep_w"].sum() * hours.sum() / 1000
    assert energy_j(world, state, 1.0).sum() / 3.6e6 == pytest.approx(score.energy_kwh - asleep_kwh)


def test_tasks_wait_when_every_host_is_full(small_setup):
    world = small_setup.world(np.random.default_rng(0), 40)
    tasks = run.simulate(world, "green-opt")[0].tasks
    assert (tasks["start_s"] > tasks["ready_s"]).any() and (tasks["host"] != NOWHERE).all()
    assert (np.diff(tasks["ready_s"][np.lexsort((tasks["ready_s"], tasks["start_s"]))]) >= 0).all()


def test_training_and_judging_share_hosts_but_no_graph_and_no_day():
    judged, trained = (load_setup(MultisiteScenario(), purpose) for purpose in (EVALUATION, TRAINING))
    assert (judged.federation.fleet.model == trained.federation.fleet.model).all()
    assert not {g.run_s.sum() for g in judged.graphs} & {
        g.run_s.sum() for g in trained.graphs if g.run_s.max() > 1
    }
    assert not {day.tobytes() for day in judged.sun} & {day.tobytes() for day in trained.sun}
