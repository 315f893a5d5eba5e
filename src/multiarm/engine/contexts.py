"""Contexts on their way to a policy's kernel."""

import functools
import math
import struct
from bisect import bisect
from collections.abc import Iterator
from typing import Any

import numpy as np

from multiarm.checks import MAX_FLOATS, MAX_REWARD, InputError, whole
from multiarm.encoding import FOLDED, MAX_COLUMNS, Encoder, folded
from multiarm.engine.drivers import GIVEN
from multiarm.engine.policy import GROUPS, KEY_GROUP, NUMBER_GROUP, Policy
from multiarm.engine.state import State
from multiarm.engine.tables import Tables, check_size, needed
from multiarm.features import (
    MAX_FEATURES,
    MAX_NUMBERS,
    Columns,
    Context,
    check_alike,
    checked,
    checked_rows,
    form_of,
)
from multiarm.jit.compiler import entry_point
from multiarm.jit.records import block_at

BURST = 64  # columns that one reward can open, for a policy that scales its features


class Use:
    """What a context comes with, and so what it may change."""

    READING = 0  # nothing
    CHOICE = 1  # the form that later ones must have
    REWARD = 2  # the columns too
    HISTORY = 3  # the same, but it was accepted once, so an embedding of another length is missing


def _most_columns(policy: Policy) -> int:
    return MAX_COLUMNS * (2 if policy.scales_features else 1)


def _padded(policy: Policy, columns: int) -> int:
    """Columns that are 0 cost such a policy little, so it is given them 32 at a time."""
    return columns + -columns % (32 if policy.scales_features else 1)


@functools.lru_cache(256)
def _room(policy: Policy, arms: int, arm_features: int) -> int:
    """The columns that dicts may open."""

    def floats(columns: int) -> int:
        return needed(policy, arms, _padded(policy, columns), arm_features)

    most = _most_columns(policy)
    return most if floats(most) <= MAX_FLOATS else bisect(range(1, most), MAX_FLOATS, key=floats)


