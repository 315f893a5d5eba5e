"""A contextual policy's memory: tables that all arms share, and a block of them for each arm.

Zeros stand for no data. Tables are laid out for all the columns that may yet come, in pages that
cost nothing until they are written to. So neither a new column nor a new arm moves a block.
A dense fit would reserve megabytes for each arm, so its room grows in stages, an arm at a time.
"""

import contextlib
import itertools
import math
import mmap
from array import array
from typing import Any

import numpy as np

from multiarm.checks import MAX_FLOATS, InputError
from multiarm.encoding import Column
from multiarm.engine.policy import Policy, Shapes
from multiarm.engine.state import State
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Pointer, Record, address_of

ARM_ROOM = 131  # floats for an arm's features: the most columns, and their padding
ALL_ARMS_ROOM = 2**22  # among very many arms, less is kept free
STAGES = 32, 128  # of a dense fit's room, in columns


@inlined
def block_of(policy: Record, index: int) -> Pointer:
    return policy.arm_blocks[index]


def count_floats(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes))


def needed(policy: Policy, arms: int, features: int, arm_features: int = 0) -> int:
    shared, each = map(count_floats, policy.context_shapes(features, arm_features))
    return shared + arms * each


def check_size(policy: Policy, arms: int, features: int, arm_features: int = 0) -> None:
    if (floats := needed(policy, arms, features, arm_features)) > MAX_FLOATS:
        raise InputError(
            f"{policy.name} would need {floats / MAX_FLOATS:,.1f} GiB for {arms:,} arms and "
            f"{features + arm_features:,} features, but the limit is 1 GiB. Use fewer arms or "
            "fewer features."
        )


def split(rows: np.ndarray, shapes: Shapes, used: Shapes | None = None) -> list[np.ndarray]:
    """Views of the tables that lie side by side along the last axis, or of their `used` corners."""
    ends = [0, *itertools.accumulate(map(math.prod, shapes))]
    corners: list[Any] = [(..., *map(slice, shape)) for shape in used or shapes]
    return [
        rows[..., start:end].reshape(*rows.shape[:-1], *shape, copy=False)[corner]
        for start, end, shape, corner in zip(ends, ends[1:], shapes, corners, strict=False)
    ]


def _reserved(*shape: int) -> np.ndarray:
    """Zeros. NumPy's own would come in huge pages, so that one write would take up 2 MB."""
    if (floats := math.prod(shape)) < 2048:
        return np.zeros(shape)
    pages = mmap.mmap(-1, 8 * floats, access=mmap.ACCESS_COPY)
    with contextlib.suppress(AttributeError, OSError):  # a system that has no huge pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.ndarray(shape, float, pages)


def _filled(memory: np.ndarray, shapes: Shapes, tables: list[np.ndarray]) -> np.ndarray:
    """Copy tables into zeros, each padded or cut to its new shape. Blank pages stay untouched."""
    for old, new in zip(tables, split(memory, shapes), strict=False):
        both = tuple(map(slice, map(min, old.shape, new.shape)))
        np.copyto(new[both], old[both], where=old[both].view(np.int64) != 0)
    return memory


