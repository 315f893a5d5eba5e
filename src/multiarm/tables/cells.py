"""One cell as text: in Python and in SQL."""

import math
from collections.abc import Iterable

from multiarm.display.spreadsheets import SPACES

PADDING = "\t\r\n" + SPACES


def literal(text: str) -> str:
    """Text as an SQL value."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def as_text(value: object) -> str:
    """A Python value as trimmed text, or "" where it is empty."""
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        return "" if math.isnan(value) else str(int(value) if abs(value) < 1e18 else value)
    return "" if value is None else str(value).strip(PADDING)


def as_texts(values: Iterable[object]) -> list[str]:
    return [each.strip(PADDING) if type(each) is str else as_text(each) for each in values]
