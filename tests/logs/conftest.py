import itertools

import pandas as pd
import pytest


@pytest.fixture(params=["frame", "small file", "scanned file"])
def saved(request, tmp_path, monkeypatch):
    """Makes a table of columns or of CSV text, in each of the ways that one is read."""
    numbers = itertools.count()
    if request.param == "scanned file":
        monkeypatch.setattr("multiarm.tables.delimited.SMALL_BYTES", 0)

    def save(table):
        path = tmp_path / f"log{next(numbers)}.csv"
        path.write_text(
            table if isinstance(table, str) else pd.DataFrame(table).to_csv(index=False)
        )
        if request.param != "frame":
            return path
        return (
            pd.read_csv(path, keep_default_na=False, na_values="")
            if isinstance(table, str)
            else table
        )

    return save
