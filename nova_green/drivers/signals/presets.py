"""Publishers of prices and forecasts. A preset knows its publisher's address, format, unit and pace."""

import abc
import itertools
import re
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

from nova_green.core.site.series import Series
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.drivers.signals import Sample, SignalError, Source
from nova_green.drivers.signals.documents import (
    as_number,
    as_time,
    listed,
    parse_json,
    parse_xml,
    periods_from,
)
from nova_green.drivers.signals.http import Login, Page, Refusal, Secret

Period = tuple[float, float, Any]  # its start, its end, and its value as it was sent
MAX_PERIODS = 10_000
DEFAULT_TIMEOUT_S = 30.0


class Preset(Source):
    """A source that gives a series. Its other keys in the site file have defaults."""

    SIGNALS: ClassVar[tuple[str, ...]]  # that it can give
    INTERVAL_S: ClassVar[float] = HOUR_S / 2
    EXPIRY_S: ClassVar[float] = 12 * HOUR_S
    unit: str | None = None  # None if the site file must give it
    clock: Callable[[], float] = staticmethod(time.time)

    def serve(self, signal: str, time_zone: str) -> None:
        """It is told once which of its `SIGNALS` it is for, and where. Raises ValueError."""

    @abc.abstractmethod
    def periods(self) -> tuple[Iterable[Period], float | None]:
        """The periods, and the time at which they were made if the publisher says."""

    def read(self) -> Sample:
        return self.read_with_series()[0]

    def read_with_series(self) -> tuple[Sample, Series]:
        try:
            found, made_s = self.periods()
            periods = list(itertools.islice(found, MAX_PERIODS + 1))
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            raise SignalError("the answer is not in its publisher's format") from None
        if len(periods) > MAX_PERIODS:
            raise SignalError(f"it has more than {MAX_PERIODS} values")
        # Publishers send null for what they do not know.
        known = [
            (start_s, end_s, as_number(value, "a value"))
            for start_s, end_s, value in periods
            if value is not None
        ]
        try:
            series = Series.of(known)
        except ValueError as error:
            raise SignalError(str(error)) from None
        if not (series.end_s > (now_s := self.clock())).any():
            raise SignalError("it has no value for the present or the future")
        return Sample(float(series.values[(series.end_s > now_s).argmax()]), made_s), series