class Contexts:
    """Checks one bandit's contexts, and puts each where its kernel reads it.

    A missing number is NaN there. Where the arms have features, a context is `optional`.
    """

    def __init__(self, state: State) -> None:
        self.state, self.tables, self.optional = state, Tables(state), False
        self.encoder = Encoder(BURST if state.policy.scales_features else math.inf)
        self.form: int | str | None = None
        self._is_sound, self._address = entry_point(_all_finite, int), state.given.address
        self._shape: tuple[int] | None = None  # of a context that needs no more than copying
        self._values, self._groups = np.zeros(MAX_FEATURES), np.full(MAX_FEATURES, NUMBER_GROUP)
        state.given.point(context=self._values, context_groups=self._groups)
        self.tables.columns = self.encoder.described
        self.widen(0)

    @property
    def needed(self) -> bool:
        return not self.optional or isinstance(self.form, int)

    def put(self, context: Context, use: int) -> None:
        if self._shape:
            kind: type | None = type(context)
            try:
                if kind is list or kind is tuple:
                    self._pack(self._bytes, 0, *context)
                elif (
                    kind is np.ndarray
                    and context.shape == self._shape
                    and context.dtype.kind in "fiub"
                ):
                    self._row[:] = context
                else:
                    kind = None
                if kind and self._is_sound(self._address):
                    return
            except (struct.error, OverflowError):
                pass  # the full checks say why
        elif type(context) is dict and self.form == "named" and self._put_usual(context):
            return
        if context is None:
            if self.needed:
                raise InputError(
                    f"{self.state.policy.name} chooses by context, but none was given. Pass a list "
                    "of numbers or a dict, as in choose(context) and update(arm, reward, context)."
                )
            self._put_usual({})
            return
        context = checked(context)
        if use != Use.HISTORY and isinstance(context, dict):
            self.encoder.check_lengths("Context", [(None, context)])
        self._settle(form_of(context), use)
        self._put_checked(context, use)

    def rows(self, contexts: Any) -> Any:
        """Many contexts, checked."""
        rows = Columns.of(contexts) or checked_rows(contexts)
        self.encoder.check_lengths("Context", enumerate(rows if isinstance(rows, list) else (), 1))
        return rows

    def parts(self, rows: Any, use: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Checked rows as matrices. They come in pieces, since Ctrl-C cannot reach a kernel."""
        if len(rows) and getattr(rows, "size", 1):  # a matrix of no columns stands for none
            self._settle(form_of(rows[0]), use)
        most = 1 + 2**32 // (self.tables.size + 10_000)
        if isinstance(rows, Columns):
            yield from self._frame_parts(rows, most, use)
        elif isinstance(rows, np.ndarray):
            for at in range(0, len(rows), most):
                yield slice(at, at + most), _narrowed(rows[at : at + most])
        else:
            for at, row in enumerate(rows):
                if not self._put_usual(row):
                    self._put_checked(row, use)
                yield slice(at, at + 1), self._row[None]

    def to_dict(self) -> dict[str, Any]:
        return {"form": self.form, "columns": list(self.encoder.columns)}

    def restore(self, saved: dict[str, Any]) -> None:
        form = saved["form"]
        if form == "named":
            self.encoder.restore(saved["columns"], _most_columns(self.state.policy))
            self._follow_encoder(0)
        elif form is not None:
            form = whole("form", form, 1, MAX_NUMBERS)
        if form is not None:
            self._settle(form, Use.CHOICE)

    def _frame_parts(self, rows: Columns, most: int, use: int) -> Iterator[tuple[slice, Any]]:
        """Whole runs of usual rows, and the others one at a time."""
        start = at = 0
        while at < len(rows):
            # Few rows are laid out while columns still open, as each spoils the rest.
            size = min(256 + 4 * (at - start), most, 2**21 // (len(self._row) + 1), len(rows) - at)
            start, known, matrix = at, len(self.encoder.columns), np.tile(self._blank, (size, 1))
            unusual = start + np.flatnonzero(self.encoder.fill_rows(rows, start, matrix))
            for row in [*unusual.tolist(), start + size]:
                if at < row:
                    self.state.given.unseen = 0.0
                    yield slice(at, row), matrix[at - start : row - start]
                if (at := row) < start + size:
                    self._put_checked(rows[row], use)
                    yield slice(row, at := row + 1), self._row[None]
                if len(self.encoder.columns) > known:
                    break

    def _put_usual(self, context: dict[str, Any]) -> bool:
        self._bytes[:] = self._blank
        self.state.given.unseen = 0.0
        if self.encoder.aliases and self.encoder.room != self._room:
            return False
        return self.encoder.fill(context, self._bytes)

    def _settle(self, form: int | str, use: int) -> None:
        check_alike(form, self.form)
        if self.form is None and isinstance(form, int):
            state, columns = self.state, form if form <= MAX_FEATURES else FOLDED
            check_size(state.policy, state.frame.arms, columns, state.given.arm_features)
            if use != Use.READING:
                self.widen(columns)
                self._shape = (form,) if columns == form else None
                self._pack, state.given.unseen = struct.Struct(f"{form}d").pack_into, 0.0
        elif self.form is None and use != Use.READING:
            self.widen(len(self._row), self._room)  # so that the first reward need not
        if use != Use.READING:
            self.form = form

    def _put_checked(self, context: Any, use: int) -> None:
        state, known = self.state, len(self.encoder.columns)
        if isinstance(context, dict):
            self._bytes[:], learn = self._blank, use >= Use.REWARD
            state.given.unseen = self.encoder.encode(context, self._values, self._room, learn=learn)
            if len(self.encoder.columns) > known:
                self._follow_encoder(known)
        elif self.form is None:
            state.given.unseen = float(context @ context)
        else:
            self._row[:] = _narrowed(context)

    def _follow_encoder(self, known: int) -> None:
        """Take in the columns that have opened since there were `known`."""
        if (columns := len(self.encoder.columns)) > len(self._row):
            self.widen(_padded(self.state.policy, columns), self._room)
        for place, (name, key, _) in enumerate(self.encoder.described[known:], known):
            if not isinstance(name, str):
                self._groups[place] = KEY_GROUP + key % (GROUPS - KEY_GROUP)
        self.tables.match(known)

    @property
    def _room(self) -> int:
        return _room(self.state.policy, self.state.frame.arms, self.state.given.arm_features)

    def widen(self, features: int, room: int = 0) -> None:
        self.tables.widen(features, self.state.given.arm_features, room)
        self._row = self._values[:features]
        self._bytes: Any = self._row.data
        self._blank: Any = self.encoder.blank[:features].data


def _narrowed(lists: np.ndarray) -> np.ndarray:
    return lists if lists.shape[-1] <= MAX_FEATURES else folded(lists)


def _all_finite(address: int) -> bool:
    given, sound = block_at(GIVEN, address), True
    for feature in range(given.features):
        sound &= abs(given.context[feature]) <= MAX_REWARD
    return sound
