"""Conversions between units."""

MINUTE_S = 60.0
HOUR_S = 3600.0
DAY_S = 86_400.0
WEEK_S = 604_800.0

J_PER_KWH = 3.6e6
