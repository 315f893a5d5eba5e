"""A private DuckDB that keeps within its memory and never reaches the network."""

import shutil
import tempfile
import weakref
from functools import cached_property
from pathlib import Path
from typing import Any


class Database:
    """Opened on first use, since tables in memory seldom need it."""

    @cached_property
    def folder(self) -> Path:
        """For work that outgrows memory. It is removed with this object."""
        folder = tempfile.mkdtemp(prefix="multiarm-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    @cached_property
    def connection(self) -> Any:
        import duckdb

        connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "memory_limit": "640MB",
                "temp_directory": str(self.folder / "spill"),
            }
        )
        # Each thread holds buffers of its own, which must fit in the limit.
        connection.execute(
            "SET enable_progress_bar = false; SET threads = least(current_setting('threads'), 8)"
        ).fetchall()
        return connection
