"""What a policy's hooks see, and the checks on those that a user wrote."""

import difflib
import dis
import inspect
import math
import numbers
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

from multiarm.checks import InputError, show
from multiarm.engine.frame import ARM_FIELDS, Given
from multiarm.engine.policy import Policy
from multiarm.jit.compiler import inlined, is_ours, once
from multiarm.jit.records import Record, RecordType, method
from multiarm.numerics import streams

HOOKS = ("prepare", "score", "explore", "tried", "learn", "derive")
# Hooks that restart an arm get these in place of the engine's `mean`, `count` and `tries`.
OWN_FIELDS = ("own_mean", "own_count", "own_tries")
CHOOSING, LEARNING = 2**58, 2**59  # added to a step's number, to keep the hooks' streams apart
_DRAWS = {"random", "random_normal"}
_FOREIGN = {"choose", "choice", "select", "select_arm", "select_action", "pull", "act", "predict"}
_FOREIGN |= {"update", "observe", "fit", "partial_fit", "index"}  # other libraries' names


class Habits(NamedTuple):
    """What the code of a policy's hooks does."""

    draws_to_choose: bool
    draws_to_learn: bool
    keeps_mean: bool  # otherwise the engine does
    restarts: bool  # it writes an arm's `count` or `tries`


@once
def habits(kind: type[Policy]) -> Habits:
    own = [hook for hook in HOOKS if not is_ours(getattr(kind, hook))]
    uses = {
        hook: set(_uses(getattr(kind, hook), set())) if hook in own else set() for hook in HOOKS
    }
    every = set().union(*uses.values())
    if uses["derive"] & _DRAWS:
        raise InputError(
            f"The policy '{kind.name}' draws in derive, which also runs on loading and must give "
            "the same result then. Draw in prepare, score or learn."
        )
    return Habits(
        bool((uses["prepare"] | uses["score"]) & _DRAWS),
        bool(uses["learn"] & _DRAWS),
        "learn" not in own or "mean=" in every,
        bool(every & {"count=", "tries="}),
    )


def _uses(function: Any, seen: set[Any]) -> Iterator[str]:
    """The attributes that a function and its helpers read, and with '=' those that they write."""
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType) or function in seen:
        return
    seen.add(function)
    owners = {}
    for each in dis.get_instructions(function):
        place = each.positions and (each.positions.lineno, each.positions.col_offset)
        if each.opname.startswith("LOAD_FAST"):
            owners[place] = each.argval
        elif each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            yield each.argval
        elif each.opname == "STORE_ATTR" and owners.get(place) != "run":
            yield f"{each.argval}="
    names = function.__code__.co_names
    found = [function.__globals__.get(name) for name in names]
    found += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [each for each in found if inspect.ismodule(each)]
    for helper in found + [vars(module).get(name) for module in modules for name in names]:
        if hasattr(helper, "py_func") or (inspect.isfunction(helper) and is_ours(helper)):
            yield from _uses(helper, seen)


def check_class(kind: type[Policy], settings: tuple[str, ...], buffers: list[str]) -> None:
    """Refuse the mistakes that would compile, or whose error would not name them."""
    fields = [*kind.arm_state.items(), *kind.run_state.items()]
    names = {name for name, _ in fields}
    taken = {*settings, *names, *buffers} & {"index", "lanes"}
    taken |= Given.__annotations__.keys() & settings
    taken |= {*kind.arm_state, *buffers} & {*ARM_FIELDS, *OWN_FIELDS} | names & {*buffers}
    if taken:
        raise InputError(
            f"The policy '{kind.name}' has a field {show(min(taken))}, but that name is in use. "
            "Rename it."
        )
    for name, first in fields:
        if not isinstance(first, numbers.Real):
            raise InputError(
                f"The policy '{kind.name}' starts its field {show(name)} at {show(first)}, but a "
                "field holds one number. For several, declare a buffer: "
                f"def arm_buffers(self): return {{{name!r}: 100}}, or run_buffers likewise."
            )
    inherited = {name for each in kind.__mro__ if is_ours(each) for name in vars(each)}
    has_hooks = any(getattr(kind, hook) is not getattr(Policy, hook) for hook in HOOKS)
    for name, _ in inspect.getmembers(kind, inspect.isfunction):
        if name in inherited or name.startswith("__"):
            continue
        near = difflib.get_close_matches(name.strip("_").lower(), HOOKS, 1, 0.8)
        if name in _FOREIGN or not has_hooks or (near and is_ours(getattr(kind, near[0]))):
            raise InputError(
                f"The policy '{kind.name}' has a method {show(name)}, but the engine calls only "
                f"{', '.join(HOOKS)}. Write score(self, run, arm, step) to choose, and "
                "learn(self, run, arms, arm, reward) to update. For a plain Python class with "
                "choose and update, subclass ma.Agent."
            )


