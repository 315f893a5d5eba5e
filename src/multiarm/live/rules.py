"""From what a user asks for to settings that hold together."""

import dataclasses
import hashlib
import secrets
from collections.abc import Mapping
from typing import Any

from multiarm.checks import (
    MAX_REWARD,
    Arm,
    InputError,
    is_many,
    number,
    reward_bounds,
    show,
    unknown,
    whole,
)
from multiarm.engine.frame import checked_floor
from multiarm.engine.policy import Policy
from multiarm.engine.ranking import checked_slots
from multiarm.live.arms import Described, has_features
from multiarm.live.errors import Conflict
from multiarm.live.inputs import MAX_METRICS, MAX_SLOTS, MAX_WINDOW, checked_name
from multiarm.live.settings import CHANGEABLE, FEW_ARMS, RULES, Settings
from multiarm.policies.registry import is_built_in


def first_settings(
    name: str, given: Described, policy: Policy, seed: Any, created: float, rules: dict[str, Any]
) -> Settings:
    arms = [*given]
    if seed is not None:  # two experiments with one seed must still assign independently
        digest = hashlib.sha256(f"{whole('seed', seed, 0, 2**63 - 1)} {name}".encode())
        seed = int(digest.hexdigest()[:13], 16)
    return Settings(
        *(arms, ["active"] * len(arms), len(arms)),
        **(checked := _checked(arms, policy, rules)),
        seed=secrets.randbits(53) if seed is None else seed,
        created=created,
        catalogue=checked["slots"] > 1 or len(arms) > FEW_ARMS or has_features(given),
    ).learning_from(0)


def changed_settings(old: Settings, policy: Policy | None, changes: dict[str, Any]) -> Settings:
    """`policy` is the one that it will run, or None where that is a user's own and stays."""
    for name in changes.keys() - {*RULES}:
        raise unknown("setting to update", name, CHANGEABLE)
    rules = {name: changes.get(name, getattr(old, name)) for name in RULES if name != "policy"}
    checked = _checked(old.arms, policy, rules, old)
    new = dataclasses.replace(old, **checked)
    for name in {*RULES} - {*CHANGEABLE}:
        if getattr(new, name) != getattr(old, name):
            raise Conflict(
                f"{name} is {show(getattr(old, name))}, and the stored decisions rest on that. "
                f"Only {', '.join(CHANGEABLE)} can change. Create another experiment."
            )
    if new.contextual != old.contextual:
        raise Conflict(
            f"The stored decisions have {'' if old.contextual else 'no '}contexts, so {new.policy} "
            "cannot learn from them. Give a policy of the same kind, or create another experiment."
        )
    return new


def _checked(
    arms: list[Arm], policy: Policy | None, rules: dict[str, Any], old: Settings | None = None
) -> dict[str, Any]:
    def optional(name: str, *limits: float, above: bool = False) -> float | None:
        return None if rules[name] is None else number(name, rules[name], *limits, above=above)

    window = number("window (in seconds)", rules["window"], 0, MAX_WINDOW, above=True)
    bounds = None if rules["bounds"] is None else list(reward_bounds(rules["bounds"]))
    low, high = limits = _limits(policy, bounds) if policy or not old else old.limits
    cap = optional("cap", low, above=True)
    found: dict[str, Any] = {
        "window": window,
        "bounds": bounds,
        "limits": limits,
        "cap": cap,
        "default_reward": optional("default_reward", low, high if cap is None else min(high, cap)),
        "floor": "auto" if rules["floor"] == "auto" else number("floor", rules["floor"], 0, 1),
        "goal": _goal("goal", rules["goal"]),
        "holdout": optional("holdout") or 0.0,
        "margin": optional("margin", 0),
        "metrics": _metrics(rules["metrics"]),
        "retention": optional("retention", 0, above=True),
        "slots": checked_slots(whole("slots", rules["slots"], 1, MAX_SLOTS), len(arms)),
    }
    found["control"] = _control(rules["control"], arms, found["slots"])
    if not 0 <= found["holdout"] < 1:
        raise InputError(
            f"holdout is {show(rules['holdout'])}, but it is a share of the traffic, from 0 to "
            "below 1. Give one such as 0.1."
        )
    many = found["slots"] > 1 or (not old and len(arms) > FEW_ARMS)
    if many and found["control"] is not None and not found["holdout"]:
        raise InputError(
            f"With several slots or over {FEW_ARMS:,} arms, the policy is compared with a control "
            "by showing it to some visitors. Give their share, such as holdout=0.1."
        )
    if found["floor"] != "auto" and (old is None or found["floor"] != old.floor):
        checked_floor(found["floor"], len(old.on_show if old else arms))
    if found["retention"] is not None and rules["retention"] < window:
        raise InputError(
            f"retention is {rules['retention']:,g} seconds, but a unit must be known for the whole "
            f"window of {window:,g}. Give a longer retention or a shorter window."
        )
    if policy is not None:
        built_in = is_built_in(policy)
        found |= {"policy": str(policy), "built_in": built_in, "contextual": policy.contextual}
        found["parameters"] = policy.parameters() if built_in else None
    return found


def _limits(policy: Any, declared: list[float] | None) -> list[float]:
    """The rewards to accept: the declared ones, which the policy must be sound for."""
    low, high = policy.reward_range()
    if declared and (declared[0] < low or declared[1] > high):
        raise InputError(
            f"{policy.name} assumes rewards from {low:g} to {high:g}, but bounds is "
            f"{show(tuple(declared))}. Give the policy those bounds too, or use auto."
        )
    return declared or [max(low, -MAX_REWARD), min(high, MAX_REWARD)]


def _goal(name: str, goal: Any) -> str:
    if isinstance(goal, str) and goal in ("max", "min"):
        return goal
    raise InputError(f"{name} is {show(goal)}, but it must be 'max' or 'min'. Give one of those.")


def _control(control: Any, arms: list[Arm], slots: int) -> Arm | list[Arm] | None:
    if control is None:
        return None
    known, listed = {str(arm): arm for arm in arms}, [*control] if is_many(control) else [control]
    for name in listed:
        if str(name) not in known:
            raise InputError(f"The control must be one of the arms. {unknown('arm', name, arms)}")
    found = [known[str(name)] for name in listed]
    if not 0 < len({*found}) == len(found) <= (1 if slots == 1 else len(arms)):
        wanted = "one arm" if slots == 1 else "different arms, in the order to show them"
        raise InputError(f"control is {show(control)}, but it must name {wanted}. Correct it.")
    return found if slots > 1 else found[0]


def _metrics(metrics: Any) -> dict[str, str]:
    metrics = {} if metrics is None else metrics
    if not isinstance(metrics, Mapping) or len(metrics) > MAX_METRICS:
        raise InputError(
            f"metrics is {show(metrics)}, but it must give the goals of at most {MAX_METRICS} "
            "names. Write one such as {'refunds': 'min'}."
        )
    if len({str(name).lower() for name in metrics}) < len(metrics):  # they name columns
        raise InputError(
            f"The metrics {show([*metrics])} must differ in more than case. Rename one."
        )
    return {
        checked_name("metric", name): _goal(f"The goal of {show(name)}", goal)
        for name, goal in metrics.items()
    }
