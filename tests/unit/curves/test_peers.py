import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nova_green.controller.rpc.samples import ReportEndpoint
from nova_green.core.power import CURVE_LOADS, MeasuredCurve, is_plausible
from nova_green.core.scopes import WALL
from nova_green.curves.fit import TYPICAL, Fit, extrapolate
from nova_green.curves.fleet import complete_all
from nova_green.curves.peers import complete
from nova_green.db.curves import load_curve
from nova_green.db.database import Database

HPC_W = np.array([318, 369, 420, 471, 522, 573, 596, 619, 641, 664, 687.0])
SMALL_W = np.linspace(100, 300, 11)


def seen(curve_w, low=0.0, high=1.0):
    """As the fit gives it: true within the range, and a guess outside it."""
    return MeasuredCurve(extrapolate(curve_w, low, high, 0).round(1).tolist(), low, high)


def idle(power_w):
    return MeasuredCurve((power_w * TYPICAL / TYPICAL[0]).round(1).tolist(), 0.0, 0.0)


def near(curve_w, rel=0.02):
    return pytest.approx(list(curve_w), rel=rel)


@pytest.mark.parametrize("same_model", [True, False])
@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 0.08), (0.45, 0.55), (0.9, 1)])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_rest_takes_the_peers_shape(low, high, count, same_model):
    whole = complete(seen(HPC_W, low, high), [seen(HPC_W)] * count, WALL, same_model)
    assert whole == (near(HPC_W), ["same_model" if same_model else "similar_hosts"], count)


@pytest.mark.parametrize("same_model", [True, False])
def test_a_host_that_idles_high_is_not_thought_to_triple(same_model):
    assert idle(529).power_w[-1] > 1800
    curve_w = complete(idle(529), [seen(HPC_W)] * 5, WALL, same_model).power_w
    assert curve_w[0] == 529 and 690 < curve_w[-1] < 820


def test_what_was_measured_stays():
    own = seen(HPC_W * 1.1, 0, 0.5)
    assert complete(own, [seen(HPC_W)] * 3, WALL, True).power_w[:6] == own.power_w[:6]
    assert complete(seen(SMALL_W), [seen(HPC_W)] * 3, WALL, True) == (list(SMALL_W), [], 0)


def test_peers_lend_only_the_loads_that_they_measured():
    assert complete(idle(318), [idle(318)] * 5, WALL, True) == (idle(318).power_w, ["typical_server"], 0)
    whole = complete(idle(318), [seen(HPC_W, 0, 0.5)] * 3, WALL, True)
    assert whole == (near(seen(HPC_W, 0, 0.5).power_w), ["same_model", "typical_server"], 3)


def test_peers_that_were_never_idle_count_only_if_the_model_is_known():
    busy = [seen(HPC_W, 0.5, 1)] * 3
    assert complete(idle(318), busy, WALL, True).power_w == near(HPC_W)
    assert complete(idle(318), busy, WALL, False).peers == 0


@pytest.mark.parametrize("same_model", [True, False])
@pytest.mark.parametrize(
    "bad_w", [HPC_W * 5, HPC_W / 5, np.linspace(318, 3000, 11), np.linspace(318, 330, 11)]
)
def test_one_bad_peer_is_outvoted(bad_w, same_model):
    assert complete(idle(318), [seen(bad_w), seen(HPC_W), seen(HPC_W)], WALL, same_model).power_w == near(
        HPC_W
    )
    of_two = complete(idle(318), [seen(bad_w), seen(HPC_W)], WALL, same_model).power_w
    assert HPC_W[-1] - 1 <= of_two[-1] <= idle(318).power_w[-1]


def test_a_lone_peer_must_agree_with_the_host():
    assert complete(idle(318), [seen(HPC_W * 2)], WALL, True).peers == 0


def test_without_models_a_host_borrows_only_from_its_like():
    mixed = [seen(HPC_W)] * 9 + [seen(SMALL_W)] * 4
    assert complete(idle(100), mixed, WALL, False).power_w == near(SMALL_W)
    assert [complete(idle(power_w), mixed, WALL, False).peers for power_w in (40, 180, 900)] == [0, 0, 0]


