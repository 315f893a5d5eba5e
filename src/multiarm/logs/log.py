"""A table read as a log of decisions: which rows count, and the checks that they must pass."""

import functools
import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiarm.checks import Arm, InputError, integer_named, show
from multiarm.inference.evidence import Question
from multiarm.inference.statistics import LEAST_PROBABILITY, Floats
from multiarm.inference.wording import WHY_LEFT_OUT, left_out_notes
from multiarm.logs import confounders, exports, running_totals
from multiarm.logs.arrays import numbered
from multiarm.logs.columns import Columns
from multiarm.tables import MISSING, Column, Table, TableSource, unescape_cell


class Log(Columns):
    """A live experiment's export needs no options."""

    def __init__(
        self,
        source: TableSource,
        arm: str,
        reward: str,
        probability: Any,
        bounds: tuple[float, float] | None,
        options: Mapping[str, Any],
    ) -> None:
        super().__init__(source, arm, reward, probability, bounds, options)
        with self.explaining():
            if self.table.totals == "skip":
                self._skip_unnamed_total()
            if self.asked.blank == "skip" and not self.is_export:
                self._skip_blanks()
            self.in_memory = running_totals.tidy(self)
            confounders.allow_for_design(self)

    def _skip_unnamed_total(self) -> None:
        unnamed, amount = self.table.matches(self.arm, ""), self.trials or self.reward
        measures: Any = [("sum", "sum", self.table.number(amount, blank=0))]
        sums = self.table.aggregate({"unnamed": unnamed}, measures).columns["sum"]
        if len(sums) == 2 and math.isclose(*sums, rel_tol=1e-6):
            self.table = self.table.where(~unnamed)

    def _skip_blanks(self) -> None:
        blank = self.table.matches(self.reward, MISSING)
        names, found = self.table.where(blank).aggregate({"arm": self.arm}, [("rows", "sum", 1)])
        self.table, rows = self.table.where(~blank), np.bincount(found["arm"], found["rows"])
        if said := [f"{n:,.0f} of {show(arm)}" for arm, n in zip(names["arm"], rows, strict=True)]:
            more = " and more" * (len(said) > 5)
            self.notes.append(f"Left out the rows with no reward: {', '.join(said[:5])}{more}.")

    def faults(self) -> dict[str, Column]:
        """In a table of counts, the rows that break each rule. `check` takes their sums."""
        found = {"fractional": self.counts() % 1 > 0} if self.trials else {}
        if self.holds_totals and not self.summaries:
            found["impossible"] = self._are_impossible(self.rewards(), self.counts())
            if not self.bounds:
                found["uncounted"] = (self.rewards() < 0) | (self.rewards() % 1 > 0)
        return found

    def _are_impossible(self, totals: Column, trials: Column, slack: Column = 0) -> Column:
        low, high = self.bounds or (0, 1)
        return (totals < trials * low - slack) | (totals > trials * high + slack)

    def check(self, labels: list[str], found: Mapping[str, np.ndarray], most: float) -> None:
        """Refuse counts that cannot be, and a row that adds up others.

        `found` has the arm, count, total, `faults` and keys of `by`, for each row or each cell of
        rows. `most` is the largest reward.
        """
        faults = self.faults()
        broken = {name: int(found[name].sum()) for name in faults}
        if broken.get("fractional"):
            whole = 'a whole number. Correct it, or say decimal="," if points mark thousands.'
            self.table.refuse(self.trials, faults["fractional"], f"but it must be {whole}")
        if broken.get("uncounted"):
            self.table.refuse(self.reward, faults["uncounted"], self._count_rule())
        # A row of totals stands out among events, so most logs need no search for one.
        if not self.in_memory if self.trials else most > max(1, found["total"].sum() / 1000):
            self.table.check_totals(self.arm)
        if not (rows := broken.get("impossible")):
            return
        # Clicks may come a day after their trials, so only an arm's totals must be possible.
        series = numbered(*(found[key] for key in found if re.fullmatch(r"arm|by\d+", key)))
        totals, trials = (np.bincount(series, found[name]) for name in ("total", "count"))
        if (wrong := self._are_impossible(totals, trials, 1e-9 * abs(totals))[series]).any():
            name = re.escape(labels[found["arm"][wrong.argmax()]])
            of_arm = self.table.matches(self.arm, f"(?i){name}")
            self.table.refuse(self.reward, faults["impossible"] & of_arm, self._count_rule())
        self.notes.append(
            f"In {rows:,} row{'s' * (rows > 1)}, {show(self.reward)} is more than the row's own "
            "trials allow. Each arm's totals are possible, so all rows are counted."
        )

    def _count_rule(self) -> str:
        rule = (
            "between the row's trials times each bound. Correct it, or widen the bounds."
            if self.bounds
            else "a count of successes, from 0 to the row's trials. Check the two columns. For "
            "totals such as money, give bounds; for means or rates, say mean= and variance=."
        )
        guessed = f" If the rows are no counts out of {show(self.trials)}, say trials=False."
        return f"but it must be {rule}" + guessed * (self.asked.trials is None)

    def names(self, labels: list[str]) -> list[str]:
        return [*map(unescape_cell, labels)] if self.is_export else labels

    def typed(self, column: str, names: list[str]) -> list[Arm]:
        """Integers where all names are whole numbers, unless Python gave them as text."""
        are_whole = all(len(name) <= 18 and integer_named(name) is not None for name in names)
        if not are_whole or (column in self.table and self.table.given_as_text(column)):
            return list(names)
        return [*map(int, names)]

    def decisions(self, purpose: str, *, by_time: bool) -> "Rows":
        """`rows` with their units, for a purpose that counts cannot serve."""
        if self.trials:
            raise InputError(
                f"These rows are counts out of {show(self.trials)}, but {purpose} needs a row for "
                "each decision. Give such a log, or say trials=False if this is one."
            )
        return self.rows(by_time, self.unit or ("decision" if self.settings.slots > 1 else ""))

    def rows(self, by_time: bool = False, unit: str = "") -> "Rows":
        """With `by_time`, they have their times, and single decisions are put in that order."""
        left_out, table = self._leave_out_unfinished(), self.table
        timed = by_time and self.time and self.asked.period is not False
        with self.explaining():
            wanted = {
                "total": self.amounts().total,
                "count": self.counts() if self.trials else None,
                "probability": self.probabilities(),
                "unit": table.identity(unit) if unit else None,
                "time": self.time_keys(table) if timed else None,
                **{f"segment {name}": table.identity(name, False) for name in self.segments},
            }
            wanted = {name: column for name, column in wanted.items() if column is not None}
            (labels, arm), found = table.read(self.arm, wanted | self.faults())
        if not labels:
            raise no_rows(left_out)
        self.check(labels, found | {"arm": arm}, found["total"].max())
        if timed and self._is_disordered(found["time"]):
            # Within one time, the order of such a log says nothing.
            order = np.random.default_rng(0).permutation(len(found["time"]))
            order = order[np.argsort(found["time"][order], kind="stable")]
            table, arm = table.reordered(order), arm[order]
            found = {name: column[order] for name, column in found.items()}
            self.notes.append(f"The rows were put in the order of {show(self.time)}.")
        names, trials = self.names(labels), found.get("count")
        probability = _stated(self.split, names, arm, trials) if self.split else None
        if self.probability:
            probability = np.maximum(found["probability"], LEAST_PROBABILITY)
        segments = [found[f"segment {name}"] for name in self.segments]
        units = numbered(found["unit"]) if unit else None
        return Rows(
            self,
            table,
            names,
            arm,
            found["total"],
            trials,
            probability,
            unit=None if units is None or units.max() + 1 == len(units) else units,
            time=self.times(found["time"]) if timed else None,
            segment=numbered(*segments) if segments else None,
            left_out=left_out,
        )

    def _is_disordered(self, time: np.ndarray) -> bool:
        """Counts are taught period by period in any case, and an export is in order."""
        if self.trials or self.is_export or not self.is_dated:
            return False
        rises, falls = (time[1:] > time[:-1]).sum(), (time[1:] < time[:-1]).sum()
        is_clock = time.max() > 1e8  # other numbers may start afresh, as the days of a week do
        return bool(falls and (is_clock or rises < 2 * falls))

    def _leave_out_unfinished(self) -> dict[str, int]:
        left_out = dict.fromkeys(WHY_LEFT_OUT, 0)
        if self.is_export:
            reasons = exports.left_out(self.table, self.reward, uncompared=bool(self.probability))
            found = self.table.aggregate(reasons, [("rows", "sum", 1)]).columns
            left_out |= {why: n for why in reasons if (n := int(found["rows"] @ found[why]))}
            if any(left_out.values()):
                self.table = self.table.where(~functools.reduce(operator.or_, reasons.values()))
        return left_out