def settings_of(policy: Policy, in_full: bool) -> tuple[tuple[str, bool | None], ...]:
    """The settings' names. `in_full` adds which are NaN, for a kernel that need not test them."""
    settings = policy.settings().items()
    return tuple((name, math.isnan(value) if in_full else None) for name, value in settings)


def settings_record(settings: Any) -> RecordType:
    return Given.layout(1, dict(settings), fixed=True, nans=dict(settings))


def run_record(kind: type[Policy], lanes: int, buffers: tuple[str, ...]) -> RecordType:
    """A run's fields, the key of its next random number, and its buffers."""
    return RecordType([*kind.run_state, "_key"], lanes, buffers=buffers)


def arm_record(
    kind: type[Policy], lanes: int, buffers: tuple[str, ...], immediate: bool
) -> RecordType:
    """The engine's own rows are `_mean`, `_count` and `_tries`. Most hooks share them."""
    kept, shown = ["_mean", "_count", "_tries"], ARM_FIELDS[:3]
    same = {"_tries": "_count"} if immediate else {}
    if not habits(kind).restarts:
        same |= {name: same.get(row, row) for name, row in zip(shown, kept, strict=True)}
    fields = [
        *kept,
        *ARM_FIELDS[3:],
        *kind.arm_state,
        *(each for each in shown if each not in same),
    ]
    return RecordType(fields, lanes, buffers=buffers, same=same, checked=not is_ours(kind))


def compiled_hooks(kind: type[Policy]) -> dict[str, Any]:
    """The hooks, with the bookkeeping that they leave undone added around them."""
    hooks = {hook: inlined(getattr(kind, hook)) for hook in HOOKS}
    if not habits(kind).keeps_mean:
        hooks["learn"] = _averaging(hooks["learn"])
    if habits(kind).restarts:
        hooks["tried"], hooks["learn"] = _restarting(hooks["tried"], hooks["learn"])
    return hooks


def _averaging(own: Any) -> Any:
    def learn(self: Record, run: Record, arms: Record, arm: Record, reward: float) -> Any:
        mean = arm.mean + (reward - arm.mean) / arm.count
        moved = own(self, run, arms, arm, reward)
        arm.mean = mean
        return moved

    return inlined(learn)


def _restarting(own_tried: Any, own_learn: Any) -> tuple[Any, Any]:
    @inlined
    def tried(self: Record, arm: Record) -> None:
        arm.tries = arm.count + (arm._tries - arm._count)
        own_tried(self, arm)

    @inlined
    def learn(self: Record, run: Record, arms: Record, arm: Record, reward: float) -> None:
        arm.count += 1
        tried(self, arm)
        own_learn(self, run, arms, arm, reward)
        if arm.count:  # so a restart leaves the last estimate on show
            arm._mean = arm.mean
        for index in range(len(arms)):
            tried(self, arms[index])

    return tried, learn


@inlined
def seed_draws(frame: Record, run: Record, lane: int, number: int, index: int) -> None:
    """Start the random numbers of one call of a hook."""
    shared = streams.step_key(frame.seed, number, streams.BELIEFS)
    run._key = streams.for_arm(streams.mix(frame.run_keys[lane] ^ shared), index)


@method
def random(run: Record) -> float:
    run._key = key = streams.following(int(run._key))
    return streams.uniform(key)


@method
def random_normal(run: Record) -> float:
    key = streams.following(int(run._key))
    run._key = streams.following(key)  # which `normal` uses too
    return streams.normal(key)
