"""From a context as it came to terms of about unit size.

A column that has only held 0 and 1 is left as it is, so that it costs nothing while it is 0. Any
other is standardised, by a mean and a spread that wild values do not move.
"""

import math

from multiarm.engine.policy import CURVE_GROUP, GROUPS, NUMBER_GROUP
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Pointer, Record, shifted
from multiarm.numerics.ridge import fill
from multiarm.policies.contextual.layout import (
    CURVES,
    FIRST_COLUMN,
    FIRST_PRODUCT,
    JOINT,
    KNOTS,
    PAIRED,
    SAMPLE,
    active_at,
    column_at,
    counted,
    sample_of,
    work_of,
)

FAR = 5.0  # spreads from the centre, past which a value counts as no further
MANY = 16  # numbers in one group, past which they share the weight of this many

TERMS_RUN = {
    "numbers": 0.0,  # columns that have a rank, which they get with their third value
    "embedded": 0.0,  # 1 once there are other numbers
    "mass": 1.0,  # the mean sum of squares of a context's columns
}


@inlined
def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def group_of(policy: Record, term: int) -> int:
    if term < FIRST_COLUMN:
        return CURVE_GROUP if term else 0
    return policy.context_groups[term - FIRST_COLUMN]


@inlined
def watch(policy: Record, run: Record) -> None:
    """Let the columns' scales take in this context."""
    for feature in range(policy.features):
        column, value = column_at(policy, feature), policy.context[feature]
        if math.isnan(value) or (not column.count and (value == 0 or value == 1)):
            continue
        if column.count < SAMPLE:
            _add_to_sample(column, sample_of(policy, feature), value)
        else:
            _add(column, clipped(value - column.mean, FAR / column.scale))
        plain = policy.context_groups[feature] == NUMBER_GROUP
        if column.count > 2 and not column.rank:
            if plain and run.numbers < JOINT - 1:
                column.rank = run.numbers = run.numbers + 1
            else:
                run.embedded = 1.0


@inlined
def _add(column: Record, offset: float) -> None:
    column.count += 1
    column.mean += offset / column.count
    column.squares += offset * offset * (1 - 1 / column.count)
    column.scale = math.sqrt(column.count / max(column.squares, 1e-200)) * (column.count > 1)


@inlined
def _add_to_sample(column: Record, sample: Pointer, value: float) -> None:
    """Keep the different values in order, and work the scale out afresh around their median."""
    count, place = counted(column.count, SAMPLE - 1), 0
    while place < count and sample[place] < value:
        place += 1
    if place < count and sample[place] == value:
        return
    for later in range(count, place, -1):
        sample[later] = sample[later - 1]
    sample[place] = value
    median, reach = sample[count // 2], math.inf
    for first in range(count - max(count // 2, 1) + 1):  # the narrowest half of them
        reach = min(reach, sample[first + max(count // 2, 1)] - sample[first])
    column.count = column.mean = column.squares = 0.0
    for place in range(count + 1):
        _add(column, median + clipped(sample[place] - median, 2 * FAR * reach) - column.mean)


@inlined
def standard(column: Record, value: float) -> float:
    if math.isnan(value):
        return 0.0
    return clipped((value - column.mean) * column.scale, FAR) if column.count else clipped(value, 1)


@inlined
def expand(policy: Record) -> int:
    """List the terms that are not 0 or have a rank, and return how many there are."""
    sizes, paired = work_of(policy), shifted(work_of(policy), GROUPS)
    fill(sizes, 0.0, GROUPS + PAIRED)
    for feature in range(policy.features if policy.features > MANY else 0):
        sizes[policy.context_groups[feature]] += column_at(policy, feature).count > 2
    count = _list(policy, 0, 0, 1.0)
    for feature in range(policy.features):
        column, value = column_at(policy, feature), policy.context[feature]
        x, size = standard(column, value), sizes[policy.context_groups[feature]]
        if 0 < column.rank <= CURVES and not math.isnan(value):  # so it tells a missing one apart
            curve, place = counted(column.rank - 1, CURVES - 1), clipped(x, 2.0) + 2
            knot = min(int(place), KNOTS - 2)
            count = _list(policy, count, 1 + curve * KNOTS + knot, knot + 1 - place)
            count = _list(policy, count, 2 + curve * KNOTS + knot, place - knot)
            if curve < PAIRED:
                paired[curve] = x
        share = math.sqrt(MANY / max(size, MANY)) if column.count else 1.0
        x *= share
        if column.rank and not policy.arm_features:
            active = active_at(policy, count)
            active.term, active.x, active.rank = FIRST_COLUMN + feature, x, column.rank + 1
            active.scale, active_at(policy, 0).rank, count = share * column.scale, 1.0, count + 1
        else:
            count = _list(policy, count, FIRST_COLUMN + feature, x)
    for one in range(PAIRED):
        for other in range(one):
            term = FIRST_PRODUCT + one * (one - 1) // 2 + other
            count = _list(policy, count, term, paired[one] * paired[other])
    return count


@inlined
def _list(policy: Record, count: int, term: int, x: float) -> int:
    if x == 0:
        return count
    active = active_at(policy, count)
    active.term, active.x, active.rank = term, x, 0.0
    return count + 1
