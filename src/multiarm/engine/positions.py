"""Learning from a ranking, whose lower positions are seen less, for any policy.

An arm that was not seen earns 0. So each position has an estimated share of the views, and a policy
is given only as many of an arm's zeros as bring its rewards up to its views. The share is what a
position earned over what the policy expected of its arms, relative to the best position.
"""

import math

import numpy as np

from multiarm.engine.drivers import ARM, FRAME, GIVEN, count_try, learn_one, note_one, show_row
from multiarm.engine.ranking import MAX_SLOTS
from multiarm.engine.state import State
from multiarm.jit.compiler import entry_point, inlined, kernel
from multiarm.jit.records import Block, Doubles, Record, block_at, shared, view

FIRST_REWARDS = 3.0  # the weight of the guess that a position is seen as the one above it is


@shared
class Exposure(Block):
    frame: int
    contextual: int
    earned: Doubles  # [position], as are the next three
    expected: Doubles  # from the arms' means
    modelled: Doubles  # by a contextual policy, of the rewards that it was given
    assumed: Doubles  # of those same rewards, from the arms' means
    totals: Doubles  # positions used, rewards learned, those that are not 0, and their size


EXPOSURE = Exposure.layout()


class Positions:
    """What a bandit knows of its positions."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.block = Exposure(frame=state.frame.address, contextual=state.policy.contextual)
        self.block.point(
            totals=np.zeros(4),
            **{name: np.zeros(MAX_SLOTS) for name in ("earned", "expected", "modelled", "assumed")},
        )
        self.address, self.learn = self.block.address, entry_point(learn_at, int, int, float, int)

    def views(self) -> list[float]:
        used = int(self.block.arrays["totals"][0])
        return [entry_point(_views, int, int)(self.address, each) for each in range(used)]

    def arrays(self) -> dict[str, np.ndarray]:
        """All that is learned, by name."""
        return self.block.arrays | {"owed": self.state.owed}


@inlined
def _views(address: int, position: int) -> float:
    exposure = block_at(EXPOSURE, address)
    totals, rate, own, best = exposure.totals, 1.0, 1.0, 0.0
    weight = FIRST_REWARDS * totals[3] / totals[2] if totals[2] else 1.0
    for each in range(int(totals[0])):
        fit = (exposure.modelled[each] + weight) / (exposure.assumed[each] + weight)
        rate = (exposure.earned[each] + weight) / (fit * exposure.expected[each] + weight / rate)
        own, best = rate if each == position else own, max(best, rate)
    return max(own / best, 0.01)


@inlined
def _expected(exposure: Record, arm: Record) -> float:
    """The arm's mean, drawn towards that of all arms while it rests on a few rewards."""
    totals = exposure.totals
    weight = FIRST_REWARDS * (totals[1] + 1) / (totals[2] + 1)
    return (abs(arm.mean) * arm.count + weight * totals[3] / (totals[1] + 1)) / (arm.count + weight)


@inlined
def learn_at(address: int, index: int, reward: float, position: int) -> None:
    exposure = block_at(EXPOSURE, address)
    frame, totals = block_at(FRAME, exposure.frame), exposure.totals
    owed, arm = frame.owed, view(ARM, frame.arm_state, 0, frame.stride, frame.arms)[index]
    totals[0] = max(totals[0], position + 1)
    owed[index] += _views(address, position)
    expected, kept = _expected(exposure, arm), 1 - 1 / (2 * totals[1] + 2)
    for each in range(int(totals[0])):  # later rewards count more, as they are better predicted
        for sums in (exposure.earned, exposure.expected, exposure.modelled, exposure.assumed):
            sums[each] *= kept
    exposure.earned[position] += abs(reward)
    exposure.expected[position] += expected
    if reward == 0 and owed[index] < 0.5:
        if arm.tries > arm.count:  # one too many is taken off and tried again, as when one expires
            arm.tries, arm.stale, frame.step = arm.tries - 2, max(arm.stale - 1, 0), frame.step - 2
            count_try(frame, exposure.frame, index)
        return
    owed[index] = max(owed[index] - 1, -30.0)
    learn_one(exposure.frame, index, reward)
    if exposure.contextual:
        exposure.modelled[position] += abs(block_at(GIVEN, frame.settings).scratch[0])
        exposure.assumed[position] += expected
    totals[1], totals[2] = totals[1] + 1, totals[2] + (reward != 0)
    totals[3] += abs(reward)


@kernel
def observe_ranked(
    address: int, indices: np.ndarray, rewards: np.ndarray, contexts: np.ndarray, at: np.ndarray
) -> None:
    """As `observe_many`, with a position for each reward, or -1 where it has none."""
    frame = block_at(EXPOSURE, address).frame
    for place in range(len(indices)):
        show_row(frame, contexts, place)
        if math.isnan(rewards[place]):
            note_one(frame, indices[place])
        elif at[place] < 0:
            learn_one(frame, indices[place], rewards[place])
        else:
            learn_at(address, indices[place], rewards[place], at[place])
