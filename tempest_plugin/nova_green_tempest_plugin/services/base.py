"""What the clients share."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from tempest.lib.common import rest_client

Body = dict[str, Any]


def path(*parts: str) -> str:
    return "/".join(quote(part, safe="") for part in parts)


class BaseClient(rest_client.RestClient):
    api_version = "v1"

    def read(self, url: str, **query: Any) -> Body:
        return self.call("GET", f"{url}?{urlencode(query)}" if query else url)

    def read_all(self, collection: str, **query: Any) -> Iterator[Body]:
        """The entries of every page of a list. A page is fetched only when it is reached."""
        page = self.read(collection, **query)
        yield from page[collection]
        while page["next_marker"] is not None:
            page = self.read(collection, **query, marker=page["next_marker"])
            yield from page[collection]

    def call(self, method: str, url: str, body: Body | None = None, status: int = 200) -> Body:
        response, text = self.request(method, url, body=None if body is None else json.dumps(body))
        self.expected_success(status, response.status)
        return rest_client.ResponseBody(response, json.loads(text))
