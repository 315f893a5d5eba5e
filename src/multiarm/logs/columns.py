"""A table, which of its columns holds what, and what each of its rows stands for."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from multiarm.checks import InputError, as_list, number, reward_bounds, show, truth, unknown
from multiarm.inference.evidence import Problem
from multiarm.logs import detection, exports
from multiarm.logs.arrays import numbered
from multiarm.tables import MISSING, Column, Table, TableSource

PROBABILITIES = (math.ulp(0), 1)  # the limits of a logged probability
MAX_TRIALS = 1e15
SAMPLE_ROWS = 5_000  # which tell what the columns are
# As `analyze` takes them. For a column, None is "look for one" and False "there is none".
OPTIONS = (
    *("trials", "unit", "period", "by", "mean", "variance", "arm_columns"),
    *("cumulative", "frequency", "blank", "cap"),
)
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


class Columns:
    """The name of a column that the table lacks is ""."""

    def __init__(
        self,
        source: TableSource,
        arm: str,
        reward: str,
        probability: Any,
        bounds: tuple[float, float] | None,
        options: Mapping[str, Any],
    ) -> None:
        """`options` holds the `OPTIONS` and those of `Table`."""
        reading = {key: value for key, value in options.items() if key not in OPTIONS}
        self.asked = asked = SimpleNamespace(**{name: options.get(name) for name in OPTIONS})
        _check(asked)
        self.bounds = None if bounds is None else reward_bounds(bounds)
        self.cap = None if asked.cap is None else number("cap", asked.cap)
        self.summaries = asked.mean is not None
        self.notes: list[str] = []
        self.problems: list[Problem] = []
        self.segments: list[str] = []  # columns within whose values arms are compared
        self.increments: dict[str, np.ndarray] = {}  # which replace columns of running totals

        reward = asked.mean if self.summaries else reward
        self.table = table = _opened(source, arm, reward, asked, reading)
        self.is_export = all(column in table for column in exports.COLUMNS)
        if self.is_export and "id" in table:  # its arms may well be "a", "A" and "total"
            table.case, table.totals = table.case or "keep", table.totals or "keep"
        self.arm, self.reward = table.find(arm), table.find(reward)
        self.sample = table.loaded(SAMPLE_ROWS)
        self.settings = exports.Settings.of(self.sample) if self.is_export else exports.Settings()
        self._take_named(probability)
        self._find_others(probability)

    def _take_named(self, probability: Any) -> None:
        table, asked = self.table, self.asked

        def named(option: Any) -> str:
            unnamed = option is None or isinstance(option, bool) or option == ""
            return "" if unnamed else table.find(option)

        self.split = False if probability is False or probability == "" else None
        if isinstance(probability, Mapping) or (
            probability == "uniform" and "uniform" not in table
        ):
            self.split, probability = probability, None
        self.probability = named("probability" if probability is True else probability)
        self.unit, self.period = named(asked.unit), named(asked.period)
        self.trials, self.variance = named(asked.trials), named(asked.variance)
        by = asked.by if isinstance(asked.by, list | tuple) else [asked.by]
        by = [str(name) for name in by if name not in (None, "")]
        # A name that is no column may be a key of the context.
        self.by = [named(n) if n in table or "context" not in table else n for n in by]

    def _find_others(self, probability: Any) -> None:
        asked, sample = self.asked, self.sample
        used = [self.arm, self.reward, self.probability, self.unit, self.period, *self.by]
        used += [self.trials, self.variance]
        if probability is None:
            self.probability = detection.probability(sample, self.arm, used)
        if asked.unit is None and not (self.is_export or self.summaries):
            self.unit = detection.unit(sample, self.arm, used)
        self.time = self.period or detection.time(sample, used)
        if not (self.time or self.by or self.is_export) and asked.period is None:
            self.time = detection.serial(sample, self.arm, [self.arm, self.reward, self.trials])
            said = f"The split moves with {show(self.time)}, which is taken for the order of time."
            self.notes += [f"{said} If it is not, say period=False."] * bool(self.time)
        self.is_dated = bool(self.time) and detection.is_dated(sample, self.time)
        used += [self.probability, self.unit, self.time]
        if asked.trials is None and not self.is_export:
            self.trials = detection.trials(sample, self.arm, self.reward, self.unit, used)
        if not self.trials and (self.summaries or asked.frequency):
            raise InputError("Name the column of how many each row stands for: trials= (--trials).")

        self.frequency = bool(asked.frequency)
        if self.trials and asked.frequency is None and not self.summaries:
            self.frequency = detection.are_outcomes(
                sample, self.arm, self.reward, self.trials, used
            )
        self.holds_totals = bool(self.trials) and not self.frequency
        if self.frequency and not asked.frequency:
            self.notes.append(
                f"Each row is read as an outcome, and {show(self.trials)} as how often it came. "
                f"If {show(self.reward)} counts successes instead, say frequency=False."
            )
        elif self.trials and asked.trials is None and not self.summaries:
            self.notes.append(
                f"Rows are read as counts out of {show(self.trials)}. If each row is one reward, "
                "say trials=False."
            )
        unsaid = asked.unit is None and not (self.unit or self.by or asked.cumulative)
        self.rows_are_units = (
            unsaid
            and self.holds_totals
            and not self.summaries
            and detection.rows_are_units(sample, self.arm, self.reward, self.trials, self.time)
        )
        most = math.inf if self.variance else (self.bounds or (0, 1))[1]
        if self.holds_totals and self.cap is not None and self.cap < most:
            raise InputError("cap needs single rewards, but these rows hold totals. Leave it out.")

    @property
    def has_units(self) -> bool:
        return bool(self.unit) or self.rows_are_units

    def rewards(self, table: Table | None = None) -> Column:
        """Each row's reward, total or mean, before any cap."""
        if self.reward in self.increments:
            return self.increments[self.reward]
        is_rate, anything = self.summaries and not self.variance, (-math.inf, math.inf)
        is_total = not self.summaries and (self.holds_totals or self.asked.cumulative)
        blank = 0 if self.is_export or self.asked.blank == "zero" else None
        low, high = anything if is_total else self.bounds or ((0, 1) if is_rate else anything)
        return (table or self.table).number(self.reward, low, high, blank)

    def counts(self, table: Table | None = None) -> Column:
        """How many decisions each row stands for."""
        if self.trials in self.increments:
            return self.increments[self.trials]
        return (table or self.table).number(self.trials, 0, MAX_TRIALS) if self.trials else 1

    def probabilities(self) -> Column | None:
        return self.table.number(self.probability, *PROBABILITIES) if self.probability else None

    def probability_varies(self) -> bool:
        """Whether some arm has several in the first rows. Those may all be of one arm."""
        if not self.probability:
            return False
        arm = numbered(self.sample.identity(self.arm, anonymous=False))
        pairs = numbered(arm, self.sample.readings(self.probability))
        return not arm.any() or bool(pairs.max() > arm.max())

    def series(self, table: Table) -> np.ndarray:
        """Rows share a number if one total could run through them."""
        parts = [table.identity(name) for name in (*self.by, self.unit) if name and name in table]
        outcomes = [table.readings(self.reward)] if self.frequency else []
        return numbered(table.labels(self.arm)[1], *parts, *outcomes)

    def time_keys(self, table: Table) -> Column:
        """Each row's seconds or its number or, where times are words, a key for its word."""
        if not self.is_dated:
            return table.identity(self.time, anonymous=False)
        seconds = table.time(self.time, strict=True)
        return table.number(self.time, blank=0) if seconds is None else seconds

    def times(self, keys: np.ndarray) -> np.ndarray:
        """`time_keys` as numbers in the order of time. Words are taken as they first come."""
        if self.is_dated:
            return keys
        _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
        return first[codes]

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


