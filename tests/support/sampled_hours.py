"""Reading back what the samplers have added to the accounts."""

import sqlalchemy as sa

from nova_green.core.usage import SampledHour
from nova_green.db import accounts
from nova_green.db.account_tables import HOST_DAYS


def sampled_hours(database, host):
    query = sa.select(HOST_DAYS.c.day, HOST_DAYS.c.sampled).filter_by(host=host).order_by(HOST_DAYS.c.day)
    with database.transaction() as connection:
        days = connection.execute(query).all()
    rows = (
        SampledHour(24 * day + hour, *(float(record[name]) for name in SampledHour._fields[1:]))
        for day, packed in days
        for hour, record in enumerate(accounts.unpack(packed, accounts.SAMPLED))
    )
    return [row for row in rows if any(row[1:])]
