"""The filter and the weigher, through Nova's own handlers and with the documented nova.conf."""

import logging
import subprocess
import sys
import threading
import time
from importlib.resources import files

import nova.conf
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from nova import objects
from nova.scheduler import filters, weights

from nova_green import stats
from nova_green.scheduler import GreenFilter, GreenWeigher, explanation, sender
from tests.support.host_states import MODELS, aggregate, declared, host_state, numa, request_spec
from tests.support.policies import placement_model
from tests.support.waiting import eventually

CONF = nova.conf.CONF
BEST_FIRST = ["r7425", "r730", "r740", "hpc-node", "r820"]
POLICIES = ["efficient", "learned"]


@pytest.fixture(autouse=True)
def configure(tmp_path):
    def configure(group="green", **options):
        extra = tmp_path / "extra.conf"
        extra.write_text(f"[{group}]\n" + "".join(f"{key} = {value}\n" for key, value in options.items()))
        CONF.reset()
        CONF([], default_config_files=[str(files("nova_green.demo") / "nova.conf"), str(extra)])

    configure()
    yield configure
    CONF.reset()


@pytest.fixture(autouse=True)
def decisions(monkeypatch):
    """They are kept here, as these tests have no broker."""
    sender.SENDER.stop()  # an earlier test's Nova may have started it
    monkeypatch.setattr(sender.SENDER, "start", lambda: None)
    monkeypatch.setattr(sender.SENDER, "add", (made := []).append)
    return made


def load_weighers(names=None):
    classes = weights.HostWeightHandler().get_matching_classes(names or CONF.filter_scheduler.weight_classes)
    return [weigher() for weigher in classes]


def ranking(states, spec=None, weighers=None):
    handler = weights.HostWeightHandler()
    weighed = handler.get_weighed_objects(weighers or load_weighers(), states, spec or request_spec())
    return [host.obj.host for host in weighed]


def passing(states, spec=None):
    kept = filters.HostFilterHandler().get_filtered_objects([GreenFilter()], states, spec or request_spec())
    return [state.host for state in kept]


def fleet():
    return [host_state(name, name) for name in MODELS]


def test_efficient_outranks_the_spreading_weighers(configure):
    configure(policy="efficient")
    assert ranking(fleet()) == BEST_FIRST


def test_marginal_takes_the_least_added_watts_at_measured_load(configure):
    configure(policy="marginal")
    # From 10% the r7425 adds 1.25 W a CPU and the r730 1.95 W. From idle the r7425 adds 3.9 W.
    assert ranking([host_state("a", "r730", 9, load=0.1), host_state("b", "r7425", 60, load=0.1)])[0] == "b"
    assert ranking([host_state("a", "r730", 9, load=0.1), host_state("b", "r7425", 60, load=0.0)])[0] == "a"


def test_marginal_does_not_take_a_saturated_host_for_free(configure):
    configure(policy="marginal")
    assert ranking([host_state("a", used=112, load=1.0), host_state("b", used=8, load=0.1)])[0] == "b"


@pytest.mark.parametrize("policy", POLICIES)
def test_overcommitted_hosts_are_still_packed(configure, policy):
    configure(policy=policy)
    # Lightly used: near full load an r740's curve is so steep that the learned policy rightly spreads.
    states = [
        host_state(f"h{used}", used=used, load=used / 1500, cpu_allocation_ratio=4.0)
        for used in (0, 150, 300)
    ]
    assert ranking(states)[-1] == "h0"


@pytest.mark.parametrize("policy", POLICIES)
def test_dedicated_only_hosts_are_sized_by_their_numa_topology(configure, policy):
    configure(policy=policy)
    states = [
        host_state(name, model, used, vcpus=0, numa_topology=numa(0, MODELS[model].vcpus, used)._to_json())
        for name, model, used in [("a", "r820", 0), ("b", "r7425", 0), ("c", "r7425", 32)]
    ]
    assert ranking(states, request_spec(pinned=True)) == ["c", "b", "a"]


def test_reserved_cpus_do_not_make_an_empty_host_look_full():
    empty = host_state("a", vcpus_used=16)
    assert ranking([empty, host_state("b", used=4)]) == ["b", "a"]


def test_measured_curve_then_aggregate_then_prior(configure):
    configure(policy="efficient")
    states = [
        host_state("unknown", "r7425", scope=None),
        host_state("measured", "r820", aggregates=[declared("r7425")]),
        host_state("declared", "r730", scope=None, aggregates=[aggregate(), declared("r730")]),
        host_state("two-curves", "r740", scope=None, aggregates=[declared("r7425"), declared("r740")]),
    ]
    assert ranking(states) == ["declared", "two-curves", "measured", "unknown"]


