"""The parts of which a page is made. Each renders as HTML in which all text is escaped."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.template.loader import render_to_string

from nova_green.dashboard import text
from nova_green.report.opening import Figure

NOTICE_WORDS = {"info": "Note", "warning": "Warning", "danger": "Error"}


class Block:
    def __init__(self, template: str, **context: Any) -> None:
        self._template, self._context = template, context

    def render(self) -> str:
        return str(render_to_string(f"nova_green/{self._template}.html", self._context))


def notice(message: str, level: str = "info") -> Block:
    """It begins with a word for its level, for those who do not see its colour."""
    return Block("notice", message=message, level=level, word=NOTICE_WORDS[level])


def paragraph(message: str) -> Block:
    return Block("paragraph", message=message)


def heading(title: str) -> Block:
    return Block("heading", title=title)


def figures(*shown: Figure) -> Block:
    return Block("figures", figures=shown)


def facts(shown: Mapping[str, object]) -> Block:
    """Those that are unknown or empty are left out."""
    return Block("facts", facts=[(name, value) for name, value in shown.items() if value not in (None, "")])


def buttons(links: Mapping[str, str]) -> Block:
    """Each opens a form, and is given as its label and the form's URL."""
    return Block("buttons", links=list(links.items()))


def query_form(form: Any, download: str = "") -> Block:
    """A form that chooses what the page shows. `download` is a URL that gives the same as CSV."""
    return Block("query", form=form, download=download)


def controller_notices(controller: Mapping[str, Any]) -> Sequence[Block]:
    if not controller["acting"]:
        last = text.moment(controller["last_cycle"])
        age = f"What you see is from {last}." if last else "None has finished a cycle yet."
        return [notice(f"No controller is acting, so orders are not carried out. {age}", "warning")]
    if controller["mode"] == "advise":
        return [notice("The controller only gives advice. It puts no host to sleep.")]
    return []
