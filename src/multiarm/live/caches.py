"""One process's copy of the policy and of the sums, brought up to date in short transactions.

A policy may have to learn its whole history again. Its old state is meanwhile a *stand-in* that
draws for visitors and learns nothing. Those draws have their true probabilities, and the new state
replays them as it does any other process's. The service relearns between requests. Elsewhere each
visitor does a piece before the stand-in answers, or all of it where the history is short.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from multiarm.checks import InputError
from multiarm.live import erasure, guardrails, observations
from multiarm.live.ledger import ADD_EVERY, Ledger
from multiarm.live.pacing import ALONE, SERVING, Pace, give_way, interruptible
from multiarm.live.storage.staging import Overtaken

if TYPE_CHECKING:
    from multiarm.engine.policy import Policy
    from multiarm.live.learner import Learner
    from multiarm.live.sums import Sums

Result = TypeVar("Result")
BACKLOG = 20_000  # the most rows in one piece of work
VISITED_SECONDS = 1.0  # for which a visitor is taken to have left an experiment level
UNSEEN_SECONDS = 30.0  # for which other processes' work may go unnoticed while nothing is due
BESIDE = ALONE._replace(seconds=0.004)  # for replay outside a transaction, as visitors may wait
SUMMED = 300  # the fewest that are added up at once, below which the fixed cost is all that counts


class Caches:
    """NumPy and Numba load only with a call that needs them."""

    def __init__(self, ledger: Ledger, policy: "Policy | None") -> None:
        self.ledger, self.policy = ledger, policy
        self._learner: Learner | None = None
        self._stand_in: Learner | None = None
        self._warm_for, self._expired, self._expiry_pause = "", 0.0, 0.0
        self.is_behind, self.backlog = False, 0  # whether, and how much, is due to be learned
        self._level = self._visited = -math.inf  # when it last was, by any call and by a visitor
        self._tended = 0  # the head's steps when the sums were last seen to

    def learning(
        self, action: Callable[["Learner"], Result], count: int = 0, whole: bool = True
    ) -> Result:
        """One transaction for making `count` decisions, by a policy that is level with the others'.

        It learns what is due for a bounded time, and leaves the rest to later calls. Unless
        `whole`, it also gives up after one piece of a long replay.
        """
        ledger, pace, extra = self.ledger, self.ledger.repository.pace, 2 * count
        is_serving = pace is SERVING
        is_hurried = count and is_serving  # whether a stand-in may answer
        self.expire()
        if count and not is_serving and guardrails.is_due(ledger):  # or `tend`
            guardrails.look(ledger, self.settled)
        while True:
            if self._warm_for != ledger.settings.policy and not (is_hurried and self._stand_in):
                self._warm_up()
            with ledger.lock:
                with ledger.connection:
                    head, refusal = ledger.read_head(), None
                    if (stand_in := self._check_learner()) and is_hurried:
                        result = action(stand_in)
                        ledger.write_head()
                        return result
                    if self._warm_for != ledger.settings.policy:
                        continue
                    # It is put back at the end, so that a failure leaves only what is on disk.
                    learner, self._learner = self._learner or self._new_learner(), None
                    if is_level := learner.is_level() or _replayed(learner, pace, extra, BACKLOG):
                        self.is_behind = pace.within(learner.learn_due, 2 * count, BACKLOG)
                        if not (self.is_behind and stand_in and stand_in.learned > learner.learned):
                            self._stand_in = None  # under full load, only visitors can catch up
                        decided = head.decided
                        try:
                            result = action(learner)
                        except InputError as error:
                            if not count or head.decided != decided:
                                raise
                            refusal = error  # nothing was drawn, so what was learned can stay
                        if head.decided > decided and ledger.settings.waits_needlessly:
                            observations.restart(ledger, ledger.settings, head.learned)
                        if not is_serving:  # or else `tend` does
                            self._add_to_sums(count)
                        if not (count and is_serving) and learner.is_due_for_saving():
                            learner.save()
                    ledger.write_head()
                self._learner = learner
                if refusal:
                    raise refusal
                if is_level:
                    self._level = time.monotonic()
                    self._visited = self._level if count else self._visited
                    return result
                ledger.connection.must_be_alone()
                self._learner = None
                if is_near := _replayed(learner, BESIDE if is_serving else ALONE, 0, pace.most):
                    extra = 2 * extra + pace.rows  # or a busy process could stay ahead for ever
                self._learner = learner
                if not (whole or is_near):
                    self.is_behind = True
                    return None  # type: ignore[return-value]
            is_hurried = count and (is_serving or head.steps > BACKLOG)
            pace.pause()

    def at_length(self, action: Callable[["Learner"], Result], count: int = 0) -> Result:
        """As `learning`, for an action that may take long. See `Ledger.at_length`."""
        ledger = self.ledger
        if ledger.can_stage() and not ledger.settings.waits_needlessly:
            self.catch_up()
            with ledger.lock, suppress(Overtaken):
                enough = ledger.head.learned + 2 * count
                while self.catch_up() and ledger.head.learned < enough:
                    ledger.repository.pace.pause()
                with ledger.staged():
                    learner, decided = self._learner, ledger.head.decided
                    if not (learner and learner.is_usable() and learner.is_level()):
                        raise Overtaken
                    self._learner = None
                    try:
                        result = action(learner)
                    except InputError:
                        if count and ledger.head.decided == decided:  # nothing was drawn
                            self._learner = learner
                        raise
                self._learner = learner
                return result
        return self.learning(action, count)

    def catch_up(self) -> bool:
        """Bring the policy level and learn a piece of what is due. True if more is."""
        self.learning(lambda _: None)
        return self.is_behind

    def needs_tending(self) -> bool:
        """A hint, and so read with no lock. An experiment's visitors keep it level themselves."""
        ledger, learner, now = self.ledger, self._learner, time.monotonic()
        if self.is_behind or abs(ledger.head.steps - self._tended) >= ADD_EVERY:
            return True
        self.backlog = 0
        if not learner or now > self._level + UNSEEN_SECONDS or guardrails.is_due(ledger):
            return True
        return now > self._visited + VISITED_SECONDS and ledger.local_time() >= learner.next_look

    def tend(self, count: bool) -> bool:
        """One piece of what is due, and whether there is more. It may also `count` the backlog.

        It leaves an experiment that is in use to its user, so that no other has to wait.
        """
        from multiarm.live import sums

        ledger = self.ledger
        if (count and ledger.repository.is_locked(ledger.name)) or not ledger.lock.take_if_free():
            return self._stand_in is not None  # whose visitors do no catching up
        ledger.lock.release()
        with interruptible():
            try:
                self.learning(lambda _: None, whole=False)  # other experiments need tending too
            except Exception:
                self._stand_in = None  # so that visitors are told, and not served from it for ever
                raise
            give_way()
            with ledger.locked() as head:
                learned = (self._learner or head).learned
                if has_learned := not self.is_behind:
                    self.backlog, self._tended = 0, head.steps
                    self.is_behind = sums.is_due(ledger) and not sums.add_closed(ledger, SUMMED)
                elif count and ledger.settings.in_order is None:
                    closing = head.clock - ledger.settings.window
                    self.backlog = ledger.records.count_until(closing, head.decided) - learned
                elif count:
                    self.backlog = head.observed - learned
            if has_learned and guardrails.is_due(ledger):  # under full load, the sums stay behind
                guardrails.look(ledger, self.settled)
        return self.is_behind

    def drop_learner(self) -> None:
        self._learner = None

    def settled(self) -> "Sums":
        """The sums, once every closed window is in them."""
        from multiarm.live import sums

        for size in self.ledger.repository.pace.pieces(SUMMED, BACKLOG):
            with self.ledger.locked():
                found: Any = sums.add_closed(self.ledger, size) and sums.read(self.ledger)
            if found:
                break
        self.expire(whole=True)
        return found

    def expire(self, whole: bool = False) -> None:
        """Apply the retention: all of it now, or else a piece from time to time."""
        ledger = self.ledger
        if ledger.settings.retention is not None:
            now = ledger.local_time()
            if whole or not 0 <= now - self._expired < self._expiry_pause:
                ledger.connection.must_be_alone()
                self._expired, self._expiry_pause = now, erasure.expire(ledger, whole)

    def _check_learner(self) -> "Learner | None":
        """Put an outdated one aside, and give the stand-in if there is one."""
        if self._learner and not self._learner.is_usable():
            self._stand_in, self._learner = self._stand_in or self._learner, None
        if self._stand_in:
            self.is_behind = self._stand_in.can_stand_in()
            self._stand_in = self._stand_in if self.is_behind else None
        return self._stand_in

    def _new_learner(self) -> "Learner":
        from multiarm.live.learner import Learner

        self.ledger.connection.must_be_alone()
        return Learner(self.ledger, self.policy)

    def _add_to_sums(self, count: int) -> None:
        """A little and often, so that neither a visitor nor a report has much of it to do."""
        if (steps := abs(self.ledger.head.steps - self._tended)) >= ADD_EVERY:
            from multiarm.live import sums

            self._tended = self.ledger.head.steps
            if sums.is_due(self.ledger):
                sums.add_closed(self.ledger, min(steps, BACKLOG + 2 * count))

    def _warm_up(self) -> None:
        """Import and compile before taking the lock, which threads and processes wait for."""
        from multiarm.live.bandits import policy_of
        from multiarm.live.learner import warm_up

        self.ledger.connection.must_be_alone()
        with self.ledger.locked():
            settings = self.ledger.settings
        policy = policy_of(self.ledger.name, settings, self.policy)
        warm_up(policy, settings.slots > 1, self.ledger.repository.is_serving)
        self._warm_for = settings.policy


def _replayed(learner: "Learner", pace: Pace, extra: int, most: int) -> bool:
    """Whether one piece of replay has brought it level."""

    def replay(size: int) -> bool:
        give_way()
        learner.catch_up(size)
        return not learner.is_level()

    return not pace.within(replay, extra, most)
