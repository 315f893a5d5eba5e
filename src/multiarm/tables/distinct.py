"""A column as its distinct values and each row's place among them, without sorting the rows."""

from typing import Any

import numpy as np

from multiarm.checks import InputError


def distinct(column: Any) -> tuple[list[Any], np.ndarray]:
    """Values and codes such that values[codes[i]] is cell i. None stands for a missing cell."""
    if hasattr(column, "factorize"):  # pandas
        codes, found = column.factorize()
        missing = codes < 0
        if missing.any():
            return [*found.tolist(), None], np.where(missing, len(found), codes)
        return found.tolist(), codes
    if hasattr(column, "to_pylist"):  # Arrow
        column = column.to_pylist()
    elif hasattr(column, "to_list"):  # Polars
        column = column.to_list()
    elif isinstance(column, np.ndarray):
        column = column.tolist()
    try:
        places = {value: i for i, value in enumerate(dict.fromkeys(column))}
    except TypeError as error:
        raise InputError(f"A cell is neither a number nor text ({error}). Flatten it.") from error
    return list(places), np.fromiter(map(places.__getitem__, column), np.intp, len(column))
