"""Dated prices, carbon factors and PUEs, and the currency of the prices."""

from collections.abc import Sequence

from nova_green.accounts.rates import DatedRate, Rates
from nova_green.core.records import Action
from nova_green.db import settings
from nova_green.db.account_tables import RATES
from nova_green.db.accounts import accounted_days, load_zone_hours
from nova_green.db.actions import insert_actions
from nova_green.db.database import Database, again_after_deadlock

# The names of settings.
CURRENCY = "currency"
DEFAULT_CARBON = "default_carbon"  # {"g_per_kwh": float | None}, from the controller's option


def load_rates(database: Database, first_day: int, last_day: int) -> Rates:
    with database.transaction():
        zones, dated = load_zone_hours(database, first_day, last_day), dated_rates(database)
        default_carbon = (settings.load_setting(database, DEFAULT_CARBON) or {}).get("g_per_kwh")
        return Rates(first_day, last_day, zones, dated, currency(database), default_carbon)


def dated_rates(database: Database) -> list[DatedRate]:
    with database.transaction() as connection:
        return sorted(map(DatedRate._make, connection.execute(RATES.select())))


def currency(database: Database) -> str | None:
    return settings.load_setting(database, CURRENCY) or None


def has_prices_of_sites(database: Database) -> bool:
    zones = load_zone_hours(database, *days) if (days := accounted_days(database)) else {}
    return any(hours.noted["price_s"].any() for hours in zones.values())


def save_default_carbon(database: Database, g_per_kwh: float | None) -> None:
    settings.save_setting(database, DEFAULT_CARBON, {"g_per_kwh": g_per_kwh})


@again_after_deadlock
def set_rates(
    database: Database, rates: Sequence[DatedRate], new_currency: str | None, action: Action
) -> None:
    """Each replaces the one of the same kind, zone and day."""
    with database.transaction() as connection:
        for rate in rates:
            connection.execute(
                RATES.delete().filter_by(kind=rate.kind, zone=rate.zone, since_day=rate.since_day)
            )
            connection.execute(RATES.insert(), rate._asdict())
        if new_currency:
            settings.write_setting(connection, CURRENCY, new_currency)
        insert_actions(connection, [action])


def delete_rate(database: Database, rate: DatedRate, action: Action) -> None:
    with database.transaction() as connection:
        connection.execute(RATES.delete().filter_by(kind=rate.kind, zone=rate.zone, since_day=rate.since_day))
        insert_actions(connection, [action])
