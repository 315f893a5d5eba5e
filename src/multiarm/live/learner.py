"""The policy's state in memory, kept level with the history.

Each decision notes how many observations came before it, so any process can replay both in their
order and reach the same state. A snapshot only saves it from starting at the beginning.
"""

import itertools
import json
import math
from typing import Any

import numpy as np

from multiarm.bandit import Bandit
from multiarm.checks import show
from multiarm.engine.policy import Policy
from multiarm.jit.misses import compile_elsewhere
from multiarm.live import arms, observations, outcomes
from multiarm.live.bandits import new_bandit, policy_of
from multiarm.live.errors import NotFound
from multiarm.live.ledger import NEVER_SAVED, Ledger
from multiarm.live.observations import Balance, Step
from multiarm.live.settings import Settings
from multiarm.live.storage.records import placing
from multiarm.live.strata import Strata
from multiarm.policies.registry import as_policy, is_built_in

SNAPSHOT_EVERY = 1000  # decisions and observations; more where the state is large
MAX_SAVED = 2**29  # bytes of state, whose text just fits into one value of either engine
MAX_LINGERING = 5000  # retired arms that the policy still holds
LOOK_EVERY = 0.01  # seconds, so that a busy experiment learns from closed windows in batches
EXPOSE_EVERY = 1.0  # seconds, in a long window


def warm_up(policy: Policy | str, ranked: bool = False, serving: bool = False) -> None:
    """Load all the compiled code that decisions under this policy need."""
    if (is_ours := is_built_in(as_policy(policy))) and serving:
        compile_elsewhere(warm_up, str(policy), ranked)
    bandit = Bandit(2, policy, floor="auto")
    bandit = Bandit.from_json(bandit.to_json(), None if is_ours else bandit.policy)
    context: Any = [1.0] if bandit.policy.contextual else None
    bandit.decider.draw((0, 1), 1, context)
    reward = float(np.clip(0, *bandit.policy.reward_range()))
    contexts, positions = context and [context] * 2, [0, 1] if ranked else None
    bandit.decider.observe([0, 0], [math.nan, reward], contexts, positions)
    if ranked:
        bandit.decider.draw_ranking((0, 1), 2, context)


