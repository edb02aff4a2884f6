"""The resources that one reading of the sensors fetches, within limits that no BMC can pass."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import requests

from nova_green.drivers.power import BmcError, redfish_http
from nova_green.drivers.power.redfish_http import as_path, link

MAX_REQUESTS = 500
MAX_BYTES = 2**23
MAX_PAGES = 20  # of one collection
MAX_MEMBERS = 1000
MAX_FAILURES_SHOWN = 3
MAX_REMEMBERED = 2000
REMEMBER_S = 3600.0

Document = dict[str, Any]
# Fetches what a chassis links to by these names in turn, or gives None.
Follow = Callable[..., Any]


class Memory:
    """What earlier readings have learned. A BMC can list more than one reading has time to fetch."""

    def __init__(self) -> None:
        self.useless: set[int] = set()  # the hashes of paths
        self.chassis: dict[str, Any] = {}
        self._since_s, self._was_on = time.monotonic(), False

    def expire(self, power_state: Any) -> None:
        """Some BMCs show their sensors only while the host is on."""
        is_on = power_state == "On"
        if is_on != self._was_on or time.monotonic() - self._since_s > REMEMBER_S:
            self.useless.clear()
            self.chassis.clear()
            self._since_s, self._was_on = time.monotonic(), is_on


class Pages:
    """A resource that fails is None, since the others may still answer."""

    def __init__(self, fetch: Callable[[str], requests.Response], memory: Memory) -> None:
        self.failures: list[str] = []
        self.silence: BmcError | None = None  # the first failure that was not an answer
        self._fetch, self._memory = fetch, memory
        self._documents: dict[str, Document | None] = {}
        self._bytes = 0

    def get(self, path: str | None) -> Document | None:
        if not path:
            return None
        if path not in self._documents:
            if len(self._documents) >= MAX_REQUESTS or self._bytes > MAX_BYTES:
                self.note("the BMC lists more than one reading may fetch")
                return None
            self._documents[path] = self._download(path)
        return self._documents[path]

    def note(self, failure: str) -> None:
        if failure not in self.failures and len(self.failures) < MAX_FAILURES_SHOWN:
            self.failures.append(failure)

    def follower(self, start: Mapping[str, str]) -> Follow:
        def follow(first: str, *names: str) -> Document | None:
            document = self.get(start.get(first))
            for name in names:
                document = self.get(link(document, name))
            return document

        return follow

    def listed(self, collection: Document | None) -> tuple[list[str], bool]:
        """The paths of its members, and whether those are all."""
        paths: list[str] = []
        for _ in range(MAX_PAGES):
            if collection is None or len(paths) > MAX_MEMBERS:
                break
            paths += redfish_http.links(collection, "Members")
            if not (following := as_path(collection.get("Members@odata.nextLink"))):
                return list(dict.fromkeys(paths))[:MAX_MEMBERS], len(paths) <= MAX_MEMBERS
            collection = self.get(following)
        return list(dict.fromkeys(paths))[:MAX_MEMBERS], False

    def members(
        self,
        collection: Document | None,
        is_useful: Callable[[Document], bool] = lambda _: True,
        rank: Callable[[str], int] = lambda _: 0,
    ) -> Iterator[Document | None]:
        """Each useful member, and a None wherever one may be missing. The others are not fetched again."""
        paths, is_whole = self.listed(collection)
        useless = self._memory.useless
        for path in sorted(paths, key=rank):
            if hash(path) not in useless:
                if (member := self.get(path)) is None:
                    yield None
                elif is_useful(member := {"Id": redfish_http.last_part(path)} | member):
                    yield member
                elif len(useless) < MAX_REMEMBERED:
                    useless.add(hash(path))
        if not is_whole:
            yield None

    def _download(self, path: str) -> Document | None:
        try:
            response = self._fetch(path)
        except BmcError as error:
            if not isinstance(error, redfish_http.HttpError | redfish_http.WrongAnswer):
                self.silence = self.silence or error
            self.note(str(error))
            return None
        self._bytes += len(response.content)
        document = redfish_http.json_in(response)
        return document if isinstance(document, dict) and "error" not in document else None
