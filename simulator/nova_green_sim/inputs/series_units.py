"""The units of a site's inputs, as headers, cells and users write them. None stands for no unit."""

import re

from nova_green.formats.delimited import NOT_DECODED, NOT_UTF_8
from nova_green.formats.titles import normalise, words
from nova_green.formats.units import SPELLINGS, Unit

PREFIXES = {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e6, "mega": 1e6, "g": 1e9}
POUND_G = 453.592
MASSES_G = {
    **dict.fromkeys(("g", "gr", "gram", "gramme"), 1.0),
    **dict.fromkeys(("kg", "kilogram"), 1e3),
    **dict.fromkeys(("lb", "pound"), POUND_G),
    **dict.fromkeys(("t", "mt", "ton", "tonne", "metric_ton"), 1e6),
    "short_ton": 2000 * POUND_G,
}
OTHER_ENERGIES_KWH = {"mj": 1 / 3.6, "gj": 1000 / 3.6, "mmbtu": 293.071, "therm": 29.3071}
# A hundredth of their currencies. The pence sterling of GBp is apart from GBP only by its case.
CENTS = (
    r"c|cts?|cents?|c[eé]ntimos?|centimes?|centavos?|(euro?|us)c(en)?ts?|ceur|usc|¢|p|pence|gbx|(ö|ø|o|oe)re"
    r"|rp|rappen|snt|senttiä|gr|grosz[ey]?|pais[ae]|sen"
)
CURRENCIES = (
    r"[$€£¥₹₩]|eur|euros?|usd|dollars?|gbp|pounds?|chf|aud|cad|nzd|sek|nok|dkk|isk|kr|pln|zł|czk|kč|huf|ron|bgn"
    r"|try|uah|jpy|yen|cny|rmb|inr|krw|sgd|hkd|brl|mxn|zar"
)
NO_CURRENCY = r"price|prices|cost|tariff|rate|value|lb?mp|rrp|currency|in|spot"

_ENERGY = re.compile(r"(?:^|_|(?<=[a-z])(?=[kmg]wh))([kmg]?)w_?h(?:r|our)?(?:_|$)")
_MASS = re.compile(rf"(?:^|_)({'|'.join(MASSES_G)})s?(?=_|$|co[2₂]|[km]wh)")


def solar_power(text: str) -> Unit | None:
    """In W. What is in brackets comes first, since `Roof 7 kW (W)` is in watts."""
    if known := {"meas_val_f": Unit("kW", 1e3), "p": Unit("W")}.get(normalise(text)):  # SLAC and PVGIS
        return known
    for part in (*reversed(re.findall(r"[(\[](.*?)[)\]]", text)), text):
        found = re.findall(r"(?:^|_)(k|kilo|m|mega|g|)w(?:atts?)?(h|_hours?)?(?:ac|dc)?(?=_|$)", words(part))
        if found:
            prefix, hours = found[-1]
            name = {"": "W", "k": "kW", "m": "MW", "g": "GW"}[prefix[:1]] + "h" * bool(hours)
            if re.search(r"(?<![A-Za-z])mW", part):
                return Unit(f"m{name[1:]}", 1e-3, per_row=bool(hours))
            return Unit(name, PREFIXES[prefix], per_row=bool(hours))
    return None


def carbon(text: str) -> Unit | None:
    """In g/kWh."""
    name = normalise(text) if _MASS.search(normalise(text)) else words(text)
    mass, (energy, energy_kwh) = _MASS.search(name), _energy(text)
    if not (mass and energy):
        # WattTime's marginal and average rates have this unit and no other.
        is_watttime = re.search(r"(^|_)[ma]oer(_|$)", name) and not mass
        return Unit("lb/MWh", POUND_G / 1000) if is_watttime else None
    assumed = "its tons are taken as 1,000 kg" if mass[1] == "ton" else ""
    return Unit(f"{mass[1]}/{energy}", MASSES_G[mass[1]] / energy_kwh, doubt=assumed)


