"""Second thoughts: settings that change, and rewards that are taken back."""

import dataclasses
from typing import Any

from multiarm.checks import InputError, show
from multiarm.live import arms, observations, outcomes
from multiarm.live.caches import Caches
from multiarm.live.decisions import rows_by_id
from multiarm.live.errors import Conflict, UnknownDecision
from multiarm.live.ledger import Ledger
from multiarm.live.settings import Settings
from multiarm.live.storage.records import Kind


def update(caches: Caches, changes: dict[str, Any]) -> None:
    """Check new settings against what is stored, and put them in force for the whole history."""
    from multiarm.live import bandits, rules
    from multiarm.live.learner import warm_up
    from multiarm.policies.registry import as_policy

    ledger, policy = caches.ledger, None
    if "policy" in changes:
        policy = as_policy(changes["policy"])  # one that cannot compile is refused here
        warm_up(policy, ledger.settings.slots > 1, ledger.repository.is_serving)

    def change() -> Settings:
        new = rules.changed_settings(ledger.settings, policy, changes)
        if new.built_in or policy:  # it must take these arms and the history
            running = policy or bandits.policy_of(ledger.name, new, None)
            bandits.new_bandit(arms.first(ledger), running, new, ledger.records.history())
            bandits.new_bandit(arms.current(ledger, new), running, new, None)
        _apply(ledger, new)
        return new

    new = ledger.at_length(change)
    caches.policy = policy or caches.policy
    caches.expire(whole=True)
    # So that no visitor waits for the policy to relearn. The service does the rest meanwhile.
    while (
        (new.built_in or caches.policy) and caches.catch_up() and not ledger.repository.is_serving
    ):
        continue


def _apply(ledger: Ledger, new: Settings) -> None:
    head, old, records = ledger.head, ledger.settings, ledger.records
    if new.limits[0] > old.limits[0] or new.highest < old.highest:
        for total in records.extreme_totals():
            new.check_reward(total, "A stored outcome is", Conflict)
    if (new.window, new.cap) != (old.window, old.cap) or old.early != new.can_learn_early:
        seen = records.first_after(head.clock - old.window, 0, 1) > 0
        earlier = [*old.analyses, [old.window, old.cap]] if seen else old.analyses
        analyses = [each for each in earlier if each != [new.window, new.cap]]
        _start_afresh(ledger, dataclasses.replace(new, analyses=analyses))
    elif new != old:
        taught = "policy", "built_in", "floor", "margin"
        ledger.change(new, relearn=any(getattr(new, it) != getattr(old, it) for it in taught))


def rewind(ledger: Ledger) -> None:
    """The clock was wrongly ahead. Date back what it dated, and open the windows that it closed."""
    ledger.records.set_back(ledger.head.clock)
    _start_afresh(ledger, ledger.settings, clock_set_back=True)


def _start_afresh(ledger: Ledger, new: Settings, **logged: Any) -> None:
    head, records = ledger.head, ledger.records
    closed = records.count_until(head.clock - new.window, head.decided)
    new = dataclasses.replace(new, restart=[head.decided, closed])
    observations.restart(ledger, new, closed, relearn=True, **logged)
    records.rejoin_arms(closed)
    ledger.drop_sums()


def void(ledger: Ledger, id: str, kind: str | None) -> int:
    """Remove an event, or all that came for a decision, and whatever was learned from it."""
    head, settings, records = ledger.head, ledger.settings, ledger.records
    if kind not in (None, "event", "decision"):
        raise InputError(f"kind is {show(kind)}, but it must be 'event' or 'decision'.")
    by_event = set() if kind == "decision" else {*records.events_by_id([id]).values()}
    by_decision = [] if kind == "event" else rows_by_id(ledger, [id]).get(id, [])
    if not (decisions := by_decision or records.by_number(by_event)):
        raise UnknownDecision(
            f"{show(ledger.name)} has no {kind or 'decision or event'} with the id {show(id)}. "
            "Give the id that was sent with the reward or the event."
        )
    if by_event - {each.number for each in decisions}:
        raise Conflict(
            f"{show(id)} is the id of a decision, and of another's event. Say which is meant: "
            "kind='event' or kind='decision'."
        )
    before, removed, relearn = records.arrivals(decisions), 0, False
    for decision in decisions:
        number, had = decision.number, before[decision.number]
        records.remove_arrivals(number, None if by_decision else id)
        left = [it for it in had if (it.kind == Kind.RETURN if by_decision else it.id != id)]
        removed += sum(it.kind != Kind.RETRY for it in had if it not in left)
        was, now = (outcomes.outcome(settings, decision.time, each) for each in (had, left))
        relearn |= was != now and observations.revise(ledger, number, now)
        if had != left and number < head.summed:
            ledger.drop_sums()  # taking away would leave rounding errors, and the extremes
    if removed:
        ledger.change(settings, relearn=relearn, voided=removed)
    return removed
