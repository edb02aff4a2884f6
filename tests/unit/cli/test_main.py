import logging

from nova_green.cli.main import main


def test_a_run_leaves_logging_as_it_found_it(capsys, tmp_path):
    before = list(logging.root.handlers), logging.root.level
    for _ in range(2):
        assert main(["--log-file", str(tmp_path / "log"), "policy", "show", str(tmp_path / "absent")]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert "absent" in line
    assert (tmp_path / "log").read_text().count(line) == 2
    assert (logging.root.handlers, logging.root.level) == before
