"""A live experiment. Whatever one of its calls returns is already on disk."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from multiarm.checks import Arm, whole
from multiarm.display.results import SHOWN, Summarised
from multiarm.display.text import TextTable
from multiarm.live import activity, erasure, revising, rewards
from multiarm.live import arms as changing
from multiarm.live.caches import BACKLOG, Caches
from multiarm.live.decisions import (
    Decision,
    DecisionBatch,
    DecisionRequest,
    decide_anonymous,
    decision_request,
)
from multiarm.live.description import description, summary_table
from multiarm.live.inputs import MAX_BATCH, answer_all, checked_arms, checked_text, listed, zipped
from multiarm.live.rewards import (
    EventRequest,
    RewardRequest,
    each_status,
    event_request,
    reward_request,
)
from multiarm.live.settings import Settings
from multiarm.live.traffic import iso_time, traffic

if TYPE_CHECKING:
    from multiarm.bandit import Bandit
    from multiarm.inference.report import Analysis

Id = str | int
MANY = 100  # requests, which may take long


class Experiment(Summarised):
    """A live experiment, from a `Store`. Threads, processes and servers may all use it at once.

    Whatever a call returns is already on disk.
    """

    def __init__(self, caches: Caches) -> None:
        self.name, self._ledger, self._caches = caches.ledger.name, caches.ledger, caches
        self._learning, self._ledger.rewind = caches.learning, revising.rewind

    def decide(
        self,
        unit: Id | None = None,
        id: Id | None = None,
        among: Iterable[Arm] | None = None,
        context: Any = None,
    ) -> Decision:
        """Draw an arm, record it, and return the `Decision`.

        Args:
            unit: Who is asking, such as a user's id. The same unit gets the same decision again.
            id: Your own id for the decision, so that a retry gets the same one.
            among: The only arms that may be drawn.
            context: What is known about the visitor, for a contextual policy. It is stored.
        """
        if unit is None and id is None and context is None:
            return self._learning(lambda learner: decide_anonymous(learner, 1, among), 1)[0]
        return self.decide_each([decision_request(unit, id, among, context)])[0]

    def decide_many(
        self,
        count: int | None = None,
        *,
        units: Iterable[Id | None] | None = None,
        ids: Iterable[Id | None] | None = None,
        among: Iterable[Arm] | None = None,
        contexts: Iterable[Any] | None = None,
    ) -> list[Decision]:
        """Make many decisions in one commit.

        Args:
            count: How many, where none of the lists is given.
            units: The unit of each decision.
            ids: The id of each.
            among: The only arms that may be drawn, for all of them.
            contexts: The context of each.
        """
        among = None if among is None else listed("arms", among)
        if units is None and ids is None and contexts is None:
            size = whole("count", count, 0, MAX_BATCH)
            return self._learning(lambda learner: decide_anonymous(learner, size, among), size)
        counted = None if count is None else range(whole("count", count, 0, MAX_BATCH))
        rows = zipped({}, decisions=counted, units=units, ids=ids, contexts=contexts)
        return self.decide_each([decision_request(u, i, among, c) for _, u, i, c in rows])

    def decide_each(self, requests: Sequence[DecisionRequest], *, apart: bool = False) -> list[Any]:
        """One commit for all, or none. With `apart`, a refused request gets its error as answer."""
        run = self._learning if len(requests) < MANY else self._caches.at_length
        return run(lambda by: answer_all(DecisionBatch, by, requests, apart), len(requests))

    def reward(self, id: Id, reward: float, arm: Arm | None = None) -> str:
        """Report a decision's outcome, and return "recorded", "duplicate" or "late".

        Args:
            id: The decision's id. One that was never made raises `UnknownDecision`.
            reward: A number, such as 1 for a conversion.
            arm: Where the decision filled several slots, the arm that earned the reward.
        """
        return self.reward_each([reward_request(id, reward, arm)])[0]

    def reward_many(
        self,
        ids: Iterable[Id],
        rewards: Iterable[float],
        *,
        arms: Iterable[Arm] | None = None,
        partial: bool = False,
    ) -> list[str]:
        """Record many rewards in one commit, and return the status of each.

        Args:
            ids: The decisions' ids.
            rewards: The reward of each.
            arms: With several slots, the arm that earned each.
            partial: Record what can be, and give the rest the status "unknown" or "refused".
                Without it, none is recorded if any is refused.
        """
        rows = zipped({"ids": ids, "rewards": rewards}, arms=arms)
        return each_status(self.reward_each, reward_request, rows, partial)

    def reward_each(self, requests: Sequence[RewardRequest], *, apart: bool = False) -> list[Any]:
        """As `decide_each`, for rewards."""
        return self._take(rewards.RewardBatch, requests, apart)

    def track(
        self,
        unit: Id,
        value: float = 1.0,
        *,
        id: Id | None = None,
        metric: str | None = None,
        arm: Arm | None = None,
    ) -> str:
        """Add an event to a unit's outcome. It returns as `reward` does, or else "unknown".

        Args:
            unit: The unit that a decision was made for.
            value: What the event adds, such as an order's price. A refund is negative.
            id: The event's own id, so that it counts once however often it is sent.
            metric: The further metric that it adds to, in place of the reward.
            arm: Where the decision filled several slots, the arm that earned it.
        """
        return self.track_each([event_request(unit, value, id, metric, arm)])[0]

    def track_many(
        self,
        units: Iterable[Id],
        values: Iterable[float] | None = None,
        *,
        ids: Iterable[Id | None] | None = None,
        metric: str | None = None,
        arms: Iterable[Arm] | None = None,
        partial: bool = False,
    ) -> list[str]:
        """Record many events in one commit, and return the status of each.

        Args:
            units: The unit of each event.
            values: What each adds. By default that is 1.
            ids: The id of each.
            metric: The further metric that they all add to.
            arms: With several slots, the arm that earned each.
            partial: As for `reward_many`.
        """
        given = zipped({"units": units}, values=values, ids=ids, arms=arms)
        rows = ((u, 1.0 if values is None else v, i, metric, a) for u, v, i, a in given)
        return each_status(self.track_each, event_request, rows, partial)

    def track_each(self, requests: Sequence[EventRequest], *, apart: bool = False) -> list[Any]:
        """As `decide_each`, for events."""
        return self._take(rewards.EventBatch, requests, apart)

    def void(self, id: Id, kind: str | None = None) -> int:
        """Take back an event, or all that came for a decision, and say how many things that was.

        Args:
            id: That of the event or the decision.
            kind: "event" or "decision", for an id that is both.
        """
        text = checked_text("id", id)
        return self._ledger.at_length(lambda: revising.void(self._ledger, text, kind))

    def forget(self, *units: Id) -> int:
        """Erase `units`, with their ids and contexts, and say how many decisions they had."""
        return erasure.forget(self._ledger, {checked_text("unit", unit) for unit in units})

    def update(self, **changes: Any) -> None:
        """Change settings, for the whole history.

        Args:
            **changes: Any of policy, window, floor, cap, margin and retention, as for
                `Store.create`.
        """
        revising.update(self._caches, changes)

    def changes(self, last: int | None = None) -> list[dict[str, Any]]:
        """What has changed since the start, each with its time and the decisions before it.

        Args:
            last: Give only this many of the latest.
        """
        with self._ledger.locked():
            found, slots = self._ledger.records.changes(last), self._ledger.settings.slots
        return [
            {"time": iso_time(time), "decisions": made // slots, **what}
            for time, made, what in found
        ]

    def report(self, confidence: float = 0.95) -> "Analysis":
        """What `analyze` says of the decisions whose window has closed. Retired arms cannot win.

        Args:
            confidence: That of the verdict and of the intervals.
        """
        from multiarm.live.reporting import report

        return report(self._ledger.connection, self._caches.settled(), confidence)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write every decision to `path`, a .csv or .parquet file that `analyze` reads."""
        from multiarm.live.exporting import write

        return write(Path(path).expanduser(), self.export_chunks)

    def export_chunks(self, escaped: bool = True) -> Iterator[str]:
        """The export as CSV, a piece at a time. `escaped` makes it safe for a spreadsheet."""
        from multiarm.live.exporting import csv_chunks

        return csv_chunks(self._ledger.connection, self._caches.settled(), escaped)

    def traffic(self) -> list[dict[str, Any]]:
        """Each arm's share of the decisions over time, in up to 30 sampled stretches."""
        return traffic(self._ledger)

    def activity(self) -> dict[str, Any]:
        """The pace of the decisions, and the rewards of the latest, before their windows close."""
        return activity.activity(self._ledger)

    def audiences(self) -> list[dict[str, Any]]:
        """Which arms the latest 1,000 decisions gave, by each value in their contexts."""
        return activity.audiences(self._ledger)

    def timeline(self, after: int = 0) -> Iterator[tuple[int, str, "Analysis"]]:
        """Earlier reports, two for each doubling of the traffic, with their decisions and time.

        They have no further metrics, features or lost rewards, so read only their estimates.

        Args:
            after: Leave out the reports on up to this many decisions.
        """
        from multiarm.live.timeline import timeline

        return timeline(self._ledger, self._caches.settled(), after)

    def revision(self) -> int | None:
        """A number that changes with the settings, arms or status. It waits for no lock."""
        return self._ledger.repository.revision(self.name)

    def bandit(self) -> "Bandit":
        """A copy of what the policy knows now. Using it does not affect the experiment."""

        copied = None
        while copied is None:
            copied = self._learning(
                lambda by: None if by.learn_due(BACKLOG, exact=True) else by.copy()
            )
        return copied

    def add_arm(self, arm: Arm, features: Any = None) -> None:
        """Add an arm. The others keep their results.

        Args:
            arm: Its name.
            features: With these, a contextual policy starts it from what similar arms earned.
        """
        new = {checked_arms([arm])[0]: changing.plain_features(arm, features)}
        self._learning(lambda by: changing.add(by.ledger, by.change_arms, new))

    def set_arms(self, arms: Iterable[Arm] | Mapping[Arm, Any]) -> None:
        """Make these the arms: add the new ones, update features, and retire all the others.

        Args:
            arms: Their names, or a dict of each one's features.
        """
        new = changing.described(arms)
        self._caches.at_length(lambda by: changing.replace(by.ledger, by.change_arms, new))

    def pause_arm(self, arm: Arm) -> None:
        """Stop showing `arm` for now. It still counts in the verdict."""
        self._change(lambda old: old.with_arm_status(arm, "paused"))

    def resume_arm(self, arm: Arm) -> None:
        """Show a paused `arm` again."""
        self._change(lambda old: old.with_arm_status(arm, "active"))

    def retire_arm(self, arm: Arm) -> None:
        """Stop showing `arm`. Its results stay, but it need no longer be beaten."""
        with self._ledger.locked():
            changing.retire(self._ledger, arm)

    def pause(self, arm: Arm | None = None) -> None:
        """Give everyone `arm` until `resume`. By default that is the first active one."""
        self._change(lambda old: old.holding("paused", old.held if arm is None else arm))

    def conclude(self, arm: Arm) -> None:
        """Give everyone `arm` from now on."""
        self._change(lambda old: old.holding("concluded", old.arms[old.place(arm)]))

    def resume(self) -> None:
        """Let the policy choose again, after `pause` or `conclude`."""
        self._change(lambda old: dataclasses.replace(old, status="running", held=None))

    @property
    def takes_context(self) -> bool:
        return self._ledger.settings.contextual

    @property
    def arms(self) -> list[Arm]:
        """The arms' names, the paused and retired ones included."""
        return self.to_dict()["arms"]

    def to_dict(self) -> dict[str, Any]:
        """The settings and the status."""
        self._caches.expire()
        with self._ledger.locked() as head:
            return description(self.name, self._ledger.settings, head.decided)

    def summary(self, most: int = SHOWN) -> TextTable:
        return summary_table(self.to_dict(), most)

    def _change(self, changed: Callable[[Settings], Settings]) -> None:
        with self._ledger.locked():
            self._ledger.change(changed(self._ledger.settings))

    def _take(self, kind: Any, requests: Sequence[Any], apart: bool) -> list[Any]:
        self._caches.expire()
        if len(requests) >= MANY:
            return self._ledger.at_length(lambda: answer_all(kind, self._ledger, requests, apart))
        with self._ledger.locked():
            return answer_all(kind, self._ledger, requests, apart)
