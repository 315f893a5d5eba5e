"""The self-contained page of a result."""

import base64
import warnings
from collections.abc import Callable, Mapping, Sequence

import jinja2
import matplotlib

from multiarm.display.figures import Panel, chosen, picture
from multiarm.display.labels import FOR_BROWSER
from multiarm.display.text import TextTable


def page(
    title: str,
    table: TextTable,
    terms: Mapping[str, str],
    panels: Callable[[], Mapping[str, Panel]],
    names: Sequence[str],
    log: str | None,
) -> str:
    """Each panel is a picture of its own, so that a narrow screen can stack them."""
    with matplotlib.rc_context(FOR_BROWSER), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figures = [
            (base64.b64encode(picture([each], log).as_bytes("svg")).decode(), each.caption)
            for each in chosen(panels(), names, log)
        ]
    loader = jinja2.PackageLoader("multiarm.display")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    used = {term: terms[term] for term in table.header if term in terms}
    return template.render(title=title, table=table, terms=used, figures=figures)
