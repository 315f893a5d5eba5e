"""What live experiments and logs ask of a bandit. Here an arm is its index in `bandit.arms`."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from multiarm.checks import Arm, InputError, as_list, whole
from multiarm.engine import drivers
from multiarm.engine.arm_features import ArmFeatures
from multiarm.engine.contexts import Contexts, Use
from multiarm.engine.positions import Positions, observe_ranked
from multiarm.engine.ranking import (
    MAX_SLOTS,
    checked_slots,
    draw_ranking,
    position_probabilities,
    rank_arms,
)
from multiarm.engine.sampling import Drawer
from multiarm.engine.state import State, nan_score
from multiarm.features import Context, checked_features
from multiarm.jit.compiler import entry_point
from multiarm.rewards import check_paired, checked_rewards
from multiarm.roster import Roster


class Draws(NamedTuple):
    arms: list[int]
    probabilities: list[float]  # that each of those arms had
    favourites: list[int]  # a code for the arms that the policy favoured before each draw


def checked_positions(positions: Any, rewards: int, least: int) -> np.ndarray:
    given = positions if isinstance(positions, np.ndarray) else as_list("positions", positions)
    check_paired(len(given), "position", rewards)
    for each in {*given.tolist()} if isinstance(given, np.ndarray) and given.ndim == 1 else given:
        whole("A position", each, least, MAX_SLOTS - 1)
    return np.ascontiguousarray(given, np.int64)


class Decider:
    """A bandit's `decider`. Only one thread may use it, or its bandit, at a time.

    A live experiment calls `draw`, and `observe` once rewards are due. Another process reaches the
    same state by passing those choices and rewards to `observe`, in their order.
    """

    def __init__(self, state: State, roster: Roster) -> None:
        self.state, self.roster, self._address = state, roster, state.frame.address
        self.contexts = Contexts(state) if state.policy.contextual else None
        self.arm_features = self.contexts and ArmFeatures(self.contexts.tables, roster.features)
        self.choose = entry_point(drivers.choose_one, int)
        self.learn = entry_point(drivers.learn_one, int, int, float)
        self._eligible: tuple[int, ...] = ()
        if roster.described and self.arm_features:
            new = dict(zip(roster.names, roster.features, strict=True))
            self.arm_features.check(len(new), new)
            self._describe(range(len(new)))

    @functools.cached_property
    def rank(self) -> Callable[[int, int, bool], bool]:
        return entry_point(rank_arms, int, int, bool)

    @functools.cached_property
    def positions(self) -> Positions:
        return Positions(self.state)

    @property
    def is_ranked(self) -> bool:
        return "positions" in vars(self)

    @property
    def nbytes(self) -> int:
        """About how large the saved form is."""
        tables = self.contexts.tables.size if self.contexts else 0
        return 8 * (tables + self.state.memory.size + self.state.arm_state.size)

    @property
    def context_form(self) -> int | str | None:
        """The length that contexts have had, "named" for dicts, or None before the first."""
        return self.contexts.form if self.contexts else None

    @property
    def needs_context(self) -> bool:
        """False where the policy takes none, or can go by the arms' features alone."""
        return bool(self.contexts and self.contexts.needed)

    def add_arm(self, arm: Arm, features: Context) -> None:
        name = self.roster.checked_new(arm)
        entries = {} if features is None else checked_features(name, features)
        if self.arm_features:
            self.arm_features.check(len(self.roster.names) + 1, {name: entries})
            self.arm_features.tables.add_arm()
        self.state.add_arm()
        self.roster.add(name, entries)
        if features is not None:
            self._describe([len(self.roster.names) - 1])

    def set_margin(self, margin: float) -> None:
        """Have `floor="auto"` explore only until no arm can beat the leader by more than this."""
        if self.state.explores:
            self.state.standings()["run_margin"][:] = margin

    def set_features(self, index: int, features: Context) -> None:
        entries = checked_features(name := self.roster.names[index], features)
        if self.arm_features:
            self.arm_features.check(len(self.roster.names), {name: entries})
        self.roster.features[index] = entries
        self._describe([index], changed=True)

    def remove_arm(self, index: int) -> None:
        self.roster.remove(index)
        self.state.remove_arm(index)
        if self.contexts:
            self.contexts.tables.remove_arm(index)
        self._eligible = ()

    def draw(self, eligible: tuple[int, ...], count: int, context: Context = None) -> Draws:
        """Choices with their true probabilities. Each awaits its reward before the next."""
        if eligible != self._eligible or eligible[-1] >= self.state.frame.arms:
            self._eligible, self._drawer = eligible, Drawer(self.state, self._checked(eligible))
        self.put(context, Use.CHOICE)
        self.state.frame.contextual = context is not None  # or else one arm is best for everyone
        return Draws(*self._drawer.draw(count))

    def draw_ranking(self, eligible: ArrayLike, slots: int, context: Context = None) -> Draws:
        """Different arms, each with its probability of that position whatever the others are."""
        indices = self._checked(eligible)
        slots = checked_slots(slots, len(indices))
        self.put(context, Use.CHOICE)
        arms, probabilities = draw_ranking(self.state, indices, slots)
        for arm in arms.tolist():
            drivers.note_choice(self._address, arm)
        return Draws(arms.tolist(), probabilities.tolist(), [0] * slots)

    def position_probabilities(self, slots: int, context: Context = None) -> np.ndarray:
        """Those probabilities by [position, arm]. It changes nothing."""
        self.put(context, Use.READING)
        return position_probabilities(self.state, checked_slots(slots, self.state.frame.arms))

    def observe(
        self,
        arms: ArrayLike,
        rewards: ArrayLike,
        contexts: Sequence[Context] | None = None,
        positions: ArrayLike | None = None,
    ) -> None:
        """Take in a history, in order. A reward of NaN stands for a choice of that arm.

        A position of -1 is none.
        """
        indices, values = self._checked(arms), np.ascontiguousarray(rewards, float)
        check_paired(len(indices), "arm", len(values))
        checked_rewards(values[values == values], self.state.policy)
        places = None if positions is None else checked_positions(positions, len(values), -1)
        if contexts is None:
            return self.learn_many(indices, values, self.rows(None, len(values)), places)
        listed = [-1] * len(values) if places is None else places.tolist()
        for index, reward, context, position in zip(
            indices.tolist(), values.tolist(), contexts, listed, strict=True
        ):
            if reward != reward:
                if self.context_form is None:
                    self.put(context, Use.CHOICE)
                drivers.note_choice(self._address, index)
                continue
            self.put(context, Use.HISTORY, index)
            if position < 0:
                self.learn(self._address, index, reward)
            else:
                self.positions.learn(self.positions.address, index, reward, position)

    def rows(self, contexts: Any, count: int) -> Any:
        """Many contexts, checked. Where they are not needed, None stands for `count` of none."""
        if self.contexts and contexts is not None:
            return self.contexts.rows(contexts)
        self.put(contexts, Use.READING)
        return np.empty((count, 0))

    def choose_many(self, rows: Any) -> np.ndarray:
        """A choice for each of some checked contexts."""
        chosen = np.empty(len(rows), np.int64)
        for span, matrix in self._parts(rows, Use.CHOICE):
            if not drivers.choose_many(self._address, chosen[span], matrix):
                raise nan_score(self.state.policy)
        return chosen

    def learn_many(
        self, indices: np.ndarray, rewards: np.ndarray, rows: Any, places: np.ndarray | None
    ) -> None:
        """It checks nothing. An index of -1 is passed over."""
        for span, matrix in self._parts(rows, Use.REWARD):
            kept = indices[span] >= 0 if self.roster.removed else slice(None)
            given = indices[span][kept], rewards[span][kept], matrix[kept]
            if self.contexts and self.contexts.tables.staged:
                for index in set(given[0].tolist()):
                    self.contexts.tables.enlarge(index)
            if places is None:
                drivers.observe_many(self._address, *given)
            else:
                observe_ranked(self.positions.address, *given, places[span][kept])

    def match(
        self,
        arms: np.ndarray,
        rewards: np.ndarray,
        contexts: Any = None,
        batch: int = 1,
        delay: int = 0,
    ) -> np.ndarray:
        """Choose along a log, learn from the rows that match, and return their numbers.

        Rows whose arm is -1 are passed over. `batch` and `delay` count rows that matched.
        """
        check_paired(len(arms), "arm", len(rewards))
        matches = np.empty(len(arms), np.int64)
        if contexts is None:
            self.put(None, Use.CHOICE)
            matched = drivers.match_rows(self._address, arms, rewards, matches, batch, delay)
        else:
            matched = self._match_each(arms, rewards, contexts, matches, batch, delay)
        if matched < 0:
            raise nan_score(self.state.policy)
        return matches[:matched]

    def put(self, context: Context, use: int, rewarded: int = -1) -> None:
        """Check a context, and put it where the kernel reads it. A reward must name its arm."""
        if contexts := self.contexts:
            contexts.put(context, use)
            if contexts.tables.staged and rewarded >= 0:
                contexts.tables.enlarge(rewarded)
        elif context is not None:
            raise InputError(
                f"A context was given, but {self.state.policy.name} would ignore it. Use "
                "ma.Contextual(), or leave it out. To limit a choice to some arms, write "
                "among=[...]."
            )

    def _parts(self, rows: Any, use: int) -> Iterable[tuple[slice, np.ndarray]]:
        return self.contexts.parts(rows, use) if self.contexts else [(slice(None), rows)]

    def _describe(self, indices: Sequence[int], changed: bool = False) -> None:
        self.roster.described = True
        if self.contexts and self.arm_features:
            self.contexts.optional = True
            self.arm_features.write(indices, changed)

    def _match_each(
        self, arms: np.ndarray, rewards: np.ndarray, contexts: Any, matches: np.ndarray, *lag: int
    ) -> int:
        """As `match_rows`, but each row has a choice of its own, for its context."""
        matched = 0
        for row in np.flatnonzero(arms >= 0).tolist():
            self.put(contexts[row], Use.CHOICE)
            if (choice := drivers.propose(self._address)) < 0:
                return -1
            if choice == arms[row]:
                matches[matched], matched = row, matched + 1
                if sum(lag) > 1:
                    drivers.note_choice(self._address, choice)
                for place in range(*drivers.due(matched, *lag)):
                    arm = arms.item(then := matches.item(place))
                    self.put(contexts[then], Use.REWARD, arm)
                    self.learn(self._address, arm, rewards.item(then))
        return matched

    def _checked(self, arms: ArrayLike) -> np.ndarray:
        """Kernels check no bounds."""
        indices, count = np.ascontiguousarray(arms, np.int64), self.state.frame.arms
        if len(strays := indices[indices.view(np.uint64) >= count]):
            raise InputError(f"There is no arm at index {strays[0]}. Use one below {count}.")
        return indices
