"""Admin > Energy > Capacity: the bookings, and the headroom that is kept awake."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest
from django.urls import path
from django.utils import timezone
from horizon import forms

from nova_green.client import Client, Json
from nova_green.dashboard import api, blocks, text
from nova_green.dashboard.pages import AdminPanel, DurationField, Form, Page, form_route, given, moment_field
from nova_green.dashboard.tables import OpenForm, Table, TableMeta, column

PANEL = "horizon:admin:green_capacity"


class Capacity(AdminPanel):
    name = "Capacity"
    slug = "green_capacity"
    urls = __name__


class Book(OpenForm):
    name, verbose_name, url, icon = "book", "Book Capacity", f"{PANEL}:book", "plus"


class Delete(OpenForm):
    name, verbose_name, url = "delete", "Delete Booking", f"{PANEL}:delete"


class BookingsTable(Table):
    key = "id"
    empty = "No capacity is booked. A booking has hosts awake in time for servers that you expect."

    booking = column(lambda row: row["name"] or row["id"], "Name")
    servers = column(lambda row: f"{row['count']} of {row['flavor']}", "Servers")
    zone = column("zone", "Zone")
    weekly = column(lambda row: row["weekly"] and f"{row['weekly']} {row['time_zone']}", "Every week")
    start = column("next_start", "Next start", text.moment)
    duration = column("duration_s", "Duration", text.duration)
    arrived = column("arrived", "Arrived")
    problem = column(lambda row: row["problem"] if row["checked"] else "Not checked yet", "Problem")

    class Meta(TableMeta):
        name = "bookings"
        verbose_name = "Bookings"
        table_actions = (Book,)
        row_actions = (Delete,)


def resources(size: dict[str, float]) -> str | None:
    return text.joined(text.amount(amount, name) for name, amount in size.items())


class HeadroomTable(Table):
    empty = "The controller has published no headroom."

    reason = column("reason", "Kept free for", text.sentence)
    size = column("size", "Size of one piece", resources)
    wanted = column("wanted", "Pieces wanted", text.amount)
    free = column("free", "Pieces free", text.amount)

    class Meta(TableMeta):
        name = "headroom"
        verbose_name = "Headroom"


class Index(Page):
    page_title = "Capacity"

    def content(self) -> Iterator[blocks.Block | Table]:
        reply, headroom = self.client.bookings(), self.client.headroom()["headroom"]
        yield from blocks.controller_notices(reply["controller"])
        yield BookingsTable.paged(self.request, reply["bookings"])
        yield HeadroomTable.paged(self.request, headroom["demands"] if headroom else [])
        if headroom:
            yield blocks.facts({"Lean headroom": text.yes_no(headroom["lean"]), "Why": headroom["why"]})


class BookForm(Form):
    name = forms.CharField(label="Name", max_length=64, required=False)
    flavor = forms.ChoiceField(label="Flavor")
    count = forms.IntegerField(label="Number of servers", min_value=1)
    start = moment_field("Start, if it happens once", "When the servers are expected.")
    weekly = forms.CharField(
        label="Days and time, if it happens every week",
        help_text="Such as Mon 09:00. The time zone is that of your settings.",
        required=False,
    )
    duration_s = DurationField(label="Duration", initial="1h", help_text="Such as 90m or 2h.")
    zone = forms.CharField(label="Availability zone", required=False)

    def __init__(self, request: HttpRequest, *args: Any, **more: Any) -> None:
        super().__init__(request, *args, **more)
        # A booking shows its flavor as it was given.
        self.fields["flavor"].choices = [(name, name) for _, name in api.flavor_choices(request)]

    def send(self, client: Client, data: Json) -> str:
        start = data["start"] and data["start"].isoformat()
        time_zone = data["weekly"] and timezone.get_current_timezone_name()
        client.create_booking(**given(data | {"start": start, "time_zone": time_zone}))
        return "The capacity is booked."


class DeleteForm(Form):
    def send(self, client: Client, data: Json) -> str:
        client.delete_booking(self.initial["booking"])
        return "The booking is deleted."


urlpatterns = [
    path("", Index.as_view(), name="index"),
    form_route(
        "book/",
        BookForm,
        Book.verbose_name,
        "Hosts wake in time for these servers. Give either one start, or a weekly time.",
    ),
    form_route(
        "<booking>/delete/",
        DeleteForm,
        Delete.verbose_name,
        "Hosts are no longer kept awake for this booking. No server is deleted.",
    ),
]
