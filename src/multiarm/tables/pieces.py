"""A large CSV cut into pieces, so that its rows can be numbered on several threads at once.

DuckDB numbers the rows of a scan on one thread. Copying the file costs about a tenth of a scan.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from multiarm.tables.database import THREADS, temporary

LEAST_BYTES = 4 << 20  # of a piece
_BLOCK = 1 << 20


def pieces(path: Path, owner: object) -> Iterator[tuple[Path, int]]:
    """Each piece, and how many lines come before it. None ends inside quotes."""
    size, lines, quotes = path.stat().st_size, 0, 0
    if (count := min(THREADS, size // LEAST_BYTES)) < 2:
        yield path, 0
        return
    with path.open("rb") as whole:
        while whole.peek(1):
            piece, before, end, block = temporary(owner), lines, whole.tell() + size / count, b""
            with piece.open("wb") as stream:
                while whole.peek(1) and (whole.tell() < end or quotes % 2 or block[-1:] != b"\n"):
                    block = whole.read(_BLOCK) if whole.tell() < end else whole.readline(_BLOCK)
                    lines += _count(block, b"\n")
                    quotes += _count(block, b'"')
                    stream.write(block)
            yield piece, before


def _count(block: bytes, letter: bytes) -> int:
    """Many times quicker than `bytes.count`."""
    return (
        int(np.count_nonzero(np.frombuffer(block, "u1") == ord(letter))) if letter in block else 0
    )
