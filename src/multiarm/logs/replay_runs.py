"""Runs of a policy over a log, and the estimate that their matched rows give."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiarm.agents import AgentPolicy, Player, Tally
from multiarm.bandit import Bandit
from multiarm.checks import InputError, goal_sign, show
from multiarm.engine.drivers import due
from multiarm.inference.homogeneity import ChiSquare
from multiarm.inference.statistics import Floats, ratio
from multiarm.logs import reliability
from multiarm.logs.estimators import Estimate, Intervals
from multiarm.logs.replay_results import Replay
from multiarm.logs.replay_traffic import Traffic
from multiarm.numerics.streams import MAX_SEED, PICKS
from multiarm.processes import seed_globals
from multiarm.rewards import checked_rewards

# Both are set by the coverage that benchmarks.evaluation measures.
FEEDBACK = 1.5  # on the variance of rewards: a lucky one also steers later choices
SHARED_LUCK = 0.2  # of the variance between runs: they share rows, so it never averages away


@dataclass(frozen=True)
class AgentRun:
    """A task that any worker can play. It matches rows as `Decider.match` does."""

    player: tuple[AgentPolicy, int, int, int, int]  # the arguments of a Player
    order: np.ndarray | None
    arms: np.ndarray  # in that order
    rewards: np.ndarray  # in the log's, as are the contexts
    contexts: np.ndarray | None
    lag: tuple[int, int]  # batch and delay
    plain = True

    @property
    def size(self) -> int:
        return len(self.arms)

    def __call__(self, signals: Any = None) -> tuple[np.ndarray, int]:
        """The places of the rows that matched, and the last choice."""
        seed_globals(*self.player[2:4], PICKS)
        player, stop = Player(*self.player), [0] if signals is None else memoryview(signals)
        rows = np.arange(len(self.arms)) if self.order is None else self.order
        arms, rewards, contexts = self.arms.tolist(), self.rewards[rows].data, self.contexts
        offered, (batch, delay) = iter(np.flatnonzero(self.arms >= 0).tolist()), self.lag
        matches, place, choice = list[int](), -1, -1
        while not stop[0] and (contexts is None or (place := next(offered, -1)) >= 0):
            choice = player.choose(None if contexts is None else contexts[rows[place]].copy())
            if contexts is None:  # then the choice waits for the next row of its arm
                try:
                    place = arms.index(choice, place + 1)
                except ValueError:
                    break
            elif choice != arms[place]:
                continue
            matches.append(place)
            for each in (
                (place,) if batch + delay == 1 else matches[slice(*due(len(matches), batch, delay))]
            ):
                context = None if contexts is None else contexts[rows[each]].copy()
                player.update(arms[each], rewards[each], context)
        return np.array(matches, np.int64), choice


class Replayer:
    """One policy's runs, and the weight that each row has in their mean reward."""

    def __init__(
        self,
        bandit: Bandit,
        seeded: Callable[[int], Bandit],
        traffic: Traffic,
        contexts: Any,
        slot: Any,
        lag: Any,
    ) -> None:
        """`bandit` plays the first run, and `seeded` makes one for each later run."""
        self.is_agent, self._traffic, rows = isinstance(bandit, Tally), traffic, traffic.rows
        if self.is_agent and slot is not None:
            raise InputError(
                f"position needs a policy that ranks, but {bandit.policy} is an agent, which picks "
                "one arm. Replay the rows of one position, and leave position out."
            )
        checked_rewards(rows.reward, bandit.policy)
        self._bandit, self._names, self._seeded, self._lag = bandit, bandit.arms, seeded, lag
        self._rows, self._contexts, self._slot = rows, contexts, slot
        self._weight, self._means, self._matched = np.zeros(len(rows.arm)), list[float](), 0

    def task(self, run: int, order: np.ndarray | None, arms: np.ndarray) -> AgentRun:
        tally: Any = self._bandit
        player = tally.policy, len(tally.arms), tally.seed, run, goal_sign(tally.goal)
        return AgentRun(player, order, arms, self._rows.reward, self._contexts, self._lag)

    def take(self, task: AgentRun, matches: np.ndarray, last_choice: int) -> None:
        if task.order is None:
            self._bandit.decider.observe(task.arms[matches], task.rewards[matches])
            if task.contexts is None:
                self._bandit.decider.observe([last_choice], [math.nan])
        self._add(task.order, matches)

    def run(self, order: np.ndarray | None, arms: np.ndarray) -> None:
        bandit, rewards, contexts, slot = (
            self._bandit,
            self._rows.reward,
            self._contexts,
            self._slot,
        )
        if order is not None:
            bandit = self._seeded((bandit.seed + len(self._means)) % (MAX_SEED + 1))
            rewards, slot = rewards.take(order), None if slot is None else slot.take(order)
            contexts = None if contexts is None else [contexts[row] for row in order.tolist()]

        def learn(places: Iterable[int]) -> None:
            for at in places:
                context = None if contexts is None else contexts[at]
                position = None if slot is None else int(slot[at])
                bandit.update(self._names[arms[at]], rewards[at], context, position)

        if slot is None:
            matches = bandit.decider.match(arms, rewards, contexts, *self._lag)
        else:
            matches = _match_ranked(bandit, arms, contexts, slot, learn, self._lag)
        if order is None:  # the result counts the rewards that were still on their way
            batch, delay = self._lag
            learn(matches[max(len(matches) // batch * batch - delay, 0) :])
        self._add(order, matches)

    def _add(self, order: np.ndarray | None, matches: np.ndarray) -> None:
        if order is None:
            if not len(matches):
                raise InputError("No estimate: no row matched the policy's choice. Log more.")
            self._first = matches
        # So that every run counts, one that matched nothing takes the first one's rows.
        places = matches if order is None else order.take(matches) if len(matches) else self._first
        self._weight[places] += 1 / len(places)
        self._means.append(float(self._rows.reward.take(places).mean()))
        self._matched += len(places)

    def _parts(self) -> tuple[float, Floats, Floats]:
        """The mean over runs, each row's weight in it, and each row's part in its error."""
        mean, weight = float(np.mean(self._means)), self._weight / len(self._means)
        return mean, weight, weight * (self._rows.reward - mean)

    def result(self, intervals: Intervals) -> Replay:
        rows, runs, (mean, weight, errors) = self._rows, len(self._means), self._parts()
        variance, heavy = _variance(intervals, errors, self._means), intervals.heaviness(weight)
        found, matched = intervals.mean(mean, variance, heavy), round(self._matched / runs)
        doubts = self._traffic.doubts + self._unfair_matches()
        if matched < max(reliability.ENOUGH_ROWS, 2 * len(self._bandit.arms)):
            doubts.append("too few rows matched, so log more")
        else:
            effective = float(ratio(1 + 1e-9, heavy))
            doubts += reliability.thin_evidence(found, weight, rows.reward, intervals, effective)
        about = intervals.confidence, runs, matched, len(rows.arm), float(rows.reward.mean())
        first = rows.reward.take(self._first), self._bandit
        return Replay(
            mean, found.low, found.high, *about, rows.left_out, doubts, self._traffic.notes, *first
        )

    def less(self, other: "Replayer", intervals: Intervals) -> Estimate:
        (mean, weight, errors), (theirs, their_weight, their_errors) = self._parts(), other._parts()
        variance = _variance(
            intervals, errors - their_errors, np.subtract(self._means, other._means)
        )
        return intervals.difference((mean, theirs), variance, weight - their_weight)

    def _unfair_matches(self) -> list[str]:
        """Whether the matched rows of the first run fail to stand for the whole log."""
        matched, reached = len(self._first), (self._first[-1] + 1) / len(self._weight)
        if self._contexts is None and reached < min(0.8, 1 - 10 / matched):
            awaited = max(self._bandit.pending.items(), key=lambda each: each[1])[0]
            return [
                f"the run ended {reached:.0%} of the way through the log, which has no more rows "
                f"for {show(awaited)}, so put the rows in the order of time or list the other "
                "arms in among"
            ]
        edges = reliability.stretch_edges(len(self._weight))
        expected = np.diff(edges) * matched / edges[-1]
        excess = np.diff(np.searchsorted(self._first, edges)) - expected
        waits = np.diff(self._first, prepend=-1)  # a rare arm's long waits bunch matches by luck
        bunching = np.clip(waits.var() / waits.mean() ** 2, 1, 5)
        squares = ratio(excess**2, bunching * expected).sum()
        if not (ChiSquare(squares, len(expected) - 1).is_large and self._traffic.drifts):
            return []
        return [
            "rates move along the log while the matched rows crowd into a part of it, so give "
            "rows in the order of time from an even split"
        ]


def _match_ranked(
    bandit: Bandit,
    arms: np.ndarray,
    contexts: Any,
    slot: np.ndarray,
    learn: Callable,
    lag: tuple[int, int],
) -> np.ndarray:
    """A row matches as often as the policy would put its arm at its position."""
    lots, names = np.random.default_rng([bandit.seed, 2]).random(len(arms)), bandit.arms
    slots, shares, matches = int(slot.max()) + 1, None, []
    for row in np.flatnonzero(arms >= 0).tolist():
        context = None if contexts is None else contexts[row]
        if shares is None or contexts is not None:
            shares = bandit.decider.position_probabilities(slots, context)
        if lots[row] < shares[slot[row], arms[row]]:
            bandit.note_choice(names[arms[row]], context)
            matches.append(row)
            learn(matches[slice(*due(len(matches), *lag))])
            shares = None
    return np.array(matches, np.int64)


def _variance(intervals: Intervals, errors: Floats, means: Any) -> float:
    """Of a mean over runs: from the luck of the log, and from that of the runs."""
    between = float(np.var(means, ddof=1)) if len(means) > 1 else 0.0
    return FEEDBACK * intervals.variance(errors) + (SHARED_LUCK + 1 / len(means)) * between
