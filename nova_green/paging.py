"""Reading a list that an API gives in pages. It needs no library: the caller says how to get a page."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qs, urlsplit

Page = dict[str, Any]
Query = Mapping[str, Any]
GetPage = Callable[[Query], Page]
# From a page and the query that gave it: what to change in the query for the next page, or None at the end.
NextPage = Callable[[Page, Query], Query | None]


def pages(get_page: GetPage, query: Query, next_page: NextPage) -> Iterator[Page]:
    """A page is requested only when the caller asks for it."""
    while True:
        page = get_page(query)
        yield page
        change = next_page(page, query)
        if change is None:
            return
        query = {**query, **change}


def entries(
    get_page: GetPage, key: str, query: Query, next_page: NextPage | None = None
) -> Iterator[dict[str, Any]]:
    """What every page lists under `key`. By default, the pages are found by Nova's `next` links."""
    for page in pages(get_page, query, next_page or by_link(key)):
        yield from page[key]


def by_link(key: str) -> NextPage:
    """Only the link's marker is used, because the link may name a front end that we cannot reach."""

    def next_page(page: Page, query: Query) -> Query | None:
        links = [link for link in page.get(f"{key}_links", ()) if link["rel"] == "next"]
        if not links:
            return None
        if markers := parse_qs(urlsplit(links[0].get("href", "")).query).get("marker"):
            return {"marker": markers[0]}
        return by_marker(key, "id")(page, query)

    return next_page


def by_marker(key: str, field: str) -> NextPage:
    """Continues after the last entry, which `field` names, until a page is empty."""
    return lambda page, query: {"marker": page[key][-1][field]} if page[key] else None


def by_offset(key: str) -> NextPage:
    """Skips as many entries as have been read, until a page is empty."""
    return lambda page, query: {"offset": query.get("offset", 0) + len(page[key])} if page[key] else None
