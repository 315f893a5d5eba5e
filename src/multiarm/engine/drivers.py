"""One lane driven a choice or a reward at a time, as a Bandit and a replayed log need."""

import math

import numpy as np

from multiarm.checks import InputError
from multiarm.engine.frame import ARM_FIELDS, CHOOSE, DERIVE, LEARN, PICK, SCORE, TRY, Frame, Given
from multiarm.jit.compiler import inlined, kernel, quick_kernel
from multiarm.jit.records import Record, RecordType, block_at, call, view

FRAME, GIVEN, ARM = Frame.layout(), Given.layout(), RecordType(ARM_FIELDS)
MAX_LAG = 10_000_000  # for a batch, and for a delay


@inlined
def _arms(frame: Record) -> Record:
    return view(ARM, frame.arm_state, 0, frame.stride, frame.arms)


@inlined
def _order(frame: Record, address: int, order: int) -> None:
    if not call(frame.kernel, address, order):
        raise InputError("The policy raised an error while it learned. Correct its hooks.")


@inlined
def count_try(frame: Record, address: int, index: int) -> None:
    frame.chosen[0] = index
    _order(frame, address, TRY)


@inlined
def expire(frame: Record, address: int) -> None:
    """After every `patience` choices, give up on those that were waiting the last time too."""
    if frame.picks % frame.patience:
        return
    for index in range(frame.arms):
        arm = _arms(frame)[index]
        if arm.stale:
            # One too many is taken off and tried again, so that the policy sees the change.
            arm.tries -= arm.stale + 1
            frame.step -= int(arm.stale) + 1
            count_try(frame, address, index)
        arm.stale = arm.tries - arm.count


@inlined
def among_eligible(frame: Record, address: int, orders: int) -> int:
    """Give orders while the other arms are closed."""
    arms = _arms(frame)
    for index in range(frame.arms if frame.among else 0):
        arms[index].closed = 1.0
    for place in range(frame.among):
        arms[frame.eligible[place]].closed = 0.0
    sound: int = call(frame.kernel, address, orders)
    for index in range(frame.arms if frame.among else 0):
        arms[index].closed = 0.0
    return sound


@inlined
def choose_one(address: int) -> int:
    """The index of the chosen arm, or -1 where a score is NaN."""
    frame = block_at(FRAME, address)
    if not among_eligible(frame, address, CHOOSE):
        return -1
    index = frame.chosen[0]
    expire(frame, address)
    return index


@inlined
def learn_one(address: int, index: int, reward: float) -> None:
    """A reward settles the arm's oldest waiting choice, or counts as a try of its own."""
    frame = block_at(FRAME, address)
    arm = _arms(frame)[index]
    if arm.tries == arm.count:
        count_try(frame, address, index)
    arm.stale = max(arm.stale - 1, 0.0)
    frame.chosen[0], frame.rewards[0] = index, reward
    _order(frame, address, LEARN)


@inlined
def show_row(address: int, contexts: np.ndarray, row: int) -> None:
    given = block_at(GIVEN, block_at(FRAME, address).settings)
    for feature in range(contexts.shape[1]):
        given.context[feature] = contexts[row, feature]


@kernel
def choose_many(address: int, chosen: np.ndarray, contexts: np.ndarray) -> bool:
    for place in range(len(chosen)):
        show_row(address, contexts, place)
        chosen[place] = choose_one(address)
        if chosen[place] < 0:
            return False
    return True


@kernel
def observe_many(
    address: int, indices: np.ndarray, rewards: np.ndarray, contexts: np.ndarray
) -> None:
    """A reward of NaN stands for a choice."""
    given, coming = block_at(GIVEN, block_at(FRAME, address).settings), 0
    for reward in rewards:
        coming += not math.isnan(reward)
    for place in range(len(indices)):
        show_row(address, contexts, place)
        if math.isnan(rewards[place]):
            note_one(address, indices[place])
        else:
            given.coming = coming = coming - 1
            learn_one(address, indices[place], rewards[place])


@inlined
def note_one(address: int, index: int) -> None:
    """Count a choice that was drawn elsewhere as awaiting its reward."""
    frame = block_at(FRAME, address)
    count_try(frame, address, index)
    frame.picks += 1
    expire(frame, address)


note_choice = quick_kernel(note_one)


@inlined
def due(done: int, batch: int, delay: int) -> tuple[int, int]:
    """The span of the steps whose rewards are handed over once this many are done."""
    if done < delay or (batch > 1 and done % batch):
        return 0, 0
    return max(done - batch - delay, 0), done - delay


@kernel
def match_rows(
    address: int, arms: np.ndarray, rewards: np.ndarray, matches: np.ndarray, batch: int, delay: int
) -> int:
    """Each choice waits for the next row of its arm. Returns how many found one, or -1 for NaN."""
    matched, choice = 0, -1
    for row in range(len(arms)):
        if choice < 0:
            choice = choose_one(address)
            if choice < 0:
                return -1
        if arms[row] == choice:
            matches[matched] = row
            matched, choice = matched + 1, -1
            first, stop = due(matched, batch, delay)
            for place in range(first, stop):
                learn_one(address, arms[matches[place]], rewards[matches[place]])
    return matched


@quick_kernel
def propose(address: int) -> int:
    """A choice that awaits no reward, since its row may hold another arm. -1 is for NaN."""
    frame = block_at(FRAME, address)
    return frame.chosen[0] if call(frame.kernel, address, SCORE | PICK) else -1


@quick_kernel
def derive(address: int) -> None:
    _order(block_at(FRAME, address), address, DERIVE)


@inlined
def score(address: int) -> bool:
    frame = block_at(FRAME, address)
    broken = 1 - among_eligible(frame, address, SCORE)
    for index in range(frame.arms):
        broken += math.isnan(frame.scores[index])
    return not broken
