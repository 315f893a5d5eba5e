"""Users' names as a figure can show them: short, distinct, and in a font that has their letters."""

import functools
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from unicodedata import east_asian_width

from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.text import Text

from multiarm.display.text import printable

LONGEST = 42  # letters across a panel
USUAL_FONT = "DejaVu Sans"
# Under these settings, a browser draws the text in fonts of its own.
FOR_BROWSER: Any = {"savefig.format": "svg", "svg.fonttype": "none"}


def labels(names: Iterable[object], length: int = LONGEST) -> list[str]:
    """Long names are cut around the place where each differs from those most like it."""
    texts = [_spelled(f"arm {name}" if isinstance(name, int) else str(name)) for name in names]
    ordered, cut = sorted(set(texts)), {}
    for place, text in enumerate(ordered):
        alike = [each for each in ordered[max(place - 1, 0) : place + 2] if each != text]
        shared = max((len(os.path.commonprefix([text, each])) for each in alike), default=0)  # noqa: RUF071
        width = len(text) + sum(east_asian_width(each) in "WF" for each in text)
        cut[text] = _cut(text, shared, length * len(text) // max(width, 1))
    uses = Counter(cut[text] for text in texts)
    return [
        _literal(cut[text] + f" #{number}" * (uses[cut[text]] > 1))
        for number, text in enumerate(texts, 1)
    ]


def label(name: object, length: int = LONGEST) -> str:
    return labels([name], length)[0]


def _cut(text: str, shared: int, length: int) -> str:
    if len(text) > length and shared > length - 5:
        head = length // 3
        start = min(shared - length // 4, len(text) - (length - head - 1))
        text = f"{text[:head]}…{text[start:]}"
    return text if len(text) <= length else text[: length - 1] + "…"


def _literal(text: str) -> str:
    """Matplotlib reads dollars as a formula, and leaves a name like _a out of the legend."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def _spelled(text: str) -> str:
    """A letter that no font here has is written by its number, where it would be an empty box."""
    text = printable(text)
    if text.isascii() or FOR_BROWSER.items() <= rcParams.items():
        return text
    return "".join(each if _family_with(each) else f"[U+{ord(each):X}]" for each in text)


def find_fonts(drawn: Artist) -> None:
    """Give each text the further fonts that its letters need."""
    for text in drawn.findobj(Text):
        letters = (letter for letter in text.get_text() if not letter.isascii())
        if further := {*filter(None, map(_family_with, letters))} - {USUAL_FONT}:
            families = [*text.get_fontfamily(), *sorted(further)]
            text.set(fontfamily=families, fontweight="normal")  # they may have no bold


@functools.cache
def _family_with(letter: str) -> str | None:
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != USUAL_FONT):
        # Last Resort has every letter, as a box.
        if (font.style, font.weight) == ("normal", 400) and "Last" not in font.name:
            with suppress(OSError, RuntimeError):  # removed since Matplotlib listed it
                if font_manager.get_font(font.fname).get_char_index(ord(letter)):
                    return font.name
    return None
