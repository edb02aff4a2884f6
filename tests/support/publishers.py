"""Publishers of prices and forecasts, which answer as their documentation says and refuse what they would."""

import base64
import contextlib
import re
import threading
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import flask
from werkzeug.serving import make_server

MIDNIGHT = datetime(2027, 1, 15, tzinfo=UTC)
TOKEN, GERMANY = "s3cret-key", "10Y1001A1001A82H"
WATTTIME_TOKEN_S = 1800


def at(hours):
    return MIDNIGHT + timedelta(hours=hours)


def _auction(day, sequence, prices):
    """A market's day begins at 23:00 UTC in winter. `prices` are by position, without those that repeat."""
    points = "".join(
        f"<Point><position>{n}</position><price.amount>{p}</price.amount></Point>" for n, p in prices.items()
    )
    start, end = (f"{at(24 * n - 1):%Y-%m-%dT%H:%MZ}" for n in (day, day + 1))
    key = "classificationSequence_AttributeInstanceComponent.position"
    return (
        f"<TimeSeries><currency_Unit.name>EUR</currency_Unit.name><price_Measure_Unit.name>MWH</price_Measure_Unit.name>"
        f"<{key}>{sequence}</{key}><curveType>A03</curveType><Period><timeInterval><start>{start}</start>"
        f"<end>{end}</end></timeInterval><resolution>PT15M</resolution>{points}</Period></TimeSeries>"
    )


def _entsoe(app):
    def refusal(text, status):
        reason = f"<Reason><code>999</code><text>{text}</text></Reason>"
        return (
            f'<Acknowledgement_MarketDocument xmlns="urn:x">{reason}</Acknowledgement_MarketDocument>',
            status,
        )

    @app.get("/api")
    def prices():
        query = flask.request.args
        if query.get("securityToken") != TOKEN:
            return "<html><body>Unauthorized</body></html>", 401
        times = query["periodStart"] + query["periodEnd"]
        if (
            query["documentType"] != "A44"
            or query["in_Domain"] != query["out_Domain"]
            or not re.fullmatch(r"(\d{10}00){2}", times)
        ):
            return refusal(f"Bad query {flask.request.query_string}", 400)
        if query["in_Domain"] != GERMANY:
            return refusal("No matching data found for Data item Day-ahead Prices", 200)
        days = (
            _auction(0, 1, {1: 80, 37: 120.5, 38: -5, 53: 60})
            + _auction(0, 2, {1: 999})
            + _auction(1, 1, {1: 70})
        )
        root = "Publication_MarketDocument"
        space = "urn:iec62325.351:tc57wg16:451-3:publicationdocument:7:3"
        return f'<?xml version="1.0"?><{root} xmlns="{space}">{days}</{root}>'


def _weather(app):
    @app.get("/v1/forecast")
    def open_meteo():
        query, hours = flask.request.args, range(24 * int(flask.request.args["forecast_days"]))
        sun = [100.0 * n if 9 <= n <= 16 else 0.0 for n in hours]
        known = {
            "temperature_2m": [None if n == 20 else n / 2 for n in hours],
            "global_tilted_irradiance": sun,
        }
        if query["hourly"] not in known or abs(float(query["latitude"])) > 90:
            return {"error": True, "reason": "Cannot initialize"}, 400
        unix = query.get("timeformat") == "unixtime"
        times = [int(at(n).timestamp()) if unix else f"{at(n):%Y-%m-%dT%H:%M}" for n in hours]
        return {"utc_offset_seconds": 0, "hourly": {"time": times, query["hourly"]: known[query["hourly"]]}}

    @app.get("/estimate/<lat>/<lon>/<int:tilt>/<int(signed=True):azimuth>/<kwp>")
    @app.get(f"/{TOKEN}/estimate/<lat>/<lon>/<int:tilt>/<int(signed=True):azimuth>/<kwp>")
    def forecast_solar(**place):
        day = {7.5: 0, 8: 100, 9: 900, 12: 9000, 15.25: 650}
        form = "%Y-%m-%dT%H:%M:%S+00:00" if flask.request.args.get("time") == "utc" else "%Y-%m-%d %H:%M:%S"
        energy_wh = {at(24 * n + hour).strftime(form): wh for n in range(2) for hour, wh in day.items()}
        return {
            "result": {"watts": dict.fromkeys(energy_wh, 1), "watt_hours_period": energy_wh},
            "message": {"code": 0},
        }


def _carbon(app, state):
    @app.get("/v3/carbon-intensity/forecast")
    def electricity_maps():
        if flask.request.headers.get("auth-token") != TOKEN:
            return {"error": "Invalid auth-token"}, 401
        hours = [
            {"carbonIntensity": 300 + n, "datetime": f"{at(n):%Y-%m-%dT%H:%M:%S.000Z}"} for n in range(8, 33)
        ]
        return {
            "zone": flask.request.args["zone"],
            "forecast": hours,
            "updatedAt": f"{at(7):%Y-%m-%dT%H:%M:%S.123Z}",
        }

    def half_hours(start, **more):
        datetime.strptime(start, "%Y-%m-%dT%H:%MZ")
        times = [f"{at(n / 2):%Y-%m-%dT%H:%MZ}" for n in range(16, 113)]
        forecasts = [None if state.blank else 100 + n for n in range(96)]
        return [
            {"from": begins, "to": ends, "intensity": {"forecast": grams, "index": "low", **more}}
            for begins, ends, grams in zip(times, times[1:], forecasts, strict=False)
        ]

    @app.get("/intensity/<start>/fw48h")
    def britain(start):
        return {"data": half_hours(start, actual=None)}

    @app.get("/regional/intensity/<start>/fw48h/postcode/<postcode>")
    def british_region(start, postcode):
        return {"data": {"regionid": 12, "data": half_hours(start)}} if postcode == "RG10" else "null"

    @app.get("/login")
    def watttime_login():
        if (
            flask.request.headers.get("Authorization")
            != "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()
        ):
            return "Forbidden", 403
        state.logins += 1
        state.tokens[token := f"t{state.logins}"] = state.now_s + WATTTIME_TOKEN_S
        return {"token": token}

    @app.get("/v3/forecast")
    def watttime():
        if state.now_s >= state.tokens.get(flask.request.headers["Authorization"].removeprefix("Bearer "), 0):
            return {"error": "Token is expired"}, 401
        points = [{"point_time": at(8 + n / 12).isoformat(), "value": 1000.0 - n} for n in range(288)]
        meta = {
            "data_point_period_seconds": 300,
            "units": "lbs_co2_per_mwh",
            "generated_at": at(8).isoformat(),
        }
        return {
            "data": points,
            "meta": meta | {key: flask.request.args[key] for key in ("region", "signal_type")},
        }


@contextlib.contextmanager
def publishers():
    """It is 08:10 on 15 January 2027. `state.pages` are served as they are, before all else."""
    app = flask.Flask("publishers")
    state = SimpleNamespace(now_s=at(8).timestamp() + 600, pages={}, tokens={}, logins=0, blank=False)
    app.before_request(lambda: state.pages.get(flask.request.path))
    _entsoe(app), _weather(app), _carbon(app, state)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    state.url = f"http://127.0.0.1:{server.port}"
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    try:
        yield state
    finally:
        server.shutdown()
        thread.join()
