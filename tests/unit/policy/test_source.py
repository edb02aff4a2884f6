import pytest

from nova_green.policy.file import load_policy
from nova_green.policy.source import PolicyError, policy_path, read_digest


def test_the_digest_is_that_of_the_loaded_policy():
    path = policy_path("learned", "placement")
    assert read_digest(path, "placement") == load_policy(path).digest


def test_another_kind_and_another_file_are_refused(tmp_path):
    with pytest.raises(PolicyError, match="where a site policy is needed"):
        read_digest(policy_path("learned", "placement"), "site")
    (tmp_path / "notes.onnx").write_text("no model")
    with pytest.raises(PolicyError, match="not a nova-green policy"):
        read_digest(tmp_path / "notes.onnx", "placement")
