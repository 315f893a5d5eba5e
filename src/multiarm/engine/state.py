"""The arrays that hold what a policy has learned, in one lane or in many."""

import functools

import numpy as np

from multiarm.checks import MAX_FLOATS, InputError, whole
from multiarm.engine.exploration import exploring_kernel
from multiarm.engine.frame import ARM_FIELDS, AUTO_FLOOR, Frame, Given
from multiarm.engine.hooks import OWN_FIELDS, habits
from multiarm.engine.kernel import kernel_addresses
from multiarm.engine.policy import Policy
from multiarm.engine.standings import ARM_STANDING, DERIVED, RUN_STANDING, needed_evidence
from multiarm.jit.records import address_of, aligned
from multiarm.numerics.beta import GROUP, KEYS, WORK
from multiarm.numerics.streams import run_keys

BY_LANE = "run_keys", "pick_keys", "bars", "leaders", "chosen", "rewards"
_run_keys = functools.lru_cache(64)(run_keys)  # a saved bandit may be opened for each request


class State:
    """A fresh state, and the frame that points kernels at it. It has room for `spare` more arms."""

    def __init__(
        self,
        policy: Policy,
        arms: int,
        seed: int,
        floor: float,
        lanes: int = 1,
        immediate: bool = False,
        sign: int = 1,
        spare: int = 0,
    ) -> None:
        self.policy, self.lanes, self.sign = policy, lanes, sign
        self._acting = policy = policy if sign > 0 else negated(policy)
        self.frame = frame = Frame(
            **kernel_addresses(policy, lanes, immediate), width=lanes, step=1
        )
        frame.seed, frame.floor, frame.sign = seed, floor, sign
        self.habits = habits(type(policy))
        fields = *ARM_FIELDS, *policy.arm_state, *OWN_FIELDS * self.habits.restarts
        self.fields = {field: row for row, field in enumerate(fields)}
        self._run_buffers, self._arm_buffers = policy.run_buffers(), policy.arm_buffers()
        # The rows are those of `hooks.run_record` and `hooks.arm_record`.
        run_rows = len(policy.run_state) + 1 + 2 * len(self._run_buffers)
        arrays = frame.allocate(run_state=run_rows * lanes, **dict.fromkeys(BY_LANE, lanes))
        self.chosen, self.rewards = arrays["chosen"], arrays["rewards"]
        frame.rewarded = frame.chosen
        arrays["run_keys"][:] = _run_keys(seed, 0, lanes)
        self._run_rows = arrays["run_state"].reshape(run_rows, lanes)
        self._run_rows.T[:, : len(policy.run_state)] = [*policy.run_state.values()]
        self.run_state = arrays["run_state"][: len(policy.run_state) * lanes]
        self.settings = np.array([*[0.0] * len(Given._fields_), *policy.settings().values()])
        self.given = Given.from_buffer(self.settings.data)
        frame.settings = self.given.address
        self._shared, self.arm_memory = memory_floats(policy)
        self._check_memory(arms)
        self.explores = floor == AUTO_FLOOR
        if self.explores:
            frame.hooks, frame.kernel = frame.kernel, exploring_kernel(lanes)
            frame.contextual = policy.contextual
        # All that an arm has: its fields, its buffers, the views that it is owed, and its standing.
        self._own_rows = len(self.fields) + 2 * len(self._arm_buffers)
        self._first = np.zeros((self._own_rows + 1 + len(ARM_STANDING) * self.explores, 1))
        self._first[len(ARM_FIELDS) :, 0][: len(policy.arm_state)] = [*policy.arm_state.values()]
        self._rows = self._first[:, :0]
        self._run_standings = np.zeros(len(RUN_STANDING) * lanes * self.explores)
        self._make_room(arms + spare)
        self._start_arms(arms)
        self.hold(np.zeros(lanes * (self._shared + arms * self.arm_memory)))

    def __getitem__(self, field: str) -> np.ndarray:
        return self.arm_state[self.fields[field], : self.frame.arms * self.lanes]

    def signed(self, values: np.ndarray) -> np.ndarray:
        """Estimates or scores in the user's own sign."""
        return values if self.sign > 0 else 0.0 - values

    @property
    def owed(self) -> np.ndarray:
        return self._rows[self._own_rows, : self.frame.arms]

    def standings(self) -> dict[str, np.ndarray]:
        """Views of what `floor="auto"` has learned in one lane, by name."""
        named = dict(
            zip(ARM_STANDING, self._rows[self._own_rows + 1 :, : self.frame.arms], strict=True)
        )
        for name, value in zip(RUN_STANDING, self._run_standings[:, None], strict=True):
            named[f"run_{name}"] = value
        return {name: named[name] for name in named if name.removeprefix("run_") not in DERIVED}

    def _start_arms(self, arms: int) -> None:
        """Take the spare arms into use, until there are that many."""
        for field, value in self._acting.new_arm(self).items():  # type: ignore[arg-type]
            cells = slice(self.frame.arms, arms * self.lanes)
            self._rows[self.fields[field], cells] = value
            if self.habits.restarts and field in ARM_FIELDS:
                self._rows[self.fields[f"own_{field}"], cells] = value
        self._count_arms(arms)

    def _count_arms(self, arms: int) -> None:
        self.frame.arms = arms
        if self.explores:
            self._run_standings[-self.lanes :] = 0  # the floors are out of date
            self.frame.point(boundaries=needed_evidence(arms))

    def _check_memory(self, arms: int) -> None:
        if (floats := self._shared + arms * self.arm_memory) > MAX_FLOATS:
            raise InputError(
                f"{self.policy} would need {floats / MAX_FLOATS:,.1f} GiB for {arms:,} arms, but "
                "the limit is 1 GiB. Use fewer arms or shorter buffers."
            )

    def hold(self, memory: np.ndarray) -> None:
        """Each lane's memory has a shared part, then one for each arm. Buffers end each part."""
        self.memory, self.given.memory = memory, memory.size and address_of(memory)
        if self._run_buffers or self._arm_buffers:
            arms, lanes = self.frame.arms, self.lanes
            ends = np.add.outer(
                self._shared + self.arm_memory * np.arange(arms + 1),
                len(memory) // lanes * np.arange(lanes),
            )
            ends = self.given.memory + 8 * ends
            _point(self._run_rows, self._run_buffers, ends[0])
            _point(self.arm_state[:, : arms * lanes], self._arm_buffers, ends[1:].ravel())

    def _make_room(self, arms: int) -> None:
        """Move to arrays for that many arms. The spare ones have their first values already."""
        frame, cells = self.frame, arms * self.lanes
        end = len(self._first) * cells
        memory = aligned(end + len(self._run_standings))
        rows, kept = memory[:end].reshape(-1, cells), self._rows.shape[1]
        rows[:, :kept], rows[:, kept:], memory[end:] = self._rows, self._first, self._run_standings
        self._rows, self._run_standings, self.arm_state = rows, memory[end:], rows[: self._own_rows]
        frame.stride, frame.arm_state = cells, address_of(memory)
        frame.owed = frame.arm_state + 8 * cells * self._own_rows
        frame.standings = frame.owed + 8 * cells
        frame.standing_floats = len(memory) - cells * (self._own_rows + 1)
        room = (cells + GROUP) & -GROUP
        arrays = frame.allocate(
            **dict.fromkeys(("scores", "spreads", "draws", "probabilities"), room),
            draw_keys=room * KEYS,
            work=room * WORK,
            eligible=arms,
        )
        self.scores, self.spreads = arrays["scores"], arrays["spreads"]
        self.probabilities, self.eligible = arrays["probabilities"], arrays["eligible"]
        self.scores[:] = self.spreads[:] = 1

    def add_arm(self) -> None:
        arms = self.frame.arms + 1
        if self.arm_memory:
            self._check_memory(arms)
        if arms > self.frame.stride:
            self._make_room(arms + arms // 4 + 64)
        self._start_arms(arms)
        if self.arm_memory:
            self.hold(np.append(self.memory, np.zeros(self.arm_memory)))

    def remove_arm(self, index: int) -> None:
        self._count_arms(arms := self.frame.arms - 1)
        for values in self._rows:  # a row at a time, which needs no copy on the side
            values[index:arms] = values[index + 1 : arms + 1]
        self._rows[:, arms] = self._first[:, 0]
        if self.arm_memory:
            start = self._shared + index * self.arm_memory
            self.hold(np.delete(self.memory, slice(start, start + self.arm_memory)))
        buffers, end = {}, self._shared
        for name, length in reversed(self._run_buffers.items()):
            buffers[name], end = self.memory[end - int(length) : end], end - int(length)
        self._acting.forget_arm(index, buffers)


def memory_floats(policy: Policy) -> tuple[int, int]:
    """How many floats of memory a run needs, with its buffers: shared ones, then each arm's."""
    floats = [*policy.memory_sizes()]
    for place, buffers in enumerate([policy.run_buffers(), policy.arm_buffers()]):
        for name, length in buffers.items():
            floats[place] += whole(f"The length of {name}", length, 1, MAX_FLOATS)
    return floats[0], floats[1]


def _point(rows: np.ndarray, buffers: dict[str, int], ends: np.ndarray) -> None:
    """Write the address and the length of each buffer in the last rows."""
    for place, length in enumerate(reversed(buffers.values())):
        ends = ends - 8 * length
        rows[-2 * place - 2], rows[-2 * place - 1] = ends, length


def negated(policy: Policy) -> Policy:
    low, high = policy.reward_range()
    if (mirror := policy.negated()).reward_range() != (-high, -low):
        raise InputError(
            f"{policy.name} assumes rewards from {low:g} to {high:g}, but with goal='min' its "
            "hooks see them negated. Give it a method negated() that returns the rule for those."
        )
    return mirror


def nan_score(policy: Policy) -> InputError:
    return InputError(
        f"The policy '{policy}' scored an arm as NaN or raised an error, but a score must be a "
        "number. Look for 0/0, the root or logarithm of a negative number, or an index past the "
        "end of a buffer."
    )
