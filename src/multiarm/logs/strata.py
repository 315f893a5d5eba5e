"""Strata for a log that names no periods, from its times, its order and its probabilities.

Raw means mislead where the split and the base rate both move. One pass adds up the rows by short
stretches, and these are then joined as far as the split allows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from multiarm.inference.checks import NEARLY_EVEN
from multiarm.inference.estimates import effective_rows
from multiarm.inference.evidence import Periods, Problem
from multiarm.inference.homogeneity import same_rate, same_split
from multiarm.inference.statistics import Floats, Statistics, ratio
from multiarm.logs import detection
from multiarm.logs.aggregation import Axis, CellSums
from multiarm.logs.arrays import by_part, numbered, ranks
from multiarm.logs.log import Log
from multiarm.tables import Column, grouped

# Rows were sorted by their rewards, or nearly, where a stretch explains this share of the variance.
SORTED, PARTLY_SORTED = 0.6, 0.3
CLEARLY = 1.1  # the gain in effective rows that justifies finer strata
DAY = 86_400
PERIODS = 24  # the most, for the checks on how gaps move
MOST_CELLS = 200_000  # stretches times arms
_BLOCKS = Problem(
    "order",
    "The rows are sorted in blocks, so their order cannot show whether the split moved over time. "
    "Give a column of dates or periods, or say period=False if the split never changed.",
)
_ONE_SPLIT = (
    "The split is uneven, and is taken to have been the same throughout. If it moved, as in a "
    "ramp-up or under a bandit, give a column of times or probabilities, or the rows in order."
)
_TURNS = Problem(
    "turns",
    "The arms took turns, and the rate moved from one turn to the next, so a gap could be luck in "
    "which turns they got. Give a column that numbers the turns, and name it as the unit.",
)


class Strata(NamedTuple):
    place: np.ndarray  # each cell's stratum
    ordered: bool = False  # whether they are in the order of time
    problem: Problem | None = None
    note: str = ""


def axes(log: Log) -> dict[str, Axis]:
    """The stretches of "time", of the rows' "order" and of "odds" to add up by."""
    sample, table, found = log.sample, log.table, {}
    arm = numbered(sample.identity(log.arm, anonymous=False))
    arms = int(arm.max()) + 1
    if arms <= 2 and not log.unit and log.probability_varies():
        found["odds"] = Axis(log.probabilities(), _odds)
    if log.asked.period is False:
        return found
    test = numbered(0 * arm, *(sample.identity(name) for name in log.by if name in sample))
    # A test that comes after others needs short stretches too.
    is_mixed = np.count_nonzero(np.diff(test)) > len(test) / 10
    width = arms * (test.max() + 1.0 if is_mixed or not log.by else 1 / 64)
    if log.time:
        times = log.times(log.time_keys(sample))
        is_coarse = len(np.unique(times)) <= max(50, len(times) / 50)
        found["time"] = _time_axis(log, times, None if is_coarse or log.in_memory else width)
        for second in (1, 1e3, 1e6, 1e9):  # numbers of this size count from 1970
            if log.is_dated and 1e9 < times.max() / second < 4e9:
                found["day"] = Axis(found["time"].column / (DAY * second), np.floor)
        if log.trials or log.probability or not is_coarse:
            return found
        width *= 1 if detection.is_sorted(times) else 256  # every stretch may hold every time
    elif log.frequency or (log.trials and log.segments):
        return found
    elif log.trials and log.in_memory:
        series = log.series(table)
        if np.ptp(np.bincount(series, minlength=1)) == 0:  # each arm's first row is the first day's
            return found | {"time": Axis(ranks(series), lambda rank: rank)}
    # The longer the log, the less bias it can bear, so stretches grow as the root of its length.
    start = 0 if log.trials else (8 * arms / width) ** 2
    return found | {"order": Axis(table.position(), lambda row: _root(row * (1 / width) + start))}


def _time_axis(log: Log, times: np.ndarray, width: float | None) -> Axis:
    """Stretches as for the order of rows, going by the first `times`; or else each time alone."""
    column, times = log.time_keys(log.table), times[times != 0]  # 0 is an empty cell
    if width is None or not log.is_dated or not len(times) or not np.ptp(times):
        return Axis(column, lambda time: time)
    # Times in no order already span the whole log, however long it is.
    step = np.ptp(times) / len(times) * width / (1 if detection.is_sorted(times) else 16)
    start = times.min()
    return Axis(
        column, lambda time: np.sign(time - start) * (_root(abs(time - start) / step + 64) - 8)
    )


def _root(values: Column) -> Column:
    return np.floor(np.sqrt(values))


def _odds(probability: Column) -> Column:
    """A class of similar odds, from 0 to 24. The class of 1 - p is 24 less that of p."""
    log_odds = np.log(probability / (1 + 1e-15 - probability))
    return np.floor(12.5 + np.minimum(np.maximum(log_odds, -12), 12))


