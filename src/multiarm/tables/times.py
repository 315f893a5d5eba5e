"""How people write dates and times. Python and DuckDB read the same formats."""

import math
import re
from datetime import UTC, datetime

from multiarm.tables.cells import literal

ISO = "ISO"
_DATES = (
    "%d/%m/%Y|%m/%d/%Y|%d/%m/%y|%m/%d/%y|%d.%m.%Y|%d.%m.%y|%d-%m-%Y|%m-%d-%Y|%Y/%m/%d|%Y-%m|"
    "%b %d, %Y|%B %d, %Y|%d %b %Y|%d %B %Y|%d-%b-%y|%d-%b-%Y"
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = [ISO, *(date + clock for date in _DATES.split("|") for clock in _CLOCKS)]


def seconds(text: str, form: str) -> float:
    """Since 1970, or NaN where the text has another form."""
    try:
        if form == ISO and re.match(r"\d{4}-\d\d-", text):
            moment = datetime.fromisoformat(text.removesuffix(" UTC"))
        else:
            moment = datetime.strptime(text, form)
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def time_formats(sample: list[str]) -> list[str]:
    """Those that fit nearly all of these distinct texts, by how short a time they then span."""
    texts, spans = sample[:: 1 + len(sample) // 100], {}
    for form in _FORMATS if texts and re.search(r"\d[-/., ]", texts[0]) else []:
        if not math.isnan(seconds(texts[0], form)):
            read = [each for text in texts if not math.isnan(each := seconds(text, form))]
            if len(read) >= 0.9 * len(texts):
                spans[form] = (-len(read), max(read) - min(read))
        if ISO in spans:
            break
    return sorted(spans, key=spans.__getitem__)


def seconds_sql(cell: str, formats: list[str]) -> str:
    """With 0 for a cell that has none of the formats."""
    other = f"try_strptime({cell}, [{', '.join(map(literal, formats))}])"
    return f"coalesce(epoch({f'try_cast({cell} AS TIMESTAMP)' if formats == [ISO] else other}), 0)"
