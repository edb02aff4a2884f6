"""The form of the savings, the hourly energy of a host, and the rates."""

from nova_green.accounts.groupings import GROUPINGS
from nova_green.accounts.rates import Kind
from nova_green.api.schemas.replies import (
    BOOLEAN,
    DATE,
    INTEGER,
    NUMBER,
    NUMBER_OR_NULL,
    STRING,
    STRING_OR_NULL,
    STRINGS,
    TIME,
    record,
)
from nova_green.formats import schema
from nova_green.formats.schema import described, list_of, nullable

SAVING = record(
    "Saving",
    hours=described(NUMBER, "The hours for which there are accounts."),
    baseline_kwh=described(NUMBER_OR_NULL, "What stock Nova would have drawn, with every host on."),
    used_kwh=NUMBER_OR_NULL,
    metered_share=described(NUMBER_OR_NULL, "The share of `used_kwh` that was metered, and not estimated."),
    **{
        f"{amount}_{unit}": NUMBER_OR_NULL
        for unit in ("kwh", "money", "co2_kg")
        for amount in ("saved", "saved_low", "saved_high", "would_save")
    },
)
SAVING_ROW = SAVING | {
    "title": "SavingRow",
    "properties": dict.fromkeys(GROUPINGS, STRING) | SAVING["properties"],
}
SAVINGS = record(
    since=DATE,
    until=DATE,
    by=schema.choice(GROUPINGS),
    currency=STRING_OR_NULL,
    data_since=described(nullable(DATE), "The first day that has accounts."),
    pue_applied=described(BOOLEAN, "Whether money and CO2 include the building's overhead."),
    total=described(nullable(SAVING), "It is null if the period has no accounts."),
    savings=described(list_of(SAVING_ROW), "Each also has the key that `by` names."),
    tenants=described(
        record(requests_held=INTEGER, requests_refused=INTEGER, moves=INTEGER), "Of the whole cloud."
    ),
    notes=STRINGS,
)
HOST_HOUR = record(
    "HostHour",
    hour=TIME,
    energy_kwh=NUMBER,
    metered_kwh=NUMBER,
    estimated_kwh=NUMBER,
    on_s=NUMBER,
    switching_s=described(NUMBER, "The time for which it was waking or shutting down."),
    off_s=NUMBER,
    load_pct=NUMBER,
)

RATE = record(
    "Rate", kind=schema.choice([kind.value for kind in Kind]), zone=STRING_OR_NULL, since=DATE, value=NUMBER
)
RATES = record(currency=STRING_OR_NULL, rates=list_of(RATE))
NEW_RATES = schema.table(
    {
        "since": described(schema.line(10), "a date such as 2026-03-01"),
        "zone": schema.name(),
        Kind.PRICE.value: schema.number(-1e6, 1e6),
        "currency": described(STRING | {"pattern": r"^[A-Za-z]{3}$", "maxLength": 3}, "a code such as EUR"),
        Kind.CARBON.value: schema.number(0, 3000),
        Kind.PUE.value: schema.number(1, 10),
    },
    required=["since"],
)
