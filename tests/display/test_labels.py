"""Names in figures."""

import base64
import io
import re
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import multiarm as ma
from multiarm.display.labels import LONGEST, labels


@pytest.mark.parametrize("form", ["{long} {n}", "{n} {long}", "{long} {n} {long}"])
def test_long_names_keep_the_part_that_differs(form):
    names = [form.format(long="Summer campaign, subject line " * 3, n=f"<{n}>") for n in range(25)]
    report = ma.analyze({"arm": names, "reward": range(100, 125), "trials": [900] * 25})
    shown = [text.get_text() for text in report.plot("means").axes[0].get_yticklabels()]
    assert all(f"<{24 - place}>" in text for place, text in enumerate(shown))
    assert max(map(len, shown)) <= LONGEST


@given(st.lists(st.lists(st.sampled_from(["a" * 30, "b", "c"])).map("".join), unique=True))
def test_labels_are_short_and_distinct(names):
    found = labels(names)
    assert len(set(found)) == len(names)
    assert all(len(each) <= LONGEST + 4 for each in found)


def test_a_letter_takes_any_font_that_has_it_or_else_its_number():
    # Of Matplotlib's own fonts, only STIX has the first.
    bandit = ma.Bandit(["\u29c4", "青", "_a $b$"], ma.Thompson())
    figure = bandit.plot("beliefs", "estimates")
    with warnings.catch_warnings(action="error"):
        figure.savefig(io.BytesIO())
    first, second, third = (text.get_text() for text in figure.legends[0].texts)
    assert (first, third) == ("\u29c4 (N = 0)", r" _a \$b\$ (N = 0)")
    assert second in ("青 (N = 0)", "[U+9752] (N = 0)")


def test_a_page_leaves_its_letters_to_the_browser(tmp_path):
    report = ma.analyze({"arm": ["青", "b"], "reward": [10, 20], "trials": [900, 900]})
    with warnings.catch_warnings(action="error"):
        page = report.save(tmp_path / "r.html", panels="means").read_text("utf-8")
    assert "青" in base64.b64decode(re.search(r'base64,([^"]+)', page)[1]).decode()
