"""What every result shares: how it is shown, drawn, tabulated and saved.

A result imports its plot module inside `_panels`, so that Matplotlib loads only for a figure. A
plot module never imports a result: it is given the values to draw.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from multiarm.checks import InputError, report_path, show, unknown
from multiarm.display.files import replacing
from multiarm.display.spreadsheets import Columns, write_csv
from multiarm.display.text import TextTable

SHOWN = 40  # rows of a printed table

Tables = Mapping[str, Callable[[], Columns]]  # by what their rows are; the first is the default


class Summarised:
    """Shows as its summary, in a terminal or a notebook. A dataclass needs `repr=False`."""

    def summary(self, most: int = SHOWN) -> TextTable:
        """The table that is printed, cut to `most` rows where it has one for each arm or test."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


class Result(Summarised):
    """A summary, panels of a figure and tables of numbers, which can all be saved."""

    title: ClassVar[str]
    terms: ClassVar[Mapping[str, str]] = {}  # what the summary's columns mean, for the page

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values that JSON can hold."""
        raise NotImplementedError

    def to_frame(self, rows: str | None = None) -> Any:
        """The result as a pandas data frame.

        Args:
            rows: What a row stands for, where the result has several tables. A simulation has
                "runs" (the default), "policies", "curves" and "quantiles".
        """
        import pandas

        return pandas.DataFrame(self._table(rows))

    def plot(self, *panels: str, ax: Any = None, log: str | None = None, band: Any = None) -> Any:
        """A Matplotlib figure.

        Args:
            *panels: The panels to draw, by name. With none, the usual ones are drawn, each with
                a caption.
            ax: Your own axes to draw in, or a list with one for each panel.
            log: "x", "y" or "xy", for logarithmic axes in the panels that have curves.
            band: What is shaded around a simulation's curves: "ci" for the mean's 95% interval,
                "se" for its standard error, "sd" for the runs' standard deviation, a pair of
                quantiles such as (0.1, 0.9), or "none".
        """
        from multiarm.display.figures import figure

        return figure(self._banded(band), panels, ax, log, self._warning)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        rows: str | None = None,
        panels: str | Sequence[str] = (),
        log: str | None = None,
        band: Any = None,
    ) -> Path:
        """Write a file, whole or not at all, and return its path.

        Args:
            path: Its ending says what to write: .html for a self-contained report; .png, .svg or
                .pdf for the figure; .csv for `to_frame`; .json for `to_dict`; or .npz for the
                result itself, which `load` reads.
            rows: For .csv, as in `to_frame`.
            panels: For a report or a figure, as in `plot`.
            log: Likewise.
            band: Likewise.
        """
        path, panels = report_path(path), [panels] if isinstance(panels, str) else panels
        form = path.suffix.lower()[1:]
        drawn = form not in ("csv", "json", "npz")
        options = {"rows": rows, "panels": panels or None, "log": log, "band": band}
        for name, value in options.items():
            if value is not None and not (form == "csv" if name == "rows" else drawn):
                raise InputError(
                    f"{name} is {show(value)}, but a .{form} file has no use for it. Leave it out."
                )
        with replacing(target := path.resolve()) as made:
            if form == "csv":
                write_csv(made, self._table(rows))
            elif form == "json":
                made.write_text(json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n")
            elif form == "npz":
                from multiarm.display.archives import write

                write(made, self)
            elif form == "html":
                from multiarm.display.pages import page

                about = self.title, self.summary(10_000), self.terms
                made.write_text(page(*about, lambda: self._banded(band), panels, log), "utf-8")
            else:
                made.write_bytes(self.plot(*panels, log=log, band=band).as_bytes(form))
            if target.exists():
                made.chmod(target.stat().st_mode)
        return path

    @property
    def _warning(self) -> str:
        """What a figure must say, where it would mislead by itself."""
        return ""

    def _panels(self) -> Mapping[str, Any]:
        raise NotImplementedError

    def _banded(self, band: Any) -> Mapping[str, Any]:
        if band is not None:
            raise InputError(f"band is {show(band)}, but only simulations have one. Leave it out.")
        return self._panels()

    def _tables(self) -> Tables:
        raise NotImplementedError

    def _table(self, rows: str | None) -> Columns:
        tables = self._tables()
        if rows is not None and not (isinstance(rows, str) and rows in tables):
            raise unknown("kind of rows", rows, tables)
        return tables[rows or next(iter(tables))]()
