"""A bandit's arms by name, with their features."""

import contextlib
import itertools
import json
import numbers
from array import array
from bisect import bisect_left
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from multiarm.checks import (
    Arm,
    InputError,
    arm_name,
    arm_names,
    as_list,
    check_new_arm,
    integer_named,
    is_many,
    show,
    unknown,
)
from multiarm.features import LISTED, Context, Entries, checked_features, plain

MAX_REMOVED = 10_000  # arms that are remembered, so that a late reward is told from a typo


class Roster:
    """Each arm has a serial, which rises in their order. So removing one renumbers no other."""

    def __init__(self, arms: Any) -> None:
        if hasattr(arms, "columns"):
            raise InputError(
                "The arms are a table, but they must be names or a dict. For a row of features "
                "for each arm, pass ma.read_features(table)."
            )
        self.names = arm_names(arms)
        self.indices: dict[Any, int] = dict(zip(self.names, itertools.count()))
        self._serials = self.indices  # until a removal. Then `indices` has only those found since
        self._order = array("q", np.arange(len(self.names), dtype=np.int64).tobytes())
        self._kinds = set(map(type, self.names))
        self.removed: dict[str, None] = {}
        self.features: list[Entries] = [{}] * len(self.names)
        self._texts: dict[int, str] = {}  # by the id of an arm's entries, which `_kept` reserves
        self._kept: list[Entries] = []
        # Values such as rates in a dict of arms have no meaning here.
        self.described = isinstance(arms, Mapping) and any(map(is_many, arms.values()))
        if self.described:
            self.features = list(map(checked_features, self.names, arms.values()))

    def find(self, arm: Arm) -> int:
        try:
            return self.indices[arm]
        except (KeyError, TypeError):
            index = bisect_left(self._order, self._serial(arm))
            return self.indices.setdefault(self.names[index], index)

    def find_or_removed(self, arm: Arm) -> int:
        """-1 for an arm that was removed."""
        if self.removed and isinstance(arm, str | numbers.Integral) and _text(arm) in self.removed:
            return -1
        return self.find(arm)

    def eligible(self, among: Any) -> Any:
        """The indices of some arms, in order."""
        if type(among) is not list:
            among = list(among) if isinstance(among, Set | Mapping) else as_list("arms", among)
        try:
            serials = sorted(set(map(self._serials.__getitem__, among)))
        except (KeyError, TypeError):
            serials = sorted(set(map(self._serial, among)))
        if not serials:
            raise InputError("among is empty, but a choice needs an arm. List at least one.")
        return serials if self._serials is self.indices else np.searchsorted(self._order, serials)

    def checked_new(self, arm: Arm) -> Arm:
        name = arm if type(arm) is str else arm_name(arm)
        self._kinds.add(type(name))
        twinned = len(self._kinds) > 1 and _twin(name) in self._serials
        check_new_arm(name, twinned or name in self._serials, len(self.names))
        return name

    def add(self, name: Arm, features: Entries) -> None:
        self._serials[name] = serial = self._order[-1] + 1
        self._order.append(serial)
        self.names.append(name)
        self.features.append(features)
        if self.removed:
            self.removed.pop(_text(name), None)

    def remove(self, index: int) -> None:
        if len(self.names) == 1:
            raise InputError(
                f"{show(self.names[0])} is the last arm, and one must stay. Add another."
            )
        if self._serials is self.indices:
            self._serials = self.indices.copy()
        name = self.names.pop(index)
        del self._serials[name], self._order[index], self.features[index]
        self.indices.clear()
        self.removed[_text(name)] = None
        if len(self.removed) > MAX_REMOVED:
            del self.removed[next(iter(self.removed))]

    def plain_features(self) -> list[Context]:
        return [*map(_plain, self.features)]

    def features_json(self) -> str:
        """Each arm's text is kept, since features seldom change from one saving to the next."""
        ids = [*map(id, self.features)]
        known = zip(map(self._texts.get, ids), self.features, strict=True)
        texts = [text or json.dumps(_plain(entries)) for text, entries in known]
        self._texts, self._kept = dict(zip(ids, texts, strict=True)), self.features.copy()
        return f"[{', '.join(texts)}]"

    def _serial(self, arm: Any) -> int:
        for name in (arm, _twin(arm)):
            with contextlib.suppress(KeyError, TypeError):
                return self._serials[name]
        raise unknown("arm", arm, self.names) from None


def _plain(entries: Any) -> Context:
    return plain(entries.get(LISTED, entries))


def _twin(arm: Any) -> Arm | None:
    """The integer that is the same arm as this text, or the text that is the same as this."""
    if isinstance(arm, str):
        return integer_named(arm)
    return _text(arm) if isinstance(arm, numbers.Integral) else None


def _text(arm: Any) -> str:
    return str.__str__(arm) if isinstance(arm, str) else str(int(arm))