class Learner:
    """Only `catch_up` works without the ledger's lock. Drop it if a transaction fails."""

    def __init__(self, ledger: Ledger, policy: Policy | None) -> None:
        head, settings = ledger.head, ledger.settings
        self.ledger, self._of, self.next_look = ledger, (head.key, settings.generation), -math.inf
        policy = policy_of(ledger.name, settings, policy)
        snapshot = ledger.records.cached("snapshot").get("") or b""
        self._interval = _interval(snapshot)
        try:
            line, _, saved = snapshot.partition(b"\n")
            self.bandit = Bandit.from_json(saved, None if settings.built_in else policy)
            self._resume(**json.loads(line))
            if self.decided > head.decided or self.learned > head.learned:
                raise ValueError("The snapshot is of a later history.")
        except (ValueError, TypeError):
            self.bandit = new_bandit(arms.first(ledger), policy, settings, ledger.records.history())
            self._resume(0, 0, [])
            head.saved = NEVER_SAVED
        self._loaded, self._arm = head.saved, placing(settings.slots)
        self._find_arms(settings)
        self.bandit.decider.roster.features_json()  # so that no snapshot has to spell them all out

    def _resume(self, decided: int, learned: int, strata: list[str], **rest: Any) -> None:
        """From the point of the history that `save` notes. Format 1 had none of the rest."""
        self.decided, self.learned, self.strata = decided, learned, Strata(strata)
        self._arm_changes, self.lingering = rest.get("arm_changes", 0), rest.get("lingering", [])
        self._balance = Balance(**rest.get("balance", {}))

    def is_usable(self) -> bool:
        """False where this is another history, or a newer snapshot is the shorter way."""
        head = self.ledger.head
        return (
            self._of == (head.key, self.ledger.settings.generation)
            and self.decided <= head.decided
            and self.learned <= head.learned
            and (
                head.saved == self._loaded
                or head.saved - self.decided - self.learned < self._interval
            )
        )

    def can_stand_in(self) -> bool:
        """Whether it can still draw, though what it has learned may be out of date."""
        settings = self.ledger.settings
        return self._of[0] == self.ledger.head.key and (
            self._arm_changes == settings.arm_changes or self._index.keys() >= {*settings.active}
        )

    def is_level(self) -> bool:
        head, changes = self.ledger.head, self.ledger.settings.arm_changes
        return (
            self.decided >= head.decided
            and self.learned >= head.learned
            and self._arm_changes >= changes
        )

    def catch_up(self, most: int) -> None:
        """Replay what others have done: up to `most` decisions and as many observations."""
        head, settings = self.ledger.head, self.ledger.settings
        while self._arm_changes < settings.arm_changes:
            if (found := self.ledger.records.arm_change(self._arm_changes + 1)) is None:
                raise NotFound(f"{show(self.ledger.name)} has been deleted.")
            if (self.decided, self.learned) < (made := found[0]):
                self._replay(*made, most)
                if (self.decided, self.learned) < made:
                    return
            self.change_arms(settings, found[1])
        if self.decided < head.decided or self.learned < head.learned:
            self._replay(head.decided, head.learned, most)

    def change_arms(self, settings: Settings, change: dict[str, Any]) -> None:
        """A retired arm stays while it awaits rewards, which teach about its features."""
        bandit, names, listed = self.bandit, settings.arms, dict(change["set"])
        retired = dict.fromkeys(names[place] for place in change["drop"])  # some, a second time
        retired |= {arm: None for arm in self.lingering if settings.place(arm) not in listed}
        pending = bandit.pending if retired and settings.contextual else {}
        self.lingering = [arm for arm in retired if pending.get(arm)][:MAX_LINGERING]
        held, dropped = {*bandit.arms}, {*retired} - {*self.lingering}
        leaving = [arm for arm in bandit.arms if arm in dropped]
        for arm in leaving[:0:-1]:  # from the end, where it moves the least. One must stay for now
            bandit.remove_arm(arm)
        for place, features in change["set"]:
            if names[place] not in held:
                bandit.add_arm(names[place], features)
            elif features is not None:
                bandit.set_features(names[place], features)
        if leaving:
            bandit.remove_arm(leaving[0])
        self._arm_changes += 1
        self._find_arms(settings)

    def _find_arms(self, settings: Settings) -> None:
        """An arm has a place among all that there have been, and an index in the bandit."""
        self.places = [*map(settings.place, self.bandit.arms)]
        self._index = dict(zip(self.places, itertools.count()))
        self._offered: tuple[Any, Any] = None, None

    def indices(self, eligible: tuple[int, ...]) -> Any:
        """Those of the arms with these places, in the form that the decider reads fastest."""
        if eligible is not self._offered[0]:
            form: Any = np.array if self.ledger.settings.is_ranked else tuple
            self._offered = eligible, form(sorted(map(self._index.__getitem__, eligible)))
        return self._offered[1]

    def _replay(self, decided: int, learned: int, most: int) -> None:
        settings, end = self.ledger.settings, min(decided, self.decided + most + 1)
        rows = self.ledger.records.decisions(
            f"learned, {self._arm}, context, stratum", self.decided, end
        )
        if len(rows) < end - self.decided:
            raise NotFound(f"{show(self.ledger.name)} has been deleted, or has lost decisions.")
        made, closed = settings.restart  # observations were numbered afresh after these decisions
        for number in range(self.decided, min(end, made)):
            rows[number - self.decided] = min(number, closed), *rows[number - self.decided][1:]
        learned = min(rows[-1][0] if end < decided else learned, self.learned + most)
        observed, steps, done = self._observations(learned), [], 0
        for before, arm, context, stratum in rows:
            if before > learned:
                break
            if before - self.learned > done:
                steps += observed[done : (done := before - self.learned)]
            steps.append((arm, math.nan, context))
            if stratum not in self.strata.used:
                self.strata.note(stratum)
            self.decided += 1
        self._observe(steps + observed[done:])
        self.learned = learned

    def learn_due(self, most: int, *, exact: bool = False) -> bool:
        """Learn up to `most` new observations, and say whether more may be waiting."""
        head, settings, more = self.ledger.head, self.ledger.settings, False
        looks = exact or head.clock >= self.next_look
        if settings.in_order is not None:
            if looks and head.observed - head.learned < most:
                more = observations.add_due(self.ledger, most)
                self.next_look = head.clock + EXPOSE_EVERY * (not more)
            steps = self._observations(min(head.observed, head.learned + most))
        elif looks:
            steps = self._outcomes(self.ledger.closed(f"{self._arm}, context", head.learned, most))
            if len(steps) < most:
                self.next_look = head.clock + min(LOOK_EVERY, settings.window / 10)
            if not (steps or settings.waits_needlessly):  # nothing is due before a window closes
                oldest = self.ledger.records.decisions("time", head.learned, head.learned + 1)
                self.next_look = (oldest[0][0] if oldest else head.clock) + settings.window - 1e-3
        else:
            return False
        self._observe(steps)
        head.learned = self.learned = self.learned + len(steps)
        return more or len(steps) == most

    def _observations(self, end: int) -> list[Step | None]:
        """A step or None for each observation, from the first that has not been learned."""
        settings, records, steps = self.ledger.settings, self.ledger.records, []
        middle = (
            end if settings.in_order is None else max(min(settings.in_order, end), self.learned)
        )
        if self.learned < middle:
            steps = self._outcomes(
                outcomes.read(records, settings, f"{self._arm}, context", self.learned, middle)
            )
        if middle < end:
            steps += [
                self._balance.step(settings, *row)
                for row in records.observations(middle, end, self._arm)
            ]
        return steps

    def _outcomes(self, rows: list[Any]) -> list[Any]:
        settings, default = self.ledger.settings, self.ledger.settings.default_reward
        if default is None:
            return [
                None if it[0] is None else (it[1], settings.limited(it[0]), it[2]) for it in rows
            ]
        return [(arm, default if value is None else value, text) for value, arm, text in rows]

    def _observe(self, steps: list[Any]) -> None:
        """Arms that the policy no longer has are passed over, as are erased contexts it needs."""
        slots, index, decider = self.ledger.settings.slots, self._index, self.bandit.decider
        steps = [step for step in steps if step and step[0] // slots in index]
        if len(steps) == slots == 1 and not (decider.contexts or math.isnan(steps[0][1])):
            arm, reward, _ = steps[0]  # arrays would cost more than the step
            return self.bandit.update(self.ledger.settings.arms[arm], reward)
        for has_context, group in itertools.groupby(steps, lambda step: step[2] is not None):
            if has_context or not decider.needs_context:
                placed, rewards, texts = outcomes.columns([*group])
                parsed = {text: json.loads(text) for text in {*texts} if text}
                decider.observe(
                    [index[each // slots] for each in placed],
                    rewards,
                    [*map(parsed.get, texts)] if has_context else None,
                    np.array(placed) % slots if slots > 1 else None,
                )

    def copy(self) -> Bandit:
        copied = Bandit.from_json(self.bandit.to_json(), self.bandit.policy)
        for arm in self.lingering:
            copied.remove_arm(arm)
        return copied

    def is_due_for_saving(self) -> bool:
        unsaved = self.decided + self.learned - self.ledger.head.saved
        return unsaved >= self._interval and self.bandit.decider.nbytes <= MAX_SAVED

    def save(self) -> None:
        position = {
            "decided": self.decided,
            "learned": self.learned,
            "arm_changes": self._arm_changes,
            "lingering": self.lingering,
            "balance": vars(self._balance),
        }
        line = json.dumps(position | {"strata": sorted(self.strata.used)})
        snapshot = f"{line}\n{self.bandit.to_json()}".encode()
        self.ledger.records.cache("snapshot", "", {"": snapshot})
        self.ledger.head.saved, self._interval = self.decided + self.learned, _interval(snapshot)


def _interval(snapshot: bytes) -> int:
    return max(SNAPSHOT_EVERY, len(snapshot) // 500)
