"""Where the table is among the rows of a sheet or a text file."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from multiarm.checks import InputError, show
from multiarm.tables.cells import PADDING, TRUTHS, is_number

SAMPLE_ROWS = 200
MAX_COLUMNS = 100_000


@dataclass(frozen=True)
class Layout:
    skip: int  # rows above the data
    width: int
    names: dict[int, str]  # by position; "" where the header has none


def split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    """The rows of a text. A space as the delimiter stands for any run of blanks."""
    if delimiter == " ":
        return (line.split() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def reach(row: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip(PADDING)), 0)


def find_delimiter(lines: list[str]) -> str:
    """The delimiter that cuts the most rows into the same number of cells."""

    def agreement(delimiter: str) -> float:
        try:
            rows = [row for row in islice(split(lines, delimiter), SAMPLE_ROWS) if reach(row)]
        except csv.Error:
            return 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return 0
        width, count = widths.most_common(1)[0]
        if delimiter == " ":  # only for columns of numbers, since names and titles hold spaces
            return count / len(rows) - 0.3 if any(map(is_number, rows[-1])) else 0
        if delimiter == "," and width == 2 and len(rows[0]) == 1 and count == len(rows) - 1:
            return 0 if all(is_number(",".join(row)) for row in rows[1:]) else count / len(rows)
        return count / len(rows)

    # Commas come late, because they also occur inside numbers and lose a tie.
    scores = {delimiter: agreement(delimiter) for delimiter in "\t;|, "}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 0.2 else "\t"


def find_layout(sample: list[list[str]], header: bool | int | None, label: str) -> Layout:
    """Find the header among the first rows. `header` may give its row, or say there is none."""
    rows = [[cell.strip(PADDING) for cell in row] for row in sample]
    filled = [i for i, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{label} is empty. Give a table with a header and at least one row.")
    if header is None or header is True:
        top = _below_titles(rows, filled)
    else:
        top = header - 1 if header else filled[0]
        if top not in filled:
            raise InputError(f"header is {header}, but that row of {label} is empty. Give another.")
    first, body = rows[top], [rows[i] for i in filled if i > top]
    if len(first) > MAX_COLUMNS:
        raise InputError(f"{label} has over {MAX_COLUMNS:,} columns, the limit. Delete some.")
    named = _is_header(first, body, f"Row {top + 1} of {label}") if header is None else bool(header)
    used = {i for row in [first, *body] for i, cell in enumerate(row) if cell}
    names = {i: name if named else "" for i, name in enumerate(first) if i in used}
    return Layout(top + named, len(first), names)


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() in TRUTHS


def _below_titles(rows: list[list[str]], filled: list[int]) -> int:
    """The first row that is no title, export detail or group of names above the real ones."""
    width = Counter(reach(rows[i]) for i in reversed(filled)).most_common(1)[0][0]
    top = filled[0]
    for above, below in pairwise(filled[:30]):
        narrow = reach(rows[above]) < width
        lone = sum(map(bool, rows[above])) == 1 and (narrow or width > 2)
        if above == top and lone and not any(map(_is_value, rows[above])):
            top = below
        elif (narrow or below > above + 1) and reach(rows[below]) >= width:
            # More than a title is passed over only for a row that cannot be data.
            names, later = set(rows[below]) - {""}, [rows[i] for i in filled if i > below]
            unique = later and all(names.isdisjoint(row) for row in later)
            if unique and not any(map(is_number, names)):
                return below
        elif not narrow:
            break
    return top


def _is_header(first: list[str], body: list[list[str]], place: str) -> bool:
    cells = [cell for cell in first if cell]
    repeats = len(set(cells)) < len(cells)
    if not all(map(is_number, cells)):
        like_data = all(
            is_number(cell) or any(row[i : i + 1] == [cell] for row in body)
            for i, cell in enumerate(first)
            if cell
        )
        return not (like_data and (repeats or any(map(_is_value, cells))))
    if repeats:
        return False
    # Data frames and people name columns 0, 1, 2 or 1, 2, 3.
    counting = any(cells == [str(i + start) for i in range(len(cells))] for start in (0, 1))
    stands_out = len(cells) > 2 and all(cells[-1] != row[-1] for row in body)
    if counting and (stands_out or not first[0]):
        return True
    raise InputError(
        f"{place} holds only numbers, {show(cells)}, which may be names or data. "
        "Name the columns with words, or say which with header=True or header=False."
    )
