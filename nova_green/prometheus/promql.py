"""Building blocks of queries. No name of a host or a server is ever put into a query."""

import re

# Two scrapes must fit, and StackHPC scrapes Redfish only every 13 minutes.
LOOKBACK_S = 1800.0
PART = "nova_green_part"  # the label that tells apart the results of one query

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
_MATCHERS = rf"""\{{(?:{_STRING}|[^}}"'`])*\}}"""
_TOKEN = re.compile(
    rf"{_STRING}|#[^\n]*|\[[^\]]*\]|\d[\w.]*"
    r"|(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)"
    r"|[a-z_]\w*\s*(?=\(|(?<=\s)(?:by|without)\b)"
    r"|(?:and|or|unless|bool|offset|atan2|group_left|group_right|inf|nan)(?![\w:])"
    rf"|(?P<selector>[a-z_:][\w:]*(?:\s*{_MATCHERS})?|{_MATCHERS})",
    re.IGNORECASE | re.ASCII,
)


def selectors_in(query: str) -> list[str]:
    """The stored series that a query reads, such as `watts{job="pdu"}`."""
    return list(dict.fromkeys(found["selector"] for found in _TOKEN.finditer(query) if found["selector"]))


def duration(seconds: float) -> str:
    return f"{round(seconds * 1000)}ms"


def latest(selector: str, within_s: float = LOOKBACK_S) -> str:
    return f"last_over_time({selector}[{duration(within_s)}])"


def scraped_at(selector: str) -> str:
    """The time of the last sample. It is never later than the truth, and exact unless the series has ended.

    `timestamp` sees a sample's own time only on a bare selector, which looks back for just five minutes.
    """
    return f"(timestamp({selector}) or max_over_time(timestamp({selector})[{duration(LOOKBACK_S)}:1m]))"


def enclosed(query: str) -> str:
    """The new line ends a comment that the query may have."""
    return f"({query}\n)"


def in_parts(parts: dict[str, str]) -> str:
    """One query for several results, which then all see the same moment."""
    return " or ".join(
        f'label_replace({enclosed(query)}, "{PART}", "{name}", "", "")' for name, query in parts.items()
    )
