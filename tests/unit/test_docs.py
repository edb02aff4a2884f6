"""Every relative link in the manual leads to a file, and every anchor to a heading."""

import functools
import itertools
import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support.data import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


@functools.cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    """The anchors that GitHub gives to the headings. A repeated heading gets a number."""
    seen = Counter()
    for opening, heading in itertools.pairwise(tokens_of(page)):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def broken_links(page):
    children = (child for token in tokens_of(page) for child in token.children or ())
    for link in filter(None, (child.attrGet("href") or child.attrGet("src") for child in children)):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = (page.parent / unquote(url.path)).resolve() if url.path else page
        has_anchor = url.fragment and target.suffix == ".md"
        if not target.exists() or (has_anchor and unquote(url.fragment) not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_and_a_missing_heading_are_found(tmp_path):
    (tmp_path / "other.md").write_text(
        "# A host's `way`\n## [green_api]\n## Limits\n## Limits\n```\n# Code\n```\n"
    )
    (tmp_path / "page.md").write_text(
        "# Top\n"
        "[a](#top) [b](other.md#a-hosts-way) [c](other.md#green_api) [d](other.md#limits-1)\n"
        "[e](https://example.org/absent) `[f](in-code.md)`\n\n"
        "| Table |\n| --- |\n| [g](absent.md) ![h](absent.png) [i](#bottom) [j](other.md#code) |\n"
    )
    assert list(broken_links(tmp_path / "page.md")) == ["absent.md", "absent.png", "#bottom", "other.md#code"]
