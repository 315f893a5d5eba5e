"""An experiment's bandit before its first decision: its policy, and a history to start from."""

import dataclasses
from typing import Any

from multiarm.bandit import Bandit
from multiarm.checks import InputError, show
from multiarm.engine.policy import Policy
from multiarm.features import plain
from multiarm.live.arms import Described, has_features
from multiarm.live.settings import Settings
from multiarm.policies.registry import as_policy, build, catalogue, is_built_in

PATIENT = 10**15  # with a default, every choice gets its reward in the end


def is_its_policy(policy: Policy, settings: Settings) -> bool:
    # Format 1 stored a user's subclass under the name of the built-in policy that it came from.
    name, given = settings.policy.partition(":")[0], str(policy)
    if not settings.built_in and isinstance(policy, catalogue().get(name, ())):
        given = name + given.removeprefix(policy.name)
    return (given, is_built_in(policy)) == (settings.policy, settings.built_in)


def policy_of(name: str, settings: Settings, given: Policy | None) -> Policy:
    if not settings.built_in:
        if given is None or not is_its_policy(given, settings):
            raise InputError(
                f"{show(name)} runs the policy {show(settings.policy)}, which is not built in. "
                f"Pass it again, in Python: store.open({show(name)}, policy)."
            )
        return given
    if settings.parameters is None:
        return as_policy(settings.policy)
    return build(settings.policy.partition(":")[0], settings.parameters)


def stored_history(table: Any, settings: Settings, arms: Described) -> dict[str, Any]:
    """An old log or counts, in the form that is stored: without its units or other columns."""
    from multiarm.logs.contexts import COLUMN
    from multiarm.logs.history import History, read_history
    from multiarm.logs.log import Log

    bounds: Any = settings.bounds
    needed = settings.contextual and not has_features(arms)
    if (needed or settings.catalogue) and not isinstance(table, History):
        log = Log(table, "arm", "reward", False, None, {})
        contexts = settings.contextual and COLUMN in log.table and any(log.table.texts(COLUMN))
        positions = settings.slots > 1 and "position" in log.table
        if not log.trials and (contexts or (positions and not needed)):
            if needed:  # erased contexts teach nothing
                log.table = log.table.where(~log.table.matches(COLUMN, ""))
            return _single_rows(log, settings, contexts, positions)
    if needed:
        raise InputError(
            f"history has no contexts, but {settings.policy} learns from them. Give a log with the "
            "columns arm, reward and context, as an export has, and no options."
        )
    return (table if isinstance(table, History) else read_history(table, bounds=bounds)).to_dict()


def _single_rows(log: Any, settings: Settings, contexts: bool, positions: bool) -> dict[str, Any]:
    from multiarm.logs.catalogues import features_by_name
    from multiarm.logs.contexts import read_contexts

    described, rows = features_by_name(None, log, log.table), log.rows(by_time=True)
    for reward in rows.reward.min(), rows.reward.max():
        settings.check_reward(reward, "A reward of the history is")
    return {
        "arms": [rows.names[arm] for arm in rows.arm],
        "rewards": rows.reward.tolist(),
        "contexts": [*map(plain, read_contexts(rows))] if contexts else None,
        "positions": rows.positions("position").tolist() if positions else None,
        # The items of an export that are gone still teach about their features.
        "gone": {arm: it for arm, it in described.items() if arm not in settings.places},
    }


def new_bandit(
    arms: Described, policy: Policy, settings: Settings, history: dict[str, Any] | None
) -> Bandit:
    waiting: dict[str, Any] = {} if settings.default_reward is None else {"patience": PATIENT}
    # Arms that were added may have outgrown the floor, which a new bandit would refuse.
    outgrown = settings.floor != "auto" and float(settings.floor) * len(arms) > 1
    first = dict([*arms.items()][:1]) if outgrown else arms
    bandit = Bandit(
        first, policy, settings.seed, floor=settings.floor, goal=settings.goal, **waiting
    )
    bandit.decider.set_margin(settings.margin or 0.0)
    for arm in [*arms][len(first) :]:
        bandit.add_arm(arm, arms[arm])
    if history is not None and "contexts" in history:
        rewards = [*map(settings.limited, history["rewards"])]
        for arm, features in (gone := history.get("gone", {})).items():
            bandit.add_arm(arm, features)
        bandit.update_many(history["arms"], rewards, history["contexts"], history.get("positions"))
        for arm in reversed(gone):
            bandit.remove_arm(arm)
    elif history is not None:
        from multiarm.logs.history import History

        old = History.from_dict(history)
        if settings.cap is not None and old.trials is None:
            old = dataclasses.replace(old, reward=old.reward.clip(max=settings.cap))
        old.teach(bandit)
    return bandit
