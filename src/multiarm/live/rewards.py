"""Rewards and events, matched to their decisions.

A reward names its decision, and the first one stands. An event names a unit, and adds to the rest.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from multiarm.checks import InputError, show, unknown
from multiarm.inference import HELD
from multiarm.live import observations
from multiarm.live.decisions import rows_by_id
from multiarm.live.errors import UnknownDecision
from multiarm.live.inputs import checked_reward, checked_text
from multiarm.live.ledger import Ledger
from multiarm.live.losses import LossSums
from multiarm.live.outcomes import MAIN
from multiarm.live.pacing import paced
from multiarm.live.storage.records import Arrival, Kind, Stored


class RewardRequest(NamedTuple):
    """One reported reward. Make it with `reward_request`."""

    id: str
    reward: float
    arm: str | None = None


class EventRequest(NamedTuple):
    """One thing that a unit did. Make it with `event_request`."""

    unit: str
    value: float
    id: str | None
    metric: str
    arm: str | None = None


def reward_request(id: Any, reward: Any, arm: Any = None) -> RewardRequest:
    named = None if arm is None else checked_text("arm", arm)
    return RewardRequest(checked_text("id", id), checked_reward(reward), named)


def event_request(
    unit: Any, value: Any = 1.0, id: Any = None, metric: Any = None, arm: Any = None
) -> EventRequest:
    return EventRequest(
        checked_text("unit", unit),
        checked_reward(value, "The value"),
        None if id is None else checked_text("id", id),
        MAIN if metric is None else checked_text("metric", metric),
        None if arm is None else checked_text("arm", arm),
    )


def each_status(
    send: Any, request: Any, rows: Iterable[tuple[Any, ...]], partial: bool
) -> list[str]:
    """Make a request of each row, and send them. Without `partial`, a refusal refuses all."""
    requests: list[Any] = []
    for row in paced(rows):
        try:
            requests.append(request(*row))
        except InputError:
            if not partial:
                raise
            requests.append(None)
    answers = iter(send([*filter(None, requests)], apart=partial))
    return [
        it if isinstance(it, str) else "unknown" if isinstance(it, UnknownDecision) else "refused"
        for it in (each and next(answers) for each in requests)
    ]


class _Batch:
    """What arrives in one transaction. An InputError from `answer` leaves it as it was."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._decisions: dict[int, Stored] = {}
        self._new: dict[int, list[Arrival]] = {}
        self._earlier: dict[int, list[Arrival]] = {}
        self._totals: dict[int, float] = {}

    def _add(self, decision: Stored, arrival: Arrival) -> str:
        self._decisions[decision.number] = decision
        self._new.setdefault(decision.number, []).append(arrival)
        if arrival.kind not in Kind.COUNTED:
            return "duplicate"
        return "late" if self.ledger.settings.is_late(decision.time, arrival.time) else "recorded"

    def _showing(self, rows: list[Stored], arm: str | None, whose: str, name: str) -> list[Stored]:
        """Those of these rows that showed the arm. With one slot, it need not be named."""
        settings = self.ledger.settings
        if arm is None and settings.slots == 1:
            return rows
        if found := [row for row in rows if settings.places.get(arm or "") == row.arm]:
            return found
        shown = [*dict.fromkeys(settings.arms[row.arm] for row in rows)]
        cause = "an outcome is for one item" if arm is None else f"not {show(arm)}"
        raise InputError(
            f"{whose} {show(name)} showed {show(shown)}, and {cause}. Give one of those as arm."
        )

    def _load_earlier(self, decisions: Sequence[Stored]) -> None:
        wanted = {each.number: each for each in decisions if each.number not in self._earlier}
        self._earlier |= self.ledger.records.arrivals(wanted.values())

    def write(self) -> None:
        ledger, head, settings = self.ledger, self.ledger.head, self.ledger.settings
        if not self._new:
            return
        summed = [each for each in self._decisions.values() if each.number < head.summed]
        if settings.in_order is not None:
            self._load_earlier([*self._decisions.values()])
            observations.add_arrivals(ledger, self._decisions, self._earlier, self._new)
        if summed and (losses := LossSums.load(ledger.records, head.summed)):
            self._load_earlier(summed)
            for each in paced(summed):
                earlier = self._earlier[each.number]
                losses.add(settings, each, earlier, -1)
                losses.add(settings, each, earlier + self._new[each.number])
            losses.save(ledger.records)
        ledger.records.add_arrivals(self._new)
        for number in paced([*self._new]):  # or all would be freed at once
            del self._new[number]


