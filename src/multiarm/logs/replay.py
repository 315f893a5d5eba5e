"""Policies that learn, run over a log as if they had been choosing."""

import itertools
import math
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

import numpy as np

from multiarm.agents import AgentPolicy, Factory, Player, Tally, as_policy_or_agent
from multiarm.bandit import Bandit
from multiarm.checks import Arm, InputError, goal_sign, is_many, show, whole
from multiarm.encoding import as_matrix
from multiarm.engine.drivers import MAX_LAG, due
from multiarm.engine.policy import Policy
from multiarm.inference.evidence import confidence_level
from multiarm.inference.statistics import Floats, ratio
from multiarm.logs import reliability
from multiarm.logs.agent_runs import AgentRun
from multiarm.logs.catalogues import features_by_name, with_features
from multiarm.logs.contexts import Features, contexts_for, read_contexts
from multiarm.logs.estimators import Estimate, Intervals
from multiarm.logs.homogeneity import ChiSquare
from multiarm.logs.log import Log, Rows
from multiarm.logs.replay_results import FEWEST_RUNS, Replay, Replays
from multiarm.logs.replay_traffic import Traffic
from multiarm.numerics.streams import MAX_SEED
from multiarm.policies.registry import named_policies, or_default
from multiarm.rewards import checked_rewards
from multiarm.tables import TableSource
from multiarm.workers import checked_workers, play_all

Given = Policy | Factory | str

MAX_RUNS = 10_000
USUAL_RUNS, USUAL_ROWS = 100, 10_000_000  # for several policies: this many, or rows in all
PATIENCE = 10_000  # as a Bandit's by default
# Both are set by the coverage that benchmarks.evaluation measures.
FEEDBACK = 1.5  # on the variance of rewards: a lucky one also steers later choices
SHARED_LUCK = 0.2  # of the variance between runs: they share rows, so it never averages away


