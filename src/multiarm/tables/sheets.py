"""The sheets of a workbook, read into memory."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

from multiarm.checks import InputError, show, unknown
from multiarm.tables.cells import as_text
from multiarm.tables.header import TOP_ROWS, find_header
from multiarm.tables.memory import MAX_LOADED_CELLS, Memory
from multiarm.tables.names import key
from multiarm.tables.source import Options

MAX_UNPACKED = 500_000_000
_REMEDY = "Save the table as CSV."


def read_sheets(path: Path, label: str, options: Options) -> dict[str, Memory]:
    """One sheet; or all that hold tables, if their names stand in for the column `part`."""
    import python_calamine as calamine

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
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {label}: {error}. Save it again as xlsx or CSV.") from error
    several = InputError(
        f"{label} has several sheets, {show([each.name for each in sheets])}. "
        "Name one with sheet= (--sheet)."
    )
    if len(sheets) == 1:
        return {sheets[0].name: _read(sheets[0], label, options)}
    if options.part is None:
        raise several
    read = {
        each.name: _read(each, f"sheet {show(each.name)} of {label}", options) for each in sheets
    }
    wanted, part = {key(str(name)) for name in options.expected}, key(options.part)
    names = {name: set(map(key, table.names.values())) for name, table in read.items()}
    arms = {name: read[name] for name in read if names[name] >= wanted - {part}}
    if len(arms) < 2 or any(part in each for each in names.values()):
        raise several
    return arms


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
    top = [[as_text(cell) or "" for cell in row] for row in rows[:TOP_ROWS]]
    header = find_header(top, options, label)
    kept = [i for i in range(header.skip, len(rows)) if any(map(as_text, rows[i]))]
    columns = {place: [rows[i][place] for i in kept] for place in header.names}
    return Memory(
        header.names,
        columns,
        len(kept),
        lambda i: f"Row {kept[i] + 1:,} of {label}",
        options.decimal,
        label,
    )


def _chosen(book: Any, sheet: str | int | None) -> list[Any]:
    """The sheet that was asked for, or those in sight that hold tables."""
    names = book.sheet_names
    if sheet is not None:
        known = {str(i): name for i, name in enumerate(names, 1)} | {key(n): n for n in names}
        if key(str(sheet)) not in known:
            raise unknown("sheet", sheet, names)
        names = [known[key(str(sheet))]]
    else:
        shown = [s.name for s in book.sheets_metadata if str(s.visible).endswith(".Visible")]
        names = shown or names
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    # Beside a wider sheet, one with a single column holds notes.
    return [s for s in sheets if s.width > 1] or [s for s in sheets if s.width] or sheets[:1]
