import pytest

from nova_green.conf.paths import command_problem, sampler_mistakes
from nova_green.conf.reloading import read_as


@pytest.fixture
def folder(tmp_path, monkeypatch):
    scripts = {"drain": "#!/bin/sh\n", "dos": "#!/bin/sh\r\n", "orphan": "#!/no/python\n", "plain": ""}
    for name, text in scripts.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o644 if name == "plain" else 0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/bin")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("{0}/drian hunter2", "does not exist (did you mean {0}/drain?)"),
        ("drainn hunter2", "is not in PATH (did you mean drain?)"),
        ("{0}/plain", "is not executable"),
        ("{0}", "is a directory"),
        ("sh {0}/absent hunter2", "{0}/absent does not exist"),
        ("dos", "'/bin/sh\\r', which cannot be run"),
        ("orphan", "'/no/python', which cannot be run"),
        ("TOKEN=hunter2 drain", "no shell runs it"),
        ("drain 'hunter2", "No closing quotation"),
        ("''", "must be a program"),
    ],
)
def test_a_command_that_cannot_run(folder, command, words):
    problem = command_problem(command.format(folder))
    assert words.format(folder) in problem and "hunter2" not in problem


@pytest.mark.parametrize("command", ["drain /absent", "{}/drain", "sh {}/plain", "sh -c '/absent x'"])
def test_a_command_that_can(folder, command):
    assert command_problem(command.format(folder)) == ""


def test_only_what_is_set_of_the_sampler_is_looked_for(folder):
    def mistakes(text):
        (folder / "nova.conf").write_text(f"[green_sampler]\n{text}")
        return [one.text for one in sampler_mistakes(read_as("any", [f"--config-file={folder}/nova.conf"]))]

    assert mistakes("") == []
    program, path = mistakes("ipmi_command = /no/ipmitool\ndmi_path = /no/dmi")
    assert "/no/ipmitool does not exist" in program and "/no/dmi is not a directory" in path