def replay(
    table: TableSource,
    policy: Given | Iterable[Given] | Mapping[str, Given] | None = None,
    arm: str = "arm",
    reward: str = "reward",
    *,
    runs: int | None = None,
    goal: str | None = None,
    probability: str | bool | None = None,
    seed: int | None = 0,
    among: Iterable[Arm] | None = None,
    features: Features = None,
    position: str | None = None,
    arm_features: Any = None,
    bounds: tuple[float, float] | None = None,
    confidence: float = 0.95,
    batch: int = 1,
    delay: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    **reading: Any,
) -> Any:
    """Run a learning policy over a log, in order, on the rows that match its choices.

    Args:
        table: The log: a file, a data frame or a dict of columns.
        policy: A policy, text such as "ucb1:c=2", or an `Agent` class; or a list or a dict of them.
        arm: The column of the arms that were shown.
        reward: The column of their rewards.
        runs: By default 1 for one policy, and 100 each for several, or fewer on a long log.
        goal: "max", or "min" where lower is better.
        probability: The column of the logged probabilities (propensities). One with a usual name
            is used unless you say False.
        seed: Fixes every random number.
        among: The only arms that the policy may choose.
        features: The columns that a contextual policy reads. By default it reads the JSON in the
            one named "context".
        position: The column of each row's slot. A row then matches if the policy ranks its arm
            there.
        arm_features: A dict or a table of each arm's features. It makes the default policy
            contextual.
        bounds: The least and the greatest possible reward.
        confidence: The level of the intervals.
        batch: Rewards are handed over after every so many matched rows.
        delay: A reward is ready this many matched rows after its own.
        workers: How many cores play an agent's runs. By default all.
        executor: A `concurrent.futures.Executor` to play those on, such as Dask's.
        **reading: Such as `unit`, as for `analyze`.

    Returns:
        A `Replay`, or for several policies one for each by name.

    >>> log = {"arm": ["a", "b"] * 500, "reward": [0, 1] * 500}
    >>> replay(log, "greedy").mean > 0.99
    True
    """
    several, confidence = is_many(policy), confidence_level(confidence)
    log = Log(table, arm, reward, probability, bounds, reading)
    described = features_by_name(arm_features, log, log.table)
    policy = or_default(policy, bool(described))
    policies = named_policies(policy if several else {"": policy}, as_policy_or_agent)
    lag = whole("batch", batch, 1, MAX_LAG), whole("delay", delay, 0, MAX_LAG)
    workers = checked_workers(workers, executor)
    rows = log.decisions("replay", by_time=True)
    slot = rows.positions(position)
    goal = log.settings.question.get("goal", "max") if goal is None else goal
    arms = log.typed(log.arm, rows.names) if among is None else among
    first = Bandit(arms := with_features(arms, described), "greedy", seed, goal=goal)
    arms = arms if described else first.arms
    reads = {name: _reads_context(each, first, features) for name, each in policies.items()}
    by_context = slot is not None or any(reads.values())
    if runs is None:
        affordable = USUAL_ROWS // len(rows.arm) // (20 if by_context else 1)
        runs = min(max(affordable, FEWEST_RUNS), USUAL_RUNS) if several else 1
    runs = whole("runs", runs, 1, MAX_RUNS)

    traffic = Traffic(rows, first, by_context)
    players: dict[str, _Player] = {}
    for name, each in policies.items():
        read = features if reads[name] or not any(reads.values()) else None
        kind = Tally if isinstance(each, AgentPolicy) else Bandit
        bandit = kind(arms, each, first.seed, goal=goal, patience=max(sum(lag), PATIENCE))
        if kind is Tally and reads[name]:
            contexts = as_matrix(read_contexts(rows, read, named=False))
        else:
            contexts = contexts_for(bandit, rows, read)
        players[name] = _Player(bandit, rows, contexts, slot, lag)
    _play(list(players.values()), traffic, runs, workers, executor)

    intervals = Intervals(rows, log.bounds, confidence)
    results = {name: each.result(traffic, intervals, confidence) for name, each in players.items()}
    if not several:
        return results[""]
    ranking = sorted(results, key=lambda name: results[name].mean, reverse=goal == "max")
    joint = Intervals(rows, log.bounds, 1 - (1 - confidence) / max(math.comb(len(results), 2), 1))
    behind = {name: players[name].less(players[ranking[0]], joint) for name in ranking[1:]}
    return Replays(results, ranking, behind)


def _reads_context(policy: Policy, bandit: Bandit, features: Features) -> bool:
    if not isinstance(policy, AgentPolicy):
        return policy.contextual
    sample = Player(policy, len(bandit.arms), bandit.seed, 0, 1)
    return sample.needs_context or (sample.takes_context and features is not None)


