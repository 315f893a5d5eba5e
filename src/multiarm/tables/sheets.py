"""The sheets of a workbook, read into memory."""

import zipfile
from typing import Any

from multiarm.checks import InputError, show, unknown
from multiarm.tables.cells import as_text, as_texts
from multiarm.tables.files import DAMAGED, LocalFile
from multiarm.tables.header import TOP_ROWS, find_header
from multiarm.tables.memory import Memory
from multiarm.tables.names import key
from multiarm.tables.scans import File
from multiarm.tables.source import MAX_LOADED_CELLS, Options
from multiarm.tables.stacks import stacked

MAX_UNPACKED = 500_000_000
_REMEDY = "Save the table as CSV."


def read_workbook(local: LocalFile) -> File | Memory:
    """One sheet; or all that hold tables, if their names stand in for the column `part`."""
    import python_calamine as calamine

    path, label, options = local.path, local.label, local.options
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if (size := sum(part.file_size for part in archive.infolist())) > MAX_UNPACKED:
                    raise InputError(
                        f"{label} unpacks to {size:,} bytes, over the limit of {MAX_UNPACKED:,}. "
                        + _REMEDY
                    )
                if damaged := archive.testzip():
                    raise zipfile.BadZipFile(f"its part {show(damaged)} is damaged")
        with path.open("rb") as stream, calamine.CalamineWorkbook.from_filelike(stream) as book:
            sheets = _chosen(book, options.sheet)
    except (calamine.CalamineError, *DAMAGED) as error:
        raise InputError(f"Cannot read {label}: {error}. Save it again as xlsx or CSV.") from error
    if len(sheets) == 1:
        return _read(sheets[0], label, options)
    if options.part is not None:
        read = {s.name: _read(s, f"sheet {show(s.name)} of {label}", options) for s in sheets}
        names = {name: set(map(key, table.names.values())) for name, table in read.items()}
        part = key(options.part)
        arms = {name: read[name] for name in read if names[name] >= options.expected - {part}}
        if len(arms) > 1 and not any(part in each for each in names.values()):
            return stacked(arms, options.part)
    raise InputError(
        f"{label} has several sheets, {show([each.name for each in sheets])}. "
        "Name one with sheet= (--sheet)."
    )


def _read(sheet: Any, label: str, options: Options) -> Memory:
    import python_calamine as calamine

    height, width = (last + 1 for last in sheet.end or (0, 0))
    if height * width > MAX_LOADED_CELLS:
        raise InputError(
            f"{label} reaches row {height:,} and column {width:,}, over the limit of "
            f"{MAX_LOADED_CELLS:,} cells. {_REMEDY}"
        )
    # Error cells would come as empty ones, and a row of them be passed over.
    rows = [
        [cell.value if type(cell) is calamine.CellError else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    skip, _, names = find_header([*map(as_texts, rows[:TOP_ROWS])], options, label)
    kept = [i for i in range(skip, len(rows)) if any(map(as_text, rows[i]))]
    columns = {place: [rows[i][place] for i in kept] for place in names}
    return Memory(
        names, columns, lambda i: f"Row {kept[i] + 1:,} of {label}", options.decimal, label
    )


def _chosen(book: Any, sheet: str | int | None) -> list[Any]:
    """The sheet that was asked for, or those in sight that hold tables."""
    shown = [s.name for s in book.sheets_metadata if str(s.visible).endswith(".Visible")]
    names = shown or book.sheet_names
    if sheet is not None:
        known = {str(i): name for i, name in enumerate(book.sheet_names, 1)}
        known |= {key(name): name for name in book.sheet_names}
        if key(str(sheet)) not in known:
            raise unknown("sheet", sheet, book.sheet_names)
        names = [known[key(str(sheet))]]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    # Beside a wider sheet, one with a single column holds notes.
    return [s for s in sheets if s.width > 1] or [s for s in sheets if s.width] or sheets[:1]
