"""Files in the layouts of their publishers, with made-up values."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

BRUSSELS, HOUR = ZoneInfo("Europe/Brussels"), timedelta(hours=1)
SPRING, AUTUMN = datetime(2025, 3, 29, 22, tzinfo=UTC), datetime(2025, 10, 25, 22, tzinfo=UTC)
GHI = [max(1100 - 200 * abs(hour - 11.5), 0) for hour in range(24)]  # from 06:00 to 18:00


def market_hours(start, empty_row=False):
    """Each of 8 hours on the market's clock, and its price. Old downloads have a row for a skipped hour."""
    for count in range(8):
        local = (start + count * HOUR).astimezone(BRUSSELS)
        if empty_row and (local.month, local.hour) == (3, 3):
            yield local.replace(hour=2), ""
        yield local, f"{count + 10}.25"


def entsoe_old(start):
    return '"MTU (CET/CEST)","Day-ahead Price [EUR/MWh]","Currency","BZN|NL"\n' + "".join(
        f'"{local:%d.%m.%Y %H:%M} - {local + HOUR:%d.%m.%Y %H:%M}","{price}","{"EUR" * bool(price)}"\n'
        for local, price in market_hours(start, empty_row=True)
    )


def entsoe_new(start):
    def written(moment):
        local = moment.astimezone(BRUSSELS)
        return f"{local:%d/%m/%Y %H:%M:%S}" + f" ({local:%Z})" * (local.hour == 2)

    header = '"MTU (CET/CEST)","Area","Sequence","Day-ahead Price (EUR/MWh)","Intraday Period (CET/CEST)",'
    return f'{header}"Intraday Price (EUR/MWh)"\n' + "".join(
        f'"{written(local)} - {written(local.astimezone(UTC) + HOUR)}","BZN|DE-LU",'
        f'"Sequence Sequence {number}","{value}","",""\n'
        for local, price in market_hours(start)
        for number, value in ((1, price), (2, "99"))
    )


def nord_pool_new(start):
    return "Delivery Start (CET);Delivery End (CET);SE3 Price (EUR);SE4 Price (EUR)\n" + "".join(
        f"{local:%d.%m.%Y %H:%M:%S};{local + HOUR:%d.%m.%Y %H:%M:%S};{price};99\n"
        for local, price in market_hours(start)
    )


def nord_pool_old(start):
    return "Elspot Prices in DKK/MWh;;;\nData was last updated 31-12-2025;;;\n;Hours;SE3;Tromsø\n" + "".join(
        f"{local:%d-%m-%Y};{local:%H}\u00a0-\u00a0{local + HOUR:%H};{price.replace('.', ',')};99\n"
        for local, price in market_hours(start, empty_row=True)
    )


def nsrdb(zone_h=-7):
    """Of a site at UTC-7. Its two days are of different years."""
    days = ((2011, 6, 30), (2004, 7, 1))
    return (
        "Source,Location ID,City,State,Country,Latitude,Longitude,Time Zone,Elevation,Local Time Zone,"
        f"GHI Units,Temperature Units\nNSRDB,1,-,-,-,40.1,-105.2,{zone_h},1600,-7,w/m2,c\n"
        "Year,Month,Day,Hour,Minute,Clearsky GHI,DNI,GHI,Dew Point,Temperature,,\n"
    ) + "".join(
        f"{year},{month},{day},{hour},30,1200,900,{GHI[(hour - zone_h - 7) % 24]:.0f},2,21.5,,\n"
        for year, month, day in days
        for hour in range(24)
    )


def pvwatts():
    head = '"PVWatts Hourly PV Performance Data"\n"DC System Size (kW)","4"\n' + '"Soiling (%)","0"\n' * 28
    head += '\n"Month","Day","Hour","Plane of Array Irradiance (W/m2)","DC Array Output (W)",'
    rows = "".join(f'"7","1","{hour}","{sun}","{4 * sun}","{3 * sun}"\n' for hour, sun in enumerate(GHI))
    return f'{head}"AC System Output (W)"\n{rows}"Totals","","","7200","28800","21600"\n'


def pvgis_rows():
    """Of a site at UTC+1."""
    return [
        {"time": f"202007{day:02}:{hour:02}30", "P": 2 * sun, "G(i)": sun, "T2m": 21.5, "Int": 0.0}
        for day in (1, 2)
        for hour, sun in enumerate(GHI[1:] + GHI[:1])
    ]


def pvgis_hourly(slope=0):
    head = "Latitude (decimal degrees):\t45.000\nLongitude (decimal degrees):\t15.000\nElevation (m):\t250\n"
    head += (
        f"Radiation database:\tPVGIS-ERA5\n\n\nSlope: {slope} deg. \nAzimuth: 0 deg. \ntime,P,G(i),T2m,Int\n"
    )
    rows = "".join(",".join(map(str, row.values())) + "\n" for row in pvgis_rows())
    return (
        f"{head}{rows}\nP: PV system power (W)\nT2m: 2-m air temperature\n\nPVGIS (c) European Union, 2025\n"
    )


def pvgis_json():
    inputs = {"mounting_system": {"fixed": {"slope": {"value": 0}}}}
    return json.dumps({"inputs": inputs, "outputs": {"hourly": pvgis_rows()}, "meta": {"inputs": {}}})


def pvgis_typical_year():
    """Of a site at UTC+10."""
    head = "Latitude (decimal degrees): -30.0\nLongitude (decimal degrees): 150.0\nElevation (m): 250.0\n"
    head += "Irradiance Time Offset (h): 0.5\nmonth,year\n" + "".join(
        f"{n},{2020 - n}\n" for n in range(1, 13)
    )
    times = (datetime(2001, 1, 1) + count * HOUR for count in range(8760))
    rows = (f"{2020 - t.month}{t:%m%d:%H%M},21.5,{GHI[(t.hour + 10) % 24]},900.0\n" for t in times)
    return f"{head}time(UTC),T2m,G(h),Gb(n)\n{''.join(rows)}\nT2m: 2-m air temperature (degree Celsius)\n"


def grafana(power="{} power", load="{} CPU"):
    """Two hosts, of which cpu-1 draws from 500 W to 1.5 kW, and node2 half of that."""

    def watts(value):
        return f"{value / 1000:g} kW" if value >= 1000 else f"{value:g} W"

    titles = [form.format(host).replace('"', '""') for form in (power, load) for host in ("cpu-1", "node2")]
    rows = (
        f"{datetime(2025, 6, 1) + count * HOUR / 12},{watts(500 + 10 * pct)},{watts(250 + 5 * pct)},"
        f"{pct}%,{pct}%\n"
        for count, pct in enumerate([*range(0, 101, 2), *range(100, -1, -2)])
    )
    return '"Time",' + ",".join(f'"{title}"' for title in titles) + "\n" + "".join(rows)
