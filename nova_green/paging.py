"""Reading a list that an API gives in pages. It needs no library: the caller says how to get a page."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qs, urlsplit

Page = dict[str, Any]
Query = Mapping[str, Any]
GetPage = Callable[[Query], Page]
# From a page and the query that gave it: what to change in the query for the next page, or None at the end.
NextPage = Callable[[Page, Query], Query | None]

# Nova has two records of a server in these states, and drops one of them after it has cut the page.
LISTED_TWICE = frozenset({"BUILD", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE"})
# Nova puts the pattern into an SQL LIKE, where this matches every name. The answer has no pages.
EVERY_HYPERVISOR = {"hypervisor_hostname_pattern": "_"}
# So many UUIDs fit into the 4 KiB that uWSGI and gunicorn allow for a request by default.
IDS_IN_A_QUERY = 50
MAX_FILTERED_IDS = 10 * IDS_IN_A_QUERY


def pages(get_page: GetPage, query: Query, next_page: NextPage) -> Iterator[Page]:
    """A page is requested only when the caller asks for it."""
    while True:
        page = get_page(query)
        yield page
        change = next_page(page, query)
        # A marker that does not advance would give the same page for ever.
        if change is None or {**query, **change} == query:
            return
        query = {**query, **change}


def entries(
    get_page: GetPage, key: str, query: Query, next_page: NextPage | None = None
) -> Iterator[dict[str, Any]]:
    """What every page lists under `key`. By default, the pages are found by Nova's `next` links."""
    if key == "servers" and next_page is None:
        return _each_once(entries(get_page, key, query, _next_servers))
    return (entry for page in pages(get_page, query, next_page or by_link(key)) for entry in page[key])


def hypervisors(
    get_page: GetPage,
    query: Query,
    is_whole: Callable[[Sequence[dict[str, Any]]], bool],
    may_search: Callable[[Sequence[dict[str, Any]]], bool] = lambda found: True,
) -> list[dict[str, Any]]:
    """Nova drops the nodes of unmapped and deleted hosts after it has cut a page, and then gives no link.

    So the listing goes on while `is_whole` misses something in what was found. A page that loses all its
    nodes leaves no marker to go on from, and only a search gets past it.
    """
    key, found = "hypervisors", dict[str, dict[str, Any]]()

    def next_page(page: Page, query: Query) -> Query | None:
        found.update((node["id"], node) for node in page[key])
        if change := by_link(key)(page, query):
            return change
        return None if is_whole(list(found.values())) else by_marker(key, "id")(page, query)

    for _ in pages(get_page, query, next_page):
        pass
    nodes = list(found.values())
    return list(get_page(EVERY_HYPERVISOR)[key]) if not is_whole(nodes) and may_search(nodes) else nodes


def batches(ids: Collection[str]) -> list[list[str]]:
    ordered = sorted(ids)
    return [ordered[start : start + IDS_IN_A_QUERY] for start in range(0, len(ordered), IDS_IN_A_QUERY)]


def id_filters(ids: Collection[str], as_filter: Callable[[list[str]], Query]) -> list[Query]:
    """The filters of a few listings that cover `ids`. For many, listing everything takes fewer calls."""
    return [{}] if len(ids) > MAX_FILTERED_IDS else [as_filter(batch) for batch in batches(ids)]


def _next_servers(page: Page, query: Query) -> Query | None:
    may_be_short = any(server.get("status") in LISTED_TWICE for server in page["servers"])
    return (past_short_pages("servers", "id") if may_be_short else by_link("servers"))(page, query)


def _each_once(listed: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    seen = set()
    for entry in listed:
        if entry["id"] not in seen:
            seen.add(entry["id"])
            yield entry


def past_short_pages(key: str, field: str) -> NextPage:
    """For a list from which Nova drops entries after it has cut the page. A short page has no link."""
    return lambda page, query: by_link(key)(page, query) or by_marker(key, field)(page, query)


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