def widest_squares(trials: Column, total: Column, bounds: tuple[float, float]) -> Column:
    """A total hides how its rewards were spread, so allow for the widest: all at the bounds."""
    low, high = bounds
    return (low + high) * total - trials * low * high


def _check(asked: SimpleNamespace) -> None:
    if asked.blank not in (None, "zero", "skip"):
        raise unknown("blank option", asked.blank, ["zero", "skip"])
    if asked.variance is not None and asked.mean is None:
        raise InputError("variance is given without mean. Name the column of means too.")
    if re.fullmatch(r"(?i)std?_?(dev|err)?|sd|sem?|standard.*", str(asked.variance)):
        raise InputError(
            f"variance is {show(asked.variance)}, which names no variance. Give a column of "
            "squared standard deviations."
        )
    for name in ("unit", "period", "trials"):
        if getattr(asked, name) is True:
            raise InputError(f"{name} is True, but it must name a column. Give its name, or False.")
    for name in ("cumulative", "frequency"):
        if getattr(asked, name) is not None:
            truth(name, getattr(asked, name))


def _opened(source: TableSource, arm: str, reward: str, asked: Any, reading: Any) -> Table:
    """The table with a column of arms, where it may have had columns for each arm."""
    if asked.arm_columns is not None:
        names = as_list("arm_columns", asked.arm_columns)
        table = Table(source, expected=names, **reading)
        if len({table.find(name) for name in names}) < max(len(names), 1):
            raise InputError(f"arm_columns is {show(names)}. Name each arm's column once.")
        return table.unpivoted(arm, {table.find(name): {reward: name} for name in names})
    table = Table(source, expected=(arm, reward), part=str(arm), **reading)
    if arm in table or reward in table:
        return table
    # Names such as mean_a and mean_b, or a_mean and b_mean.
    wanted = [name for name in (reward, asked.trials, asked.variance) if name and name not in table]
    arms: dict[str, dict[str, str]] = {}
    for name in map(str, wanted):
        pattern = re.compile(rf"(?i){re.escape(name)}[_ .](.+)|(.+)[_ .]{re.escape(name)}")
        for found in filter(None, map(pattern.fullmatch, table.columns)):
            arms.setdefault(found[1] or found[2], {})[name] = found[0]
    complete = len(arms) > 1 and all(len(each) == len(wanted) for each in arms.values())
    return table.unpivoted(arm, arms) if complete else table
