"""Checks on what users pass in. Each error gives the value, the rule and the remedy."""

import difflib
import importlib
import math
import numbers
import os
import reprlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

Arm = str | int

MAX_ARMS = 1_000_000
MAX_REWARD = 1e100  # so that sums of squares stay finite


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
        given: float = value  # type: ignore[assignment]
        if low <= given <= high and abs(given) <= MAX_REWARD and not (above and given == low):
            return float(given)
    limits = [f"{'above' if above else 'at least'} {low:g}"] if low > -math.inf else []
    limits += [f"at most {high:g}"] if high < math.inf else []
    rule = f"a finite number {' and '.join(limits)}".strip()
    raise InputError(f"{name} is {show(value)}, but it must be {rule}. Give such a number.")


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


def reward_bounds(bounds: object) -> tuple[float, float]:
    """The least and the greatest possible reward."""
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        raise InputError(
            f"bounds is {show(bounds)}, but it must be the least and the greatest reward, "
            "such as (0, 5)."
        )
    low = number("The lower bound", bounds[0])
    return low, number("The upper bound", bounds[1], low, above=True)


def arm_names(arms: int | Iterable[Arm]) -> list[Arm]:
    """Distinct names, each a string or an integer. A count stands for 0, 1, 2 and so on."""
    if isinstance(arms, str | bytes) or not isinstance(arms, Iterable):
        return list(range(whole("The number of arms", arms, 1, MAX_ARMS)))
    names: dict[str, Arm] = {}
    for arm in arms:
        if isinstance(arm, bool) or not isinstance(arm, str | numbers.Integral):
            raise InputError(f"The arm {show(arm)} is neither a string nor an integer. Rename it.")
        if str(arm) in names:
            raise InputError(
                f"The arm {show(arm)} appears twice, but arms must differ as text. Rename one."
            )
        if len(names) == MAX_ARMS:
            raise InputError(f"There are more than {MAX_ARMS:,} arms, the limit. Use fewer.")
        names[str(arm)] = str(arm) if isinstance(arm, str) else int(arm)
    if not names:
        raise InputError("There are no arms, but at least one is needed. Name some: ['a', 'b'].")
    return list(names.values())


def report_path(path: str | os.PathLike[str]) -> Path:
    """Where a report or a figure can be saved."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".png", ".svg"):
        raise InputError(f"Cannot save {show(path.name)}. End the name in .html, .png or .svg.")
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
            f"In your clone of multiarm, run: pip install '.[{name}]'"
        ) from error
