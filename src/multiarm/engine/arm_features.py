"""The features of a bandit's arms, and the row of numbers that its policy reads for each."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from multiarm.checks import Arm, InputError, number
from multiarm.encoding import ARM_FOLDED, Encoder
from multiarm.engine.policy import CURVE_GROUPS, GROUPS
from multiarm.engine.tables import ARM_ROOM, Tables, check_size, split
from multiarm.features import Entries, checked_entries

MAX_COLUMNS = 128
KNOTS = np.linspace(-2, 2, 5)  # of a curve, in standard deviations
SHARED_WEIGHT = 8  # an embedding weighs at most as much as this many numbers
FAR = 6.0  # standard deviations, past which a value counts as no further
SETTLED = 256  # a key's scale is found again as its values double in number, up to this
CURVE = "\0curve"  # the end of a curve's key


class ArmFeatures:
    """Writes each arm's row at the start of its block.

    For a policy that `scales_features`, numbers are standardised over the arms, and the first few
    are also spread over the knots of a curve.
    """

    def __init__(self, tables: Tables, features: list[Entries]) -> None:
        self.tables, self.features, self.encoder = tables, features, Encoder(width=ARM_FOLDED)
        self.policy, self._scaling = tables.state.policy, tables.state.policy.scales_features
        self.scales: dict[str, tuple[Any, float]] = {}  # each key's centre and spread
        self.curved: list[str] = []
        self.counts: Counter[str] = Counter()  # of each key's values so far

    def check(self, arms: int, new: dict[Arm, Entries]) -> None:
        """Refuse what `write` could not take, before anything changes."""
        given = self.tables.state.given
        check_size(self.policy, arms, given.features, given.arm_features)
        if not any(new.values()):
            return
        self.encoder.check_lengths("Arm", new.items())
        if not (self._scaling or given.arm_features) and self.tables.state["count"].any():
            raise InputError(
                f"{self.policy.name} has learned a model for each arm, but arms with features "
                "share one. Give the features when you make the bandit, or use ma.Contextual()."
            )
        try:
            check_size(self.policy, arms, given.features, MAX_COLUMNS)
        except InputError:  # then it depends on how many columns they really open
            trial = Encoder(width=ARM_FOLDED)
            trial.restore(self.encoder.columns, MAX_COLUMNS)
            for entries in new.values():
                trial.encode(entries, np.zeros(MAX_COLUMNS), MAX_COLUMNS, learn=True)
            columns = len(trial.columns) + (8 + len(KNOTS) * CURVE_GROUPS) * self._scaling
            check_size(self.policy, arms, given.features, min(columns, MAX_COLUMNS))

    def write(self, indices: Sequence[int], changed: bool = False) -> None:
        """Take in the features of some arms, which are new or else have `changed`."""
        tables, given = self.tables, self.tables.state.given
        moved, played = indices if changed else (), tables.state["count"]
        if self._scaling and (keys := self._rescale(indices)):
            holders = (at for at, each in enumerate(self.features) if not keys.isdisjoint(each))
            indices = sorted({*indices, *holders})
        for index in indices:
            row, known = np.zeros(ARM_ROOM), len(self.encoder.columns)
            self.encoder.encode(self._scaled(self.features[index]), row, MAX_COLUMNS, learn=True)
            if len(self.encoder.columns) > known:
                self._widen()
            row, block = row[: given.arm_features], tables.blocks[index]
            if played[index] and (row != block[: len(row)]).any():
                shared, own = map(split, (tables.shared, block), tables.shapes, tables.used)
                self.policy.move_arm(shared, own, row, index in moved)
            block[: len(row)] = row

    def to_dict(self) -> dict[str, Any]:
        scales = {key: [np.asarray(c).tolist(), s] for key, (c, s) in self.scales.items()}
        columns = list(self.encoder.columns)
        return {"columns": columns, "scales": scales, "curved": self.curved, "counts": self.counts}

    def restore(self, saved: dict[str, Any]) -> None:
        self.encoder.restore(saved["columns"], MAX_COLUMNS)
        self.curved, self.counts = list(saved["curved"][:CURVE_GROUPS]), Counter(saved["counts"])
        for key, (centre, spread) in saved["scales"].items():
            centre = checked_entries({key: centre})[key]
            self.scales[key] = centre, number("A spread", spread, 0, above=True)
        self._widen()

    def _widen(self) -> None:
        given, count = self.tables.state.given, len(self.encoder.columns)
        # With the constant, a multiple of 4.
        width = count | 3 if self._scaling and count else count
        if width != given.arm_features:
            self.tables.widen(given.features, width)
        curves = {key + CURVE: GROUPS - 1 - place for place, key in enumerate(self.curved)}
        groups = np.ones(width, np.int64)
        for place, (name, key, meaning) in enumerate(self.encoder.described):
            groups[place] = curves.get(name[0], 1 + key % (GROUPS - CURVE_GROUPS - 1))
            if meaning is not None and name[0] not in curves:
                self.tables.places.setdefault(meaning, place + 1)
        given.point(arm_groups=groups)
        self.tables.match()

    def _rescale(self, indices: Sequence[int]) -> set[str]:
        """The keys whose scale has changed since other arms were written with it."""
        numeric = (
            key
            for index in indices
            for key, value in self.features[index].items()
            if not isinstance(value, str | tuple)
        )
        moved = set()
        for key, more in Counter(numeric).items():
            if key not in self.scales and len(self.scales) >= MAX_COLUMNS:
                continue
            before = self.counts[key]
            self.counts[key] += more
            if before < SETTLED and before.bit_length() < self.counts[key].bit_length():
                values = [each[key] for each in self.features if key in each]
                shape = np.shape(next(v for v in values[::-1] if not isinstance(v, str | tuple)))
                alike = [v for v in values if type(v) not in (str, tuple) and np.shape(v) == shape]
                centre, spread = _scale(np.array(alike[-4 * SETTLED :]))
                varied = not shape and len(set(alike)) > 2
                if varied and key not in self.curved and len(self.curved) < CURVE_GROUPS:
                    self.curved.append(key)
                elif key in self.scales and _is_near(centre, spread, *self.scales[key]):
                    continue
                self.scales[key] = centre, spread
                moved |= {key} if before else set()
        return moved

    def _scaled(self, entries: Entries) -> Entries:
        if not self._scaling:
            return entries
        scaled: Entries = {}
        for key, value in entries.items():
            centre, spread = self.scales.get(key, (None, 1.0))
            if isinstance(value, str | tuple):
                scaled[key] = value
            elif type(value) is float and type(centre) is float:
                place = 3 * math.asinh((value - centre) / spread / 3)
                scaled[key] = min(max(place, -FAR), FAR)
                if key in self.curved:
                    scaled[key + CURVE] = np.maximum(1 - abs(min(max(place, -2), 2) - KNOTS), 0)
            elif centre is not None and np.shape(centre) == np.shape(value):
                size = min(SHARED_WEIGHT / len(centre), 1.0)
                scaled[key] = np.clip((value - centre) / spread, -FAR, FAR) * math.sqrt(size)
        return scaled


def _is_near(centre: Any, spread: float, old_centre: Any, old_spread: float) -> bool:
    """Whether the old scale will do. A new one costs a change to every arm that has the key."""
    alike = np.shape(centre) == np.shape(old_centre) and 2 / 3 < spread / old_spread < 3 / 2
    return alike and bool(np.mean((centre - old_centre) ** 2) < (spread / 2) ** 2)


def _scale(values: np.ndarray) -> tuple[Any, float]:
    """A centre and one spread, which a few wild values do not move."""
    centre = np.median(values, axis=0)
    offsets, spread = values - centre, abs(centre).max() or 1.0
    if offsets.any():
        limit = 5 * np.median(abs(offsets[offsets != 0]))
        offsets = offsets.clip(-limit, limit) / limit
        centre = centre + offsets.mean(axis=0) * limit
        spread = math.sqrt(offsets.var(axis=0).mean()) * limit
    return centre if centre.ndim else float(centre), min(max(float(spread), 1e-100), 1e100)
