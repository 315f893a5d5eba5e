"""A table read as a log of decisions: which rows count, and what its columns mean."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiarm.checks import InputError, reward_bounds
from multiarm.numerics.evidence import LEAST_PROBABILITY
from multiarm.numerics.sequences import Floats
from multiarm.tables import Table, TableSource, unescape_cell
from multiarm.tables.memory import with_index

EXPORT_COLUMNS = ("arm", "probability", "reward", "status")
WHY_LEFT_OUT = {
    "pending": "still pending, rewarded or not: counting them would favour quick rewards",
    "missing": "with no reward on record",
}


def left_out_notes(left_out: dict[str, int]) -> list[str]:
    return [
        f"Left out {rows:,} decision{'s' * (rows != 1)} {WHY_LEFT_OUT[status]}."
        for status, rows in left_out.items()
        if rows
    ]


@dataclass(frozen=True)
class Rows:
    """The decisions that count, in the log's order. `table` holds just these rows."""

    table: Table
    names: list[str]
    arm: np.ndarray  # each row's place among the names
    reward: Floats
    probability: Floats | None
    left_out: dict[str, int]


class Log:
    """A table and the names of its columns. A live experiment's export needs none of them."""

    def __init__(
        self,
        table: TableSource,
        arm: str,
        reward: str,
        probability: str | bool | None,
        bounds: tuple[float, float] | None,
        reading: dict[str, Any],
    ) -> None:
        self.table = Table(table := with_index(table), **reading)
        self.in_memory = not isinstance(table, str | os.PathLike | Table)
        self.is_export = all(column in self.table for column in EXPORT_COLUMNS)
        if self.is_export and "id" in self.table:  # its arms may well be "a", "A" and "total"
            exact: dict[str, Any] = {
                name: reading.get(name) or "keep" for name in ("case", "totals")
            }
            self.table = Table(table, **{**reading, **exact})
        self.arm, self.reward = self.table.find(arm), self.table.find(reward)
        if probability is None or probability is True:
            probability = "probability" if probability or "probability" in self.table else False
        self.uniform = probability == "uniform" and "uniform" not in self.table
        named = probability and not self.uniform
        self.probability = self.table.find(str(probability)) if named else None
        self.bounds = None if bounds is None else reward_bounds(bounds)
        self.limits = self.bounds or (-math.inf, math.inf)

    def name(self, label: str) -> str:
        return unescape_cell(label) if self.is_export else label

    def left_out_sql(self) -> str:
        """0 for a row that counts; otherwise its place in WHY_LEFT_OUT, from 1."""
        if not self.is_export:
            return "0"
        status = f"lower({self.table.text_sql('status')})"
        return (
            f"(CASE {status} WHEN 'pending' THEN 1 WHEN 'missing' THEN 2 "
            f"WHEN 'late' THEN 2 * ({self.table.text_sql('reward')} IS NULL)::INT ELSE 0 END)"
        )

    def probability_sql(self, when: str) -> str:
        assert self.probability
        return self.table.number_sql(self.probability, math.ulp(0), 1, when=when)

    def probabilities(self, table: Table) -> Floats:
        assert self.probability
        found = table.numbers(self.probability, math.ulp(0), 1)
        return found if found.min() >= LEAST_PROBABILITY else found.clip(LEAST_PROBABILITY)

    def rows(self) -> Rows:
        table, left_out = self.table, dict.fromkeys(WHY_LEFT_OUT, 0)
        if self.is_export:
            why = self.left_out_sql()
            counts = ", ".join(f"count_if({why} = {i}) AS {s}" for i, s in enumerate(left_out, 1))
            found = table.query(f"SELECT {counts} FROM rows")
            left_out = {status: int(np.ma.filled(rows, 0)[0]) for status, rows in found.items()}
            table = table.where(f"{why} = 0") if any(left_out.values()) else table
        labels, arm = table.labels(self.arm)
        if not labels:
            raise no_rows(left_out)
        reward, probability = table.numbers(self.reward, *self.limits), None
        if self.probability:
            probability = self.probabilities(table)
        elif self.uniform:
            probability = np.full(len(arm), 1 / len(labels))
        return Rows(table, [*map(self.name, labels)], arm, reward, probability, left_out)


def no_rows(left_out: dict[str, int]) -> InputError:
    said = ["The table has no rows to learn from.", *left_out_notes(left_out)]
    return InputError(" ".join([*said, "Give a log with at least one finished decision."]))