def test_a_fleet_is_completed_model_by_model():
    own = {"busy": seen(HPC_W), "idle": idle(318), "other": idle(318), "unnamed": idle(318)}
    fits = {host: Fit("ok", one.power_w, 50, 0, one[1:]) for host, one in own.items()}
    fits["stuck"] = Fit("stuck", None, 50)
    completed = complete_all(fits, {"busy": "A", "idle": "A", "other": "B", "stuck": "A"}, WALL)
    assert {host: one.peers for host, one in completed.items()} == dict.fromkeys(own, 0) | {"idle": 1}


curves = st.builds(
    lambda idle_w, rises_w, loads: MeasuredCurve(np.cumsum([idle_w, *rises_w]).tolist(), *sorted(loads)),
    st.integers(60, 600),
    st.lists(st.integers(2, 100), min_size=10, max_size=10),
    st.tuples(st.floats(0, 1), st.floats(0, 1)),
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(curves, st.lists(curves, max_size=5), st.booleans())
def test_any_peers_give_a_plausible_curve_and_change_nothing_measured(own, peers, same_model):
    curve_w = np.array(complete(own, peers, WALL, same_model).power_w)
    measured = (own.low <= CURVE_LOADS) & (own.high >= CURVE_LOADS)
    assert is_plausible(curve_w, WALL)
    assert (curve_w == own.power_w)[measured].all()


class Cloud:
    def __init__(self):
        self.database = Database("sqlite://")
        self.database.upgrade()
        self.endpoint = ReportEndpoint(self.database, 0, lambda: 1e9)

    def report(self, host, high=1.0, model="A", scope=WALL, cpus=128, curve_w=HPC_W):
        loads = np.linspace(0, high, 40).tolist()
        samples = [[n, load, np.interp(load, CURVE_LOADS, curve_w)] for n, load in enumerate(loads)]
        state = {"model": model} if model else {"guests": 0}
        reply = self.endpoint.report_samples({}, host, scope, cpus, samples, state=state)
        stored = load_curve(self.database, host)
        assert reply["power_w"] == stored.power_w
        return stored


@pytest.fixture
def cloud():
    return Cloud()


@pytest.mark.parametrize(("model", "source"), [("A", "same_model"), (None, "similar_hosts")])
def test_the_controller_answers_with_the_borrowed_curve(cloud, model, source):
    cloud.report("busy", model=model)
    curve = cloud.report("idle", 0.05, model)
    assert curve.power_w == near(HPC_W, 0.04)
    assert (curve.basis.high, curve.basis.rest_from) == (pytest.approx(0.05, abs=0.01), [source])


@pytest.mark.parametrize("other", [{"model": "B"}, {"model": None}, {"scope": "cpu"}, {"cpus": 64}])
def test_another_model_scope_or_size_is_no_peer(cloud, other):
    cloud.report("busy", **other)
    assert cloud.report("idle", 0.05).basis.rest_from == ["typical_server"]


def test_a_borrowed_shape_is_not_lent_on_and_ends_with_its_lender(cloud):
    cloud.report("busy")
    assert cloud.report("first", 0.05).basis.peers == 1
    assert cloud.report("busy", 0.05, model="B").samples == 40  # other hardware starts a new window
    assert cloud.report("second", 0.05).basis.peers == 0
    assert cloud.report("first", 0.05).basis.peers == 0


def test_naming_the_model_or_ceasing_to_loses_no_samples(cloud):
    cloud.report("a", model=None)
    assert cloud.report("a", 0.05).basis.high > 0.9
    curve = cloud.report("a", 0.05, model=None)
    assert (curve.model, curve.basis.high > 0.9) == ("A", True)


def test_a_fit_that_is_too_low_for_its_cpus_is_no_curve(cloud):
    assert cloud.report("large", curve_w=HPC_W / 20).status == "implausible"
    assert cloud.report("small", curve_w=HPC_W / 20, cpus=8).status == "ok"