@pytest.mark.parametrize("policy", POLICIES)
def test_with_no_curves_at_all_it_packs(configure, policy):
    configure(policy=policy)
    states = [host_state(f"h{used}", used=used, scope=None) for used in (0, 40, 8)]
    assert ranking(states)[0] == "h40"


@pytest.mark.parametrize("policy", [*POLICIES, "marginal"])
def test_rapl_is_never_ranked_against_wall_power(configure, policy):
    configure(policy=policy)
    rapl = [host_state(name, name, scope="cpu", scale=0.3) for name in ("r820", "r7425")]
    assert ranking([rapl[1], host_state("wall", "r820")])[0] == "wall"
    assert ranking([*rapl, host_state("wall", "r7425")]) == ["r7425", "r820", "wall"]


def test_a_draining_host_ranks_last_but_is_still_offered():
    draining = host_state(
        "draining",
        "r7425",
        60,
        aggregates=[aggregate(**{"green:draining": "true"}, green_weight_multiplier="1000")],
    )
    assert ranking([draining, host_state("other", "r820")]) == ["other", "draining"]


def test_bare_metal_nodes_keep_novas_order():
    nodes = [host_state(name, scope=None, vcpus=0, free_ram_mb=free) for name, free in [("a", 1), ("b", 9)]]
    assert ranking(nodes) == ["b", "a"]


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.text()
    | st.lists(st.floats(), min_size=3, max_size=3).map(lambda values: ",".join(map(str, values)))
    | st.sampled_from(["nan", "0", "-1", "inf", "1e400"]).map(lambda value: ",".join([value] * 11))
)
def test_garbage_from_one_host_costs_only_that_host(text):
    bad = host_state(
        "bad",
        stats={stats.CURVE_KEY: f"wall:{text}", stats.LOAD_KEY: text},
        aggregates=[aggregate(**{"green:power_curve": text})],
    )
    assert ranking([bad, *fleet()])[0] == "r7425"


@pytest.mark.parametrize("scale", [1e-5, 0.05])
def test_a_curve_that_is_too_low_wins_nothing(scale):
    text = ",".join(str(scale * watts) for watts in range(100, 301, 20))
    low = {"stats": {stats.CURVE_KEY: f"wall:{text}"}}
    bad = host_state("bad", **low, aggregates=[aggregate(**{"green:power_curve": text})])
    assert ranking([bad, *fleet()])[-1] == "bad"
    declared_instead = host_state("bad", "r7425", **low, aggregates=[declared("r7425")])
    assert ranking([host_state("other", "r820"), declared_instead])[0] == "bad"


def test_bad_stats_are_logged_once(caplog):
    bad = host_state("bad", stats={stats.CURVE_KEY: "?", stats.LOAD_KEY: "?"}, aggregates=[declared("r740")])
    weighers = [GreenWeigher()]
    for _ in range(2):
        ranking([bad, *fleet()], weighers=weighers)
    assert caplog.text.count("unreadable loads") == caplog.text.count("unreadable curves") == 1


def test_a_host_that_has_not_reported_passes_and_is_not_preferred():
    silent = type(fleet()[0])("silent", "silent", None)
    assert ranking([silent, *fleet()], weighers=[GreenWeigher()])[-1] == "silent"
    assert passing([silent]) == ["silent"]


@pytest.mark.logs_traceback("could not convert string to float")
def test_a_failure_is_neutral_and_logged_once(caplog):
    states, weigher = fleet(), GreenWeigher()
    states[0].vcpus_used = "many"
    for _ in range(2):
        assert ranking(states, weighers=[weigher]) == list(MODELS)
    assert caplog.text.count("stays neutral") == 1
    assert passing(states) == list(MODELS)


@pytest.mark.parametrize(("value", "best"), [("0", "r730"), ("nan", "r7425"), ("much", "r7425")])
def test_aggregate_multiplier(configure, value, best):
    configure(policy="efficient")
    favourite = host_state("r7425", "r7425", aggregates=[aggregate(green_weight_multiplier=value)])
    assert ranking([favourite, host_state("r730", "r730")])[0] == best


@pytest.mark.parametrize(("policy", "best"), [("soft-anti-affinity", "r730"), ("soft-affinity", "r820")])
def test_soft_affinity_outranks_energy(policy, best):
    states = [host_state(name, name) for name in ("r7425", "r730", "r820")]
    states[0].instances, states[2].instances = {"m1": None}, {"m2": None, "m3": None}
    group = objects.InstanceGroup(policy=policy, members=["m1", "m2", "m3"])
    assert ranking(states, request_spec(instance_group=group))[0] == best


