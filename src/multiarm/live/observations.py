"""What the policy learns, where that is not each decision's outcome as its window closes.

With no default reward, it learns outcomes as they come. In a long window it does so too, and must
then learn silence at the same pace, or quick rewards would flatter every new arm. So each decision
is *exposed* at an age drawn from the delays of rewards: of the decisions of any age, as large a
share has been exposed as of their rewards has come. An exposure is learned as silence, unless a
reward of that arm has been learned in its place. Rewards over exposures is then the arm's rate.

A reward cannot stand in for a decision with another context or position. There the policy
learns each decision's own outcome, all at one age.

A new window or cap numbers the observations afresh. The decisions that are then open are *unread*
until `add_due` has come to them, so that the change itself takes no longer for a long history.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter, sub
from typing import Any

from multiarm.live import outcomes
from multiarm.live.ledger import Ledger
from multiarm.live.losses import BINS, delay_bin
from multiarm.live.pacing import paced
from multiarm.live.settings import Settings
from multiarm.live.storage.records import Arrival, Kind, Observation, Stored

GROUPS = 8  # of decisions, each exposed at its own quantile of the delays
CONTEXTUAL_SHARE = 0.9  # of rewards have come by the age at which a contextual policy learns
RECENT = 100_000  # decisions whose delays are read when a window becomes long
PIECE = 200  # decisions that are read at once
Step = tuple[int, float, str | None]  # an arm, its reward or NaN for a choice, and the context


def add(ledger: Ledger, observations: Sequence[Observation]) -> None:
    if observations:
        first, ledger.head.observed = ledger.head.observed, ledger.head.observed + len(observations)
        if first < ledger.settings.stale:
            ledger.records.drop_observations(first, ledger.head.observed)
        ledger.records.add_observations(first, observations)


def _exposed(settings: Settings, progress: dict[str, Any]) -> list[Any]:
    """For each group, the first decision that has not been exposed."""
    groups = settings.early * (1 if settings.by_decision else GROUPS)
    return progress.get("exposed") or [settings.in_order] * groups


def _unread(settings: Settings, progress: dict[str, Any]) -> range:
    """The decisions whose outcome will be read later, with all that has come for them by then."""
    if settings.exposes_outcomes:
        return range(_exposed(settings, progress)[0], 2**62)
    return range(*progress.get("unread", [0]))


def add_arrivals(
    ledger: Ledger,
    decisions: Mapping[int, Stored],
    earlier: Mapping[int, list[Arrival]],
    new: Mapping[int, list[Arrival]],
) -> None:
    """An observation for each decision whose outcome these arrivals change."""
    settings, progress, found = ledger.settings, ledger.progress(), []
    delays, unread = progress.get("delays") or [0] * BINS, _unread(settings, progress)
    for number, decision in paced(decisions.items()):
        before = outcomes.outcome(settings, decision.time, earlier[number])
        after = outcomes.outcome(settings, decision.time, earlier[number] + new[number])
        # A first outcome at the default says no more than silence, and may well come sooner.
        if after != before and (before, after) != (None, settings.default_reward):
            delays[delay_bin(ledger.head.clock - decision.time)] += before is None
            found += [(number, after, before)] * (number not in unread)
    add(ledger, found)
    if settings.early:
        ledger.note(delays=delays)


def add_due(ledger: Ledger, most: int) -> bool:
    """Read and expose about `most` decisions, and say whether more may be waiting."""
    settings, records, progress = ledger.settings, ledger.records, ledger.progress()
    starts, unread = _exposed(settings, progress), _unread(settings, progress)
    is_whole, most = settings.exposes_outcomes, max(most, PIECE)
    ages = zip(starts, _ages(ledger) if starts else (), strict=True)
    ends = [records.first_after(ledger.head.clock - age, at, at + most) for at, age in ages]
    read = range(starts[0], ends[0]) if is_whole else unread[:most]
    rows = outcomes.read(records, settings, "number", read.start, read.stop) if read else []
    found: list[Observation] = [
        (number, value, None)
        for value, number in rows
        if is_whole or value not in (None, settings.default_reward)
    ]
    for group, span in enumerate(zip(starts, ends, strict=True) if not is_whole else ()):
        found += [(number, None, None) for number in _members(group, *span)]
    add(ledger, sorted(found, key=itemgetter(0)))
    if read or ends != starts:
        left = [read.stop, unread.stop] if len(unread) > most and not is_whole else None
        ledger.note(exposed=ends, unread=left)
    return most in (len(read), *map(sub, ends, starts))


def revise(ledger: Ledger, number: int, outcome: float | None) -> bool:
    """Make a decision's observations tell of this outcome alone. False if none was learned."""
    head, settings = ledger.head, ledger.settings
    if settings.in_order is None or number < settings.in_order:
        return number < head.learned
    is_news = settings.exposes_outcomes or outcome not in (None, settings.default_reward)
    places = [
        sequence
        for sequence, reward in ledger.records.observations_of(number)
        if settings.in_order <= sequence < head.observed
        and (settings.exposes_outcomes or reward is not None)
    ]
    for sequence in places:  # but for the first, each becomes a correction that changes nothing
        told = (outcome, None) if is_news and sequence == places[0] else (0.0, 0.0)
        ledger.records.set_observation(sequence, *told)
    if is_news and not places and number not in _unread(settings, ledger.progress()):
        add(ledger, [(number, outcome, None)])
    return bool(places) and places[0] < head.learned


