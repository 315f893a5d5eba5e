"""Old rewards or counts, as a bandit should learn them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from multiarm.bandit import Bandit
from multiarm.checks import InputError, show
from multiarm.inference.homogeneity import arm_variance, rates_move
from multiarm.inference.statistics import Floats, ratio
from multiarm.logs.arrays import by_part, merged, numbered
from multiarm.logs.catalogues import features_by_name, with_features
from multiarm.logs.columns import widest_squares
from multiarm.logs.contexts import Features, contexts_for
from multiarm.logs.log import Log, Rows
from multiarm.logs.reliability import STRETCHES, split_moves, stretches, varies_by_row
from multiarm.rewards import CodedArms, checked_rewards
from multiarm.tables import TableSource

MAX_TAUGHT = 1_000_000_000
PIECE = 100_000  # trials that are spelled out at a time
MOST_PERIODS, MOST_COMPARED = 2_000, 30  # more periods than these are merged with their neighbours


def warm_start(
    bandit: Bandit,
    table: TableSource,
    arm: str = "arm",
    reward: str = "reward",
    *,
    features: Features = None,
    position: str | None = None,
    arm_features: Any = None,
    **options: Any,
) -> Bandit:
    """Let a bandit learn from a log or from counts, and return it. It learns all or nothing.

    Args:
        bandit: The one that learns.
        table: A log with a row for each decision, or counts.
        arm: The column of arms.
        reward: The column of rewards, or of successes out of `trials`.
        features: The columns of a contextual policy's context, as for `replay`.
        position: The column of each row's slot.
        arm_features: A dict or a table of each arm's features, which the bandit then keeps.
        **options: Those of `analyze`, such as `trials`, `period`, `probability` and `cumulative`.

    >>> warm_start(Bandit(["a", "b"]), {"arm": ["a", "b", "a"], "reward": [1, 0, 0]}).counts
    {'a': 2, 'b': 1}
    >>> counts = {"arm": ["a", "b"], "reward": [30, 9], "sent": [1000, 100]}
    >>> warm_start(Bandit(["a", "b"]), counts, trials="sent").counts
    {'a': 1000, 'b': 100}
    """
    rows, history = _read(table, arm, reward, **options)
    learners, described = [bandit], {}
    if arm_features is not None:
        described = with_features(bandit.arms, features_by_name(arm_features, rows.log, rows.table))
        # A copy goes first, so that what is refused is refused before the bandit changes.
        learners.insert(0, bandit.from_json(bandit.to_json(), bandit.policy))
    for each in learners:
        for name in filter(described.get, described):
            each.set_features(name, described[name])
        contexts, slot = contexts_for(each, rows, features), rows.positions(position)
        if contexts is None and slot is None:
            history.teach(each)
        elif rows.trials is None:
            each.update_many(CodedArms(rows.names, rows.arm), rows.reward, contexts, slot)
        else:
            raise InputError(
                f"These rows are counts, but {each.policy.name} learns from one context or "
                "position at a time. Give a row for each decision."
            )
    return bandit


def read_history(table: TableSource, *columns: str, **options: Any) -> "History":
    """What `warm_start` would teach, for those who keep it or teach it again."""
    return _read(table, *columns, **options)[1]


def _read(
    table: TableSource,
    arm: str = "arm",
    reward: str = "reward",
    *,
    probability: str | bool | None = None,
    bounds: tuple[float, float] | None = None,
    **reading: Any,
) -> tuple[Rows, "History"]:
    log = Log(table, arm, reward, probability, bounds, reading)
    rows = log.rows(by_time=True)
    if log.problems:
        raise InputError(log.problems[0].detail)
    columns = rows.arm, rows.reward, rows.trials, _periods(rows), _probabilities(rows)
    return rows, History(rows.names, *columns, log.bounds)


def _periods(rows: Rows) -> np.ndarray | None:
    """The times, or else stretches of rows, where the split moves along those."""
    if rows.time is not None:
        return numbered(rows.time)
    turned_off = rows.log.asked.period is False or rows.log.split is False
    if rows.trials is not None or turned_off or not split_moves(rows):
        return None
    are_mixed = np.count_nonzero(np.diff(rows.arm)) > 10 * STRETCHES  # or else they never meet
    return stretches(len(rows.arm)) if are_mixed else None


def _probabilities(rows: Rows) -> Floats | None:
    """Where the split differs by segment, an arm's share of each is its probability there."""
    if rows.segment is None:
        return rows.probability
    count = by_part(rows.segment, rows.arm, rows.trials)[0]
    shares = ratio(count, count.sum(1, keepdims=True))
    return np.where(shares > 0, shares, 1)[rows.segment, rows.arm]


