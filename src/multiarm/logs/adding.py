"""One pass over a log that adds up its rows by group, stratum and arm.

Files go through SQL, so that their size does not matter. Arrays already in memory go through
NumPy, which is done before a database has opened.
"""

import math
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from multiarm.logs import strata
from multiarm.logs.log import Log, no_rows
from multiarm.numerics.evidence import LEAST_PROBABILITY, SUMS

MAX_TRIALS = 1e15
_CELL = re.compile(r"\b[ct]\d+\b")  # how a table's SQL refers to a column
# Columns with an entry for each cell: its keys (group, stratum, arm, why it is left out), the
# number of table lines in it, its least and most reward, and the SUMS. Keys may repeat.
Cells = dict[str, np.ndarray]
Split = Literal["periods", "odds", "order"]


@dataclass(frozen=True)
class Adder:
    log: Log
    trials: str | None
    periods: list[str]
    by: str | None

    def beginning(self) -> tuple[int, bool]:
        """How many arms the log begins with, and whether a file begins with a fixed split."""
        log, table = self.log, self.log.table
        if log.in_memory:
            return np.unique(table.labels(log.arm)[1][: strata.EARLY_ROWS]).size, False
        cells = {"arm": table.text_sql(log.arm), "p": table.text_sql(str(log.probability))}
        early = f"SELECT {_named(cells)} FROM rows LIMIT {strata.EARLY_ROWS}"
        arms = table.query(f"SELECT min(p) = max(p) AS fixed FROM ({early}) GROUP BY arm")["fixed"]
        return len(arms), bool(np.ma.filled(arms, False).all())

    def cells(self, split: Split, arms: int = 0) -> Cells:
        quick = self.log.in_memory and not self.log.is_export
        cells = (self._in_arrays if quick else self._in_sql)(split, arms)
        for key in ("group", "stratum", "why"):
            cells.setdefault(key, np.zeros(len(cells["arm"]), int))
        return cells

    def _in_arrays(self, split: Split, arms: int) -> Cells:
        log, table = self.log, self.log.table
        columns = {"arm": log.arm, "group": self.by, "stratum": self.periods and self.periods[0]}
        keys: dict[str, Any] = {key: table.labels(name) for key, name in columns.items() if name}
        size = len(keys["arm"][1])
        if not size:
            raise no_rows({})
        reward = table.numbers(log.reward, *(() if self.trials else log.limits))
        low, high = log.bounds or (0, 1)
        powers: list[Any] = [None, reward, reward * reward]
        if self.trials:
            n = table.numbers(self.trials, 0, MAX_TRIALS)
            if ((n % 1 > 0) | (reward < n * low) | (reward > n * high)).any() or (
                not log.bounds and (reward % 1).any()
            ):
                return self._in_sql(split, arms)  # which names the row at fault
            powers = [n, reward, (low + high) * reward - n * low * high]
        if log.probability:
            chance = log.probabilities(table)
            if split != "periods":
                stratum = strata.odds(chance) if split == "odds" else strata.stretches(size, arms)
                first = stratum.min()
                keys["stratum"] = range(first, stratum.max() + 1), stratum - first

        shape = [len(labels) for labels, _ in keys.values()]
        cell = np.ravel_multi_index([codes for _, codes in keys.values()], shape)
        places = np.arange(min(math.prod(shape), size))
        if math.prod(shape) > size:
            places, cell = np.unique(cell, return_inverse=True)
        cells = {"lines": np.bincount(cell, minlength=len(places))}
        for (key, (labels, _)), codes in zip(
            keys.items(), np.unravel_index(places, shape), strict=True
        ):
            cells[key] = np.array(labels, object if isinstance(labels, list) else int)[codes]
        for name, extreme, start in (("least", np.minimum, np.inf), ("most", np.maximum, -np.inf)):
            cells[name] = np.full(len(places), start)
            extreme.at(cells[name], cell, reward)
        if self.trials:
            cells["least"][:], cells["most"][:] = low, high
        for name, (i, j) in SUMS.items():
            terms = powers[j]
            for _ in range(i if log.probability else 0):
                terms = (1 if terms is None else terms) / chance
            cells[name] = np.bincount(cell, terms, len(places)).astype(float)
        return {name: column[cells["lines"] > 0] for name, column in cells.items()}

    def _in_sql(self, split: Split, arms: int) -> Cells:
        log, table = self.log, self.log.table
        labels = {"arm": table.label_sql(log.arm)}
        if self.by:
            labels["group"] = table.label_sql(self.by)
        if self.periods:
            labels["stratum"] = " || chr(31) || ".join(map(table.label_sql, self.periods))
        # Rows are grouped by their cells as written, so that each name is trimmed only once.
        named = [log.arm, *self.periods, *([self.by] if self.by else [])]
        keys = {cell: cell for cell in (_CELL.findall(table.text_sql(each))[0] for each in named)}
        cells_as_written, counted = list(keys), "true"
        if log.is_export:
            keys["why"] = log.left_out_sql()
            counted = f"{keys['why']} = 0"
        if split == "order":
            keys["stratum"] = strata.stretches_sql(arms)
        read = {
            "r": table.number_sql(log.reward, *(() if self.trials else log.limits), when=counted)
        }
        if log.probability:
            read["p"] = log.probability_sql(counted)
        added = {"lines": "count(*)", "least": "min(r)", "most": "max(r)"}
        powers, faults = ["1", "r", "r * r"], {}
        if self.trials:
            read["n"] = table.number_sql(self.trials, 0, MAX_TRIALS, when=counted)
            low, high = (f"'{each!r}'::DOUBLE" for each in log.bounds or (0, 1))
            added |= {"least": low, "most": high}
            # A total hides how its rewards were spread, so allow for the widest: all at the bounds.
            powers = ["n", "r", f"(({low} + {high}) * r - n * {low} * {high})"]
            faults = self._count_faults(self.trials, low, high)
        for name, (i, j) in SUMS.items():
            terms = powers[j] + " * w" * i * bool(log.probability)
            added[name] = "count(*)::DOUBLE" if terms == "1" else f"sum({terms})"
        for i, bad in enumerate(faults.values()):
            added[f"fault{i}"] = f"bool_or({bad.format(n='n', r='r')})"

        derived = {"w": f"1 / greatest(p, {LEAST_PROBABILITY!r})"} if log.probability else {}
        if split == "odds":
            derived["stratum"] = strata.odds_sql("p")
        grouped = ", ".join(f'"{key}"' for key in [*keys, *derived] if key != "w")
        cells = table.query(
            f"SELECT {_named(labels)}, * EXCLUDE ({', '.join(cells_as_written)}) FROM "
            f"(SELECT {grouped}, {_named(added)} FROM (SELECT *, {_named(derived)} FROM "
            f"(SELECT {_named(keys | read)} FROM rows)) GROUP BY {grouped})"
        )
        cells = {name: np.ma.filled(column, 0) for name, column in cells.items()}
        if not len(cells["arm"]):
            raise no_rows({})
        if self.periods:
            periods = {label.partition("\x1f")[0] for label in cells["stratum"]}
            table.check_labels(self.periods[0], periods)
        for i, ((column, fault), bad) in enumerate(faults.items()):
            if cells[f"fault{i}"].any():
                table.check_labels(log.arm, cells["arm"])  # a totals row is the likelier cause
                table.refuse(column, bad.format(**read), fault)
        return cells

    def _count_faults(self, trials: str, low: str, high: str) -> dict[tuple[str, str], str]:
        """For each column and its fault, the SQL condition on trials {n} and reward {r}."""
        outside = f"{{r}} NOT BETWEEN {{n}} * {low} AND {{n}} * {high}"
        rule = "between the row's trials times each bound. Correct it, or widen the bounds."
        if not self.log.bounds:
            outside += " OR {r} != floor({r})"
            rule = (
                "a count of successes, from 0 to the row's trials. Check the two columns; for "
                "totals of other rewards, such as money, give bounds."
            )
        return {
            (trials, "but trials must be a whole number. Correct it."): "{n} != floor({n})",
            (self.log.reward, f"but it must be {rule}"): outside,
        }


def _named(expressions: dict[str, str]) -> str:
    return ", ".join(f'{sql} AS "{name}"' for name, sql in expressions.items())
