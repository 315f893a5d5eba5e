"""Policies that learn, run over a log as if they had been choosing."""

import itertools
import math
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import Any

from multiarm.agents import AgentPolicy, Factory, Player, Tally, as_policy_or_agent
from multiarm.bandit import Bandit
from multiarm.checks import Arm, is_many, whole
from multiarm.encoding import as_matrix
from multiarm.engine.drivers import MAX_LAG
from multiarm.engine.policy import Policy
from multiarm.inference.evidence import confidence_level
from multiarm.logs.catalogues import features_by_name, with_features
from multiarm.logs.contexts import Features, contexts_for, read_contexts
from multiarm.logs.estimators import Intervals
from multiarm.logs.log import Log
from multiarm.logs.replay_results import FEWEST_RUNS, Replays
from multiarm.logs.replay_runs import Replayer
from multiarm.logs.replay_traffic import Traffic
from multiarm.policies.registry import named_policies, or_default
from multiarm.tables import TableSource
from multiarm.workers import checked_workers, play_all

Given = Policy | Factory | str

MAX_RUNS = 10_000
USUAL_RUNS, USUAL_ROWS = 100, 10_000_000  # for several policies: this many, or rows in all
PATIENCE = 10_000  # as a Bandit's by default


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

    traffic, players = Traffic(rows, first, by_context), {}
    for name, each in policies.items():
        read = features if reads[name] or not any(reads.values()) else None
        kind = Tally if isinstance(each, AgentPolicy) else Bandit
        seeded = partial(kind, arms, each, goal=goal, patience=max(sum(lag), PATIENCE))
        bandit = seeded(first.seed)
        if kind is Tally and reads[name]:
            contexts = as_matrix(read_contexts(rows, read, named=False))
        else:
            contexts = contexts_for(bandit, rows, read)
        players[name] = Replayer(bandit, seeded, traffic, contexts, slot, lag)
    _play(list(players.values()), traffic, runs, workers, executor)

    intervals = Intervals(rows, confidence)
    results = {name: each.result(intervals) for name, each in players.items()}
    if not several:
        return results[""]
    ranking = sorted(results, key=lambda name: results[name].mean, reverse=goal == "max")
    joint = Intervals(rows, 1 - (1 - confidence) / max(math.comb(len(results), 2), 1))
    behind = {name: players[name].less(players[ranking[0]], joint) for name in ranking[1:]}
    return Replays(results, ranking, behind)


def _reads_context(policy: Policy, bandit: Bandit, features: Features) -> bool:
    if not isinstance(policy, AgentPolicy):
        return policy.contextual
    sample = Player(policy, len(bandit.arms), bandit.seed, 0, 1)
    return sample.needs_context or (sample.takes_context and features is not None)


def _play(players: list[Replayer], traffic: Traffic, runs: int, *workers: Any) -> None:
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
