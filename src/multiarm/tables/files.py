"""A local file as plain bytes, as text and as an argument for DuckDB."""

import bz2
import codecs
import gzip
import locale
import lzma
import os
import re
import shutil
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

from multiarm.checks import InputError, show
from multiarm.tables.cells import literal
from multiarm.tables.database import temporary
from multiarm.tables.source import Options

HEAD_BYTES = 1 << 20
UTF8 = "utf-8-sig"
MAX_EXPANSION = 1000  # of a packed file, once it is past a gigabyte
DAMAGED = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_PACKED: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
# Unicode, and the code pages in which Windows saves text. Where cp1250 competes, chardet often
# takes £ for Ł, so that one is tried only on a computer whose own it is.
_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1251 cp1252 cp1253 cp1254 cp1255 "
    "cp1256 cp932 cp949 gb18030 big5hkscs"
)


class LocalFile:
    """`path` leads to its unpacked bytes, and `head` holds the first of them."""

    def __init__(self, name: Any, options: Options) -> None:
        self.path, self.options = Path(os.path.expanduser(name)), options
        self.label = show(self.path.name)
        if not os.path.isfile(self.path):
            raise InputError(f"There is no file {show(str(name))}. Give the path of a local file.")
        try:
            self._unpack()
        except DAMAGED as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {show(str(name))}: {cause}. Check the file.") from error

    @property
    def head(self) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def encoding(self) -> str:
        if (name := self.options.encoding) is None:
            import chardet

            among = [*_ENCODINGS.split(), *{locale.getencoding()} & {"cp1250"}]
            found = chardet.detect(self.head, max_bytes=HEAD_BYTES, include_encodings=among)
            name = str(found["encoding"] or "ascii")  # no text at all, as its reader will say
        try:
            "".encode(name)
        except (LookupError, TypeError):
            raise InputError(
                f'encoding is {show(name)}, which is unknown. Use a name such as "cp1252".'
            ) from None
        return UTF8 if codecs.lookup(name).name in ("ascii", "utf-8", UTF8) else name

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """With its line ends as they are."""
        try:
            with self.path.open(encoding=self.encoding, newline="") as text:
                yield text
        except UnicodeError as error:
            raise InputError(
                f"{self.label} is not all {self.encoding.removesuffix('-sig')} text. "
                'Name its encoding, such as encoding="cp1252" (--encoding).'
            ) from error

    def as_utf8(self, skip: int = 0) -> Path:
        """A copy in plain UTF-8, which alone DuckDB reads, without the first `skip` lines."""
        copy = temporary(self)
        with self.text() as text, copy.open("w", encoding="utf-8", newline="") as plain:
            deque(islice(text, skip), 0)
            shutil.copyfileobj(text, plain)
        return copy

    def _unpack(self) -> None:
        """DuckDB would unpack gzip without testing its checksum."""
        head, most = self.head, max(10**9, MAX_EXPANSION * self.path.stat().st_size)
        unpack = next((each for start, each in _PACKED.items() if re.match(start, head)), None)
        if head.startswith(b"PK\x03\x04") and (member := self._zipped_table()):
            unpack = lambda archive: zipfile.Path(archive, member).open("rb")  # noqa: E731
        if unpack:
            packed, self.path = unpack(self.path), temporary(self)
            with packed, self.path.open("wb") as plain:
                while plain.write(packed.read(HEAD_BYTES)):
                    if plain.tell() > most:
                        raise OSError(f"it unpacks to over {most:,} bytes, the limit for its size")

    def _zipped_table(self) -> str | None:
        """The name of the one table in a zip, or None for a workbook, which is a zip too."""
        with zipfile.ZipFile(self.path) as archive:
            names = archive.namelist()
        if "[Content_Types].xml" in names or "mimetype" in names:
            return None
        names = [name for name in names if not re.search(r"(^|/)(__MACOSX|\.[^/.]|$)", name)]
        tables = [n for n in names if not re.search(r"(?i)readme|licen[cs]e|\.(md|pdf)$", n)]
        if len(tables or names) != 1:
            raise InputError(
                f"{self.label} holds {show(tables)}, but a zip must hold one table. Unpack it, "
                "and give one file or a list of them."
            )
        return (tables or names)[0]


def path_sql(path: Path) -> str:
    """How DuckDB is told of this one file: no pattern, and no columns made of folder names."""
    exact = re.sub(r"[*?\[]", r"[\g<0>]", str(path.absolute()))
    return f"{literal(exact)}, hive_partitioning=false"
