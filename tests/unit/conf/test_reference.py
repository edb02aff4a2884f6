"""The generated references of options and commands."""

import pytest

from nova_green import conf
from tests.support.data import ROOT
from tools import reference


@pytest.mark.parametrize("path", reference.PAGES)
def test_the_page_is_current(path):
    assert (ROOT / path).read_text(encoding="utf-8") == reference.PAGES[path](), "run `make config`"


def test_the_commands_page_does_not_depend_on_the_terminal_or_the_environment(monkeypatch):
    pages = set()
    for number in ("40", "200"):
        monkeypatch.setenv("COLUMNS", number)
        monkeypatch.setenv("NOVA_GREEN_JOBS", number)
        pages.add(reference.commands_page())
    assert len(pages) == 1


def test_a_command_shows_its_own_arguments_and_links_to_the_shared_ones():
    section = reference.commands_page().partition("## job submit\n")[2].partition("\n## ")[0]
    assert "nova-green job submit [NAME] --flavor FLAVOR --image IMAGE --start-within TIME [FLAGS]" in section
    assert "| `--on-end {delete,shelve}` |" in section and "`[client]` extra" in section
    assert "(#output-flags)" in section and "--format" not in section


def test_an_option_shows_its_type_bounds_and_default():
    assert "| `load_limit_pct` | number, from 1 to 100 | `80` |" in reference.options_page()


def test_every_option_has_help():
    assert [option.dest for _, options in conf.list_opts() for option in options if not option.help] == []