class RewardBatch(_Batch):
    def __init__(self, ledger: Ledger, requests: Sequence[RewardRequest]) -> None:
        super().__init__(ledger)
        self._by_id = rows_by_id(ledger, {each.id for each in requests})

    def answer(self, request: RewardRequest) -> str:
        self.ledger.settings.check_reward(request.reward)
        if (rows := self._by_id.get(request.id)) is None:
            raise UnknownDecision(
                f"{show(self.ledger.name)} has made no decision with the id {show(request.id)}. "
                "Send the id that came with the decision, to the same experiment."
            )
        [decision] = self._showing(rows, request.arm, "The decision", request.id)
        is_first = decision.reward_time is None and decision.number not in self._new
        kind = Kind.REWARD if is_first else Kind.DUPLICATE
        return self._add(decision, Arrival(kind, MAIN, request.reward, self.ledger.head.clock))


class EventBatch(_Batch):
    def __init__(self, ledger: Ledger, requests: Sequence[EventRequest]) -> None:
        super().__init__(ledger)
        records, self._unknown = ledger.records, 0
        by_unit = self._by_unit = records.by_unit({each.unit for each in requests})
        fewest = 1 if ledger.settings.is_limited else 2  # or else what came earlier has no bearing
        if wanted := [it for made in paced(by_unit.values()) if len(made) >= fewest for it in made]:
            self._load_earlier(wanted)
        ids = {each.id for each in requests if each.id is not None}
        self._seen = records.events_by_id(ids) if ids else {}

    def _credited(self, decisions: list[Stored]) -> Stored:
        """The one that the unit got last. What everyone gets does not cut a draw's window short."""

        def rank(each: Stored) -> tuple[bool, float]:
            is_open = not self.ledger.settings.is_late(each.time, self.ledger.head.clock)
            returns = [it.value for it in self._earlier[each.number] if it.kind == Kind.RETURN]
            return is_open and not each.stratum.startswith(HELD), max([each.number, *returns])

        return max(decisions, key=rank) if len(decisions) > 1 else decisions[0]

    def answer(self, request: EventRequest) -> str:
        unit, value, id, metric, arm = request
        settings, now = self.ledger.settings, self.ledger.head.clock
        if metric != MAIN and metric not in settings.metrics:
            raise InputError(
                f"{unknown('metric', metric, settings.metrics)} Metrics are declared when the "
                "experiment is created."
            )
        made = self._by_unit.get(unit)
        decision = made and self._credited(self._showing(made, arm, "The decisions of", unit))
        if (id, metric) in self._seen:
            retry = Arrival(Kind.RETRY, metric, value, now)
            return self._add(decision, retry) if decision else "duplicate"
        if not decision:
            self._unknown += 1
            return "unknown"
        if metric == MAIN and settings.is_limited:
            self._check_total(decision, value)
        if id is not None:
            self._seen[id, metric] = decision.number
        return self._add(decision, Arrival(Kind.EVENT, metric, value, now, id))

    def _check_total(self, decision: Stored, value: float) -> None:
        if (total := self._totals.get(decision.number)) is None:
            earlier = [it for it in self._earlier[decision.number] if it.kind in Kind.COUNTED]
            total = math.fsum(each.value for each in earlier if each.metric == MAIN)
        settings, total = self.ledger.settings, total + value
        settings.check_reward(round(total, 9), f"With this event, {show(decision.unit)} has")
        self._totals[decision.number] = total

    def write(self) -> None:
        super().write()
        if self._unknown:
            self.ledger.note(unknown=self.ledger.progress().get("unknown", 0) + self._unknown)