def price(text: str) -> Unit | None:
    """In whole units of its currency, a MWh."""
    energy, energy_kwh = _energy(text)
    # `Price incl. 2 ct fee (EUR/kWh)` is in euros.
    part = next((one for one in re.findall(r"[(\[](.*?)[)\]]", text) if _energy(one)[0]), text)
    apart = re.sub(r"[^\w\s/.,()\[\]-]", lambda sign: f" {sign[0]} ", part.replace("GBp", "GBX"))
    tokens = [word for piece in apart.split() for word in (words(piece) or piece).split("_")]
    cents = [one for one in tokens if re.fullmatch(CENTS, one)]
    # One or two letters are a unit only beside the energy or a currency's sign. In `Zone C price` and
    # `price_gr_eur_mwh` they name an area.
    if cents and len(cents[-1]) <= 2 and cents[-1] != "¢":
        after = "".join(tokens[tokens.index(cents[-1]) + 1 :][:1])
        cents = cents if re.fullmatch(r"per|[km]wh|[$€]|", after) else []
    if not energy:
        assumed = "names no energy, so it is taken as cents a kWh"
        return Unit(f"{cents[-1]}/kWh", 10.0, doubt=assumed) if cents and cents[-1] not in "cp" else None
    if cents:
        return Unit(f"{cents[-1]}/{energy}", 10 / energy_kwh)
    if currencies := [one.upper() for one in tokens if re.fullmatch(CURRENCIES, one)]:
        return Unit(f"{currencies[-1]}/{energy}", 1000 / energy_kwh)
    other = re.search(r"([^\s(\[/_]+)\s*/", part)
    if other and not re.fullmatch(NO_CURRENCY, other[1].lower()):
        why = f"the file is {NOT_UTF_8}" if NOT_DECODED in other[1] else "it is not known"
        assumed = f"{other[1]!r} is taken as a whole unit of its currency, and not as cents ({why})"
        return Unit(f"{other[1]}/{energy}", 1000 / energy_kwh, doubt=assumed)
    return Unit(f"currency/{energy}", 1000 / energy_kwh)


def irradiance(text: str) -> Unit | None:
    """In W/m2."""
    name = normalise(text)
    if name in ("g_h", "g_i"):  # PVGIS
        return Unit("W/m2")
    # In Latin-1, the 2 of the square is lost.
    if not (
        match := re.search(r"(?:^|_)([km]?)(w_?h|w|j)_?(?:hr_)?(?:per_)?(c?m|sqm)(?:_?[2²])?(?:_|$)", name)
    ):
        return None
    prefix, kind, per_cm2 = match[1], match[2].replace("_", ""), match[3] == "cm"
    is_energy = kind != "w" or "hr_" in match[0]
    factor = (1e-3 if (prefix, kind) == ("m", "w") else PREFIXES[prefix]) * (1e4 if per_cm2 else 1)
    written = f"{'M' if factor == 1e6 else prefix}{kind.capitalize()}/{'cm2' if per_cm2 else 'm2'}"
    return Unit(written, factor / 3600 if kind == "j" else factor, per_row=is_energy)


def temperature(text: str) -> Unit | None:
    """In C."""
    for part in (*re.findall(r"[(\[](.*?)[)\]]", text), text):
        if unit := SPELLINGS["c"].get(words(part).rpartition("_")[2]) or SPELLINGS["c"].get(normalise(part)):
            return unit
    return None


def _energy(text: str) -> tuple[str, float]:
    """Its name and its kWh. The name is empty if the text has none."""
    name = normalise(text)
    if match := _ENERGY.search(name) or _ENERGY.search(words(text)):
        return {"": "Wh", "k": "kWh", "m": "MWh", "g": "GWh"}[match[1]], PREFIXES[match[1]] / 1000
    found = [word for word in name.split("_") if word in OTHER_ENERGIES_KWH]
    return (found[0].upper(), OTHER_ENERGIES_KWH[found[0]]) if found else ("", 1.0)
