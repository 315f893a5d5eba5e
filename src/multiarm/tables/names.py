"""When two names are alike, and the order in which names are listed."""

import re
import unicodedata
from collections.abc import Iterable

from multiarm.tables.cells import PADDING

TOTALS = (
    r"(?i)((grand |sub-?)?totals?|sum|overall|all (arms|variants|variations|versions|groups)"
    r"|summe|gesamt(ergebnis|summe)?|total (général|general|geral)|totale|totaal|итого|合計|总计)"
    r"( ?\(.*\))? ?:?"
)
TOTALS_REMEDY = (
    'Delete it, or say totals="skip" to leave it out or totals="keep" if it is data (--totals).'
)


def key(name: str) -> str:
    """What is left of a name without its case, its spacing and the way its accents are stored."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().strip(PADDING).split())


def merged(names: Iterable[str]) -> dict[str, str]:
    """For each name, one spelling that stands for all alike, whatever the order of the rows."""
    ordered = sorted(names, reverse=True)
    chosen = {key(name): name for name in ordered}
    return {name: chosen[key(name)] for name in ordered}


def natural_order(names: Iterable[str]) -> list[str]:
    """The distinct names, sorted with "Ad 2" before "Ad 10"."""
    return sorted(set(names), key=lambda name: (re.sub(r"\d+", _padded, name), name))


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)
