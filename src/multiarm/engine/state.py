"""The arrays that hold what a policy has learned, in one lane or in many."""

from collections.abc import Iterator, Mapping

import numpy as np

from multiarm.checks import MAX_FLOATS, InputError, whole
from multiarm.engine.exploration import Standings
from multiarm.engine.frame import ARM_FIELDS, AUTO_FLOOR, Frame, Given
from multiarm.engine.hooks import OWN_FIELDS, habits
from multiarm.engine.kernel import kernel_addresses
from multiarm.engine.policy import Policy
from multiarm.jit.records import address_of, aligned
from multiarm.numerics.beta import GROUP, KEYS, WORK
from multiarm.numerics.streams import run_keys

BY_LANE = "run_keys", "pick_keys", "bars", "leaders", "chosen", "rewards"


class State:
    """A fresh state, and the frame that points kernels at it."""

    def __init__(
        self,
        policy: Policy,
        arms: int,
        seed: int,
        floor: float,
        lanes: int = 1,
        immediate: bool = False,
        sign: int = 1,
    ) -> None:
        self.policy, self.lanes, self.sign = policy, lanes, sign
        self._acting = policy = policy if sign > 0 else negated(policy)
        self.frame = frame = Frame(
            **kernel_addresses(policy, lanes, immediate), width=lanes, step=1
        )
        frame.seed, frame.floor, frame.sign = seed, floor, sign
        self.habits = habits(type(policy))
        self.fields = [*ARM_FIELDS, *policy.arm_state, *OWN_FIELDS * self.habits.restarts]
        self._run_buffers, self._arm_buffers = policy.run_buffers(), policy.arm_buffers()
        # The rows are those of `hooks.run_record` and `hooks.arm_record`.
        run_rows = len(policy.run_state) + 1 + 2 * len(self._run_buffers)
        arrays = frame.allocate(run_state=run_rows * lanes, **dict.fromkeys(BY_LANE, lanes))
        self.chosen, self.rewards, frame.rewarded = (
            arrays["chosen"],
            arrays["rewards"],
            frame.chosen,
        )
        arrays["run_keys"][:] = run_keys(seed, 0, lanes)
        self._run_rows = arrays["run_state"].reshape(run_rows, lanes)
        self._run_rows.T[:, : len(policy.run_state)] = [*policy.run_state.values()]
        self.run_state = arrays["run_state"][: len(policy.run_state) * lanes]
        self.settings = np.array([*[0.0] * len(Given._fields_), *policy.settings().values()])
        self.given = Given.from_buffer(self.settings.data)
        frame.settings = self.given.address
        self._shared, self.arm_memory = memory_floats(policy)
        self._check_memory(arms)
        self._first = np.zeros(len(self.fields) + 2 * len(self._arm_buffers))  # of an arm's fields
        self._first[len(ARM_FIELDS) :][: len(policy.arm_state)] = [*policy.arm_state.values()]
        self._take(aligned((len(self._first), arms * lanes)))
        self._start_arms(self.arm_state.T)
        frame.arms = arms
        self.hold(np.zeros(lanes * (self._shared + arms * self.arm_memory)))
        self.standings = Standings(frame, policy.contextual) if floor == AUTO_FLOOR else None

    def __getitem__(self, field: str) -> np.ndarray:
        return self.arm_state[self.fields.index(field), : self.frame.arms * self.lanes]

    def signed(self, values: np.ndarray) -> np.ndarray:
        """Estimates or scores in the user's own sign."""
        return values if self.sign > 0 else 0.0 - values

    def _start_arms(self, columns: np.ndarray) -> None:
        columns[:] = self._first
        for field, value in self._acting.new_arm(_Fields(self)).items():
            for name in (field, f"own_{field}"):
                if name in self.fields:
                    columns[..., self.fields.index(name)] = value

    def _check_memory(self, arms: int) -> None:
        if (floats := self._shared + arms * self.arm_memory) > MAX_FLOATS:
            raise InputError(
                f"{self.policy} would need {floats / MAX_FLOATS:,.1f} GiB for {arms:,} arms, but "
                "the limit is 1 GiB. Use fewer arms or shorter buffers."
            )

    def hold(self, memory: np.ndarray) -> None:
        """Each lane's memory has a shared part, then one for each arm. Buffers end each part."""
        self.memory, self.given.memory = memory, address_of(memory)
        if self._run_buffers or self._arm_buffers:
            arms, lanes = self.frame.arms, self.lanes
            ends = np.add.outer(
                self._shared + self.arm_memory * np.arange(arms + 1),
                len(memory) // lanes * np.arange(lanes),
            )
            ends = self.given.memory + 8 * ends
            _point(self._run_rows, self._run_buffers, ends[0])
            _point(self.arm_state[:, : arms * lanes], self._arm_buffers, ends[1:].ravel())

    def _take(self, arm_state: np.ndarray) -> None:
        """Move to new arrays. Past the last arm they may have room for more, filled with zeros."""
        self.arm_state = arm_state
        cells = self.frame.stride = arm_state.shape[1]
        room = (cells + GROUP) & -GROUP
        self.frame.point(arm_state=arm_state)
        arrays = self.frame.allocate(
            **dict.fromkeys(("scores", "spreads", "draws", "probabilities"), room),
            draw_keys=room * KEYS,
            work=room * WORK,
            eligible=cells // self.lanes,
        )
        self.scores, self.spreads = arrays["scores"], arrays["spreads"]
        self.probabilities, self.eligible = arrays["probabilities"], arrays["eligible"]
        self.scores[:] = self.spreads[:] = 1

    def add_arm(self) -> None:
        self._check_memory(self.frame.arms + 1)
        if self.standings:
            self.standings.add_arm()
        if (arms := self.frame.arms) == self.frame.stride:
            wider = aligned((len(self._first), arms + arms // 4 + 16))
            wider[:, :arms] = self.arm_state
            self._take(wider)
        self._start_arms(self.arm_state[:, arms])
        self.frame.arms += 1
        if self.arm_memory:
            self.hold(np.append(self.memory, np.zeros(self.arm_memory)))

    def remove_arm(self, index: int) -> None:
        if self.standings:
            self.standings.remove_arm(index)
        self.frame.arms = arms = self.frame.arms - 1
        for values in self.arm_state:  # a row at a time, which needs no copy on the side
            values[index:arms], values[arms] = values[index + 1 : arms + 1], 0.0
        if self.arm_memory:
            start = self._shared + index * self.arm_memory
            self.hold(np.delete(self.memory, slice(start, start + self.arm_memory)))
        buffers, end = {}, self._shared
        for name, length in reversed(self._run_buffers.items()):
            buffers[name], end = self.memory[end - int(length) : end], end - int(length)
        self._acting.forget_arm(index, buffers)


class _Fields(Mapping[str, np.ndarray]):
    """A state's fields, each looked up only if it is read."""

    def __init__(self, state: State) -> None:
        self.state = state

    def __getitem__(self, field: str) -> np.ndarray:
        return self.state[field]

    def __iter__(self) -> Iterator[str]:
        return iter(self.state.fields)

    def __len__(self) -> int:
        return len(self.state.fields)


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
