"""Figures in one style. Each is made of panels, which also stand alone on a page or in a paper."""

import io
import textwrap
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from matplotlib.transforms import ScaledTranslation, offset_copy

from multiarm.checks import InputError, show, unknown
from multiarm.display.labels import find_fonts, labels

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]
BLUE, GREEN, GREY = COLOURS[0], COLOURS[2], COLOURS[7]
LINES: list[dict[str, Any]] = [
    {"color": colour, "linestyle": dashes} for dashes in ("-", "--", ":") for colour in COLOURS
]
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 10.5,
    "axes.titley": 1.0,  # finding room for a title is slow
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "font.size": 10,
    "legend.frameon": False,
}
# In inches. A panel is as wide as a phone or a paper's column can show it at about this size.
# The margins are fixed, since automatic layout would double the time that drawing takes.
WIDTH, LEFT, RIGHT, ABOVE, BELOW, LINE, LETTER = 4.6, 0.8, 0.25, 0.4, 0.55, 0.19, 0.078


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Axes], object]  # what it gives a label goes in the legend
    caption: str
    rows: int = 0  # for a panel with a named row for each arm or policy
    log: str = ""  # the axes that may be logarithmic
    usual: bool = True  # whether it is drawn where no panel is named

    @property
    def height(self) -> float:
        return 0.3 + 0.36 * max(self.rows, 2) if self.rows else 2.5


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return self.as_bytes("png", 110)

    def as_bytes(self, form: str, dpi: int = 150) -> bytes:
        buffer = io.BytesIO()
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, type 3
            self.savefig(buffer, format=form, dpi=dpi)
        return buffer.getvalue()


def chosen(panels: Mapping[str, Panel], names: Sequence[str], log: str | None) -> list[Panel]:
    for name in names:
        if not isinstance(name, str) or name not in panels:
            raise unknown("panel", name, panels)
    found = [panels[name] for name in names] or [each for each in panels.values() if each.usual]
    if log not in (None, "x", "y", "xy"):
        raise InputError(f"log is {show(log)}, but it names axes. Give 'x', 'y' or 'xy'.")
    if log and not any(set(log) & set(each.log) for each in found):
        raise InputError(f"log is {log!r}, but no panel here has such an axis. Leave it out.")
    return found


def figure(
    panels: Mapping[str, Panel],
    names: Sequence[str] = (),
    ax: Any = None,
    log: str | None = None,
    warning: str = "",
) -> Any:
    """The panels that are named, or else the usual ones with their captions."""
    found = chosen(panels, names, log)
    if ax is None:
        return picture(found, log, warning, captions=not names)
    places = list(np.ravel(ax))
    found = found if names else found[: len(places)]
    if len(places) != len(found) or not all(isinstance(each, Axes) for each in places):
        raise InputError(
            f"ax is {show(ax)}, but it must be one Matplotlib axes for each panel, and there "
            f"are {len(found)}. Give that many, or name other panels."
        )
    keys = []
    for panel, axes in zip(found, places, strict=True):
        if (key := _drawn(panel, axes, log)) and [*key] not in keys:
            axes.legend(fontsize="small")
            keys.append([*key])
        if warning:
            axes.set_xlabel(textwrap.fill(warning, 50), color="firebrick")
        find_fonts(axes)
    return places[0].get_figure(root=True)


