"""How people write dates and times. Python and DuckDB read the same formats."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from multiarm.tables.cells import literal

ISO, ZONED = "ISO", "ISO with an offset"
DAY_LETTERS = 6  # that tell a date's day and month
DATE = r"(0?[1-9]\d*[-/. ]\w+[-/. ]|[A-Z][a-z]+ \d+, )\d.*"  # in whatever format
_DATES = (
    "%d/%m/%Y|%m/%d/%Y|%d/%m/%y|%m/%d/%y|%d.%m.%Y|%d.%m.%y|%d-%m-%Y|%m-%d-%Y|%Y/%m/%d|%Y-%m|"
    "%b %d, %Y|%B %d, %Y|%d %b %Y|%d %B %Y|%d-%b-%y|%d-%b-%Y"
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = [(ISO, ""), *((date, clock) for date in _DATES.split("|") for clock in _CLOCKS)]


def seconds(text: str, *formats: str) -> float:
    """Since 1970, or NaN where the text has none of the formats."""
    for form in formats:
        with suppress(ValueError):
            if form in (ISO, ZONED) and re.match(r"\d{4}-\d\d-", text):
                moment = datetime.fromisoformat(text.removesuffix(" UTC"))
            else:
                moment = datetime.strptime(text, form)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return math.nan


def time_formats(sample: list[str], days: Callable[[], list[str]]) -> list[str]:
    """Those of a column that starts with these distinct texts, the likeliest first.

    The first rows may all be of 03/01. Then `days` gives a text for each day of the whole column.
    """
    texts, fitting = sample[:: 1 + len(sample) // 100], []
    for date, clock in _FORMATS if texts and re.search(r"\d[-/., ]", texts[0]) else []:
        form = date + clock
        formats = (
            [form] if form == ISO else [form, *(date + each for each in _CLOCKS if each != clock)]
        )
        if not math.isnan(seconds(texts[0], form)) and -_misfit(texts, formats)[0] >= 0.9 * len(
            texts
        ):
            if form == ISO:
                return [ZONED if any(re.search(r":.*[-+](?!00)", text) for text in texts) else ISO]
            fitting.append(formats)
    texts = days() if len(fitting) > 1 else []
    return min(fitting, key=lambda formats: _misfit(texts, formats), default=[])


def _misfit(texts: list[str], formats: list[str]) -> tuple[int, float]:
    """Least for the formats that read the most texts, and then for the shortest span of time."""
    read = [each for text in texts if not math.isnan(each := seconds(text, *formats))]
    return -len(read), max(read, default=0) - min(read, default=0)


def seconds_sql(cell: str, formats: list[str]) -> str:
    """NULL for a cell that has none of the formats."""
    if formats[0] in (ISO, ZONED):  # a TIMESTAMP drops the offset, but is much quicker
        return f"epoch(try_cast({cell} AS {'TIMESTAMP' if formats == [ISO] else 'TIMESTAMPTZ'}))"
    return f"epoch(try_strptime({cell}, [{', '.join(map(literal, formats))}]))"
