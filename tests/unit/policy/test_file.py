import json

import pytest

from nova_green.cli.main import main
from nova_green.policy import file
from nova_green.policy.source import MAX_POLICY_BYTES, PolicyError
from tests.support.policies import placement_model


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kind": "site"}, "is a site policy, where a placement policy is needed"),
        ({"format_version": 99}, "format 99 needs a newer"),
        ({"feature_version": 99}, "version 99 of the placement features is unknown"),
        ({"features": ["colour"]}, "expects features colour"),
        ({"seed": None}, "metadata is missing or incomplete"),
        ({"times": float("nan")}, "not finite"),
    ],
)
def test_a_mismatched_policy_is_refused_by_name(changes, cause):
    with pytest.raises(PolicyError, match=f"^mine.onnx: .*{cause}"):
        file.Policy(placement_model(**changes), "mine.onnx", "placement")


def test_an_oversized_file_is_refused(tmp_path):
    path = tmp_path / "large.onnx"
    path.write_bytes(bytes(MAX_POLICY_BYTES + 1))
    with pytest.raises(PolicyError, match="limit of 16 MiB"):
        file.load_policy(path)


def test_policy_show(capsys, tmp_path):
    assert main(["policy", "show", "-f", "json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert shown["kind"] == "placement"
    assert shown["validation"]

    (tmp_path / "cut.onnx").write_bytes(placement_model()[:100])
    assert main(["policy", "show", str(tmp_path / "cut.onnx")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "cut.onnx: not an ONNX model" in line