@dataclass(frozen=True)
class Rows:
    """The rows that count. `table` holds just these, in the same order."""

    log: Log
    table: Table
    names: list[str]
    arm: np.ndarray  # each row's place among the names
    reward: Floats  # where there are trials, their total
    trials: Floats | None
    probability: Floats | None
    unit: np.ndarray | None  # or live ranking, numbered from 0, if any has several rows
    time: np.ndarray | None
    segment: np.ndarray | None  # numbered from 0
    left_out: dict[str, int]

    def positions(self, column: str | None) -> np.ndarray | None:
        """Each row's, with 0 for the top. A table in which none is 0 counts from 1."""
        if (column := column or ("position" if self.log.settings.slots > 1 else None)) is None:
            return None
        found = self.table.numbers(column, 0, 1000)
        if (found % 1).any():
            raise InputError(
                f"The column {show(column)} holds {found[(found % 1).argmax()]:g}, but a position "
                "is a whole number. Correct it."
            )
        return (found - (found.min() > 0 and not self.log.settings.catalogue)).astype(np.int64)


def _stated(split: Any, names: list[str], arm: np.ndarray, trials: Floats | None) -> Floats:
    """Each row's probability under a split that the user has stated, and that the rows bear out."""
    question = Question(split=split)
    question.check_names(names)
    shares: Any = dict.fromkeys(names, 1) if split == "uniform" else question.split
    probability = np.array([shares[name] for name in names]) / sum(shares.values())
    seen = np.bincount(arm, trials)
    due = probability * seen.sum()
    if (excess := abs(seen - due) - 5 * np.sqrt(due) - 5).max() > 0:
        odd, meant = excess.argmax(), "an even split" if split == "uniform" else "that split"
        raise InputError(
            f"probability is {show(split)}, but {show(names[odd])} has {seen[odd]:,.0f} rows where "
            f"{meant} gives about {due[odd]:,.0f}. Name a column with each row's probability."
        )
    return probability[arm]


def no_rows(left_out: dict[str, int]) -> InputError:
    said = ["The table has no rows to learn from.", *left_out_notes(left_out)]
    return InputError(" ".join([*said, "Give a log with at least one finished decision."]))
