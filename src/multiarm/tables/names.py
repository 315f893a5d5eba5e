"""When two names are alike, which are no names, and the order in which they are listed."""

import re
import unicodedata
from collections.abc import Iterable

from multiarm.checks import show
from multiarm.tables.cells import PADDING

TOTALS = re.compile(
    r"(?i)((grand |sub-?)?totals?|sum|overall|all (arms|variants|variations|versions|groups)"
    r"|(?-i:All)|summe|gesamt(ergebnis|summe)?|total (général|general|geral)|totale|totaal"
    r"|итого|合計|总计)( ?\(.*\))? ?:?"
)
# What an empty cell is written as, in any case.
MARKERS = (
    "",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "(null)",
    "none",
    "undefined",
    "\\n",
    "?",
    ".",
    "-",
)
MISSING = f"(?i){'|'.join(map(re.escape, MARKERS))}"
ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!")  # of spreadsheets


def key(name: str) -> str:
    """What is left of a name without its case, spacing, full stop and way of being stored."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().strip(PADDING).split())
    is_whole = plain.endswith(".0") and plain[:-2].isdecimal()
    return plain.removesuffix(".0" if is_whole else ".")


def column_names(written: dict[int, str]) -> dict[int, str]:
    return {i: name.strip(PADDING) or f"column{i + 1}" for i, name in written.items()}


def merged(names: Iterable[str]) -> dict[str, str]:
    """For each name, one spelling that stands for all alike, whatever the order of the rows."""
    ordered = sorted(names, reverse=True)
    chosen = {key(name): name for name in ordered}
    return {name: chosen[key(name)] for name in ordered}


def first_fault(
    names: list[str], case: str | None, totals: str | None, markers: bool = False
) -> tuple[str, str] | None:
    """A name that cannot be taken as it stands, and why. `markers` allows NA and the like."""
    seen: dict[str, str] = {}
    for name in names:
        twin = seen.setdefault(alike := key(name), name)
        if not name:
            return name, "but every row needs a name there. Fill it in, or delete the row."
        if totals != "keep" and TOTALS.fullmatch(name):
            return name, f"which looks like a totals row. {totals_remedy(totals)}"
        if totals != "keep" and alike.endswith(" total") and alike[:-6] in seen:
            return name, f"which looks like a subtotal. {totals_remedy('skip')}"
        if case != "keep" and name in ERRORS:
            return name, "which is a spreadsheet's error. Correct it, or delete the row."
        # "none" is a natural name for a control, and "-" for the class beside "+".
        missing = alike in (*MARKERS, "(blank)", "(not set)") and name != "none"
        if missing and case != "keep" and not markers and not (name == "-" and "+" in names):
            return name, (
                "which marks a missing value. Fill it in or delete the row; if it is a real "
                'name, say case="keep" (--case).'
            )
        if case is None and twin != name:
            return name, (
                f"which differs from {show(twin)} only in case or in how it was typed. Spell "
                'them alike, or say case="merge" for one name or case="keep" for two (--case).'
            )
    return None


def totals_remedy(totals: str | None) -> str:
    skip = "" if totals else 'totals="skip" to leave it out or '
    return f'Delete it, or say {skip}totals="keep" if it is data (--totals).'


def natural_order(names: Iterable[str]) -> list[str]:
    """The distinct names, sorted with "Ad 2" before "Ad 10"."""
    return sorted(set(names), key=lambda name: (re.sub(r"\d+", _padded, name), name))


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)
