"""Where the table is among the rows of a sheet or a text file.

DuckDB's sniffer cannot do this job: it can take a title for the header, and skip every row above
one that has a cell too many.
"""

from statistics import multimode

from multiarm.checks import InputError, show
from multiarm.tables.cells import PADDING
from multiarm.tables.names import MARKERS, key
from multiarm.tables.source import Options
from multiarm.tables.spelling import is_value, marks

TOP_ROWS = 200
MAX_COLUMNS = 100_000


def reach(row: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip(PADDING)), 0)


def find_header(
    sample: list[list[str]], options: Options, label: str
) -> tuple[int, int, dict[int, str]]:
    """How many rows are above the data, how wide it is, and the names by position.

    The header is the row that was asked for, or has the expected names, or follows any title.
    Where there is none, each name is "".
    """
    rows = {i: [cell.strip(PADDING) for cell in row] for i, row in enumerate(sample) if reach(row)}
    if not rows:
        raise InputError(f"{label} is empty. Give a table with a header and at least one row.")
    header, wanted = options.header, options.expected
    if header is None or header is True:
        holding = (i for i, row in rows.items() if wanted and wanted <= set(map(key, row)))
        top = next(holding, None)
        top, header = (_below_titles(rows), header) if top is None else (top, True)
    elif (top := header - 1 if header else min(rows)) not in rows:
        raise InputError(f"header is {header}, but that row of {label} is empty. Give another.")
    first, *body = (row for i, row in rows.items() if i >= top)
    if len(first) > MAX_COLUMNS:
        raise InputError(f"{label} has over {MAX_COLUMNS:,} columns, the limit. Delete some.")
    named = _is_header(first, body, f"Row {top + 1} of {label}") if header is None else bool(header)
    used = {i for row in [first, *body] for i, cell in enumerate(row) if cell}
    names = {i: name if named else "" for i, name in enumerate(first) if i in used}
    return top + named, len(first), names


def _below_titles(rows: dict[int, list[str]]) -> int:
    """The first row that is no title, export detail or group of names above the real ones."""
    width = max(multimode(map(reach, rows.values())))
    filled = {i: [cell for cell in row if cell] for i, row in rows.items()}
    # A title is one cell of words. More is passed over only for a full row that cannot be data.
    lone = {i for i, cells in filled.items() if len(cells) == 1 < width and not is_value(cells[0])}
    top = min(rows.keys() - lone or rows)
    for i, cells in filled.items():
        if reach(rows[i]) >= width and i not in lone and i + 1 in rows:
            repeated = any(set(cells).intersection(row) for j, row in rows.items() if j > i)
            return top if repeated or any(map(is_value, cells)) else i
    return top


def _is_header(first: list[str], body: list[list[str]], place: str) -> bool:
    cells = [cell for cell in first if cell]
    repeats = len(set(cells)) < len(cells)
    if not all(map(marks, cells)):
        like_data = all(
            marks(cell) or cell.lower() in MARKERS or any(row[i : i + 1] == [cell] for row in body)
            for i, cell in enumerate(first)
            if cell
        )
        return not (like_data and (repeats or any(map(is_value, cells))))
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
