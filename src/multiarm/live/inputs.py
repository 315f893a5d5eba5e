"""The limits of a live experiment, and the checks that hold callers to them."""

import itertools
import json
import numbers
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence, Set
from decimal import Decimal
from typing import Any

from multiarm.checks import Arm, InputError, arm_names, is_many, number, show, whole
from multiarm.live.pacing import paced

MAX_ARMS = 20_000  # that are not retired
MAX_SLOTS = 100
MAX_TEXT = 200  # characters of an arm, an id or a unit
MAX_BATCH = 100_000
MAX_CONTEXT = 131_072  # characters, as JSON
MAX_METRICS = 20
MAX_WINDOW = 366 * 86_400
NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
_TEXTUAL = str, int, uuid.UUID, numbers.Integral
_UNSTORABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def checked_name(kind: str, name: object) -> str:
    if isinstance(name, str) and re.fullmatch(NAME, name):
        return name
    raise InputError(
        f"The {kind} name {show(name)} must be 1 to 100 letters, digits, dots, dashes and "
        "underscores, starting with a letter or digit. Write one such as checkout-button."
    )


def checked_text(kind: str, value: Any) -> str:
    """An id or a unit as text. A number or a UUID stands for its text."""
    text = str(value) if isinstance(value, _TEXTUAL) and type(value) is not bool else ""
    if 0 < len(text) <= MAX_TEXT and not _UNSTORABLE.search(text):
        return text
    raise InputError(
        f"The {kind} {show(value)} must be a whole number, or text of 1 to {MAX_TEXT} characters "
        "without control characters. Give such a value."
    )


def checked_arms(arms: int | Iterable[Arm]) -> list[Arm]:
    if not is_many(arms):
        whole("The number of arms", arms, 1, MAX_ARMS)
    elif not isinstance(arms, Set | Mapping) or len(arms) > MAX_ARMS:
        arms = listed("arms", iter(arms) if isinstance(arms, Mapping) else arms, MAX_ARMS)
    names = arm_names(arms)
    for arm in names:
        text = checked_text("arm", arm)
        if text != text.strip().strip("\u200b\ufeff"):  # a table's reader would trim them
            raise InputError(f"The arm {show(arm)} starts or ends with a space. Remove it.")
    return names


def checked_reward(value: Any, name: str = "The reward") -> float:
    if isinstance(value, Decimal) or getattr(value, "dtype", None) == "bool":
        value = float(value) if getattr(value, "ndim", 0) == 0 else value
    return number(name, value)


def listed(kind: str, values: Any, most: int = MAX_BATCH) -> list[Any]:
    if isinstance(values, Mapping) or not is_many(values):
        raise InputError(f"{show(values)} is not a list of {kind}. Write [{show(values)}].")
    part = values.tolist() if hasattr(values, "tolist") and len(values) <= most else values
    found = list(itertools.islice(part, most + 1))  # it may have no end
    if len(found) > most:
        raise InputError(f"There are more than {most:,} {kind}, which is the limit. Give fewer.")
    return found


def zipped(lists: dict[str, Any], **optional: Any) -> Iterable[tuple[Any, ...]]:
    """Rows from lists of one length. An optional list that is None gives None in each."""
    given = lists | {kind: each for kind, each in optional.items() if each is not None}
    given = {kind: listed(kind, each) for kind, each in given.items()}
    if len({*map(len, given.values())}) > 1:
        sizes = " and ".join(f"{len(each):,} {kind}" for kind, each in given.items())
        raise InputError(f"There are {sizes}, but they go together. Give lists of one length.")
    return zip(
        *(given.get(kind, itertools.repeat(None)) for kind in lists | optional), strict=False
    )


def answer_all(kind: Any, source: Any, requests: Sequence[Any], apart: bool) -> list[Any]:
    """Answer requests in a batch of this kind. With `apart`, a refused one gets its error."""
    batch, answers = kind(source, requests), []
    for request in paced(requests):
        try:
            answers.append(batch.answer(request))
        except InputError as error:
            if not apart:
                raise
            answers.append(error)
    batch.write()
    return answers


def context_json(context: Any) -> str:
    try:
        text = json.dumps(context, allow_nan=False, separators=(",", ":"), default=_plain)
    except (TypeError, ValueError, AttributeError, RecursionError):
        raise InputError(
            f"The context {show(context)} cannot be stored. Give a list of finite numbers, or a "
            "dict of finite numbers and strings."
        ) from None
    if len(text) > MAX_CONTEXT:
        raise InputError(
            f"The context takes {len(text):,} characters as JSON, but the limit is "
            f"{MAX_CONTEXT:,}. Use fewer features."
        )
    return text


def _plain(value: Any) -> Any:
    return dict(value) if hasattr(value, "keys") else value.tolist()
