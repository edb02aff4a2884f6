"""`policy check`, `policy install` and `policy rollback`."""

import os
from pathlib import Path

import numpy as np
import pytest

from nova_green.core.placement.lifetimes import NOTHING_KNOWN
from nova_green.policy.file import Policy
from nova_green.policy.source import PolicyError, digest_of, policy_path
from nova_green_sim.cloud.holdout import seen_mark
from nova_green_sim.inputs.trace_formats import read_trace
from nova_green_sim.policy_check.verdict import CANDIDATE, CURRENT, Evidence, Figure, verdicts
from tests.support.commands import run_command
from tests.support.policies import linear_model

SHIPPED = policy_path("learned", "placement").read_bytes()
FIGURES = Figure("energy", 0.005), Figure("refused", margin=0.01)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (1, 2):
        Path(f"{seed}.onnx").write_bytes(linear_model(seed, rule_behind=-1))
    return lambda *words: run_command(capsys, "policy", *words)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ([-3, -2, -3, -2], "gain"),
        ([2, -2, 2, -1.9], "no loss"),
        ([9, -5, 9, -5], "LOSS"),
        ([0.1, 0.11, 0.1, 0.11], "LOSS"),
    ],
)
def test_a_loss_is_one_that_is_sure_or_large(change, verdict):
    # The days differ far more than the policies, which only pairing sees through.
    days = np.array([[50.0, 0], [150, 0], [80, 0], [120, 0]])
    results = {
        CANDIDATE: days + np.outer(change, [1, 0]),
        CURRENT: days,
        "fair": days,
        "refuses": days * 0.5 + [0, 1],
    }
    rows = verdicts(Evidence("", FIGURES, results))
    assert [(row["against"], row["verdict"]) for row in rows[::2]] == [
        ("the current policy", verdict),
        ("the best rule, fair", verdict),
    ]
    assert rows[0]["interval_95"] == pytest.approx(3.1824 * np.std(change, ddof=1) / 2, rel=1e-3)


def test_check_passes_a_gain_and_fails_a_loss(run):
    done = run("check", "1.onnx", "--current", "spread")
    assert done.status == 0 and [row["verdict"] for row in done.out] == ["gain", *["no loss"] * 5]
    assert done.out[3]["against"] == "the best rule, efficient" and "from day 5.0 on" in done.err

    Path("bad.onnx").write_bytes(linear_model(peak_waste=1))
    done = run("check", "bad.onnx")
    assert done.status == 1 and "fails: it loses in energy_kwh against the current policy" in done.err
    assert "a placement policy needs mixed-fleet or production" in run("check", "1.onnx", "parasol").err


def test_check_fails_a_saving_that_comes_of_refusing_work(run):
    watts = ",".join(str(100 + 50 * point) for point in range(11))
    header = "count,vcpus,ram_gb,sleep_w," + ",".join(f"w{load}" for load in range(0, 101, 10))
    Path("fleet.csv").write_text(f"{header}\n2,10,64,100,{watts}\n")
    hours = "".join(
        f"{hour * 3600 + n},3000,{vcpus},1\n" for hour in range(20) for n, vcpus in enumerate((1, 1, 10))
    )
    Path("trace.csv").write_text("arrival_s,lifetime_s,vcpus,ram_gb\n" + hours)
    Path("spreads.onnx").write_bytes(linear_model(vcpus_full=-1))
    done = run("check", "spreads.onnx", "--fleet", "fleet.csv", "--trace", "trace.csv")
    assert done.status == 1 and [row["verdict"] for row in done.out[:2]] == ["gain", "LOSS"]

    seen = seen_mark(read_trace(Path("trace.csv"))[1], None) | {"until_s": 17 * 3600.0}
    Path("seen.onnx").write_bytes(linear_model(validation={"seen": seen}))
    done = run("check", "1.onnx", "--current", "seen.onnx", "--fleet", "fleet.csv", "--trace", "trace.csv")
    assert done.status == 1 and "only its last 2.0 h are held back" in done.err


@pytest.mark.parametrize(
    ("kind", "keys", "current", "aim"),
    [
        ("site", 'base = "parasol"', "fifo", "grid energy"),
        ("queue", 'base = "queue"\nworkloads = 4', "fcfs", "normalised_latency"),
        ("routing", 'base = "multisite"\nworkflows = 30\nsites = 3', "random", "grid_kwh"),
    ],
)
def test_check_knows_every_kind(run, kind, keys, current, aim):
    Path("s.toml").write_text(f"version = 1\n{keys}\n")
    first = run("check", policy_path("learned", kind), "s.toml", "--current", current).out[0]
    assert first["figure"] == aim and first["change"] < 0


def test_rollback_undoes_each_install_in_turn(run):
    one, two, targets = (
        Path("1.onnx").read_bytes(),
        Path("2.onnx").read_bytes(),
        ("--to", "a.onnx", "--to", "b.onnx"),
    )
    umask = os.umask(0o077)
    try:
        for name in ("1.onnx", "2.onnx", "2.onnx"):
            done = run("install", name, *targets)
    finally:
        os.umask(umask)
    assert done.out[0] == {"file": "a.onnx", "policy": digest_of(two), "earlier": digest_of(one)}
    assert Path("b.onnx").read_bytes() == two and Path("b.onnx").stat().st_mode & 0o777 == 0o644
    for earlier in (one, SHIPPED):
        assert run("rollback", *targets).status == 0
        assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes() == earlier
    assert "no earlier policy" in run("rollback", *targets).err


def test_a_refused_or_interrupted_install_changes_nothing(run, monkeypatch):
    one = Path("1.onnx").read_bytes()
    Path("nova.conf").write_text("[green]\npolicy = a.onnx\n")
    assert run("install", "1.onnx", "--nova-conf", "nova.conf").status == 0
    Path("cut.onnx").write_bytes(one[:50])
    for words in (
        ("cut.onnx",),
        (policy_path("learned", "queue"),),
        ("2.onnx", "--to", "absent/b.onnx"),
        ("2.onnx", "--to", "nova.conf"),
    ):
        assert run("install", *words, "--to", "a.onnx").status == 1
        assert Path("a.onnx").read_bytes() == one

    replace = Path.replace
    with monkeypatch.context() as patch:
        patch.setattr(
            Path, "replace", lambda old, new: replace(old, "absent/x" if new.name == "a.onnx" else new)
        )
        assert run("install", "2.onnx", "--to", "a.onnx").status == 1
    assert Path("a.onnx").read_bytes() == one
    assert run("rollback", "--to", "a.onnx").out[0]["policy"] == digest_of(SHIPPED)

    Path("nova.conf").write_text("[green]\nmode = on\n")
    assert "[green] policy is learned" in run("install", "1.onnx", "--nova-conf", "nova.conf").err


@pytest.mark.parametrize(
    "damage",
    [
        {"keys": np.array([5])},
        {"remaining_s": np.ones((1, 3))},
        {"remaining_s": -np.ones((1, 18))},
        {"use": np.array([2.0])},
    ],
)
def test_a_damaged_table_of_cohorts_is_refused(damage):
    with pytest.raises(PolicyError, match="p: its table of lifetimes"):
        Policy(linear_model(cohorts=NOTHING_KNOWN._replace(**damage)), "p")
