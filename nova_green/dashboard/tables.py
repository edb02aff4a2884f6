"""Horizon's tables, for rows that are the API's JSON objects."""

from collections.abc import Callable, Iterable
from typing import Any, Self

from django.core.paginator import Paginator
from django.http import HttpRequest
from horizon import tables

from nova_green.client import Json

PAGE_SIZE = 100  # Horizon takes some milliseconds to render a row


def column(key: str | Callable[[Json], Any], title: str, *filters: Callable[[Any], Any], **more: Any) -> Any:
    """It does not sort, as the browser would sort only the rows of one page."""
    return tables.Column(key, verbose_name=title, filters=filters, sortable=False, **more)


class TableMeta:
    hidden_title = False
    multi_select = False


class Table(tables.DataTable):
    key = ""  # the field that names a row in URLs, if there is one
    empty = ""  # shown when there are no rows

    def __init__(self, request: HttpRequest, rows: Iterable[Json] = (), **names: str) -> None:
        super().__init__(request, list(rows), **names)
        # The query parameters that lead to the neighbouring pages.
        self.previous: dict[str, Any] = {}
        self.next: dict[str, Any] = {}

    @classmethod
    def paged(cls, request: HttpRequest, rows: Iterable[Json]) -> Self:
        """The page of these rows that the request asks for."""
        table = cls(request)
        parameter = f"{table.name}_page"
        page = Paginator(list(rows), PAGE_SIZE).get_page(request.GET.get(parameter))
        table.data = list(page)
        table.previous = {parameter: page.number - 1} if page.has_previous() else {}
        table.next = {parameter: page.number + 1} if page.has_next() else {}
        return table

    def get_object_id(self, datum: Json) -> str:
        return str(datum[self.key] if self.key else id(datum))

    def get_empty_message(self) -> str:
        return self.empty

    def has_prev_data(self) -> bool:
        return bool(self.previous)

    def has_more_data(self) -> bool:
        return bool(self.next)

    def get_prev_pagination_string(self) -> str:
        return self._query(self.previous)

    def get_pagination_string(self) -> str:
        return self._query(self.next)

    def _query(self, changes: dict[str, Any]) -> str:
        query = self.request.GET.copy()
        for name, value in changes.items():
            query[name] = str(value)
        return str(query.urlencode())


class OpenForm(tables.LinkAction):
    """A button of a table or of a row. Its `url` names a `FormPage`."""

    classes = ("ajax-modal",)