class Entsoe(Preset):
    """Day-ahead prices from ENTSO-E's Transparency Platform."""

    SIGNALS, INTERVAL_S, EXPIRY_S = ("price",), HOUR_S, 2 * DAY_S

    def __init__(
        self,
        *,
        area: str,
        token: Secret,
        currency: str = "EUR",
        url: str = "https://web-api.tp.entsoe.eu/api",
        ca_file: Path | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        if not re.fullmatch(r"[0-9A-Z-]{16}", area := area.strip().upper()):
            raise ValueError("area must be the EIC code of a bidding zone, such as 10Y1001A1001A82H")
        self._area, self._token, self._currency = area, token, currency.upper()
        self._page, self.unit = Page(url, Login(), ca_file, timeout_s), f"{self._currency}/MWh"

    def periods(self) -> tuple[Iterable[Period], None]:
        first, last = (
            f"{datetime.fromtimestamp(self.clock() + s, UTC):%Y%m%d%H}00" for s in (-HOUR_S, 2 * DAY_S)
        )
        query = {"documentType": "A44", "in_Domain": self._area, "out_Domain": self._area}
        query |= {"periodStart": first, "periodEnd": last, "contract_MarketAgreement.type": "A01"}
        document = parse_xml(
            self._page.get((400,), f"?{urlencode(query | {'securityToken': self._token()})}")
        )
        if refusal := document.get("Acknowledgement_MarketDocument"):
            # Its text may repeat the query.
            why = "has no prices" if "No matching data" in str(refusal.get("Reason")) else "refuses the query"
            raise SignalError(f"ENTSO-E {why} for this area")
        # Germany and Austria have a second, smaller auction, whose sequence is 2.
        sequence = "classificationSequence_AttributeInstanceComponent.position"
        auctions = listed(document["Publication_MarketDocument"]["TimeSeries"])
        return itertools.chain.from_iterable(
            self._prices(one) for one in auctions if one.get(sequence, "1") == "1"
        ), None

    def _prices(self, auction: dict[str, Any]) -> Iterator[Period]:
        if (auction["currency_Unit.name"], auction["price_Measure_Unit.name"]) != (self._currency, "MWH"):
            raise SignalError(f"its prices are not in {self.unit}: set currency")
        for period in listed(auction["Period"]):
            start_s, end_s = (as_time(period["timeInterval"][key], None) for key in ("start", "end"))
            step_s = 60 * int(period["resolution"].removeprefix("PT").removesuffix("M"))
            for point in listed(period["Point"]):
                begins_s = start_s + (int(point["position"]) - 1) * step_s
                # In a curve of the type A03, a price holds until the next point.
                yield (
                    begins_s,
                    end_s if auction.get("curveType") == "A03" else begins_s + step_s,
                    point["price.amount"],
                )


class OpenMeteo(Preset):
    """The outside temperature, or solar power from the sunshine on the panels."""

    SIGNALS, INTERVAL_S = ("solar", "outside"), HOUR_S

    def __init__(
        self,
        *,
        latitude: float,
        longitude: float,
        peak_kw: float | None = None,
        tilt: float = 0.0,
        azimuth: float = 0.0,
        performance_ratio: float = 0.85,
        token: Secret | None = None,
        url: str | None = None,
        ca_file: Path | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        _check_place(latitude, longitude, tilt, azimuth, peak_kw)
        if not 0 < performance_ratio <= 1:
            raise ValueError("performance_ratio must be above 0 and at most 1")
        url = url or f"https://{'customer-' if token else ''}api.open-meteo.com/v1/forecast"
        self._page, self._token = Page(url, Login(), ca_file, timeout_s), token
        self._query: dict[str, Any] = {
            "latitude": latitude,
            "longitude": longitude,
            "timeformat": "unixtime",
            "forecast_days": 3,
        }
        self._panels = {"hourly": "global_tilted_irradiance", "tilt": tilt, "azimuth": azimuth}
        # A kW of panels gives 1 W for each W/m2.
        self._factor = (peak_kw or 0.0) * performance_ratio

    def serve(self, signal: str, time_zone: str) -> None:
        if signal == "solar" and not self._factor:
            raise ValueError("solar power needs peak_kw")
        # Irradiance is the mean of the hour before its time, and a temperature is that of the moment.
        if signal == "solar":
            self.unit, self._before_s, self._query = "W", HOUR_S, self._query | self._panels
        else:
            self.unit, self._before_s, self._factor = "C", HOUR_S / 2, 1.0
            self._query["hourly"] = "temperature_2m"

    def periods(self) -> tuple[Iterable[Period], None]:
        query = self._query | ({"apikey": self._token()} if self._token else {})
        hourly = parse_json(self._page.get(tail=f"?{urlencode(query)}"))["hourly"]
        starts_s = (as_time(one, UTC) - self._before_s for one in hourly["time"])
        values = (None if one is None else self._factor * one for one in hourly[query["hourly"]])
        return [
            (start_s, start_s + HOUR_S, value) for start_s, value in zip(starts_s, values, strict=True)
        ], None


class ForecastSolar(Preset):
    """Solar power. Without a key, Forecast.Solar answers 12 times in an hour."""

    SIGNALS, INTERVAL_S = ("solar",), HOUR_S
    unit = "W"

    def __init__(
        self,
        *,
        latitude: float,
        longitude: float,
        peak_kw: float,
        tilt: float = 0.0,
        azimuth: float = 0.0,
        token: Secret | None = None,
        url: str = "https://api.forecast.solar",
        ca_file: Path | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        _check_place(latitude, longitude, tilt, azimuth, peak_kw)
        self._page, self._token = Page(url, Login(), ca_file, timeout_s), token
        self._path = f"/estimate/{latitude:.4f}/{longitude:.4f}/{tilt:.0f}/{azimuth:.0f}/{peak_kw:g}?time=utc"

    def periods(self) -> tuple[Iterable[Period], None]:
        key = f"/{quote(self._token(), safe='')}" if self._token else ""
        energy_wh = parse_json(self._page.get(tail=key + self._path))["result"]["watt_hours_period"]
        # Each is the energy since the time before. Nights are left out: a day begins with 0 at sunrise.
        points = sorted((as_time(key, None), one) for key, one in energy_wh.items())
        points = [(points[0][0] - DAY_S, 0), *points, (points[-1][0] + 3 * HOUR_S, 0)]
        return [
            (a_s, b_s, wh * HOUR_S / (b_s - a_s))
            for (a_s, _), (b_s, wh) in itertools.pairwise(points)
            if b_s > a_s
        ], None


class ElectricityMaps(Preset):
    """Carbon intensity. The forecast is not in the free plan."""

    SIGNALS = ("carbon",)
    unit = "g/kWh"

    def __init__(
        self,
        *,
        area: str,
        token: Secret,
        url: str = "https://api.electricitymaps.com",
        ca_file: Path | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        self._page = Page(url, Login(token=token, header="auth-token"), ca_file, timeout_s)
        self._path = f"/v3/carbon-intensity/forecast?{urlencode({'zone': area.strip().upper()})}"

    def periods(self) -> tuple[Iterable[Period], float | None]:
        answer = parse_json(self._page.get(tail=self._path))
        points = [(as_time(one["datetime"], None), one["carbonIntensity"]) for one in answer["forecast"]]
        return periods_from(points), as_time(answer["updatedAt"], None) if answer.get("updatedAt") else None


class CarbonIntensityUk(Preset):
    """The carbon intensity of Great Britain, or of the region of a postcode."""

    SIGNALS = ("carbon",)
    unit = "g/kWh"

    def __init__(
        self,
        *,
        postcode: str | None = None,
        url: str = "https://api.carbonintensity.org.uk",
        ca_file: Path | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        self._page, self._path = Page(url, Login(), ca_file, timeout_s), "/intensity/{}/fw48h"
        if postcode is not None:
            # Only the first part of a postcode is asked for, and only that is sent.
            if not (
                match := re.fullmatch(r"([A-Z]{1,2}\d[A-Z\d]?) ?(\d[A-Z]{2})?", postcode.strip().upper())
            ):
                raise ValueError("postcode must be a British one, such as RG10")
            self._path = f"/regional{self._path}/postcode/{match[1]}"

    def periods(self) -> tuple[Iterable[Period], None]:
        now = f"{datetime.fromtimestamp(self.clock(), UTC):%Y-%m-%dT%H:%MZ}"
        if (answer := parse_json(self._page.get(tail=self._path.format(now)))) is None:
            raise SignalError("it knows no such postcode")
        entries = answer["data"]["data"] if isinstance(answer["data"], dict) else answer["data"]
        return [
            (as_time(one["from"], None), as_time(one["to"], None), _best_known(one["intensity"]))
            for one in entries
        ], None


class WattTime(Preset):
    """Marginal emissions. Its token lasts for 30 minutes, and is then refused."""

    SIGNALS, INTERVAL_S = ("carbon",), HOUR_S / 4
    TOKEN_S = 25 * 60.0
    unit = "lb/MWh"

    def __init__(
        self,
        *,
        area: str,
        username: str,
        password: Secret,
        url: str = "https://api.watttime.org",
        ca_file: Path | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        self._login = Page(url, Login(username, password), ca_file, timeout_s)
        self._page = Page(url, Login(token=lambda: self._token), ca_file, timeout_s)
        self._path = f"/v3/forecast?{urlencode({'region': area.strip().upper(), 'signal_type': 'co2_moer'})}"
        self._token, self._token_s = "", 0.0

    def periods(self) -> tuple[Iterable[Period], float | None]:
        answer = parse_json(self._forecast())
        meta = answer["meta"]
        if meta["units"] != "lbs_co2_per_mwh":
            raise SignalError("its values are not in pounds of CO2 a MWh")
        points = [(as_time(one["point_time"], None), one["value"]) for one in answer["data"]]
        periods = [(start_s, start_s + meta["data_point_period_seconds"], value) for start_s, value in points]
        return periods, as_time(meta["generated_at"], None) if meta.get("generated_at") else None

    def _forecast(self) -> bytes:
        if self._token and 0 <= self.clock() - self._token_s < self.TOKEN_S:
            try:
                return self._page.get(tail=self._path)
            except Refusal as refusal:
                if refusal.status != 401:
                    raise
        self._token = ""
        self._token, self._token_s = parse_json(self._login.get(tail="/login"))["token"], self.clock()
        return self._page.get(tail=self._path)


def _best_known(intensity: dict[str, Any]) -> Any:
    return intensity["forecast"] if intensity.get("actual") is None else intensity["actual"]


def _check_place(
    latitude: float, longitude: float, tilt: float, azimuth: float, peak_kw: float | None
) -> None:
    if abs(latitude) > 90 or abs(longitude) > 180:
        raise ValueError("latitude must be from -90 to 90, and longitude from -180 to 180")
    if not 0 <= tilt <= 90 or abs(azimuth) > 180:
        raise ValueError(
            "tilt must be from 0 to 90, and azimuth from -180 to 180, where 0 is south and 90 is west"
        )
    if peak_kw is not None and peak_kw <= 0:
        raise ValueError("peak_kw must be above 0")
