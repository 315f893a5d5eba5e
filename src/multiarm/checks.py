"""Checks on what users pass in. Each error gives the value, the rule and the remedy."""

import difflib
import importlib
import math
import numbers
import os
import re
import reprlib
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from types import ModuleType
from typing import Any

Arm = str | int

MAX_ARMS = 1_000_000
MAX_FLOATS = 2**27  # in a policy's state or a problem's table, which is 1 GiB
MAX_REWARD = 1e100  # so that sums of squares stay finite

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")


class InputError(ValueError):
    """Bad input. Nothing was changed."""


def show(value: object) -> str:
    """A value as it appears in a message, cut short where it is long."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = 80
    short.maxlist = 12
    return short.repr(value.item() if getattr(value, "ndim", None) == 0 else value)  # type: ignore[attr-defined]


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest suggested."""
    names = list(known)
    by_text = {str(each).lower(): each for each in names[:1000]}
    nearest = difflib.get_close_matches(str(name)[:200].lower(), by_text, n=1)
    hint = f" Did you mean {show(by_text[nearest[0]])}?" if nearest else ""
    listed = ", ".join(show(each) for each in names[:30]) + (", ..." if len(names) > 30 else "")
    remedy = f"Use one of: {listed}." if names else "There are none to choose from."
    return InputError(f"Unknown {kind} {show(name)}.{hint} {remedy}")


def number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """A finite number from low to high. With `above`, low itself is refused."""
    if isinstance(value, numbers.Real):
        given: Any = value if isinstance(value, numbers.Rational) else float(value)
        if low <= given <= high and not (above and given == low):
            if abs(given) <= MAX_REWARD:
                return float(given)
            if abs(given) < math.inf:
                low, high = max(low, -MAX_REWARD), min(high, MAX_REWARD)
    rule = f"a finite number {limits_text(low, high, above)}".strip()
    raise InputError(f"{name} is {show(value)}, but it must be {rule}. Give such a number.")


def limits_text(low: float, high: float, above: bool = False) -> str:
    limits = [f"{'above' if above else 'at least'} {low:g}"] if low > -math.inf else []
    limits += [f"at most {high:g}"] if high < math.inf else []
    return " and ".join(limits)


def whole(name: str, value: object, low: int, high: int) -> int:
    """A whole number from low to high. A float such as 1e6 counts."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if is_integer and low <= int(value) <= high:  # type: ignore[call-overload]
        return int(value)  # type: ignore[call-overload]
    raise InputError(
        f"{name} is {show(value)}, but it must be a whole number from {low:,} to {high:,}. "
        "Give one in that range."
    )


def checked_horizon(horizon: object) -> int | None:
    return None if horizon is None else whole("horizon", horizon, 1, 10**15)


def goal_sign(goal: object) -> int:
    """What rewards are multiplied by, so that higher is better."""
    if not isinstance(goal, str) or goal not in ("max", "min"):
        raise InputError(
            f"goal is {show(goal)}, but it must be 'max', or 'min' where lower is better."
        )
    return 1 if goal == "max" else -1


def truth(name: str, value: object) -> bool:
    if getattr(value, "ndim", 0) or value not in (True, False):
        raise InputError(f"{name} is {show(value)}, but it is a switch. Give true or false.")
    return bool(value)


def as_list(kind: str, items: Any) -> list[Any]:
    """The plain values of a sequence, an iterator or any library's column."""
    if isinstance(items, Mapping | Set) or len(getattr(items, "shape", ())) > 1:
        form = f"of shape {items.shape}" if hasattr(items, "shape") else "in a dict or a set"
        raise InputError(
            f"The {kind} are {form}, but they must come in order. Give a list or one column."
        )
    if not is_many(items):
        raise InputError(f"{show(items)} is not a list of {kind}. Write [{show(items)}].")
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(items, method):
            return getattr(items, method)()
    return list(items)


def is_many(value: object) -> bool:
    single = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not single


def reward_bounds(bounds: object) -> tuple[float, float]:
    """The least and the greatest possible reward."""
    bounds = bounds.tolist() if hasattr(bounds, "tolist") else bounds
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        raise InputError(
            f"bounds is {show(bounds)}, but it must be the least and the greatest reward, "
            "such as (0, 5)."
        )
    low = number("The lower bound", bounds[0])
    return low, number("The upper bound", bounds[1], low, above=True)


def arm_name(arm: object) -> Arm:
    if isinstance(arm, str):
        return str.__str__(arm)  # an enum's own text would be its label, which it does not equal
    if isinstance(arm, bool) or not isinstance(arm, int | numbers.Integral):
        raise InputError(
            f"The arm {show(arm)} is neither a string nor an integer. Name it {show(str(arm))}."
        )
    return int(arm)


def arm_names(arms: Any) -> list[Arm]:
    """Distinct names, each a string or an integer. A count stands for 0, 1, 2 and so on."""
    if not is_many(arms):
        count = arms.item() if hasattr(arms, "item") else arms
        return list(range(whole("The number of arms", count, 1, MAX_ARMS)))
    listed = as_list("arms", arms) if hasattr(arms, "__array__") else arms
    texts = type(listed) is list and set(map(type, listed)) == {str}
    if texts and len(set(listed)) == len(listed) <= MAX_ARMS:
        return listed.copy()
    names: dict[str, Arm] = {}
    for arm in listed:
        name = arm if type(arm) in (str, int) else arm_name(arm)
        check_new_arm(name, (text := str(name)) in names, len(names))
        names[text] = name
    if not names:
        raise InputError("There are no arms, but at least one is needed. Name some: ['a', 'b'].")
    if isinstance(arms, set | frozenset):  # whose order, and so the choices, would vary by process
        return sorted(names.values(), key=text_last)
    return list(names.values())


def check_new_arm(arm: Arm, known: bool, others: int) -> None:
    if known:
        raise InputError(
            f"The arm {show(arm)} appears twice, but arms must differ as text. Rename one."
        )
    if others >= MAX_ARMS:
        raise InputError(f"There are more than {MAX_ARMS:,} arms, the limit. Use fewer.")


def integer_named(text: str) -> int | None:
    """The integer arm that is the same arm as this text, if there is one."""
    return int(text) if _INTEGER.fullmatch(text) else None


def text_last(arm: Arm) -> tuple[bool, Arm]:
    """A key that sorts integers and strings together."""
    return isinstance(arm, str), arm


def report_path(path: str | os.PathLike[str]) -> Path:
    """Where a report or a figure can be saved."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".png", ".svg", ".pdf", ".csv", ".json", ".npz"):
        raise InputError(
            f"Cannot save {show(path.name)}. End the name in .html for a report, in .png, .svg or "
            ".pdf for a figure, in .csv or .json for the numbers, or in .npz to load it again."
        )
    return writable_path(path)


def writable_path(path: Path) -> Path:
    if path.is_dir():
        raise InputError(f"{show(str(path))} is a folder. Give the name of a file.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {show(str(path.parent))} to save in. Make it first.")
    return path


def extra(module: str, name: str) -> ModuleType:
    """Import a module that comes with an optional extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the '{name}' extra ({error.name} is missing). "
            f"In a clone of multiarm, run: pip install '.[{name}]'. From a wheel or a git address: "
            f"pip install 'multiarm[{name}] @ ADDRESS'"
        ) from error