@dataclass(frozen=True, eq=False)
class History:
    names: list[str]
    arm: np.ndarray  # each row's place among the names
    reward: Floats  # where there are trials, their total
    trials: Floats | None
    period: np.ndarray | None  # numbered in the order of time
    probability: Floats | None
    bounds: tuple[float, float] | None

    def to_dict(self) -> dict[str, Any]:
        fields = vars(self).items()
        return {key: each.tolist() if hasattr(each, "tolist") else each for key, each in fields}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        columns = {key for key, each in stored.items() if each is not None} - {"names", "bounds"}
        return cls(**{**stored, **{key: np.array(stored[key]) for key in columns}})

    def teach(self, bandit: Bandit) -> Bandit:
        """The same history always teaches the same. If any of it is refused, none is learned."""
        weight = self._weights(getattr(bandit.policy, "follows_level", False))
        if self.trials is None:
            checked_rewards(self.reward, bandit.policy)
            rows = slice(None) if weight is None else self._resampled(weight)
            bandit.update_many(CodedArms(self.names, self.arm[rows]), self.reward[rows])
            return bandit
        # Bounds that are not given are those of the policy, where it has any.
        limits = bandit.policy.reward_range()
        low, high = self.bounds or (limits if np.isfinite(limits).all() else (0.0, 1.0))
        checked_rewards([low, high], bandit.policy)
        for arm, reward in self._spelled_out(self.trials, weight, low, high):
            bandit.update_many(CodedArms(self.names, arm), reward)
        return bandit

    def _weights(self, follows_level: bool) -> Floats | None:
        """What each decision should count for, or None where all of an arm's count alike.

        An arm that was shown more in good times, or to keen users, looks better than it is. Its
        weights undo that, and add up to the number of plain decisions that they are worth.
        """
        trials, weight = 1.0 if self.trials is None else self.trials, None
        if self.probability is not None and varies_by_row(self.arm, self.probability):
            weight = 1 / self.probability
        if self.period is not None and not follows_level:
            weight = self._levelled(self.period, trials * np.ones(len(self.arm)), weight)
        if weight is None:
            return None
        sums = [np.bincount(self.arm, trials * each) for each in (weight, weight * weight)]
        weight *= ratio(*sums).take(self.arm)
        return weight

    def _levelled(self, period: np.ndarray, trials: Floats, weight: Floats | None) -> Floats | None:
        """Weights that give every arm the same mix of periods, where its own mix misleads."""
        period = merged(period, MOST_COMPARED)
        if self.trials is None:
            reward = self.reward - self.reward[0]  # so that an offset does not drown the spread
            squared = reward**2
        else:
            reward, squared = (
                self.reward,
                widest_squares(trials, self.reward, self.bounds or (0, 1)),
            )
        count, total, squares = by_part(period, self.arm, trials, reward, squared)
        if not rates_move(count, total, squares):
            return weight
        mean, variance = ratio(total.sum(0), count.sum(0)), arm_variance(count, total, squares)
        # Only the periods in which all of the latest arms ran can compare them.
        latest = count[np.flatnonzero(count.any(1))[-1]] > 0
        traffic = count.sum(1) * (count[:, latest] > 0).all(1)
        mix = traffic[:, None] * (count > 0)
        shift = ratio((mix * ratio(total, count)).sum(0), mix.sum(0)) - mean
        if (shift**2 <= ratio(variance, count.sum(0)) / 4).all():  # under half a standard error
            return weight
        weight = np.ones(len(period)) if weight is None else weight
        return weight * ratio(mix, *by_part(period, self.arm, trials * weight))[period, self.arm]

    def _resampled(self, weight: Floats) -> np.ndarray:
        """Rows in their order, each about as often as its weight says.

        Rounding is carried along each arm's rows from the least reward up, so that it keeps the
        arm's weighted mean.
        """
        reward, arm = self.reward, self.arm.astype(np.min_scalar_type(len(self.names)))
        if ((reward == 0) | (reward == 1)).all():
            reward = reward.astype(bool)  # small types sort in linear time
        order = np.lexsort((reward, arm))
        times = np.empty(len(order), np.int64)
        times[order] = np.diff(weight[order].cumsum().round(), prepend=0)
        return np.repeat(np.arange(len(order)), times)

    def _spelled_out(
        self, trials: Floats, weight: Floats | None, low: float, high: float
    ) -> Iterator[tuple[np.ndarray, Floats]]:
        """Counts as single rewards at the two bounds: period by period, and shuffled within one."""
        if trials.sum() > MAX_TAUGHT:
            raise InputError(
                f"The counts hold {trials.sum():,.0f} trials, but a bandit learns at most "
                f"{MAX_TAUGHT:,} at once. Give only the recent ones."
            )
        arms, scale = len(self.names), 1.0 if weight is None else weight
        period = 0 * self.arm if self.period is None else merged(self.period, MOST_PERIODS)
        count, total = np.cumsum(by_part(period, self.arm, scale * trials, scale * self.reward), 1)
        wins = (total - low * count) / (high - low)
        if (impossible := (wins[-1] < -1e-6) | (wins[-1] > count[-1] + 1e-6)).any():
            raise InputError(
                f"The rewards of {show(self.names[impossible.argmax()])} cannot all lie from "
                f"{low:g} to {high:g}. Check the trials, or give bounds=(low, high)."
            )
        # These are running totals, so what one period rounds away or cannot hold is carried over.
        count, wins = count.round(), np.maximum(wins, 0)
        taught, won, random = np.zeros(arms), np.zeros(arms), np.random.default_rng(0)
        for due, due_wins in zip(count, wins, strict=True):
            pieces = int((due - taught).sum() // max(PIECE, arms)) + 1
            for left in range(pieces, 0, -1):
                now = ((due - taught) / left).round()
                good = np.clip((due_wins - won) / left, 0, now)
                whole = np.floor(good + 1e-6)
                # A total that is no whole number of wins ends with one reward in between.
                last = left == 1 and (due == count[-1])
                rest = np.where(last & (good - whole > 1e-6) & (weight is None), good - whole, 0)
                times = np.concatenate([whole, rest > 0, now - whole - (rest > 0)]).astype(np.int64)
                values = low + (high - low) * np.concatenate([np.ones(arms), rest, np.zeros(arms)])
                random.shuffle(kinds := np.repeat(np.arange(3 * arms), times))
                yield np.tile(np.arange(arms), 3).take(kinds), values.clip(low, high).take(kinds)
                taught, won = taught + now, won + whole + rest
