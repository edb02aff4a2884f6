"""The names of columns, as files and users write them."""

import re

MAX_TITLE_CHARS = 300  # patterns take long over a line of text that is no title

_PUNCTUATION = re.compile(r"[\W_]+")
# These keep their capitals among joined words. PeakW and SystemW are in watts.
_WATTS = re.compile(r"((?<![Pp]ea)k|(?<![A-Za-z])[mK]|[MG])W([hH]r?|p)?(?![a-z])")
_JOINT = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def normalise(title: str) -> str:
    """`Power (W)` is power_w, and `Load %` is load_pct."""
    return _PUNCTUATION.sub("_", title.lower().replace("%", " pct")).strip("_")


def words(title: str) -> str:
    """The same, with joined words apart: `SpotPriceEUR` is spot_price_eur."""
    return normalise(_JOINT.sub("_", _WATTS.sub(lambda unit: f"_{unit[0].lower()}_", title)))


def matches(pattern: str, title: str) -> bool:
    title = title[:MAX_TITLE_CHARS]
    return bool(re.fullmatch(pattern, normalise(title)) or re.fullmatch(pattern, words(title)))


def pattern_of(text: str) -> str:
    """For the titles that have these words."""
    return rf"(\w+_)?{normalise(text)}(_\w+)?"