def restart(ledger: Ledger, new: Settings, closed: int, **change: Any) -> None:
    """Put new settings in force, and number the observations afresh after the closed decisions."""
    head = ledger.head
    ledger.change(replace(new.learning_from(closed), stale=max(new.stale, head.observed)), **change)
    head.observed = head.learned = closed
    ledger.note(exposed=None, unread=[closed, head.decided])
    if ledger.settings.early:
        _count_delays(ledger)


def _count_delays(ledger: Ledger) -> None:
    end, delays, records = ledger.head.decided, [0] * BINS, ledger.records
    for start in paced(range(max(end - RECENT, 0), end, PIECE)):
        rewarded = records.rewarded(start, start + PIECE)
        first = {
            n: at - made for n, made, it, at in rewarded if it != ledger.settings.default_reward
        }
        for number, (made, arrivals) in records.with_events(start, start + PIECE).items():
            for each in arrivals:
                if each.kind == Kind.EVENT and each.metric == outcomes.MAIN:
                    first[number] = min(first.get(number, math.inf), each.time - made)
        for delay in first.values():
            delays[delay_bin(delay)] += delay < ledger.settings.window
    ledger.note(delays=delays, delays_from=max(end - RECENT, 0))


def _ages(ledger: Ledger) -> list[float]:
    """Each group's. The rewards of each delay are set against the decisions that are so old."""
    progress, head, window = ledger.progress(), ledger.head, ledger.settings.window
    even = [(group + 0.5) / GROUPS for group in range(GROUPS)]
    shares = [CONTEXTUAL_SHARE] if ledger.settings.by_decision else even
    if not any(delays := progress.get("delays", ())):
        return [window] * len(shares)
    import numpy as np

    size = head.decided - (start := progress.get("delays_from", 0))
    back = np.concatenate([np.geomspace(1, size, 24), np.linspace(1, size, 24)]).astype(int)
    sample = sorted(ledger.records.by_number({*(head.decided - back).tolist()}))
    ends = 2 ** (np.arange(BINS) / 2)
    middles = ends / 2**0.25 * (ends > 1)
    older = np.interp(
        head.clock - middles, [it.time for it in sample], [it.number for it in sample]
    )
    rates = np.divide(delays, np.maximum(older + 1 - start, min(size, 100))).cumsum()
    return (
        np.interp(np.multiply(shares, rates[-1]), [0, *rates], [0, *ends]).clip(max=window).tolist()
    )


def _members(group: int, start: int, end: int) -> list[int]:
    """By steps of the golden ratio, which spread evenly even where arms take turns."""
    import numpy as np

    numbers = np.arange(start, end)
    return numbers[(numbers * 0x9E3779B1 & 0xFFFFFFFF) * GROUPS >> 32 == group].tolist()


@dataclass
class Balance:
    """Turns observations into the policy's steps. A policy cannot revise a reward that it has had,
    so a later order or refund is carried into that arm's next rewards, within the range seen."""

    ahead: dict[str, int] = field(default_factory=dict)  # rewards that await an exposure, by arm
    carried: dict[str, float] = field(default_factory=dict)
    least: float = math.inf  # of the outcomes
    most: float = -math.inf

    def step(
        self, settings: Settings, arm: int, reward: Any, earlier: float | None, context: str | None
    ) -> Step | None:
        key, is_exposure = str(arm), reward is None
        reward = settings.default_reward if is_exposure else settings.limited(reward)
        if earlier is not None and reward == settings.limited(earlier):
            return None
        if settings.by_decision:
            return arm, reward, context
        if not self.least <= reward <= self.most:
            self.least, self.most = min(reward, self.least), max(reward, self.most)
        if earlier is not None:
            self.carried[key] = self.carried.get(key, 0.0) + reward - settings.limited(earlier)
            return None
        if settings.early and not is_exposure:
            self.ahead[key] = self.ahead.get(key, 0) + 1
        elif self.ahead.get(key):
            self.ahead[key] -= 1
            return None
        if carried := self.carried.get(key):
            given = min(max(reward + carried, self.least), self.most)
            self.carried[key], reward = reward + carried - given, given
        return arm, reward, None