def test_build_failures_and_scarce_devices_outrank_energy():
    assert (
        ranking([host_state("a", "r7425", stats={"failed_builds": "1"}), host_state("b", "r820")])[0] == "b"
    )
    gpu = with_devices("a", "r7425", 1, aggregates=[aggregate(green_weight_multiplier="0")])
    assert ranking([gpu, host_state("b", "r820")])[0] == "b"


def with_devices(name, model, free, **changes):
    pool = objects.PciDevicePool(vendor_id="8086", product_id="154c", numa_node=0, tags={}, count=free)
    return host_state(name, model, pci_device_pools=objects.PciDevicePoolList(objects=[pool]), **changes)


def test_one_free_virtual_function_outweighs_neither_energy_nor_a_drain(configure, caplog):
    draining = with_devices("draining", "r820", 63, aggregates=[aggregate(**{"green:draining": "true"})])
    states = [draining, with_devices("worse", "r820", 63), with_devices("best", "r7425", 64)]
    assert ranking(states) == ["best", "worse", "draining"]
    assert "pci_weight_multiplier" not in caplog.text
    configure("filter_scheduler", pci_weight_multiplier=10000)
    assert ranking(states)[-1] == "best"
    assert "Remove [filter_scheduler] pci_weight_multiplier" in caplog.text


@pytest.mark.parametrize("mode", ["shadow", "off", "SHADOW", "typo"])
def test_nova_chooses_as_before_unless_the_mode_is_on(configure, caplog, mode):
    configure(mode=mode, policy="efficient")
    caplog.set_level(logging.INFO)
    states = [*fleet(), host_state("busy", used=8, load=0.95)]
    stock = ranking(states, weighers=load_weighers(["nova.scheduler.weights.all_weighers"]))
    assert len(passing(states)) == len(states)
    assert ranking(states) == stock
    for logged in ("would choose r7425", "would be avoided: busy"):
        assert (logged in caplog.text) == (mode.lower() == "shadow")


def test_a_typo_in_an_option_does_not_stop_nova(configure, caplog):
    configure(load_limit_pct="eighty", weight_multiplier="")
    assert ranking(fleet())[0] == "r7425"
    CONF.log_opt_values(logging.getLogger(), logging.DEBUG)  # as every Nova service does at start-up
    assert CONF.green.load_limit_pct == 80
    assert "load_limit_pct is invalid" in caplog.text


def test_a_replaced_policy_is_loaded_and_a_bad_one_is_not(configure, tmp_path, caplog):
    path = tmp_path / "policy.onnx"
    configure(policy=path, policy_check_interval_s=0.01)
    weighers, states = load_weighers(), [host_state(name, name) for name in ("r7425", "r820")]
    assert ranking(states, weighers=weighers)[0] == "r7425"
    assert "no such policy file" in caplog.text

    path.write_bytes(placement_model(times=-1))
    eventually(lambda: ranking(states, weighers=weighers)[0] == "r820")
    for bad, cause in [(placement_model(times=float("nan")), "not finite"), (b"junk", "not an ONNX model")]:
        caplog.clear()
        path.write_bytes(bad)
        eventually(lambda cause=cause: cause in caplog.text)
        assert ranking(states, weighers=weighers)[0] == "r820"


@pytest.mark.slow
def test_a_forked_worker_reloads_by_itself(configure, tmp_path):
    path = tmp_path / "policy.onnx"
    path.write_bytes(placement_model(times=-1))
    configure(policy=path, policy_check_interval_s=0.01, record_decisions=False)
    command = [sys.executable, "-m", "tests.functional.forked_worker", *CONF.default_config_files]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def test_the_load_limit_counts_the_request():
    # 4 busy vCPUs are 3.6% of an r740.
    states = [host_state("under", used=8, load=0.76), host_state("over", used=8, load=0.77)]
    assert passing(states) == ["under"]


def test_overcommit_lowers_the_expected_use(configure):
    states = [host_state(f"h{load}", used=300, load=load, cpu_allocation_ratio=4.0) for load in (0.1, 0.78)]
    assert passing(states) == ["h0.1", "h0.78"]
    configure(expected_cpu_use_pct=100)
    assert passing(states) == ["h0.1"]


def test_empty_unknown_and_stale_hosts_pass():
    states = [
        host_state("empty", load=0.9),
        host_state("unknown", used=110),
        host_state("stale", used=8, load=0.9, age_s=400),
        host_state("future", used=8, load=0.9, age_s=-400),
        host_state("busy", used=8, load=0.9),
    ]
    assert passing(states) == ["empty", "unknown", "stale", "future"]


@pytest.mark.parametrize(
    "changes", [{"pinned": True}, {"scheduler_hints": {"_nova_check_type": ["rebuild"]}}]
)
def test_pinned_requests_and_rebuilds_pass_even_when_strict(configure, changes):
    configure(strict=True)
    assert passing([host_state("busy", used=8, load=0.9)], request_spec(**changes)) == ["busy"]


