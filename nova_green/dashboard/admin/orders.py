"""The buttons and forms that wake, hold, release and clear a host."""

from django.http import HttpRequest
from horizon import forms

from nova_green.client import Client, Json
from nova_green.core.records import Phase
from nova_green.dashboard.pages import Form, form_route, moment_field
from nova_green.dashboard.tables import OpenForm

PANEL = "horizon:admin:green_hosts"


class OrderForm(Form):
    reason = forms.CharField(label="Reason", max_length=255, required=False)


class WakeForm(OrderForm):
    def send(self, client: Client, data: Json) -> str:
        client.wake_host(self.initial["host"], reason=data["reason"])
        return f"{self.initial['host']} is ordered to wake."


class HoldForm(OrderForm):
    until = moment_field("Until", "Leave it empty to hold the host until you release it.")

    def send(self, client: Client, data: Json) -> str:
        until = data["until"] and data["until"].isoformat()
        client.hold_host(self.initial["host"], until=until, reason=data["reason"])
        return f"{self.initial['host']} is held awake."


class ReleaseForm(OrderForm):
    def send(self, client: Client, data: Json) -> str:
        client.release_host(self.initial["host"], reason=data["reason"])
        return f"{self.initial['host']} is released."


class ClearForm(Form):
    def send(self, client: Client, data: Json) -> str:
        reply = client.clear_host(self.initial["host"])
        return f"Cleared on {reply['host']}: {', '.join(reply['cleared']) or 'nothing'}."


class Order(OpenForm):
    form: type[Form]
    description = ""

    @staticmethod
    def applies(host: Json) -> bool:
        return True

    def allowed(self, request: HttpRequest, datum: Json) -> bool:
        return self.applies(datum)


class Wake(Order):
    name, verbose_name, url, form = "wake", "Wake", f"{PANEL}:wake", WakeForm
    description = "The controller wakes {host} in its next cycle. To keep it awake afterwards, hold it."

    @staticmethod
    def applies(host: Json) -> bool:
        return host["phase"] != Phase.AWAKE or host["state"] == Phase.ASLEEP or bool(host["order"])


class Release(Order):
    name, verbose_name, url, form = "release", "Release", f"{PANEL}:release", ReleaseForm
    description = "This ends the hold and the orders of {host}. The controller then decides when it sleeps."

    @staticmethod
    def applies(host: Json) -> bool:
        return bool(host["hold_until"] or host["order"] or host["asleep_by_order"])


class Hold(Order):
    name, verbose_name, url, form = "hold", "Hold", f"{PANEL}:hold", HoldForm
    description = "This keeps {host} awake, and wakes it if it sleeps."


class Clear(Order):
    name, verbose_name, url, form = "clear", "Clear", f"{PANEL}:clear", ClearForm
    description = (
        "This clears the quarantine, hold, failures and failed moves of {host}. "
        "If Nova no longer lists the host, it is forgotten, and so is its curve."
    )


BUTTONS = (Wake, Release, Hold, Clear)

urlpatterns = [
    form_route(f"<host>/{button.name}/", button.form, f"{button.verbose_name} Host", button.description)
    for button in BUTTONS
]