@matplotlib.rc_context(STYLE)
def picture(
    panels: Sequence[Panel], log: str | None = None, warning: str = "", captions: bool = False
) -> Picture:
    """Panels in a grid, each over its own legend. A legend that several share stands on top."""
    columns = 3 if len(panels) == 3 else min(len(panels), 2)
    drawing, rows, width = Picture(), -(-len(panels) // columns), WIDTH * columns
    places = [drawing.add_subplot(rows, columns, place + 1) for place in range(len(panels))]
    keys = [_drawn(panel, axes, log) for panel, axes in zip(panels, places, strict=True)]
    uses = Counter(name for key in keys for name in key)
    shared = next((key for key in keys if key and min(map(uses.get, key)) > 1), {})  # type: ignore[type-var, operator]
    corner = ScaledTranslation(0, 1, drawing.transFigure)  # type: ignore[arg-type]
    page = drawing.dpi_scale_trans + corner  # inches from the top left

    def legend(key: dict[str, Any], x: float, y: float, room: float) -> float:
        if not key:
            return 0
        across = max(int((room - 0.2) / (LETTER * max(map(len, key)) + 0.55)), 1)
        place: Any = {"loc": "upper left", "bbox_to_anchor": (x + 0.1, -y), "bbox_transform": page}
        drawing.legend(key.values(), key, ncols=across, fontsize=9, borderaxespad=0, **place)
        return LINE * -(-len(key) // across) + 0.12

    top, boxes = 0.0, []
    if warning:
        warning = textwrap.fill(warning, 52 * columns)
        drawing.suptitle(warning, x=width / 2, y=-0.1, transform=page, color="firebrick", size=10)
        top += 0.1 + LINE * (warning.count("\n") + 1)
    top += legend(shared, 0, top + 0.05, width)
    for first in range(0, len(panels), columns):
        bottom, height = top, max(each.height for each in panels[first : first + columns])
        for place in range(first, min(first + columns, len(panels))):
            panel, x = panels[place], WIDTH * (place - first)
            boxes.append((x + LEFT, y := top + ABOVE + height, height))
            key = {name: each for name, each in keys[place].items() if name not in shared}
            y += BELOW + legend(key, x, y + BELOW, WIDTH)
            if captions:
                text = textwrap.fill(panel.caption, 68)
                drawing.text(x + 0.15, -y, text, transform=page, va="top", size=8.5, color="#444")
                y += 0.145 * (text.count("\n") + 2)
            bottom = max(bottom, y)
        top = bottom
    drawing.set_size_inches(width, top)
    for axes, (x, y, height) in zip(places, boxes, strict=True):
        axes.set_position((x / width, 1 - y / top, (WIDTH - LEFT - RIGHT) / width, height / top))
    find_fonts(drawing)
    return drawing


def _drawn(panel: Panel, axes: Axes, log: str | None) -> dict[str, Any]:
    """Draw a panel, and give the entries of its legend."""
    panel.draw(axes)
    axes.yaxis.get_offset_text().set_horizontalalignment("right")  # a 1e6 would lie on the title
    for axis in set(log or "") & set(panel.log):
        if any((getattr(line, f"get_{axis}data")(orig=False) > 0).any() for line in axes.lines):
            axes.set(**{f"{axis}scale": "log"})
            if "y" in panel.log:  # the opening steps now have room
                axes.autoscale(axis="y")
    handles, names = axes.get_legend_handles_labels()
    return dict(zip(names, handles, strict=True))


def count_steps(axes: Axes, name: str = "step") -> None:
    """The limits are left automatic, so that the scale can still be changed."""
    axes.set(xlabel=name, xmargin=0)
    axes.locator_params(axis="x", nbins=6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def name_rows(axes: Axes, names: Sequence[object]) -> None:
    """Rows run from the top down. Names too long for the margin stand above their rows."""
    texts = labels(names)
    axes.set_yticks(range(len(texts)), texts)
    axes.set_ylim(len(texts) - 0.5, -0.8)
    axes.grid(axis="y", visible=False)
    axes.locator_params(axis="x", nbins=4)
    if max(map(len, texts), default=0) > 7:
        axes.tick_params(axis="y", length=0, pad=0, labelsize=9)
        axes.spines["left"].set_visible(False)
        above = offset_copy(axes.get_yaxis_transform(), axes.get_figure(root=True), 0, 5, "points")
        for text in axes.get_yticklabels():
            text.set(
                ha="left", va="bottom", transform=above, bbox={"fc": "white", "lw": 0, "pad": 0}
            )


def mark(axes: Axes, value: float, **style: Any) -> None:
    """An upright line, which passes behind the rows' names."""
    axes.axvline(value, color="#555555", linewidth=0.9, zorder=0.4, **style)


def draw_intervals(
    axes: Axes,
    names: Sequence[object],
    spans: Sequence[tuple[float, float, float]],
    colours: Sequence[str],
) -> None:
    """A row for each (low, value, high). An interval with no end runs as far as any other."""
    ends = np.array(spans, float).reshape(-1, 3)
    finite = ends[np.isfinite(ends)]
    low, value, high = (ends.clip(finite.min(), finite.max()) if len(finite) else ends).T
    axes.hlines(range(len(low)), low, high, colors=colours, linewidth=2.5)
    axes.scatter(value, range(len(low)), c=colours, s=40, zorder=3)
    name_rows(axes, names)
