"""A local file as bytes, as text and as an argument for DuckDB."""

import codecs
import gzip
import io
import re
import shutil
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from multiarm.checks import InputError, show
from multiarm.tables.cells import literal

HEAD_BYTES = 1 << 20
UTF8 = "utf-8-sig"
_UTF16 = "utf_16 utf_16_le utf_16_be"
_CODE_PAGES = "cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp932 gb18030 cp949 cp950"
# What other alphabets turn into when they are read as cp1252.
_NOT_WESTERN = re.compile(
    r"[\0\ufffdðýþÐÝÞŸ¯¹]|[^\0-\x7f]{4}|\b[À-ÿ]{2,}\b|[£¥³¼¾ì][a-zà-ÿ]|[èø]í|õ[^e]|Ã[¡-¿]"
)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The bytes of a file, unpacked if it is gzip."""
    try:
        with (gzip.open if _is_gzip(path) else open)(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {show(str(path))}: {cause}. Check the file.") from error


def find_encoding(head: bytes, encoding: str | None, label: str) -> str:
    """The codec of a text that starts so. A few names seldom tell code pages apart."""
    if encoding is not None:
        try:
            "".encode(encoding)
        except (LookupError, TypeError):
            raise InputError(
                f'encoding is {show(encoding)}, which is unknown. Use a name such as "cp1252".'
            ) from None
        return UTF8 if codecs.lookup(encoding).name.startswith("utf-8") else encoding
    if len(head) == HEAD_BYTES:  # end between characters
        head = head[: head.rfind(b"\n") // 2 * 2] if b"\0" in head else head.rpartition(b"\n")[0]
    if b"\0" not in head[:100] and head.decode(errors="ignore").encode() == head:
        return UTF8
    if not _NOT_WESTERN.search(head.decode("cp1252", errors="replace")):
        return "cp1252"
    from charset_normalizer import from_bytes

    among = _UTF16 if b"\0" in head else _CODE_PAGES
    fits = [fit.encoding for fit in from_bytes(head, cp_isolation=among.split())]
    if among == _UTF16:
        return fits[0] if fits else UTF8  # whose reader names the NUL
    # A Latin code page fits nearly any bytes, so even as the only fit it proves nothing.
    if len(fits) == 1 and fits[0] not in ("cp1250", "cp1254"):
        return fits[0]
    raise InputError(
        f"{label} is not UTF-8, and its text does not settle which encoding it has. Save it as "
        'UTF-8 or xlsx, or name one, such as encoding="cp1250" or encoding="cp1251" (--encoding).'
    )


@contextmanager
def decoded(path: Path, encoding: str) -> Iterator[IO[str]]:
    """The text of a file, with its line ends as they are."""
    try:
        with opened(path) as raw, io.TextIOWrapper(raw, encoding, newline="") as text:
            yield text
    except UnicodeError as error:
        raise InputError(
            f"{show(path.name)} is not all {encoding.removesuffix('-sig')} text. "
            'Name its encoding, such as encoding="cp1252" (--encoding).'
        ) from error


def recoded(path: Path, encoding: str, folder: Path, skip: int = 0) -> Path:
    """A copy in plain UTF-8, which alone DuckDB reads, without the first `skip` lines."""
    copy = folder / "plain"
    with decoded(path, encoding) as text, copy.open("w", encoding="utf-8", newline="") as plain:
        deque(islice(text, skip), 0)
        shutil.copyfileobj(text, plain)
    return copy


def path_sql(path: Path, packable: bool = True) -> str:
    """How DuckDB is told of this one file: no pattern, and no columns made of folder names."""
    exact = re.sub(r"[*?\[]", r"[\g<0>]", str(path.absolute()))
    compression = f", compression='{'gzip' if _is_gzip(path) else 'none'}'" if packable else ""
    return f"{literal(exact)}, hive_partitioning=false{compression}"


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"
