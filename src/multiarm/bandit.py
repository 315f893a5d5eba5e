"""One bandit in memory: named arms, checked input and a state that can be saved."""

import copy
import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from multiarm import batches
from multiarm.checks import (
    MAX_REWARD,
    Arm,
    InputError,
    goal_sign,
    is_many,
    whole,
)
from multiarm.decider import Decider, checked_positions
from multiarm.display.results import Summarised
from multiarm.display.text import TextTable, digits
from multiarm.engine import drivers
from multiarm.engine.contexts import Use
from multiarm.engine.frame import checked_floor
from multiarm.engine.policy import Policy, Shape
from multiarm.engine.propensities import current_probabilities, current_scores
from multiarm.engine.ranking import MAX_SLOTS, checked_slots
from multiarm.engine.state import State, nan_score
from multiarm.engine.tables import check_size
from multiarm.features import Context, reordered
from multiarm.numerics.streams import MAX_SEED
from multiarm.policies.registry import as_policy, or_default
from multiarm.rewards import CodedArms, check_paired, checked_rewards, places_of
from multiarm.roster import Roster
from multiarm.saving import read_saved, restore, saved_json

MAX_CHOICES = 100_000_000


class Bandit(Summarised):
    """Chooses among arms and learns from their rewards. Threads may share one.

    A contextual policy takes a `context` with each choice and each reward: a list of numbers, or a
    dict of numbers, categories, lists of tags and embeddings.

    Args:
        arms: Their names, their number, or a dict that gives each one features in the form of a
            context. With features, the policy is `Contextual` by default and a context is optional.
        policy: A policy, or text such as "ucb1:c=2". The default is `Auto`.
        seed: Makes the choices repeatable. By default each bandit gets a fresh one.
        floor: Each arm's least probability, or "auto" to explore until there is a verdict.
        patience: A choice awaits its reward for at least this many further choices and at most
            twice that. A reward that comes later still is learned all the same.
        goal: "max", or "min" where lower rewards are better.
    """

    def __init__(
        self,
        arms: int | Iterable[Arm] | Mapping[Arm, Context],
        policy: Policy | str | None = None,
        seed: int | None = None,
        *,
        floor: float | str = 0.0,
        patience: int = 10_000,
        goal: str = "max",
    ) -> None:
        self._roster = roster = Roster(arms)
        self._arms, self._indices, self._find = roster.names, roster.indices, roster.find
        self.policy = as_policy(or_default(policy, roster.described))
        self.goal = goal
        self.seed = secrets.randbits(53) if seed is None else whole("seed", seed, 0, MAX_SEED)
        check_size(self.policy, arms := len(roster.names), 1)
        least, spare = checked_floor(floor, arms), arms // 8 + 16
        self._state = State(self.policy, arms, self.seed, least, sign=goal_sign(goal), spare=spare)
        self._state.frame.patience = whole("patience", patience, 1, 10**15)
        self.decider = decider = Decider(self._state, roster)  # for live experiments and logs
        low, high = self.policy.reward_range()
        self._low, self._high = max(low, -MAX_REWARD), min(high, MAX_REWARD)
        self._lock = threading.RLock()
        # These are looked up once, since a step takes under a microsecond.
        self._address, self._contexts = self._state.frame.address, decider.contexts
        self._choose, self._learn, self._put = decider.choose, decider.learn, decider.put
        # One scoring serves a whole ranking where it is slow and would come out the same.
        self._rescores = not (self.policy.contextual and self.policy.shape == Shape.INDEX)

    def choose(self, context: Context = None, among: Iterable[Arm] | None = None) -> Arm:
        """The arm to play next.

        Args:
            context: What is known about this visitor or request, for a contextual policy.
            among: The only arms that may be chosen this time.
        """
        try:  # `with` would cost more than the kernel does
            self._lock.acquire()
            if among is not None:
                self._limit_to(among)
            if context is not None or self._contexts is not None:
                self._put(context, Use.CHOICE)
            index = self._choose(self._address)
            if index < 0:
                raise nan_score(self.policy)
            return self._arms[index]
        finally:
            if among is not None:
                self._state.frame.among = 0
            self._lock.release()

    def choose_many(
        self, count: int | Iterable[Context], among: Iterable[Arm] | None = None
    ) -> list[Arm]:
        """The same choices as that many calls of `choose`.

        Args:
            count: How many choices to make, or a list of contexts to make one for each.
            among: The only arms that may be chosen.
        """
        listed = is_many(count) or hasattr(count, "columns")
        given = (count, 0) if listed else (None, whole("count", count, 0, MAX_CHOICES))
        with self._limited_to(among):
            chosen = self.decider.choose_many(self.decider.rows(*given))
            if len(chosen) < len(self._arms):
                return [self._arms[index] for index in chosen.tolist()]
            return np.array(self._arms, object)[chosen].tolist()

    def rank(
        self, k: int, context: Context = None, among: Iterable[Arm] | None = None
    ) -> list[Arm]:
        """Different arms to show, the best first. Each awaits its reward, as a choice does.

        Args:
            k: How many arms.
            context: What is known about this visitor, for a contextual policy.
            among: The only arms that may be shown.
        """
        with self._lock:
            try:
                count = len(self._arms) if among is None else self._limit_to(among)
                if not (type(k) is int and 0 < k <= count):
                    k = checked_slots(k, count)
                self._put(context, Use.CHOICE)
                if not self.decider.rank(self._address, k, self._rescores):
                    raise nan_score(self.policy)
            finally:
                self._state.frame.among = 0
            return [self._arms[i] for i in self._state.eligible[count - k : count].tolist()[::-1]]

    def allocate(self, size: int, among: Iterable[Arm] | None = None) -> dict[Arm, int]:
        """How many of a batch each arm should get, if all rewards come later. It changes nothing.

        Args:
            size: The size of the batch.
            among: The only arms that may get any.

        >>> ma.Bandit(["a", "b"]).allocate(1000)
        {'a': 500, 'b': 500}
        """
        if self.decider.needs_context or self.decider.context_form:
            raise InputError(
                f"{self.policy.name} chooses for each context, so a batch has no one split. "
                "Give its contexts to choose_many."
            )
        size, twin = whole("size", size, 0, batches.MAX_SIZE), copy.copy(self)
        with twin._limited_to(among):
            return twin._by_arm(batches.split(twin.decider, size))

    def note_choice(self, arm: Arm, context: Context = None) -> None:
        """Count a choice that you drew yourself, from `probabilities`, as awaiting its reward.

        Args:
            arm: The arm that you drew.
            context: Its context. The first one fixes the form of all others, as in `choose`.
        """
        with self._lock:
            index = self._find(arm)
            if context is not None:
                self._put(context, Use.CHOICE)
            drivers.note_choice(self._address, index)

    def update(
        self, arm: Arm, reward: float, context: Context = None, position: int | None = None
    ) -> None:
        """Learn a reward: for any arm, at any time, in any order.

        Args:
            arm: The arm that earned it.
            reward: A number. Report a choice that earned nothing as 0.
            context: The one that the arm was chosen for.
            position: For an arm in a ranking, its place there, from 0.
        """
        if type(reward) not in _PLAIN or not self._low <= reward <= self._high:
            reward = checked_rewards([reward], self.policy)[0]
        if context is not None or self._contexts is not None or position is not None:
            if position is not None and not (type(position) is int and 0 <= position < MAX_SLOTS):
                position = whole("position", position, 0, MAX_SLOTS - 1)
            with self._lock:
                index = self._find(arm)
                self._put(context, Use.REWARD, index)
                if position is None:
                    return self._learn(self._address, index, reward)
                positions = self.decider.positions
                return positions.learn(positions.address, index, reward, position)
        try:
            self._lock.acquire()
            self._learn(self._address, self._indices[arm], reward)
        except (KeyError, TypeError):
            self._learn(self._address, self._find(arm), reward)
        finally:
            self._lock.release()

    def update_many(
        self,
        arms: Iterable[Arm] | CodedArms,
        rewards: Iterable[float],
        contexts: Iterable[Context] | None = None,
        positions: Iterable[int] | None = None,
    ) -> None:
        """Learn rewards in order. If any is refused, none is learned.

        A reward for an arm that has since been removed is passed over. Under `Auto` and
        `Contextual`, a batch that is listed arm by arm counts as having run side by side.

        Args:
            arms: The arm that earned each reward.
            rewards: The rewards.
            contexts: The context that each arm was chosen for.
            positions: For arms in rankings, the place of each, from 0.
        """
        values = checked_rewards(rewards, self.policy)
        places = None if positions is None else checked_positions(positions, len(values), 0)
        with self._lock:
            indices = places_of(arms, self._roster.find_or_removed)
            check_paired(len(indices), "arm", len(values))
            check_paired(
                len(rows := self.decider.rows(contexts, len(values))), "context", len(values)
            )
            order = batches.side_by_side(self._state, indices, values) if places is None else None
            if order is not None:
                indices, values, rows = indices[order], values[order], reordered(rows, order)
            self.decider.learn_many(indices, values, rows, places)

    def add_arm(self, arm: Arm, features: Context = None) -> None:
        """Add an arm. The others keep what they have learned.

        Args:
            arm: Its name.
            features: With these, a contextual policy starts it from what similar arms earned.
        """
        with self._lock:
            self.decider.add_arm(arm, features)

    def set_features(self, arm: Arm, features: Context) -> None:
        """Replace an arm's features. It keeps its rewards.

        Args:
            arm: Its name.
            features: A list of numbers or a dict, in the form of a context.
        """
        with self._lock:
            self.decider.set_features(self._find(arm), features)

    def remove_arm(self, arm: Arm) -> None:
        """Remove `arm`. The others keep what they have learned."""
        with self._lock:
            self.decider.remove_arm(self._find(arm))

    @property
    def features(self) -> dict[Arm, Context]:
        """Each arm's features."""
        with self._lock:
            return dict(zip(self._arms, self._roster.plain_features(), strict=True))

    @property
    def views(self) -> list[float]:
        """How often each position is estimated to be seen, relative to the best one."""
        with self._lock:
            return self.decider.positions.views() if self.decider.is_ranked else []

    @property
    def arms(self) -> list[Arm]:
        """The arms' names."""
        return list(self._arms)

    @property
    def values(self) -> dict[Arm, float]:
        """Each arm's estimate Q."""
        with self._lock:
            return self._by_arm(self._state.signed(self._state["mean"]))

    @property
    def counts(self) -> dict[Arm, int]:
        """Each arm's number of rewards seen, N."""
        with self._lock:
            return self._by_arm(self._state["count"].astype(int))

    @property
    def pending(self) -> dict[Arm, int]:
        """Each arm's number of choices that await a reward."""
        with self._lock:
            return self._by_arm((self._state["tries"] - self._state["count"]).astype(int))

    def scores(self, context: Context = None) -> dict[Arm, float]:
        """Each arm's index, for a policy that plays the highest (or, to minimise, the lowest).

        Args:
            context: The context to score them for, under a contextual policy.
        """
        if self.policy.shape != Shape.INDEX:
            raise InputError(
                f"{self.policy.name} draws its choices, so it has no scores. Use probabilities()."
            )
        with self._lock:
            self._put(context, Use.READING)
            return self._by_arm(self._state.signed(current_scores(self._state)))

    def probabilities(
        self, context: Context = None, among: Iterable[Arm] | None = None
    ) -> dict[Arm, float]:
        """Each arm's probability of being the next choice, right to 0.001.

        Args:
            context: As for `choose`.
            among: As for `choose`.
        """
        with self._limited_to(among):
            self._put(context, Use.READING)
            return self._by_arm(current_probabilities(self._state))

    def plot(self, *panels: str, ax: Any = None) -> Any:
        """A Matplotlib figure of a Thompson bandit's beliefs, or of each estimate with its bonus.

        Args:
            *panels: "beliefs" or "estimates".
            ax: Your own axes to draw in, or a list with one for each panel.
        """
        from multiarm.bandit_plot import plot_bandit

        with self._lock:
            return plot_bandit(self._state, self.policy, self._arms, panels, ax)

    def to_json(self) -> str:
        """Everything needed to resume exactly, as versioned JSON."""
        with self._lock:
            return saved_json(self.decider)

    @classmethod
    def from_json(cls, text: str | bytes, policy: Policy | str | None = None) -> "Bandit":
        """Resume a saved bandit.

        Args:
            text: What `to_json` gave.
            policy: A policy of your own, which is not saved and so must be passed again.
        """
        with read_saved(text, None if policy is None else as_policy(policy)) as (arguments, saved):
            bandit = cls(**arguments)
            restore(bandit.decider, saved)
        return bandit

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_json, (self.to_json(), self.policy)

    def summary(self, most: int = 20) -> TextTable:
        with self._lock:
            state, arms = self._state, len(self._arms)
            first = zip(
                self._arms[:most], state.signed(state["mean"]), state["count"], strict=False
            )
            rows = [[str(arm), digits(q), f"{n:,.0f}"] for arm, q, n in first]
        note = f"Policy: {self.policy}" + ", where lower is better" * (state.sign < 0)
        note += f". First {most} of {arms:,} arms." * (arms > most)
        return TextTable(["arm", "estimate", "rewards"], rows, [note])

    def _by_arm(self, values: np.ndarray) -> dict[Arm, Any]:
        return dict(zip(self._arms, values.tolist(), strict=True))

    def _limit_to(self, among: Any) -> int:
        eligible = self._roster.eligible(among)
        self._state.eligible[: len(eligible)] = eligible
        self._state.frame.among = len(eligible)
        return len(eligible)

    @contextmanager
    def _limited_to(self, among: Iterable[Arm] | None) -> Iterator[None]:
        with self._lock:
            try:
                if among is not None:
                    self._limit_to(among)
                yield
            finally:
                self._state.frame.among = 0


_PLAIN = frozenset({float, int, bool, np.float64, np.int64, np.bool_})
