"""Features as users give them, for a context or for an arm, and the checks on them."""

import contextlib
import itertools
import numbers
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from multiarm.checks import MAX_ARMS, MAX_REWARD, Arm, InputError, as_list, is_many, number, show

# A sequence or array of numbers, or a dict of numbers, categories, lists of tags and embeddings.
Context: TypeAlias = Any
Entries: TypeAlias = dict[str, float | str | tuple[str, ...] | np.ndarray]  # a checked dict

MAX_FEATURES = 2_000  # keys in a dict, or tags in a list
MAX_NUMBERS = 16_384  # in a list or an embedding
MAX_TEXT = 1_000  # characters in a key, a category or a tag
PLAIN = frozenset({float, int})
LISTED = "\0"  # the key of an arm's features, where they are a bare list of numbers


def factorial(**factors: Iterable[Any]) -> dict[str, dict[str, Any]]:
    """An arm for each combination of the factors' levels, with those levels as its features.

    Args:
        **factors: Each factor's levels, which are numbers or text.

    Returns:
        Each arm's name and its features, as `Bandit` takes them.

    >>> ma.factorial(headline=["a", "b"], price=[5])
    {'headline=a, price=5': {'headline': 'a', 'price': 5}, 'headline=b, price=5': {...}}
    """
    levels, count = {}, 1
    for name, given in factors.items():
        listed = levels[name] = as_list(f"levels of {show(name)}", given)
        if not listed or len(set(map(str, listed))) < len(listed):
            raise InputError(f"{name} is {show(listed)}. List one or more levels, each once.")
        for level in listed:
            checked_entries({name: level})
        count *= len(listed)
    if not levels or count > MAX_ARMS:
        raise InputError(
            f"The factors make {count * bool(levels):,} arms, but there must be 1 to {MAX_ARMS:,}. "
            "Name a few, as in factorial(headline=['a', 'b'], image=['x', 'y'])."
        )
    arms = (dict(zip(levels, each, strict=True)) for each in itertools.product(*levels.values()))
    return {", ".join(f"{key}={level}" for key, level in arm.items()): arm for arm in arms}


def is_named(context: Context) -> bool:
    return hasattr(context, "keys")


def checked(context: Context) -> Entries | np.ndarray:
    return checked_entries(context) if is_named(context) else checked_numbers(context)


def checked_features(arm: Arm, features: Context) -> Entries:
    try:
        if features is None or is_named(features):
            return checked_entries({} if features is None else features)
        return {LISTED: checked_numbers(features, "Its list of features").copy()}
    except InputError as error:
        hint = " For a table with empty cells, use ma.read_features." * (" is nan" in str(error))
        raise InputError(f"Arm {show(arm)}: {error}{hint}") from None


def plain(features: Entries | np.ndarray) -> Any:
    """Checked features as JSON can hold them."""
    if isinstance(features, np.ndarray):
        return features.tolist()
    return {
        key: np.asarray(value, object).tolist() if is_many(value) else value
        for key, value in features.items()
    }


def checked_numbers(context: Context, whose: str = "The context") -> np.ndarray:
    """A sequence of numbers, as floats."""
    unordered = isinstance(context, str | bytes | Set) or not hasattr(context, "__len__")
    if unordered or getattr(context, "ndim", 1) != 1 or not 0 < len(context) <= MAX_NUMBERS:
        raise InputError(
            f"{whose} is {show(context)}, but it must be a list of 1 to {MAX_NUMBERS:,} "
            "numbers, or a dict such as {'age': 31, 'country': 'DE'}."
        )
    if (values := _sound_array(context, 1)) is not None:
        return values
    for value in context:
        if isinstance(value, str):
            raise InputError(
                f"{whose} holds the text {show(value)}, but a list of numbers takes only numbers. "
                f"Name each feature in a dict, as in {{'kind': {show(value)}}}."
            )
    try:
        return np.array([any_number(f"Feature {i}", value) for i, value in enumerate(context, 1)])
    except InputError as error:
        raise InputError(f"{whose} is refused. {error}") from None


def _sound_array(given: Any, dimensions: int) -> np.ndarray | None:
    """None where the numbers must be read, or refused, one by one."""
    try:
        values = np.asarray(given)
    except ValueError:  # ragged
        return None
    sound = values.ndim == dimensions and values.dtype.kind in "biuf" and values.size
    if sound and not hasattr(given, "recordmask") and values.shape[-1] <= MAX_NUMBERS:
        values = np.ascontiguousarray(values, float)
        return values if -MAX_REWARD <= values.min() <= values.max() <= MAX_REWARD else None
    return None


def checked_entries(context: Context) -> Entries:
    """A dict of features, without its missing values."""
    if len(context) > MAX_FEATURES:
        raise InputError(
            f"There are {len(context):,} features, but the limit is {MAX_FEATURES:,}. Use fewer."
        )
    entries: Entries = {}
    for key, value in context.items():
        if type(key) is not str and isinstance(key, str | numbers.Integral):
            key = str(key)  # as JSON would make it
        if type(key) is not str or len(key) > MAX_TEXT:
            raise InputError(
                f"A feature has the key {show(key)}, but a key must be text of at most "
                f"{MAX_TEXT:,} characters. Rename it."
            )
        if type(value) in PLAIN and -MAX_REWARD <= value <= MAX_REWARD:
            entries[key] = float(value)
        elif value is not None:
            entries[key] = _checked_value(key, value)
    return entries


