"""`@index_policy`: a user's own rule, compiled into the same engine as the built-in ones."""

import functools
import inspect
import math
import pickle
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from multiarm.checks import InputError, show
from multiarm.engine.policy import Policy
from multiarm.jit.compiler import as_count, cause, users_rule, wrong_result
from multiarm.jit.instructions import either
from multiarm.jit.records import Record
from multiarm.policies.common import rarity
from multiarm.policies.scales import estimate, note_reward

_ARGUMENTS = ("mean", "count", "step")
_known: dict[str, "IndexRule"] = {}  # so that a worker compiles a rule once, not for every task


@dataclass(frozen=True, repr=False)
class IndexRule(Policy):
    """The base of the class that `index_policy` makes for each rule."""

    function: ClassVar[Any]
    rule: ClassVar[Any]  # the same, compiled
    token: ClassVar[str]
    arm_state = {"rarity": 1.0}
    run_state = {"recent": 0.0}
    derived = ("rarity",)

    def tried(self, arm: Record) -> None:
        arm.rarity = min(rarity(arm), 1.0)

    def learn(self, run: Record, arms: Record, arm: Record, reward: float) -> None:
        note_reward(run, arm, reward)

    def settings(self) -> dict[str, float]:
        _compiled_copy(self)  # the engine asks this before it compiles
        return {}

    def __call__(self, *given: float, **named: float) -> Any:
        return self.function(*given, **named)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.token, _compiled_copy(self))

    def __repr__(self) -> str:
        return f"<index policy {self.name}>"


def index_policy(rule: Callable[[float, float, float], float]) -> Policy:
    """Make a policy that plays each arm once, then the highest `rule(mean, count, step)`.

    `count` includes choices that await a reward, and `step` is t, from 1. Numba compiles the
    rule on first use, and the values of its global names are fixed from then on.

    Args:
        rule: A function of an arm's mean reward, its count and the step, that returns its score.

    >>> @ma.index_policy
    ... def cautious(mean, count, step):
    ...     return mean + 1 / count
    >>> bandit = ma.Bandit(["a", "b"], cautious)
    >>> bandit.update_many(["a", "a", "b"], [1, 2, 3])
    >>> bandit.scores()
    {'a': 2.0, 'b': 4.0}
    """
    return _policy(getattr(rule, "py_func", rule), uuid.uuid4().hex)


def _policy(function: Any, token: str) -> IndexRule:
    first, second, third = order = _argument_order(function)
    rule = users_rule(function, order.index(1))

    def score(self: Record, run: Record, arm: Record, step: float) -> float:
        given = estimate(run, arm), as_count(max(arm.tries, 1.0), arm.rarity), step
        try:
            value = 1.0 * rule(given[first], given[second], given[third])
        except Exception:  # no exception can leave a kernel, but NaN is reported
            value = math.nan
        return either(arm.tries > 0, value, math.inf)

    members = {
        "__module__": "__main__",  # code from outside the package is never cached on disk
        "__doc__": function.__doc__,
        "name": function.__name__,
        "rule": staticmethod(rule),
        "use": "A rule of your own.",
        "function": staticmethod(function),
        "token": token,
        "score": score,
    }
    policy = _known[token] = type(function.__name__, (IndexRule,), members)()
    return policy


def _argument_order(function: Any) -> list[int]:
    """Where each of the rule's arguments is among ours: by name, or else by position."""
    if inspect.isfunction(function):
        found = inspect.signature(function).parameters
        if len(found) == function.__code__.co_argcount == len(_ARGUMENTS):
            named = set(found) == set(_ARGUMENTS)
            return [_ARGUMENTS.index(name) for name in (found if named else _ARGUMENTS)]
        given = f"{function.__name__}({', '.join(found)})"
    else:
        given = show(function)
    raise InputError(
        f"index_policy was given {given}, but it needs a function of three arguments. "
        "Write: def rule(mean, count, step)."
    )


@functools.cache
def _compiled_copy(policy: IndexRule) -> bytes:
    """Compile a rule, and pickle it by value with its globals as they are at that moment."""
    import cloudpickle

    try:
        counts = [_ARGUMENTS[each] == "count" for each in _argument_order(policy.function)]
        returned = wrong_result(policy.rule, counts)
        pickled: bytes = cloudpickle.dumps(policy.function)
    except Exception as error:  # Numba raises many kinds
        raise InputError(
            f"The rule '{policy.name}' cannot be compiled ({cause(error)}). Use numbers, "
            "arithmetic, if, math and NumPy, and decorate any helper with @numba.njit."
        ) from error
    if returned:
        raise InputError(
            f"The rule '{policy.name}' gives {returned}, but it must give one real number. "
            "End every path through it with such a return, and not with raise."
        )
    return pickled


def _unpickled(token: str, pickled: bytes) -> IndexRule:
    return _known.get(token) or _policy(pickle.loads(pickled), token)