def _play(players: list["_Player"], traffic: Traffic, runs: int, *workers: Any) -> None:
    """Agents' runs are shared out, as many at a time as memory allows."""
    agents = [each for each in players if each.is_agent]
    at_once = max(USUAL_ROWS // len(traffic.rows.arm), workers[0]) if agents else 1
    coming = enumerate(traffic.for_each_run(runs))
    while some := list(itertools.islice(coming, at_once)):
        for (_, (order, offered)), player in itertools.product(some, players):
            if not player.is_agent:
                player.run(order, offered)
        tasks = [(each, each.task(run, *rows)) for run, rows in some for each in agents]
        if tasks:
            with closing(play_all([task for _, task in tasks], *workers, True)) as played:  # type: ignore
                for (player, task), found in zip(tasks, played, strict=True):
                    player.take(task, *found)


class _Player:
    """One policy's runs, and the weight that each row has in their mean reward."""

    def __init__(self, bandit: Bandit, rows: Rows, contexts: Any, slot: Any, lag: Any) -> None:
        self.is_agent, self._lag, self._names = isinstance(bandit, Tally), lag, bandit.arms
        if self.is_agent and slot is not None:
            raise InputError(
                f"position needs a policy that ranks, but {bandit.policy} is an agent, which picks "
                "one arm. Replay the rows of one position, and leave position out."
            )
        checked_rewards(rows.reward, bandit.policy)
        self._bandit, self._rows, self._contexts, self._slot = bandit, rows, contexts, slot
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
        rewards = self._rows.reward if order is None else self._rows.reward.take(order)
        bandit, contexts = self._bandit, self._contexts
        if order is not None:
            described = bandit.features
            seed = (bandit.seed + len(self._means)) % (MAX_SEED + 1)
            bandit = Bandit(
                described if any(described.values()) else bandit.arms,
                bandit.policy,
                seed,
                goal=bandit.goal,
                patience=max(sum(self._lag), PATIENCE),
            )
            contexts = None if contexts is None else [contexts[row] for row in order.tolist()]
        if self._slot is None:
            matches = bandit.decider.match(arms, rewards, contexts, *self._lag)
        else:
            slot = self._slot if order is None else self._slot.take(order)
            matches = _match_ranked(bandit, arms, rewards, contexts, slot, *self._lag)
        if order is None:  # the result counts the rewards that were still on their way
            batch, delay = self._lag
            for row in matches[max(len(matches) // batch * batch - delay, 0) :].tolist():
                context = None if contexts is None else contexts[row]
                position = None if self._slot is None else int(self._slot[row])
                bandit.update(self._names[arms[row]], rewards[row], context, position)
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

    def result(self, traffic: Traffic, intervals: Intervals, confidence: float) -> Replay:
        rows, runs, (mean, weight, errors) = self._rows, len(self._means), self._parts()
        variance, heavy = _variance(intervals, errors, self._means), intervals.heaviness(weight)
        found, matched = intervals.mean(mean, variance, heavy), round(self._matched / runs)
        doubts = traffic.doubts + self._unfair_matches(traffic)
        if matched < max(reliability.ENOUGH_ROWS, 2 * len(self._bandit.arms)):
            doubts.append("too few rows matched, so log more")
        else:
            effective = float(ratio(1 + 1e-9, heavy))
            doubts += reliability.thin_evidence(found, weight, rows.reward, intervals, effective)
        about = confidence, runs, matched, len(rows.arm), float(rows.reward.mean()), rows.left_out
        first = rows.reward.take(self._first), self._bandit
        return Replay(mean, found.low, found.high, *about, doubts, traffic.notes, *first)

    def less(self, other: "_Player", intervals: Intervals) -> Estimate:
        (mean, weight, errors), (theirs, their_weight, their_errors) = self._parts(), other._parts()
        variance = _variance(
            intervals, errors - their_errors, np.subtract(self._means, other._means)
        )
        return intervals.difference((mean, theirs), variance, weight - their_weight)

    def _unfair_matches(self, traffic: Traffic) -> list[str]:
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
        if not (ChiSquare(squares, len(expected) - 1).is_large and traffic.drifts):
            return []
        return [
            "rates move along the log while the matched rows crowd into a part of it, so give "
            "rows in the order of time from an even split"
        ]


def _match_ranked(
    bandit: Bandit, arms: np.ndarray, rewards: Floats, contexts: Any, slot: np.ndarray, *lag: int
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
            for then in matches[slice(*due(len(matches), *lag))]:
                context = None if contexts is None else contexts[then]
                bandit.update(names[arms[then]], rewards[then], context, int(slot[then]))
            shares = None
    return np.array(matches, np.int64)


def _variance(intervals: Intervals, errors: Floats, means: Any) -> float:
    """Of a mean over runs: from the luck of the log, and from that of the runs."""
    between = float(np.var(means, ddof=1)) if len(means) > 1 else 0.0
    return FEEDBACK * intervals.variance(errors) + (SHARED_LUCK + 1 / len(means)) * between
