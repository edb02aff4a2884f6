import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nova_green.accounts.baseline import Work, efficient_load, power_at, stock_load, uneven_power_at
from nova_green.accounts.hours import OBSERVED, SAMPLED, as_floats, pack, unpack
from nova_green.accounts.machines import KnownHost, describe_machines
from nova_green.accounts.settlement import host_energy, settle
from nova_green.core.placement.rules import Hosts, Request, spread
from nova_green.core.power import CURVE_LOADS, MeasuredCurve


def host(idle_w, full_w, cpus=32, **more):
    curve = MeasuredCurve((idle_w + (full_w - idle_w) * CURVE_LOADS).tolist(), 0.0, 1.0)
    return KnownHost(cpus, cpus, 4 * cpus, measured=curve)._replace(**more)


def hour(layout, *hosts):
    records = np.zeros((1, len(hosts)), layout)
    for at, fields in enumerate(hosts):
        for name, value in fields.items():
            records[name][0, at] = value
    return records


def running(vcpus=0, **more):
    return {
        "on_s": 3600,
        "load_s": 3600 * vcpus / 32,
        "vcpu_s": 3600 * vcpus,
        "ram_gb_s": 14400 * vcpus,
    } | more


PAIR = describe_machines([host(100, 200), host(200, 400)], sleep_w=10)
NO_SAMPLES = hour(SAMPLED, {}, {})


def test_the_saving_is_the_spread_load_on_all_hosts_less_the_meters():
    sampled = hour(SAMPLED, {"energy_kwh": 0.155, "metered_s": 3600}, {})
    [account], _ = settle(PAIR, hour(OBSERVED, running(16), {"off_s": 3600, "drained_s": 900}), sampled)
    assert account["baseline_kwh"] == pytest.approx(0.125 + 0.250)
    assert (account["used_kwh"], account["metered_kwh"]) == pytest.approx((0.165, 0.155))
    assert (account["sleep_kwh"], account["consolidation_kwh"]) == pytest.approx((0.1425, 0.0475))
    assert 0.01 < account["error_kwh"] < 0.03
    assert account["would_save_kwh"] == 0


def test_a_host_that_stock_nova_could_not_use_saves_nothing():
    [account], _ = settle(PAIR, hour(OBSERVED, running(16), {"off_s": 3600, "outside_s": 3600}), NO_SAMPLES)
    assert (account["baseline_kwh"], account["used_kwh"], account["sleep_kwh"]) == pytest.approx(
        (0.16, 0.16, 0)
    )


def test_a_host_whose_sampler_ran_was_not_asleep():
    sampled = hour(SAMPLED, {}, {"energy_kwh": 0.1, "metered_s": 1800, "running_s": 1800})
    [account], energy = settle(PAIR, hour(OBSERVED, running(), {"off_s": 3600}), sampled)
    assert energy.used_kwh[0, 1] == pytest.approx(0.105)
    assert account["sleep_kwh"] == pytest.approx(0.095)


def test_the_time_that_a_sampler_missed_comes_from_readings_and_then_from_the_curve():
    observed = hour(OBSERVED, running(on_read_s=1800, on_read_kwh=0.06), {"switching_s": 360})
    energy = host_energy(PAIR, observed, hour(SAMPLED, {"energy_kwh": 0.055, "metered_s": 1800}, {}))
    assert energy.metered_kwh[0] == pytest.approx([0.055 + 0.03, 0])
    assert energy.used_kwh[0] == pytest.approx([0.085 + 0.025, 0.03])


def test_what_shadow_and_advice_would_save_is_kept_apart():
    observed = hour(OBSERVED, running(8, shadow_s=3600, advised_sleep_kwh=0.5), running(8, shadow_s=3600))
    [account], _ = settle(PAIR, observed, NO_SAMPLES)
    assert account["baseline_kwh"] == pytest.approx(account["used_kwh"])
    assert account["would_save_kwh"] == pytest.approx(0.5 + 0.025)


def test_power_that_the_curves_do_not_explain_is_within_the_interval():
    with_gpus = hour(SAMPLED, {"energy_kwh": 1.125, "metered_s": 3600}, {})
    [account], _ = settle(PAIR, hour(OBSERVED, running(8), running(8)), with_gpus)
    assert account["used_kwh"] - account["baseline_kwh"] == pytest.approx(1)
    assert account["error_kwh"] >= 1


