"""A table read as a log of decisions: which rows count, and what each stands for."""

import functools
import math
import operator
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from multiarm.checks import Arm, InputError, integer_named, show
from multiarm.inference.evidence import Question
from multiarm.inference.statistics import LEAST_PROBABILITY, Floats
from multiarm.inference.wording import WHY_LEFT_OUT, left_out_notes
from multiarm.logs import exports, running_totals
from multiarm.logs.arrays import numbered
from multiarm.logs.columns import Columns
from multiarm.tables import MISSING, Column, Table, TableSource, unescape_cell

_BLANK = (
    'To count every such cell as 0, say blank="zero"; to leave out its row, blank="skip" (--blank).'
)


class Amounts(NamedTuple):
    """What each row adds to its arm, with rewards measured from an origin."""

    trials: Column
    total: Column
    squares: Column
    reward: Column | None  # None where a total hides them
    ends: tuple[float, float] = (-math.inf, math.inf)  # between which the hidden rewards lie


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
        self.settings = exports.Settings.of(self.sample) if self.is_export else exports.Settings()
        with self.explaining():
            if self.table.totals == "skip":
                self._skip_unnamed_total()
            if self.asked.blank == "skip" and not self.is_export:
                self._skip_blanks()
            self.in_memory = running_totals.tidy(self)

    @functools.cached_property
    def is_dated(self) -> bool:
        """Whether the log's times have an order, which words such as weekdays lack."""
        return bool(self.time) and (
            self.sample.time(self.time) is not None
            or bool(np.isfinite(self.sample.readings(self.time)).any())
        )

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

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Add to the message on a cell what a log's options can do about it."""
        try:
            yield
        except InputError as error:
            column, is_empty = vars(error).get("column"), vars(error).get("is_empty")
            remedies: dict[Any, str] = {self.reward: _BLANK} if is_empty else {}
            if is_empty and self.table.totals is None:
                remedies[self.arm] = 'If it is a row of totals, say totals="skip".'
            if not self.is_export and "totals=" not in str(error):
                remedies[self.probability] = "To do without this column, say probability=False."
                remedies[self.time] = "To do without this column, say period=False."
            raise InputError(f"{error} {remedies.get(column, '')}".strip()) from None

    def amounts(self, origin: float = 0.0, table: Table | None = None) -> Amounts:
        table, (low, high) = table or self.table, self.bounds or (0, 1)
        trials, reward = self.counts(table), self.rewards(table)
        if not self.holds_totals:
            reward = reward if self.cap is None else np.minimum(reward, self.cap)
            excess = reward - origin if origin else reward
            total = excess * trials if self.trials else excess
            return Amounts(trials, total, total * excess, reward)
        if self.variance:
            variance = table.number(self.variance, 0, blank=0)
            if (unstated := table.matches(self.variance, MISSING) & (trials > 1)).any():
                table.refuse(self.variance, unstated, "but a summary needs it. Fill it in.")
            # No other rewards have just the variance of successes and failures.
            binary = reward * (1 - reward)
            if (
                self.bounds
                or (abs(variance - binary) > binary * (1e-3 + 2 / (trials + 1e-9))).any()
            ):
                total = (reward - origin) * trials
                squares = variance * np.maximum(trials - 1, 0) + total * (reward - origin)
                return Amounts(trials, total, squares, None, self.bounds or (-math.inf, math.inf))
        total = reward * trials if self.summaries else reward
        total = total - origin * trials if origin else total
        squares = widest_squares(trials, total, (low - origin, high - origin))
        return Amounts(trials, total, squares, None, (low, high))

    def faults(self) -> dict[str, tuple[str, Column]]:
        """For each rule of counts, its column and the rows that break it."""
        if not self.trials:
            return {}
        whole = 'a whole number. Correct it, or say decimal="," if points mark thousands.'
        found = {whole: (self.trials, self.counts() % 1 > 0)}
        if self.holds_totals and not (self.summaries or self.bounds):
            rewards = self.rewards()
            found[self._count_rule()] = (self.reward, (rewards < 0) | (rewards % 1 > 0))
        return found

    def impossible(self) -> Column:
        """The rows whose total cannot come from their own trials, as when clicks come late."""
        rewards, trials, (low, high) = self.rewards(), self.counts(), self.bounds or (0, 1)
        return (rewards < trials * low) | (rewards > trials * high)

    def check_arms(
        self, labels: list[str], arm: np.ndarray, trials: np.ndarray, totals: np.ndarray
    ) -> None:
        """Refuse an arm whose rewards cannot come from its trials."""
        low, high = self.bounds or (0, 1)
        slack = 1e-9 * abs(totals)
        if (wrong := (totals < trials * low - slack) | (totals > trials * high + slack)).any():
            name = f"(?i){re.escape(labels[arm[wrong.argmax()]])}"
            rows = self.impossible() & self.table.matches(self.arm, name)
            self.table.refuse(self.reward, rows, f"but it must be {self._count_rule()}")

    def _count_rule(self) -> str:
        rule = "between the row's trials times each bound. Correct it, or widen the bounds."
        if not self.bounds:
            rule = (
                "a count of successes, from 0 to the row's trials. Check the two columns. For "
                "totals such as money, give bounds; for means or rates, say mean= and variance=."
            )
        guessed = f" If the rows are no counts out of {show(self.trials)}, say trials=False."
        return rule + guessed * (self.asked.trials is None)

    def names(self, labels: list[str]) -> list[str]:
        return [*map(unescape_cell, labels)] if self.is_export else labels

    def typed(self, column: str, names: list[str]) -> list[Arm]:
        """Integers where all names are whole numbers, unless Python gave them as text."""
        are_whole = all(len(name) <= 18 and integer_named(name) is not None for name in names)
        if not are_whole or (column in self.table and self.table.given_as_text(column)):
            return list(names)
        return [*map(int, names)]

    def check_totals(self, most: float, total: float) -> None:
        """A row that adds up others stands out among events, so most logs need no search."""
        if not (self.trials and self.in_memory) and (self.trials or most > max(1, total / 1000)):
            self.table.check_totals(self.arm)

    def decisions(self, purpose: str, by_time: bool = False) -> "Rows":
        """`rows`, for a purpose that counts cannot serve."""
        if self.trials:
            raise InputError(
                f"These rows are counts out of {show(self.trials)}, but {purpose} needs a row for "
                "each decision. Give such a log, or say trials=False if this is one."
            )
        return self.rows(by_time)

    def refuse_faults(self, found: Mapping[str, np.ndarray]) -> None:
        """`found` marks, for each of the `faults`, the rows or the cells that have it."""
        for rule, (column, bad) in self.faults().items():
            if found[rule].any():
                self.table.refuse(column, bad, f"but it must be {rule}")

    def rows(self, by_time: bool = False) -> "Rows":
        """With `by_time`, they have their times, and single decisions are put in that order."""
        left_out = self._leave_out_unfinished()
        timed = by_time and self.time and self.asked.period is not False
        table, unit = self.table, self.unit or ("decision" if self.settings.slots > 1 else "")
        with self.explaining():
            amounts = self.amounts()
            wanted = {
                "total": amounts.total,
                "trials": amounts.trials if self.trials else None,
                "probability": self.probabilities(),
                "ids": table.identity(unit) if unit else None,
                "time": table.time(self.time) if timed else None,
                **{f"segment {name}": table.identity(name, False) for name in self.segments},
                **{rule: bad for rule, (_, bad) in self.faults().items()},
            }
            wanted = {name: column for name, column in wanted.items() if column is not None}
            (labels, arm), found = table.read(self.arm, wanted)
        if not labels:
            raise no_rows(left_out)
        self.refuse_faults(found)
        if timed and "time" not in found:
            found["time"] = self.times(table)
        if timed and self._is_disordered(found["time"]):
            # Within one time, the order of such a log says nothing.
            order = np.random.default_rng(0).permutation(len(arm))
            order = order[np.argsort(found["time"][order], kind="stable")]
            table, arm = table.reordered(order), arm[order]
            found = {name: column[order] for name, column in found.items()}
            self.notes.append(f"The rows were put in the order of {show(self.time)}.")
        reward, trials, names = found["total"], found.get("trials"), self.names(labels)
        self.check_totals(reward.max(), reward.sum())
        if self.holds_totals and not self.summaries:
            sums = np.bincount(arm, trials), np.bincount(arm, reward)
            self.check_arms(labels, np.arange(len(labels)), *sums)
        probability = _stated(self.split, names, arm, trials) if self.split else None
        if self.probability:
            probability = np.maximum(found["probability"], LEAST_PROBABILITY)
        segments = [found[f"segment {name}"] for name in self.segments]
        others = found.get("ids"), found.get("time"), numbered(*segments) if segments else None
        return Rows(self, table, names, arm, reward, trials, probability, *others, left_out)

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
    ids: np.ndarray | None  # of each row's unit or live ranking
    time: np.ndarray | None
    segment: np.ndarray | None  # numbered from 0
    left_out: dict[str, int]

    @functools.cached_property
    def unit(self) -> np.ndarray | None:
        """The ids numbered from 0, if any has several rows."""
        units = None if self.ids is None else numbered(self.ids)
        return None if units is None or units.max() + 1 == len(units) else units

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


def widest_squares(trials: Column, total: Column, bounds: tuple[float, float]) -> Column:
    """A total hides how its rewards were spread, so allow for the widest: all at the bounds."""
    low, high = bounds
    return (low + high) * total - trials * low * high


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
