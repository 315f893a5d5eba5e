"""Arms that come, change and go.

Each such change has its place in the history, so that every process makes it at the same point.
"""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from multiarm.checks import Arm, InputError, check_new_arm, is_many
from multiarm.live.inputs import MAX_ARMS, checked_arms
from multiarm.live.ledger import Ledger
from multiarm.live.settings import Settings

Described = dict[Arm, Any]  # each arm's features as plain JSON, or None where none were given
Tell = Callable[[Settings, dict[str, Any]], None]  # passes a change to the policy, which may refuse


def described(arms: int | Iterable[Arm] | Mapping[Arm, Any]) -> Described:
    names = checked_arms(arms)
    if not (isinstance(arms, Mapping) and any(map(is_many, arms.values()))):
        return dict.fromkeys(names)
    return dict(zip(names, map(plain_features, names, arms.values()), strict=True))


def has_features(arms: Described) -> bool:
    return any(each is not None for each in arms.values())


def plain_features(arm: Arm, features: Any) -> Any:
    from multiarm.features import LISTED, checked_features, plain

    if features is None:
        return None
    entries: Any = checked_features(arm, features)
    return plain(entries.get(LISTED, entries))


def add(ledger: Ledger, tell: Tell, arms: Described) -> None:
    settings = ledger.settings
    for arm in arms:
        check_new_arm(arm, str(arm) in settings.places, 0)
    _change(ledger, tell, arms, [])


def replace(ledger: Ledger, tell: Tell, arms: Described) -> None:
    settings, names = ledger.settings, {*map(str, arms)}
    others = [place for place in settings.on_show if str(settings.arms[place]) not in names]
    _change(ledger, tell, arms, others)


def retire(ledger: Ledger, arm: Arm) -> None:
    new = ledger.settings.with_arm_status(arm, "retired")
    ledger.change(new, arms={"set": [], "drop": [new.place(arm)]} if new.drops_retired else None)


def _change(ledger: Ledger, tell: Tell, arms: Described, retired: list[int]) -> None:
    old = ledger.settings
    names = old.arms + [arm for arm in arms if str(arm) not in old.places]
    status = old.arm_status + ["retired"] * (len(names) - len(old.arms))
    new = dataclasses.replace(old, arms=names, arm_status=status)
    wanted = {new.place(arm): features for arm, features in arms.items()}
    stored, changed = ledger.records.features(wanted), []
    for place, features in wanted.items():
        if status[place] == "retired":
            status[place] = "active"
            changed.append((place, stored.get(place) if features is None else features))
        elif features not in (None, stored.get(place)):
            changed.append((place, features))
    for place in retired:
        status[place] = "retired"
    if not changed and not retired:
        return
    new.check_arms()
    if len(new.on_show) > MAX_ARMS:
        raise InputError(
            f"That makes {len(new.on_show):,} arms, but the limit is {MAX_ARMS:,}. Retire some."
        )
    change = {"set": changed, "drop": retired if new.drops_retired else []}
    tell(new, json.loads(json.dumps(change)))  # as other processes will read it
    ledger.change(new, arms=change)


def first(ledger: Ledger) -> Described:
    """The arms that the experiment started with, as they were then."""
    names = ledger.settings.arms[: ledger.settings.first_arms]
    found = ledger.records.arm_change(0)
    return dict(zip(names, found[1] if found else [None] * len(names), strict=True))


def current(ledger: Ledger, settings: Settings) -> Described:
    features = ledger.records.features(settings.on_show)
    return {settings.arms[place]: features.get(place) for place in settings.on_show}
