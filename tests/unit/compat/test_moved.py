"""The table of old names, and the code that serves it."""

import contextlib
import dataclasses
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from nova_green import _moved
from nova_green._moved import MovedWarning
from nova_green._moved.names import MEMBERS, MODULES, OBJECTS
from tests.support.data import ROOT
from tests.support.names import source_files
from tests.unit.compat.old_names import faults

NEW_MODULE = """
from dataclasses import dataclass

@dataclass
class Host:
    power_w: float = 0.0

    def wake(self, timeout_s=1):
        return timeout_s

    @classmethod
    def idle(cls, power_w):
        return cls(power_w)

def total(hosts):
    return sum(host.power_w for host in hosts)
"""


@pytest.fixture(autouse=True)
def never_warned(monkeypatch):
    monkeypatch.setattr(_moved, "_warned", set())


@pytest.fixture
def example(tmp_path, monkeypatch):
    """The module `example.new`, with a row of each kind in the table."""
    (tmp_path / "example").mkdir()
    (tmp_path / "example/__init__.py").touch()
    (tmp_path / "example/new.py").write_text(NEW_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(MODULES, "example.old", "example.new")
    monkeypatch.setitem(OBJECTS, "example.old:Machine", "example.new:Host")
    renames = {"watts": "power_w", "rouse": "wake", "patience": "timeout_s"}
    monkeypatch.setitem(MEMBERS, "example.new:Host", renames)
    monkeypatch.setitem(MEMBERS, "example.new:total", {"machines": "hosts"})
    monkeypatch.setattr(_moved, "_OLD_OBJECTS", _moved._by_module(OBJECTS))
    monkeypatch.setattr(_moved, "_WITH_OLD_MEMBERS", _moved._by_module(MEMBERS))
    import example.new

    yield example.new
    for name in ("example", "example.old", "example.new"):
        sys.modules.pop(name, None)


@contextlib.contextmanager
def warns_once(*messages):
    """Exactly these warnings come, and each points at the caller, which is this file."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    found = [(one.category, str(one.message), one.filename) for one in caught]
    assert found == [(MovedWarning, message, __file__) for message in messages]


def test_an_old_module_is_the_new_one_itself(example):
    with warns_once("example.old is now example.new"):
        import example.old as first

        del sys.modules["example.old"]
        import example.old as second

    assert first is second is example
    assert example.__name__ == example.__spec__.name == "example.new"


def test_a_renamed_class_is_the_new_one_itself(example):
    with warns_once("example.old is now example.new", "example.old:Machine is now example.new:Host"):
        from example.old import Machine

        assert Machine is example.Machine is example.Host
    with pytest.raises(AttributeError, match="has no attribute 'Unknown'"):
        _ = example.Unknown


def test_a_renamed_attribute_is_read_and_written(example):
    host = example.Host(100.0)
    with warns_once("Host.watts is now power_w", "Host.rouse is now wake"):
        assert host.watts == 100
        host.watts = 120.0
        assert host.rouse(5) == host.rouse(5) == 5
    assert vars(host) == {"power_w": 120}


def test_a_renamed_keyword_is_taken(example):
    with warns_once(
        "the argument watts of Host.__init__ is now power_w",
        "the argument patience of Host.wake is now timeout_s",
        "the argument watts of Host.idle is now power_w",
        "the argument machines of total is now hosts",
    ):
        for _ in range(2):
            host = example.Host(watts=80.0)
            assert host.wake(patience=7) == 7
            assert example.total(machines=[host, example.Host.idle(watts=20.0)]) == 100
        assert dataclasses.replace(host, watts=90.0).power_w == 90


def test_new_names_do_not_warn(example):
    with warns_once():
        assert example.total(hosts=[example.Host(power_w=80.0)]) == 80


def test_the_real_table_is_served_with_a_deprecation_warning(monkeypatch):
    import nova_green.formats.values as new

    monkeypatch.delitem(sys.modules, "nova_green.cells", raising=False)
    with pytest.warns(DeprecationWarning, match="nova_green.cells is now nova_green.formats.values"):
        exec("import nova_green.cells")
    assert sys.modules["nova_green.cells"] is new


def test_no_old_module_is_a_file_in_the_tree():
    modules = {name for name, _ in source_files()}
    assert not modules & MODULES.keys()
    assert modules >= set(MODULES.values())


def output_of(module, *words):
    command = [sys.executable, "-m", f"tests.unit.compat.{module}", *words]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_every_name_of_each_release_still_works_and_every_row_of_the_table_leads_to_its_new_name():
    assert output_of("table_rows", Path(__file__).with_name("names-0.1.0.txt")) == []


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("Sample(value,time_s=) value", None),
        ("Vanished", "Vanished is gone"),
        ("Source() vanished(self)", "Source.vanished is gone"),
        ("Sample(time_s,value)", "Sample took ['time_s', 'value'], and now takes ['value', 'time_s=']"),
        ("Sample(value=,time_s=)", "Sample took ['value=', 'time_s='], and now takes ['value', 'time_s=']"),
    ],
)
def test_a_name_that_no_longer_works_is_reported(line, fault):
    module = "nova_green.drivers.signals"
    assert list(faults(f"{module}\n    {line}")) == ([f"{module}: {fault}"] if fault else [])
