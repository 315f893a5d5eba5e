"""How people spell numbers. The rules are SQL, so that files of any size share them."""

import math
import numbers
import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from multiarm.checks import MAX_REWARD, limits_text
from multiarm.tables import database
from multiarm.tables.cells import PADDING, literal

TRUTHS = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0, "wahr": 1, "falsch": 0}
_BINARY = TRUTHS | {"0": 0, "1": 1, "0.0": 0, "1.0": 1}
CURRENCIES = "$€£¥₹"
_AMBIGUOUS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_PERHAPS_GROUPED = r"\b[1-9]\d{0,2}\.\d{3}\b"
_SPACES = " \xa0\u202f'’"
_ALIKE = str.maketrans("23456789", "11111111")
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    """A number with this decimal mark, and perhaps with its digits in groups."""
    gap = f"[{_OTHER[mark]}{_SPACES}]"
    grouped = rf"[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    return rf"[+-]?((\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"


def _bare(text: str) -> str:
    return text.lstrip(PADDING + CURRENCIES + "+-−").rstrip(PADDING + CURRENCIES + "%")


_NUMERAL = re.compile(r"\W*\d")
_NUMBERS = {mark: re.compile(_pattern(mark), re.ASCII) for mark in _OTHER}


def marks(text: str) -> set[str]:
    """The decimal marks with which this text is a number."""
    bare = _bare(text)
    return {mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(bare)}


def is_value(text: str) -> bool:
    return bool(marks(text)) or text.lower() in TRUTHS


@dataclass(frozen=True)
class Style:
    """How a column spells its numbers."""

    mark: str | None  # the decimal mark. With None it is a point, but 1.234 is refused.
    grouped: bool  # whether the other mark is known to separate thousands
    currency: str
    truths: tuple[str, ...]  # how it spells 0 and 1, if it seems to hold nothing else

    @classmethod
    def of(cls, cells: list[Any], decimal: str | None, usual: str | None) -> "Style":
        """The style that was asked for, or that these distinct cells prove, or the usual one."""
        texts = [cell for cell in cells if isinstance(cell, str) and cell]
        binary = len(texts) <= 2 and all(text.lower() in _BINARY for text in texts)
        truths = tuple(texts) if binary else ()
        signs = "\0".join(texts)
        currency = next((sign for sign in CURRENCIES if sign in signs), "")
        if decimal:
            return cls(decimal, True, currency, truths)
        shapes = Counter(signs.translate(_ALIKE).split("\0"))  # far fewer, and spelled the same
        read_by = {text: marks(text) for text in shapes if "." in text or "," in text}
        proofs = {it: [text for text in read_by if read_by[text] == {it}] for it in _OTHER}
        mark = max(proofs, key=lambda mark: sum(map(shapes.__getitem__, proofs[mark])))
        if not proofs[mark]:
            # Prices seldom have three decimals, and 1.200 beside 900, or 2.000, may be thousands.
            dotted = [text for text in shapes if "." in text]
            padded = len(dotted) < len(shapes) and any(text.endswith("0") for text in dotted)
            thousands = currency or padded or all(".000" in text for text in dotted)
            return cls(None if thousands else usual, False, currency, truths)
        return cls(mark, any(_OTHER[mark] in text for text in proofs[mark]), currency, truths)

    def read(self, cells: list[Any], thorough: bool = True) -> np.ndarray:
        """Cells in memory as numbers, or NaN. Plain ones and words need no database."""
        found = np.array([*map(self._plain, cells)], float)
        unread = np.flatnonzero(np.isnan(found)).tolist() if thorough else []
        if rest := [i for i in unread if isinstance(cells[i], str) and _NUMERAL.match(cells[i])]:
            texts = {"cell": np.array([str(cells[i]) for i in rest], object)}
            (read,) = database.fetch(f"SELECT {self._thorough('cell')} FROM cells", cells=texts)
            found[rest] = np.ma.filled(read, np.nan)
        return found

    def _plain(self, cell: Any) -> float:
        try:
            if isinstance(cell, str) and (self.mark == "." or "." not in cell):
                plain = cell.replace(",", ".") if self.mark == "," else cell
                return float(plain.replace(self.currency, ""))
            return float(cell) if isinstance(cell, numbers.Real | Decimal | np.bool_) else math.nan
        except ValueError:
            return TRUTHS.get(str(cell).lower().strip(PADDING), math.nan)
        except OverflowError:
            return math.inf

    def readings(self, cell: str) -> list[str]:
        """Ways to read a text cell as a DOUBLE, the cheapest first; each is NULL where it fails."""
        plain = f"replace({cell}, ',', '.')" if self.mark == "," else cell
        plain = f"replace({plain}, '{self.currency}', '')" if self.currency else plain
        quick = f"try_cast({plain} AS DOUBLE)"
        if self.mark != ".":
            sure = "false" if self.mark else f"NOT regexp_matches({cell}, '{_PERHAPS_GROUPED}')"
            quick = f"CASE WHEN NOT contains({cell}, '.') OR {sure} THEN {quick} END"
        known = [f"WHEN {literal(text)} THEN {_BINARY[text.lower()]}e0" for text in self.truths]
        lookup = [f"CASE {cell} {' '.join(known)} END"] if known else []
        return [*lookup, quick, self._thorough(cell)]

    def _thorough(self, cell: str) -> str:
        narrowed = f"translate({cell}, '−－０１２３４５６７８９．，％', '--0123456789.,%')"  # slow
        bare = f"lower(CASE WHEN strlen({cell}) = length({cell}) THEN {cell} ELSE {narrowed} END)"
        if self.currency:
            bare = f"regexp_replace({bare}, '[{self.currency}][{PADDING}]*', '')"
        bare = f"regexp_replace(trim({bare}, '{PADDING}'), '[{PADDING}]*%$', 'e-2')"
        # An exponent, not a division, makes 7.3% the very same double as 0.073.
        cases = [f"WHEN bare = '{word}' THEN {truth}" for word, truth in TRUTHS.items()]
        if not self.grouped:
            doubtful = _AMBIGUOUS.replace(".,", _OTHER[self.mark]) if self.mark else _AMBIGUOUS
            cases.append(f"WHEN regexp_full_match(bare, '{doubtful}(e-2)?') THEN NULL")
        mark = self.mark or "."
        digits = f"translate(bare, {literal(mark + _OTHER[mark] + _SPACES)}, '.')"
        fits = f"regexp_full_match(bare, {literal(_pattern(mark))})"
        cases.append(f"WHEN {fits} THEN try_cast({digits} AS DOUBLE)")
        return f"list_transform([{bare}], lambda bare: CASE {' '.join(cases)} END)[1]"


def number_fault(text: str, value: float, low: float, high: float) -> str:
    """Why a cell was refused as a number, and what to do: the end of a sentence."""
    if not text:
        return "but it must be a number. Fill it in, or delete a row of notes."
    if not math.isnan(value):
        if not abs(value) <= MAX_REWARD:
            return f"but it must be finite and at most {MAX_REWARD:g} in size. Correct it."
        above = low == math.ulp(0)  # which is how a reader is told to refuse 0
        low, high = (end if abs(end) < MAX_REWARD else end * math.inf for end in (low, high))
        rule = limits_text(0 if above else low, high, above)
        return f"but it must be {rule}. Correct it, or delete the row."
    remedy = 'Name the decimal mark: decimal="." or decimal="," (--decimal on the command line).'
    if re.fullmatch(_AMBIGUOUS, bare := _bare(text)):
        whole, part = re.split("[.,]", bare)
        return f"which is ambiguous: {whole}{part}, or {whole} and a fraction? {remedy}"
    if set(text) & set(CURRENCIES) and marks(text):
        return "whose currency or decimal mark is not the column's. Write all its numbers one way."
    if len(marks(text)) == 1:
        return f"whose decimal mark is not the column's. Write all its numbers one way. {remedy}"
    return "which is not a number. Write a number, yes/no or TRUE/FALSE, or delete the row."
