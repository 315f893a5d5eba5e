"""Writing a file so that it appears whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from multiarm.checks import writable_path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path in a private folder. What is written there takes the place of `path` at the end."""
    target = writable_path(path).absolute()
    with tempfile.TemporaryDirectory(prefix=".multiarm-", dir=target.parent) as folder:
        yield (made := Path(folder, "made"))
        with made.open("rb+") as file:
            os.fsync(file.fileno())
        made.replace(target)