def test_when_no_host_passes_all_do_unless_strict(configure):
    states = [host_state(name, used=8, load=0.9) for name in "ab"]
    assert passing(states) == ["a", "b"]
    configure(strict=True)
    assert passing(states) == []


def test_servers_placed_since_the_sample_count():
    states, spec = [host_state("a", used=8, load=0.6), host_state("b")], request_spec(16)
    assert passing(states, spec) == ["a", "b"]
    states[0].consume_from_request(spec)
    assert passing(states, spec) == ["b"]


def test_a_busy_host_that_may_yet_be_needed_is_ranked_last_instead_of_dropped(configure):
    def states():
        return [host_state("busy", "r7425", 8, load=0.9), host_state("idle", "r820")]

    multi_create = states()
    assert passing(multi_create, request_spec(num_instances=2)) == ["busy", "idle"]
    assert ranking(multi_create) == ["idle", "busy"]

    configure("filter_scheduler", enabled_filters="GreenFilter,NUMATopologyFilter")
    assert passing(states()) == ["busy", "idle"]


def in_site(name, zone, rank, age_s=0):
    published = {stats.SITE_KEY: f"{time.time() - age_s:.0f},{rank}"}
    return host_state(name, name, stats=published, aggregates=[aggregate(availability_zone=zone)])


def test_the_greener_site_is_preferred_only_when_asked_and_a_silent_one_comes_last(configure):
    def states(age_s=0):
        return [
            in_site("r7425", "mute", stats.SILENT_SITE, age_s),
            host_state("r730", "r730", stats={stats.SITE_KEY: "garbage"}),
            in_site("r740", "coal", 2, age_s),
            in_site("hpc-node", "sunny", 3, age_s + 60),
            in_site("r820", "sunny", 0, age_s),
        ]

    assert ranking(states()) == BEST_FIRST
    configure(prefer_green_sites=True)
    assert ranking(states()) == ["hpc-node", "r820", "r740", "r730", "r7425"]
    assert ranking(states(age_s=900)) == BEST_FIRST


def test_a_sites_own_policy_rearranges_its_hosts_alone(configure, tmp_path):
    (tmp_path / "worst.onnx").write_bytes(placement_model(-1))
    configure(site_policies=f"west:{tmp_path}/worst.onnx, east:{tmp_path}/absent.onnx")
    states = [in_site(name, "west" if name in ("r730", "r820") else "east", 0) for name in BEST_FIRST]
    assert ranking(states) == ["r7425", "r820", "r740", "hpc-node", "r730"]


def test_a_decision_names_the_winner_even_if_other_weighers_chose_it(configure, decisions):
    configure(policy="efficient", weight_multiplier=0.01)
    states = [host_state(f"small{n}", "r730", used=40) for n in range(6)] + [host_state("roomy", "hpc-node")]
    assert ranking(states)[0] == decisions[0].host == "roomy"
    assert [(one["host"], one["rank"]) for one in decisions[0].candidates[::5]] == [
        ("small0", 1),
        ("roomy", 7),
    ]
    # 4 of 128 CPUs, on the first tenth of its curve.
    assert (decisions[0].candidates[5]["power_w"], decisions[0].candidates[5]["added_w"]) == (318, 15.9)


def test_the_filter_records_a_choice_that_it_made_alone_unless_told_not_to(configure, decisions):
    states = [host_state("busy", used=9, load=0.95), host_state("calm", used=9, load=0.1)]
    assert passing(states) == ["calm"]
    configure(record_decisions=False)
    assert passing(states) == ["calm"] and ranking(states)
    assert [(one.host, one.over_limit) for one in decisions] == [("calm", ["busy"])]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_hung_broker_holds_up_no_request_and_fills_no_memory(monkeypatch):
    answers, calls = threading.Event(), []
    monkeypatch.setattr(sender, "MAX_WAITING", 3)
    monkeypatch.setattr(sender, "TICK_S", 0.01)

    def send(worker, batch):
        calls.append((worker, list(batch)))
        answers.wait()
        if len(calls) <= 2:
            raise TimeoutError

    monkeypatch.setattr(sender, "_send", send)
    monkeypatch.setattr(explanation, "SENDER", sender.Sender())
    ranking(fleet())
    eventually(lambda: calls)
    for _ in range(10):
        assert ranking(fleet())[0] == BEST_FIRST[0]
    answers.set()
    eventually(lambda: len(calls) >= 3)
    explanation.SENDER.stop()
    assert (calls[2][0].dropped, len(calls[2][1]), calls[2][1][0]) == (7, 4, calls[0][1][0])
