"""From a path, a list of them or a data frame to a source of rows."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from multiarm.checks import InputError, show
from multiarm.tables.delimited import Delimited
from multiarm.tables.files import LocalFile
from multiarm.tables.frames import in_memory
from multiarm.tables.memory import Memory
from multiarm.tables.scans import File, Scan
from multiarm.tables.sheets import read_workbook
from multiarm.tables.source import SAMPLE_ROWS, Options
from multiarm.tables.stacks import stacked
from multiarm.tables.typed import JsonLines, Parquet

_AS_CSV = "Save the table as CSV, xlsx or Parquet."
_JSON = r'((#|//|```).*\n)*\s*(\[\s*)?\{\s*"'  # a comment above it is then named as the fault
_FOREIGN = {
    rb"(?is)\W{,99}(<[?!].*)?<(!doctype html|html|head|body|meta|table|div|script)[\s>]": (
        "a web page. Download the file itself, not the page that shows it."
    ),
    rb"\W{,9}<\?xml": f"XML. {_AS_CSV}",
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0": f"a Stata file. {_AS_CSV}",
    rb"\$FL[23]@": f"an SPSS file. {_AS_CSV}",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": f"a SAS file. {_AS_CSV}",
    rb"(RD[AX]\d\n)?X\n\0\0\0": f"an R data file. {_AS_CSV}",
    rb"\x80[\x04\x05]\x95": f"a Python pickle. {_AS_CSV}",
    rb"ARROW1\0|FEA1": f"a Feather file. {_AS_CSV}",
    rb"SQLite format 3\0": f"an SQLite database. {_AS_CSV}",
    rb"%PDF-": f"a PDF. {_AS_CSV}",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": "an archive. Unpack it first.",
    rb"version https://git-lfs": "a Git LFS pointer to the data. Fetch them with git lfs pull.",
}


def are_files(source: Any) -> bool:
    paths = source if isinstance(source, list | tuple) else [source]
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def opened(source: Any, options: Options) -> Memory | Scan:
    if not are_files(source):
        return in_memory(source, options)
    if isinstance(source, list | tuple):
        rows = stacked({name: _file(path, options) for name, path in _named(source)}, options.part)
    else:
        rows = _file(source, options)
    if isinstance(rows, Memory) or rows.is_small:
        return rows.loaded()
    return Scan(rows, rows.loaded(SAMPLE_ROWS), rows.names, rows.label)


def _named(paths: Any) -> Iterable[tuple[str, Any]]:
    """Each file under the shortest name that tells it from the others."""
    whole = [Path(os.path.expanduser(path)).resolve() for path in paths]
    for names in ([path.stem for path in whole], [path.parent.name for path in whole], whole):
        if len(set(names)) == len(whole):
            return zip(map(str, names), paths, strict=True)
    twice = next(path for path in whole if whole.count(path) > 1)
    raise InputError(f"The file {show(twice.name)} is given twice. Give each file once.")


def _file(name: Any, options: Options) -> File | Memory:
    """A file's first bytes tell its format, since its name may not."""
    head = (local := LocalFile(name, options)).head[:2000]
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(local)
    if head.startswith(b"PAR1\x15"):
        return Parquet(local)
    for start, kind in _FOREIGN.items():
        if re.match(start, head):
            raise InputError(f"{local.label} is {kind}")
    is_json = re.match(_JSON, head.decode(local.encoding, errors="ignore"))
    return JsonLines(local) if is_json else Delimited(local)