def test_an_unmetered_host_gets_the_curve_of_its_like_and_a_wider_interval():
    hosts = [host(100, 200, model="a"), host(300, 600, cpus=64, model="b")]
    unmetered = [KnownHost(16, 16, 8, "b"), KnownHost(32, 32, 128), KnownHost(8, 8, 8)]
    machines = describe_machines(hosts + unmetered, 10)
    assert machines["curve_w"][2:, 0] == pytest.approx([300, 100, 8 * (100 / 32 + 300 / 64) / 2])
    assert (np.diff(machines["error"][1:]) > 0).all()


@given(
    st.lists(st.sampled_from([32, 64, 128]), min_size=2, max_size=6),
    st.floats(0.05, 0.9),
    st.sampled_from([1, 4]),
)
def test_the_baseline_is_where_novas_weighers_put_small_servers(sizes, share, gb_per_vcpu):
    cpus = np.array(sizes, float)
    count, used = int(share * cpus.sum()), np.zeros(len(cpus))
    for _ in range(count):
        hosts = Hosts(cpus, used, cpus, used, 4 * cpus, gb_per_vcpu * used, None)
        used[spread(hosts, Request(1, gb_per_vcpu, 1)).argmax()] += 1
    machines = describe_machines([host(100, 200, cpus=size) for size in sizes], 10)
    work = Work(*(np.array([[one]], float) for one in (count, gb_per_vcpu * count, count)))
    usable = np.ones((1, len(cpus)))
    assert stock_load(machines, usable, work)[0] * cpus == pytest.approx(used, abs=1.5)
    assert efficient_load(machines, usable, work)[0] @ cpus == pytest.approx(min(count, 0.8 * cpus.sum()))


def test_packed_hours_open_as_they_were():
    hours = np.zeros(24, OBSERVED)
    as_floats(hours)[:] = np.random.default_rng(0).uniform(0, 1e6, as_floats(hours).shape)
    assert as_floats(unpack(pack(hours), OBSERVED)) == pytest.approx(as_floats(hours), rel=1e-6)


def test_a_host_that_has_only_idled_rises_as_the_clouds_other_models_do():
    idle_only = MeasuredCurve((100 + 900 * CURVE_LOADS).tolist(), 0.0, 0.0)
    machines = describe_machines([host(100, 200), host(0, 0, measured=idle_only)], 10)
    assert machines["curve_w"][1] == pytest.approx(100 + 100 * CURVE_LOADS)
    assert machines["error_beyond"][1] > 0.5


def test_uneven_loads_cost_what_a_sample_of_them_does():
    bent = MeasuredCurve((50 + 300 * CURVE_LOADS**0.5).tolist(), 0.0, 1.0)
    machines = describe_machines([host(0, 0, cpus=100, measured=bent)], 10)
    loads = np.random.default_rng(0).gamma(5 / 8, 8 / 100, (100_000, 1))
    [[mean_w]] = uneven_power_at(machines, np.array([[0.05]]), np.array([[8.0]]))
    assert mean_w == pytest.approx(power_at(machines, loads).mean(), rel=0.02)
    assert mean_w < 0.96 * power_at(machines, np.array([0.05]))


def test_a_gap_in_the_readings_of_a_sleeping_host_is_filled_from_them():
    observed = hour(OBSERVED, {}, {"off_s": 3600, "off_read_s": 1800, "off_read_kwh": 0.012})
    energy = host_energy(PAIR, observed, NO_SAMPLES)
    assert (energy.used_kwh[0, 1], energy.metered_kwh[0, 1]) == pytest.approx((0.024, 0.012))


def test_what_a_sampler_metered_while_no_leader_saw_its_host_is_used_and_saves_nothing():
    half = {name: value / 2 for name, value in running(16).items()}
    sampled = hour(SAMPLED, {"energy_kwh": 0.15, "metered_s": 3600, "load_s": 1800, "running_s": 3600}, {})
    [account], _ = settle(PAIR, hour(OBSERVED, half, {}), sampled)
    assert (account["metered_kwh"], account["baseline_kwh"]) == pytest.approx((0.15, 0.15))