class Stretches:
    """One test's cells, and the choice of their strata."""

    def __init__(self, cells: CellSums, arms: int, log: Log) -> None:
        self.keys, self.sums, self.arms = cells.columns, cells.statistics, arms
        self.are_counts, self.has_units = bool(log.trials), log.has_units
        self.split_unsaid = log.split is None and not log.probability
        self.arm, self.pooled = self.keys["arm"], np.zeros(self.sums.shape, np.intp)

    def strata(self, weighted: bool) -> Strata:
        if weighted and (self.sums.weight == self.sums.count).all():
            return Strata(self.arm)  # every choice was certain, so no two arms met the same traffic
        if weighted and not self._is_fixed():
            return self._most_telling()
        if "time" in self.keys:
            return self._by_time()
        return self._by_order() if "order" in self.keys else Strata(self.pooled)

    def timeline(self) -> Statistics | None:
        """For the check that things changed, where the strata themselves do not follow time."""
        if "time" not in self.keys:
            return None
        return self.by_stratum(self._joined(self._stretches("time"), PERIODS), self.sums)

    def periods(self, place: np.ndarray) -> Periods | None:
        """The strata cut by day, whose hours may swing together, or else by stretch of time."""
        axes = [axis for axis in ("period", "day", "time") if np.ptp(self.keys.get(axis, 0))]
        if not axes:
            return None
        period = self._joined(self._stretches(axes[0]), PERIODS)
        _, first, cut = np.unique(place * PERIODS + period, return_index=True, return_inverse=True)
        if len(first) * self.arms > MOST_CELLS:
            first, cut = np.unique(period, return_index=True)[1], period
        return Periods(self.by_stratum(cut, self.sums), period[first])

    def _by_time(self) -> Strata:
        fine = time = self._stretches("time")
        if "order" in self.keys:  # which splits a day further, unless its rows were sorted
            both = self._stretches("time", "order")
            if not self._sorted_by_arm(both, time) and self._explained(both) < PARTLY_SORTED:
                fine = both
        if not self._split_moves(fine):
            return Strata(self.pooled)
        if self._is_binary() and self._explained(fine) > SORTED:
            note = "The times all but tell the rewards, so they are not used to allow for drift."
            return Strata(self.pooled, note=note)
        if not self._overlap(fine) and not self._overlap(self._joined(fine, 16)):
            note = "No two arms ran at the same time. If the rates were steady, say period=False."
            return Strata(fine, True, note=note)
        finest = self._finest(fine, 16 if fine is time else 32)
        if fine is not time:  # a stratum never spans days that the arms shared well enough
            finest = numbered(self._finest(time), finest)
        return Strata(finest, True, self._taking_turns(fine, finest))

    def _by_order(self) -> Strata:
        fine = self._stretches("order")
        if not self._split_moves(fine) or self._sorted_by_reward(fine):
            # A split that moved seldom ends even, and shuffled rows would hide the move.
            units = self._units(self.pooled)
            is_uneven = NEARLY_EVEN * units.max() > units.min() + 4 * np.sqrt(units.max())
            return Strata(self.pooled, note=_ONE_SPLIT * bool(is_uneven and self.split_unsaid))
        if self._sorted_by_arm(fine, self.pooled):
            note = "The rows come arm by arm, so the arms are taken to have run side by side."
            return Strata(self.pooled, note="" if self.are_counts else note)
        in_blocks = self._overlap(fine) < 0.5 * self._overlap(self.pooled)
        most = PARTLY_SORTED if in_blocks else SORTED if self._is_binary() else 1
        if not self.are_counts and self._explained(fine) > most:
            return Strata(self.pooled, problem=_BLOCKS)
        finest = self._finest(fine)
        return Strata(finest, True, self._taking_turns(fine, finest))

    def _most_telling(self) -> Strata:
        """Weights cancel drift in any strata, so take those that leave the most effective rows."""
        best = Strata(self.pooled)
        most = self._information(best.place)
        for candidate in self._candidates():
            if (information := self._information(candidate.place)) > CLEARLY * most:
                best, most = candidate, information
        return best

    def _candidates(self) -> Iterator[Strata]:
        if "odds" in self.keys and self.arms == 2:
            # The first arm's probability, which every row gives away in any order.
            odds = self.keys["odds"].astype(np.intp)
            odds = np.where(self.arm == 0, odds, 24 - odds)
            sums = self.by_stratum(odds, self.sums)
            # In part of a larger test, the two probabilities do not add up to 1.
            least_traffic = sums.weight - 4 * np.sqrt(sums.weight2)
            if (least_traffic <= 1.05 * sums.count.sum(1, keepdims=True)).all():
                yield Strata(odds)
        axis = "time" if "time" in self.keys else "order"
        if axis in self.keys:
            fine = self._stretches(axis)
            if axis == "time" or not self._sorted_by_reward(fine):
                yield from (Strata(self._joined(fine, parts), True) for parts in (8, 32, 128))

    def by_stratum(self, place: np.ndarray, sums: Statistics) -> Statistics:
        return sums.grouped(place * self.arms + self.arm, int(place.max(initial=0)) + 1, self.arms)

    def _units(self, place: np.ndarray) -> np.ndarray:
        return by_part(place, self.arm, self.sums.units)[0]

    def _stretches(self, *axes: str) -> np.ndarray:
        place, most = numbered(*map(self.keys.__getitem__, axes)), max(MOST_CELLS // self.arms, 1)
        return place if place.max(initial=0) < most else self._joined(place, most)

    def _joined(self, place: np.ndarray, parts: int) -> np.ndarray:
        """Neighbours joined into at most so many strata of about one size."""
        units = np.bincount(place, self.sums.units)
        middle = ratio(units.cumsum() - units / 2, units.sum())
        return np.unique((middle * parts).astype(int), return_inverse=True)[1][place]

    def _finest(self, fine: np.ndarray, fewest: int = 16) -> np.ndarray:
        """The shortest strata in which the arms still meet, for the most part."""
        levels = [fine, *(self._joined(fine, parts) for parts in (256, 64, fewest))]
        return next(
            each for each in levels if self._overlap(each) >= 0.7 * self._overlap(levels[-1])
        )

    def _overlap(self, place: np.ndarray) -> float:
        return _typical_pair(self._units(place))

    def _information(self, place: np.ndarray) -> float:
        return _typical_pair(effective_rows(self.by_stratum(place, self.sums)))

    def _is_binary(self) -> bool:
        """Whether each row is one success or failure."""
        return not self.are_counts and bool((self.sums.total == self.sums.squares).all())

    def _is_fixed(self) -> bool:
        """Whether each arm's probability hardly varied."""
        whole = self.by_stratum(self.pooled, self.sums)
        even = whole.weight2 * whole.count <= 1.001 * whole.weight**2
        return bool((even & (whole.units == whole.count)).all())

    def _split_moves(self, fine: np.ndarray) -> bool:
        """Pearson's test of one split throughout, on long stretches and on short ones."""
        places = [fine, *(self._joined(fine, n) for n in (2, 6, 24) if fine.any())]
        return any(same_split(self._units(each)).is_large for each in places if each.any())

    def _taking_turns(self, fine: np.ndarray, place: np.ndarray) -> Problem | None:
        """Arms that meet only in joined stretches need a rate that is steady within each."""
        if self.has_units or self._overlap(fine) >= 0.85 * self._overlap(place):
            return None
        short = numbered(place, fine)
        sums, stratum = self.by_stratum(short, self.sums), np.zeros(short.max() + 1, np.intp)
        stratum[short] = place
        group = stratum[:, None] * self.arms + np.arange(self.arms)
        test = same_rate(*map(np.ravel, (group, sums.count, sums.total, sums.squares)))
        return _TURNS if test.is_large else None

    def _sorted_by_arm(self, fine: np.ndarray, within: np.ndarray) -> bool:
        """Whether, within each of these longer strata, an arm's rows end where the next begin."""
        blocks = grouped(
            {"within": within, "arm": self.arm}, [("first", "min", fine), ("last", "max", fine)]
        )
        order = np.lexsort((blocks["last"], blocks["first"]))
        return bool((blocks["last"][order[:-1]] <= blocks["first"][order[1:]]).all())

    def _sorted_by_reward(self, fine: np.ndarray) -> bool:
        sums = self.sums.grouped(fine, int(fine.max(initial=0)) + 1)
        least, most = sums.lowest[sums.count > 0], sums.highest[sums.count > 0]
        return bool((most[:-1] <= least[1:]).all() or (least[:-1] >= most[1:]).all())

    def _explained(self, place: np.ndarray) -> float:
        """The share of an arm's variance that its stretch explains, beyond luck."""
        terms = self.sums.count, self.sums.total, self.sums.squares
        overall, within = (
            _row_variance(*by_part(it, self.arm, *terms)) for it in (self.pooled, place)
        )
        return 1 - within / overall if overall > 0 else 0.0


def _row_variance(count: Floats, total: Floats, squares: Floats) -> float:
    """Of all rewards about their own cell's mean."""
    return float(ratio((squares - ratio(total**2, count)).sum(), np.maximum(count - 1, 0).sum()))


def _typical_pair(rows: Floats) -> float:
    """What rows by [stratum, arm] are worth in comparing an arm with the best-measured one."""
    hub = rows[:, rows.sum(0).argmax(), None]
    pairs = np.sort(ratio(rows * hub, rows + hub).sum(0))[:-1]  # less the hub's own
    return float(np.expm1(np.log1p(pairs).mean())) if len(pairs) else 0.0