class Tables:
    """`shapes` is the layout of the shared tables and of a block."""

    def __init__(self, state: State) -> None:
        self.state, self.shared, self.blocks = state, np.empty(0), list[np.ndarray]()
        self.shapes = Shapes(), Shapes()
        self.columns: list[Column] = []  # of contexts
        self.places: dict[object, int] = {}  # in an arm's row, from 1, by meaning
        self.staged = False  # whether a block may be of an earlier stage, and need `enlarge`

    @property
    def used(self) -> tuple[Shapes, Shapes]:
        """The corner of each table that may hold data."""
        given = self.state.given
        return self.state.policy.context_shapes(given.features, given.arm_features)

    def widen(self, features: int, arm_features: int, room: int = 0) -> None:
        """Make more columns usable. If that takes new memory, it gets `room` for that many."""
        policy, given = self.state.policy, self.state.given
        if arm_features or features > given.capacity or not given.capacity:
            self._lay_out(features, arm_features, room)
        given.features, given.arm_features = features, arm_features
        given.point(scratch=np.zeros(policy.scratch_size(features, arm_features)))

    def match(self, first: int = 0) -> None:
        """Pair the contexts' columns, from the `first`, with the arms' of the same meaning."""
        if self.places and self.columns:
            found = [self.places.get(each.meaning, 0) for each in self.columns[first:]]
            self.state.given.arrays["partners"][first : len(self.columns)] = found

    def enlarge(self, index: int) -> None:
        """Give an arm the present room before it learns. Its model keeps its own size till then."""
        if len(old := self.blocks[index]) < self._block_floats:
            block = _reserved(self._block_floats)
            block[: len(old)] = old
            self.blocks[index], self._addresses[index] = block, address_of(block)

    def add_arm(self) -> None:
        self.blocks.append(block := _reserved(self._block_floats))
        self._addresses.append(address_of(block))
        self.state.given.arm_blocks = self._addresses.buffer_info()[0]

    def remove_arm(self, index: int) -> None:
        del self.blocks[index], self._addresses[index]
        self.state.given.arm_blocks = self._addresses.buffer_info()[0]

    @property
    def size(self) -> int:
        return count_floats(self.used[0]) + len(self.blocks) * count_floats(self.used[1])

    def packed(self) -> np.ndarray:
        """All that is in use, with the arms in order."""
        shared = split(self.shared, self.shapes[0], self.used[0])
        return np.concatenate([*shared, *self._used_blocks()], axis=None)

    def unpack(self, memory: np.ndarray) -> None:
        shared, blocks = np.split(memory, [count_floats(self.used[0])])
        self._hold_shared(split(shared, self.used[0]), self.shapes[0])
        self._hold_blocks(blocks.reshape(len(self.blocks), -1), self.shapes[1])

    def _lay_out(self, features: int, arm_features: int, room: int) -> None:
        policy, given, arms = self.state.policy, self.state.given, self.state.frame.arms
        check_size(policy, arms, features, arm_features)
        fits, arm_room = 0 < given.capacity >= features, given.arm_capacity
        if dense := not policy.scales_features:
            room = min([room, *(stage for stage in STAGES if stage >= features)])
        room = given.capacity if fits else max(features, room)
        if arm_features > arm_room:
            arm_room = min(ARM_ROOM, max(2 * arm_features, ALL_ARMS_ROOM // arms))
        # A dense fit gains nothing by spare columns, as it goes through them all.
        shared, _ = policy.context_shapes(features if dense else room, arm_features)
        _, each = policy.context_shapes(room, arm_room)
        if dense and given.capacity and not arm_room:
            self.staged = True
        elif each != self.shapes[1] or not self.blocks:
            self._hold_blocks(np.array(self._used_blocks()), each)
        if shared != self.shapes[0]:
            self._hold_shared(split(self.shared, self.shapes[0], self.used[0]), shared)
        self.shapes, given.capacity, given.arm_capacity = (shared, each), room, arm_room
        self._block_floats = count_floats(each)
        if not fits:
            given.point(partners=np.zeros(room, np.int64))
            self.match()

    def _used_blocks(self) -> list[np.ndarray]:
        for index in range(len(self.blocks) if self.staged else 0):
            self.enlarge(index)
        places = split(np.arange(count_floats(self.shapes[1])), self.shapes[1], self.used[1])
        kept = np.concatenate([np.arange(0), *places], axis=None)
        return [block.take(kept) for block in self.blocks]

    def _hold_shared(self, tables: list[np.ndarray], shapes: Shapes) -> None:
        # A dense fit writes to every page, and then NumPy's huge ones are quicker.
        zeros = _reserved if self.state.policy.scales_features else np.zeros
        self.shared = _filled(zeros(count_floats(shapes)), shapes, tables)
        self.state.given.point(shared_tables=self.shared)

    def _hold_blocks(self, used: np.ndarray, shapes: Shapes) -> None:
        memory = _reserved(self.state.frame.arms, count_floats(shapes))
        self.blocks = list(_filled(memory, shapes, split(used, self.used[1]) if used.size else []))
        self._addresses = array("q", map(address_of, self.blocks))
        self.state.given.kept = self.blocks, self._addresses  # for as long as kernels can read them
        self.state.given.arm_blocks = self._addresses.buffer_info()[0]
