import shutil

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.core.placement.features import FEATURE_COUNT, PLACEMENT_FEATURE_VERSION, PLACEMENT_FEATURES
from nova_green.policy.file import Policy, PolicyInfo, load_policy
from nova_green.policy.source import policy_path
from nova_green_agents.routing.network import Scale, export
from nova_green_agents.scorer import Weights
from tests.support.data import public_file
from tests.support.report_pages import shown

JOB = '<job id="{}" name="step" {}/>'
CURVE = ",".join(f"w{load}" for load in range(0, 101, 10))


def dax(path, *attributes):
    jobs = "".join(JOB.format(f"t{number}", text) for number, text in enumerate(attributes))
    path.write_text(f"<adag>{jobs}</adag>")
    return path


def test_the_four_policies_are_compared_and_charted(rows_of, scenario_file, tmp_path):
    rows = rows_of("simulate", scenario_file(workflows=200), "--report", tmp_path / "sites.html")
    random, green_opt, _, learned = rows
    assert [row["policy"] for row in rows] == ["random", "green-opt", "green-efficient", "learned"]
    assert learned["grid_kwh"] < 0.85 * green_opt["grid_kwh"] < 0.85 * random["grid_kwh"]
    assert learned["makespan_s"] < 1.05 * green_opt["makespan_s"]
    text = shown((tmp_path / "sites.html").read_text())
    assert "green-opt" in text and "less grid energy than the policy “random”" in text
    assert "Mean time for a workflow (s)" in text


def test_a_directory_of_workflows_on_a_fleet_of_ones_own(rows_of, scenario_file, tmp_path):
    (tmp_path / "flows").mkdir()
    dax(tmp_path / "flows" / "one.dax", 'runtime="3600" cores="2"')
    (tmp_path / "flows" / "._one.dax").write_bytes(b"\0\5")
    (tmp_path / "flows" / "README.txt").write_text("notes")
    watts = ",".join(map(str, range(100, 201, 10)))
    (tmp_path / "fleet.csv").write_text(f"count,vcpus,ram_gb,sleep_w,{CURVE}\n1,2,1,0,{watts}\n")
    path = scenario_file(sites=2, workflows=3, solar_share=0, trace="flows", fleet="fleet.csv")
    for row in rows_of("simulate", path):
        assert (row["requests"], row["energy_kwh"], row["grid_kwh"], row["floor_kwh"]) == (3, 0.6, 0.6, 0.6)


def test_public_workflows_and_measured_sun(rows_of, scenario_file):
    pv = public_file("weather_solar/nrel_serf_east_15min_ac_power.csv.gz")
    (row,) = rows_of(
        "simulate", scenario_file(), "--trace", public_file("workflows"), "--pv", pv, "--policy=random"
    )
    assert row["requests"] > 2000 and 0 < row["grid_kwh"] < row["energy_kwh"]


def test_a_routing_file_alone_leaves_hosts_to_the_rule(scenario_file, tmp_path, capsys):
    alone = shutil.copy(policy_path("learned", "routing"), tmp_path / "alone.onnx")
    assert main(["simulate", str(scenario_file()), "--policy", str(alone)]) == 0
    assert "10 sites have no placement file" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fields", "arguments", "message"),
    [
        ({"sites": 1}, [], "sites is 1, but must be from 2 to 50"),
        ({"sleep": False}, [], "unknown key 'sleep'"),
        ({"hosts": 3, "fleet": "x.csv"}, [], "has both hosts and fleet"),
        ({}, ["--seed", "-1"], "--seed is -1"),
        ({}, ["--policy", "efficient"], "neither a policy file nor one of random"),
        ({}, ["--policy", str(policy_path("learned", "placement"))], "where a routing policy is needed"),
        ({"trace": "untimed.dax"}, [], "untimed.dax: task 't0' needs a run time"),
        ({"trace": "huge.dax"}, [], "huge.dax: task 't0' fits no host"),
        ({"trace": "wide.dax", "workflows": 20_000}, [], "the limits are"),
        ({"trace": "empty"}, [], "empty: has 0 .json"),
        ({}, ["--report", "pv.csv"], "is also an input"),
    ],
)
def test_bad_input_is_refused_by_name(
    scenario_file, tmp_path, monkeypatch, capsys, fields, arguments, message
):
    monkeypatch.chdir(tmp_path)
    dax(tmp_path / "untimed.dax", "")
    dax(tmp_path / "huge.dax", 'runtime="1" cores="57"')
    dax(tmp_path / "wide.dax", *['runtime="1"'] * 101)
    (tmp_path / "empty").mkdir()
    assert main(["simulate", str(scenario_file(**fields)), *arguments]) != 0
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_training_learns_and_gives_the_same_files_again(rows_of, scenario_file, tmp_path):
    for name in ("first", "again"):
        rows = rows_of(
            "train", "routing", scenario_file(sites=3), "--quick", "--out", tmp_path / f"{name}.onnx"
        )
    energy_kwh = {row["policy"]: row["energy_kwh"] for row in rows}
    assert energy_kwh["learned"] < energy_kwh["green-opt"]
    for ending in (".onnx", ".site-0.onnx", ".site-2.onnx"):
        assert (tmp_path / f"first{ending}").read_bytes() == (tmp_path / f"again{ending}").read_bytes()
    assert load_policy(tmp_path / "first.site-2.onnx", "placement").info.scenario.endswith("site 2")


@pytest.mark.slow
@pytest.mark.long
def test_the_paper_is_reproduced_with_learning_curves(rows_of, scenario_file, tmp_path):
    report = tmp_path / "paper.html"
    rows = rows_of(
        "reproduce", "multi-agent", scenario_file(sites=3), "--quick", "--rounds=3", "--report", report
    )
    ours = {(row["experiment"], row["figure"]): row["ours"] for row in rows}
    assert float(ours["improved against random", "energy_kwh"].rstrip("%")) < -30
    assert '"name":"common-actor"' in report.read_text()


def test_the_file_ranks_raw_features_as_training_ranked_standard_ones():
    rng = np.random.default_rng(0)
    shapes = FEATURE_COUNT, (FEATURE_COUNT, 4), 4, 4
    actor = Weights._make(rng.standard_normal(shape, np.float32) for shape in shapes)
    rows = rng.random((20, FEATURE_COUNT), np.float32)
    rows[:, -1] = 0
    scale, info = (
        Scale.of(rows),
        PolicyInfo("placement", PLACEMENT_FEATURE_VERSION, PLACEMENT_FEATURES, "", 0, {}),
    )
    standard = scale.standard(rows)
    expected = standard @ actor.direct + np.maximum(standard @ actor.hidden + actor.bias, 0) @ actor.output
    rows[:, -1] = 0.75  # never seen in training, and so without effect
    scores = Policy(export(scale.raw(actor), info), "test").score(rows)
    np.testing.assert_allclose(scores - scores[0], expected - expected[0], atol=1e-3)
