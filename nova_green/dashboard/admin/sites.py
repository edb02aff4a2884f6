"""Admin > Energy > Sites: each site's sun, tariff and temperatures, and what the controller makes of them."""

from collections.abc import Iterator

from django.urls import path

from nova_green.client import Json
from nova_green.dashboard import blocks, text
from nova_green.dashboard.pages import AdminPanel, Page
from nova_green.report import words
from nova_green.report.opening import Figure

SIGNALS = {
    "solar": "Solar power",
    "price": "Tariff",
    "carbon": "Carbon intensity",
    "inlet": "Inlet temperature",
    "outside": "Outside temperature",
    "it_power": "IT power",
}


class Sites(AdminPanel):
    name = "Sites"
    slug = "green_sites"
    urls = __name__


def signal_figure(name: str, signal: Json) -> Figure:
    value = text.amount(signal["value"], "°C" if signal["unit"] == "C" else signal["unit"])
    age = value and f"read {words.duration(round(signal['age_s']))} ago"
    detail = text.joined(["stale" if signal["stale"] else None, age, signal["problem"]])
    return Figure(SIGNALS.get(name, name), value or "No reading", text.sentence(detail) or "")


def site_facts(site: Json) -> dict[str, object]:
    facts: dict[str, object] = {
        "State": text.label(site["state"]),
        "Why": text.sentence(site["why"]),
        "Doubts": text.sentence(text.joined(site["doubts"])),
        "Zone": site["zone"],
        "Objective": site["objective"],
        "Policy": site["policy"],
    }
    if cloud := site["cloud"]:
        facts["CPUs"] = f"{cloud['busy']:.0%} busy, {cloud['awake']:.0%} awake"
        facts["Power of the hosts"] = text.amount(cloud["it_w"], "W")
    if cooling := site["cooling"]:
        facts["Cooling"] = f"{cooling['setting'] or 'no setting'}, in {cooling['mode']} mode"
        facts["Confirmed by the device"] = cooling["confirmed"]
        facts["Problem with the cooling"] = cooling["problem"]
        facts["Limit of the inlet"] = text.amount(cooling["limit_c"], "°C")
    for name, forecast in site["forecasts"].items():
        until = text.moment(forecast["until"])
        reach = f"Until {until}" if until else "None, so the usual day is used"
        facts[f"{SIGNALS.get(name, name)} forecast"] = text.joined([reach, forecast["problem"]])
    return facts


class Index(Page):
    page_title = "Sites"

    def content(self) -> Iterator[blocks.Block]:
        sites = self.client.sites()["sites"]
        if not sites:
            yield blocks.paragraph(
                "No site is set up. A site tells the controller about solar power, the tariff and the "
                "temperatures. To add one, set the controller's option [green_site] file."
            )
        for site in sites:
            yield blocks.heading(site["site"])
            if not site["current"]:
                since = text.moment(site["time"])
                yield blocks.notice(f"No controller has checked this site since {since}.", "warning")
            signals = site["signals"]
            names = [*(name for name in SIGNALS if name in signals), *sorted(signals.keys() - SIGNALS)]
            yield blocks.figures(*(signal_figure(name, signals[name]) for name in names))
            yield blocks.facts(site_facts(site))


urlpatterns = [path("", Index.as_view(), name="index")]
