"""The exact posterior of one arm's constant and its slopes on the first numbers of a context.

An arm is played only in some of the contexts, so to it even unrelated numbers go together. Where
arms have no features, each therefore keeps the sums of products of those terms: the *ranked* ones.
The sums are multiplied by the noise, and follow the numbers' scales, so that early rewards count
fully once those are known.
"""

from multiarm.jit.compiler import inlined
from multiarm.jit.records import Pointer, Record, shifted
from multiarm.numerics.ridge import add_times, dot
from multiarm.policies.contextual.layout import (
    FIRST_COLUMN,
    JOINT,
    active_at,
    column_at,
    counted,
    covariance_of,
    own_at,
    standard_at,
    sums_of,
    weights_of,
)
from multiarm.policies.contextual.terms import clipped

WORK_FLOATS = JOINT * (JOINT + 2)
LEAP = 3.0  # the most that old rows follow of one change of scale, as a wild value may cause it
UNSCALED = 20.0  # rewards. What an arm learned from fewer, before numbers had a scale, counts less


@inlined
def _size(policy: Record, run: Record) -> int:
    return counted(run.numbers, min(policy.features, JOINT - 1)) + 1


@inlined
def _invert(matrix: Pointer, size: int) -> None:
    """In place, by Gauss and Jordan. A positive definite matrix needs no pivoting."""
    for i in range(size):
        line = shifted(matrix, i * size)
        pivot, line[i] = 1 / line[i], 1.0
        for j in range(size):
            line[j] *= pivot
        for j in range(size):
            if j != i:
                other = shifted(matrix, j * size)
                factor, other[i] = other[i], 0.0
                add_times(other, -factor, line, size)


@inlined
def _restate(policy: Record, index: int, active: Record, size: int) -> None:
    """Put the sums of one number in terms of its present mean and scale."""
    i, column = (
        counted(active.rank - 1, size - 1),
        column_at(policy, int(active.term) - FIRST_COLUMN),
    )
    was, sums = standard_at(policy, index, i), sums_of(policy, index, i)
    if was.scale:
        stretch, constant = min(active.scale / was.scale, LEAP), sums_of(policy, index, 0)
        move = clipped((was.mean - column.mean) * active.scale, LEAP)
        for j in range(size + 1):
            sums[j] = stretch * sums[j] + move * constant[j]
        for j in range(size):
            other = sums_of(policy, index, j)
            other[i + 1] = stretch * other[i + 1] + move * other[1]
    was.mean, was.scale = column.mean, active.scale


@inlined
def predict(
    policy: Record, run: Record, arm: Record, count: int, x: Pointer
) -> tuple[float, float]:
    """The mean and the variance of what the ranked terms add to the output.

    Each is left as an independent term that a reward would move just as far. `x` gets their values.
    """
    size, precision, index = _size(policy, run), run.scale / run.noise, arm.index
    shifts, matrix, mean, variance = shifted(x, JOINT), shifted(x, 2 * JOINT), 0.0, 0.0
    for place in range(1, count):
        if active_at(policy, place).rank:
            _restate(policy, index, active_at(policy, place), size)
    for place in range(count):
        active = active_at(policy, place)
        if active.rank:
            i, term = counted(active.rank - 1, size - 1), int(active.term)
            own, sums = own_at(policy, index, term), sums_of(policy, index, i)
            if not sums[i + 1]:  # it joins with what it has learned alone
                weight = arm.count / (arm.count + UNSCALED) / precision
                sums[0], sums[i + 1] = weight * own.shift, weight * own.precision
            doubt = covariance_of(policy, term)[0]  # the prior is what the other arms say
            others = max(1 - own.sent_precision * doubt, 1e-6)
            active.mean = (weights_of(policy, term)[0] - own.sent_shift * doubt) / others
            active.variance = active.prior + doubt / others
            for j in range(size):
                matrix[i * size + j] = precision * sums[j + 1]
            matrix[i * (size + 1)] += 1e-9 * precision * sums[i + 1] + 1 / active.variance
            x[i], shifts[i] = active.x, precision * sums[0] + active.mean / active.variance
    _invert(matrix, size)
    for place in range(count):
        active = active_at(policy, place)
        if active.rank:
            i, own = counted(active.rank - 1, size - 1), own_at(policy, index, int(active.term))
            line = shifted(matrix, i * size)
            slope, gain = dot(line, shifts, size), dot(line, x, size)
            own.precision = max(1 / line[i] - 1 / active.variance, 1e-12)
            own.shift = slope / line[i] - active.mean / active.variance
            mean, variance = mean + x[i] * slope, variance + x[i] * gain
            active.mean, active.variance, active.x = slope, line[i], gain / line[i]
    return mean, variance


@inlined
def learn(
    policy: Record, run: Record, index: int, x: Pointer, precision: float, shift: float
) -> None:
    size, noise = _size(policy, run), run.noise / run.scale
    for i in range(size):
        sums = sums_of(policy, index, i)
        sums[0] += noise * shift * x[i]
        add_times(shifted(sums, 1), noise * precision * x[i], x, size)


@inlined
def lower(policy: Record, run: Record, index: int, amount: float) -> None:
    """Make the sums what they would be, had each of the arm's outputs been less by `amount`."""
    for i in range(0 if policy.arm_features else _size(policy, run)):
        sums = sums_of(policy, index, i)
        sums[0] -= amount * sums[1]