def _checked_value(key: str, value: Any) -> Any:
    if isinstance(value, str):
        if len(value) > MAX_TEXT:
            raise InputError(
                f"The feature {show(key)} is {show(value)}, but a category has at most "
                f"{MAX_TEXT:,} characters. Shorten it."
            )
        return str.__str__(value)
    if not is_many(value) or not hasattr(value, "__len__") or isinstance(value, Mapping):
        try:
            return any_number(f"The feature {show(key)}", value)
        except InputError as error:
            raise InputError(
                f"{error} Text is a category, a list holds tags or numbers, and None is missing."
            ) from None
    if len(value) <= MAX_FEATURES and all(isinstance(each, str) for each in value):
        return tuple(sorted({_checked_value(key, tag) for tag in value}))
    return checked_numbers(value, f"The feature {show(key)}, which is no list of tags,").copy()


def checked_rows(contexts: Any) -> np.ndarray | list[Entries]:
    """Many contexts: an array with a row for each, or a list of checked dicts."""
    if hasattr(contexts, "columns"):  # a data frame, whose rows are named
        contexts = records(_columns_of(contexts))
    if isinstance(contexts, Mapping) or not is_many(contexts):
        raise InputError(f"{show(contexts)} is not a list of contexts. Give one for each row.")
    listed = contexts if isinstance(contexts, np.ndarray) else list(contexts)
    if hasattr(listed, "recordmask"):  # as an array it would show what is masked
        listed = listed.tolist()  # type: ignore[union-attr]
    if len(listed) and not is_named(listed[0]) and (matrix := _sound_array(listed, 2)) is not None:
        return matrix
    rows: list[Any] = []
    for place, context in enumerate(listed, 1):
        try:
            rows.append(checked(context))
            check_alike(form_of(rows[-1]), form_of(rows[0]))
        except InputError as error:
            raise InputError(f"Context {place:,}: {error}") from None
    return rows if not rows or is_named(rows[0]) else np.array(rows)


def _columns_of(frame: Any) -> dict[Any, np.ndarray]:
    """Floats with NaN where one is missing, or else objects with None."""
    names = list(getattr(frame, "column_names", frame.columns))
    if len(set(map(str, names))) < len(names) or not names:
        raise InputError(
            f"The table's columns are {show(names)}, but each feature needs one, with a name of "
            "its own. Add or rename columns."
        )
    columns = {}
    for name in names:
        values = np.asarray(column := frame[name])
        if values.dtype.kind in "biuf":
            values = values.astype(float, copy=False)
        elif hasattr(column, "isna"):
            values = np.where(column.isna(), None, values.astype(object))  # type: ignore[call-overload]
        columns[name] = values
    return columns


def _is_plain(values: np.ndarray) -> bool:
    if values.dtype == float:
        return not (np.abs(values) > MAX_REWARD).any()
    return all(type(each) is str and len(each) <= MAX_TEXT for each in {*values.tolist()} - {None})


@dataclass
class Columns:
    """A data frame whose every column holds checked numbers or checked categories."""

    columns: dict[str, np.ndarray]

    @classmethod
    def of(cls, frame: Any) -> "Columns | None":
        """None for anything else, which `checked_rows` reads or refuses row by row."""
        columns = _columns_of(frame) if hasattr(frame, "columns") else {}
        with contextlib.suppress(InputError, TypeError):
            if columns and all(map(_is_plain, columns.values())):
                keys = checked_entries(dict.fromkeys(columns, 0))
                return cls(dict(zip(keys, columns.values(), strict=True)))
        return None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, row: int) -> dict[str, Any]:
        cells = ((key, values.item(row)) for key, values in self.columns.items())
        return {key: cell for key, cell in cells if cell == cell and cell is not None}


def reordered(rows: Any, order: np.ndarray) -> Any:
    """Checked contexts in another order."""
    if isinstance(rows, Columns):
        return Columns({key: values[order] for key, values in rows.columns.items()})
    return rows[order] if isinstance(rows, np.ndarray) else [rows[at] for at in order.tolist()]


def records(columns: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """The rows of some columns, as contexts. NaN is missing."""
    cells = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [
        {k: v for k, v in zip(columns, row, strict=True) if type(v) is not float or v == v}
        for row in cells
    ]


def form_of(context: Context) -> int | str:
    """What all of a bandit's contexts have in common: "named", or their length."""
    return "named" if is_named(context) else len(context)


def check_alike(form: int | str, earlier: int | str | None) -> None:
    if earlier not in (None, form):
        now, before = (
            "a dict" if each == "named" else f"a list of {each} number{'s' * (each != 1)}"
            for each in (form, earlier)
        )
        raise InputError(
            f"The context is {now}, but the first was {before}. Give them all one form; only "
            "dicts may gain and lose features."
        )


def any_number(name: str, value: object) -> float:
    """A reward or a feature, which may also be a truth value, a Decimal or a lone array item."""
    if getattr(value, "ndim", None) == 0:
        value = value.tolist()  # type: ignore[attr-defined]
    return number(name, float(value) if isinstance(value, Decimal) and value.is_finite() else value)
