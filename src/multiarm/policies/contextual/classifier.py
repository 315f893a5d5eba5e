"""For rewards of two values, where one arm is right and the others are wrong.

There a reward tells about every arm, which a regression cannot see. A Gaussian process on the
nearest past cases votes for each arm. A softmax of that vote and a few counts gives the arm's
probability, and rewards teach both its weights and the distance between contexts.

Nothing says that rewards are of this kind, so the classifier steers only while its predictions,
made before each reward is learned, bear that out.
"""

import math

from multiarm.jit.compiler import inlined
from multiarm.jit.records import Pointer, Record, shifted
from multiarm.numerics import neighbours
from multiarm.numerics.neighbours import DISTANCES, NEAR, SHARES
from multiarm.numerics.ridge import add_times, dot, fill
from multiarm.policies.contextual.layout import (
    CASES,
    COMPARED,
    STACKED,
    cases_of,
    centre_of,
    column_at,
    counted,
    stack_of,
)
from multiarm.policies.contextual.terms import FAR, clipped

MOST_ARMS = 128
FUZZ, NARROWNESS = 0.2, 0.5  # the process's noise, and its kernel's inverse width
PACE = 0.03  # of the steps in the logarithms of the columns' scales
# The first weight of each of `_stacked`, and its standard deviation, as found on public data.
FIRST = (3.5, -0.25, 0.1, -0.2, 0.6, 1.5)
LEEWAY = (1.0, 0.15, 0.2, 0.25, 0.5, 1.0)
SEEN, NOVELTY = 1, 2  # in scratch space: when neighbours were found, and the process's variance

CLASSIFIER_ARM = dict.fromkeys(("placed", "wins", "vote", "failed", "won", "probability"), 0.0)
CLASSIFIER_RUN = {
    "cases": 0.0,  # ever kept
    "placed": 0.0,  # of those, the ones that were right
    # Logarithms of how much likelier this model made the rewards than did:
    "over_means": 0.0,  # each arm's plain mean
    "over_fits": 0.0,  # the regression
    "over_checks": 0.0,  # the same, where the arm was not this model's favourite
}


@inlined
def is_open(policy: Record, run: Record, arms: int) -> bool:
    """Whether to keep the model up. It cannot forget, and once refuted it costs no time."""
    fits = (policy.discount == 1) & (policy.features > 0) & (policy.arm_features == 0)
    tenable = run.over_fits > -12 - math.sqrt(run.seen) / 2
    return fits & tenable & (run.values < 3) & (1 < arms <= MOST_ARMS)


@inlined
def is_trusted(run: Record, step: float, arms: int) -> bool:
    """Only a reward for an arm that the model rules out can refute it, so some steps check."""
    checks = (step >= 400) & (math.sqrt(step) % 1 == 0)
    borne_out = (run.over_means > math.log(step) / 2 - 2) & (run.over_checks > -2)
    borne_out &= step > 6 * (arms - 2)  # before that, several good arms would not show
    return borne_out & (run.over_fits > -min(1 + step / 30, 6.0)) & (not checks)


@inlined
def bound(run: Record, arm: Record, arms: int) -> float:
    """The arm's probability, raised while it has seldom been right."""
    rarity = (arm.count + 1) / (arm.tries + 1) / (arm.wins + 1 + (arm.count - arm.wins) / arms)
    hope = arm.probability * math.exp(2 * math.sqrt(rarity))
    return min(run.first, run.second) + abs(run.second - run.first) * hope


@inlined
def _rate(run: Record, reward: float) -> float:
    """From 0 for wrong to 1 for right."""
    share = (reward - min(run.first, run.second)) / abs(run.second - run.first)
    return min(max(share, 0.0), 1.0) if run.values > 1 else 0.0


@inlined
def _stacked(policy: Record, arm: Record) -> tuple[float, ...]:
    new = 1 / (arm.wins + 1)
    return arm.vote, arm.failed, arm.won, -math.log(new), new, new * policy.scratch[NOVELTY]


@inlined
def _parts(policy: Record) -> tuple[int, Pointer, Pointer, Pointer]:
    """The number of columns compared, their values, the neighbours' closeness, and their work."""
    x = shifted(policy.scratch, NOVELTY + 1)
    closeness = shifted(x, 4 * COMPARED)
    return min(policy.features, COMPARED), x, closeness, shifted(closeness, 2 * NEAR)


@inlined
def _consult(policy: Record, run: Record, seen: float) -> None:
    """Find the neighbours, unless that was done for this context since the last reward.

    A column counts for more where it varies little among the cases of one arm.
    """
    columns, x, _, work = _parts(policy)
    metric, units, known = shifted(x, COMPARED), shifted(x, 2 * COMPARED), policy.scratch[SEEN] - 1
    for feature in range(columns):
        column, value = column_at(policy, feature), policy.context[feature]
        if math.isnan(value):  # which is put out of the way of the others
            value = column.mean + (3 / column.scale if column.scale else 0.0)
        value = value if column.count else clipped(value, 1.0)
        x[feature], known = value, known if x[feature] == value else -1.0
    if known == seen:
        return
    total = 1e-9
    for feature in range(columns):
        column = column_at(policy, feature)
        spread = (column.within + 10) / (run.placed + 10) + 0.02
        metric[feature] = math.exp(column.stretch) / math.sqrt(spread)
        units[feature] = column.scale if column.count else 2.0
        varies = (column.count > 1) | (column.within > 0) | (x[feature] > 0)
        total += metric[feature] ** 2 * varies
    for feature in range(columns):
        metric[feature] *= units[feature] * NARROWNESS / math.sqrt(total)
    cases, count = cases_of(policy, 2), counted(run.cases, CASES)
    novelty = neighbours.consult(cases, CASES, count, columns, metric, FUZZ, x, work)
    policy.scratch[SEEN], policy.scratch[NOVELTY] = seen + 1, novelty


@inlined
def _label(policy: Record, run: Record, arm: Record, arms: int, slot: int) -> float:
    """What a case says of an arm. A failure counts against its own arm, and for the others."""
    won = _rate(run, cases_of(policy, 1)[slot])
    if cases_of(policy, 0)[slot] == arm.serial:
        return 1.0 if won else -1e-9 - 0.7 * (1 - 2 / arms)
    return 0.0 if won else 1 / (arms - 1)


@inlined
def weigh(policy: Record, run: Record, arms: Record, rewarded: int) -> None:
    """Set each arm's `probability` of being the right one.

    `rewarded` is the index of an arm whose reward is counted but not yet learned, or -1.
    """
    _consult(policy, run, run.seen - (rewarded >= 0))
    _, _, closeness, work = _parts(policy)
    count, total, top, stack = counted(run.cases, CASES), 1e-300, -math.inf, stack_of(policy)
    for i in range(min(count, NEAR)):
        closeness[i] = 1 / (work[DISTANCES + i] + 0.005) ** 2
        total += closeness[i]
    for index in range(len(arms)):
        arm, odds = arms[index], 0.0
        arm.vote, arm.failed, arm.won = 0.0, 0.1 / len(arms), 0.02
        for i in range(min(count, NEAR)):
            label = _label(policy, run, arm, len(arms), int(work[i]))
            arm.vote += work[SHARES + i] * label
            arm.failed += closeness[i] / total * (label < 0)
            arm.won += closeness[i] / total * max(label, 0.0)
        arm.failed, arm.won = math.log(arm.failed), math.log(arm.won)
        arm.wins = (arm.count - (index == rewarded)) * _rate(run, arm.mean)
        inputs = _stacked(policy, arm)
        for term in range(STACKED):
            odds += (FIRST[term] + LEEWAY[term] * stack[term]) * inputs[term]
        arm.probability, top = odds, max(top, odds)
    total = 0.0
    for index in range(len(arms)):
        arms[index].probability = math.exp(max(arms[index].probability - top, -30.0))
        total += arms[index].probability
    for index in range(len(arms)):
        arms[index].probability /= total


@inlined
def take_in(
    policy: Record, run: Record, arms: Record, arm: Record, reward: float, expected: float
) -> None:
    """Learn a reward, after `weigh`. `expected` is the regression's guess."""
    won, rest, top = _rate(run, reward), 0.0, 0.0
    for index in range(len(arms)):
        rest += arms[index].probability * (index != arm.index)
        top = max(top, arms[index].probability)
    if run.values > 1:
        least = 0.2 / max(len(arms), 10)  # well below a guess, or too low a one would cost nothing
        own = _loss(arm.probability, won, least)
        over_fits = _loss(_rate(run, expected), won, least) - own
        # A raw mean is so noisy that guessing would beat it, where rates are near 1 / arms.
        plain = (arm.wins + 1.5) / (arm.count + 1.5 * len(arms))
        run.over_means += _loss(plain, won, least) - own
        run.over_fits += over_fits
        if arm.probability < top:
            run.over_checks = min(run.over_checks + over_fits, 5.0)
        _learn_metric(policy, run, arm, len(arms), won)
        _learn_weights(policy, arms, arm, won - arm.probability, rest)
    if not won or arm.probability < 0.9 or run.cases < 150:  # the rest would teach little
        _keep_case(policy, run, arm, reward)


@inlined
def _loss(probability: float, won: float, least: float) -> float:
    """The log loss, limited so that no one reward decides between the models."""
    return -math.log(least + (probability if won else 1 - probability))


@inlined
def _learn_metric(policy: Record, run: Record, arm: Record, arms: int, won: float) -> None:
    """Stretch the columns that set misleading neighbours apart, and shrink the others."""
    columns, _, closeness, work = _parts(policy)
    near, labels, right, wrong = counted(run.cases, NEAR), shifted(closeness, NEAR), 0.0, 0.0
    for i in range(near):
        labels[i] = max(_label(policy, run, arm, arms, int(work[i])), 0.0)
        right, wrong = right + closeness[i] * labels[i], wrong + closeness[i] * (1 - labels[i])
    miss = won - right / (right + wrong)
    for i in range(near if min(right, wrong) > 1e-200 and abs(miss) > 0.01 else 0):
        pull = miss * ((1 - labels[i]) / wrong - labels[i] / right)
        pull *= PACE * math.sqrt(columns) * closeness[i] ** 1.5
        offsets = neighbours.offsets_of(work, i, columns)
        for feature in range(columns):
            column = column_at(policy, feature)
            column.stretch = clipped(column.stretch + pull * offsets[feature] ** 2, 3.0)


@inlined
def _learn_weights(policy: Record, arms: Record, arm: Record, miss: float, rest: float) -> None:
    """One step of an extended Kalman filter, on the log odds of the arm against the rest."""
    stack, slopes = stack_of(policy), shifted(_parts(policy)[1], 3 * COMPARED)
    gains, sharpness = shifted(slopes, STACKED), max(arm.probability * rest, 0.1 * miss * miss)
    fill(slopes, 0.0, STACKED)
    for index in range(len(arms)):
        inputs = _stacked(policy, arms[index])
        share = 1.0 if index == arm.index else -arms[index].probability / rest
        for term in range(STACKED):
            slopes[term] += share * LEEWAY[term] * inputs[term]
    for term in range(STACKED):
        row = shifted(stack, (term + 1) * STACKED)
        row[term] += 1e-3 if row[term] else 1.0  # the best weights drift as the cases grow
        gains[term] = dot(row, slopes, STACKED)
    spread = 1 + sharpness * dot(slopes, gains, STACKED)
    add_times(stack, miss / spread, gains, STACKED)
    for term in range(STACKED):
        row = shifted(stack, (term + 1) * STACKED)
        add_times(row, -gains[term] * sharpness / spread, gains, STACKED)


@inlined
def _keep_case(policy: Record, run: Record, arm: Record, reward: float) -> None:
    (columns, x, _, _), slot = _parts(policy), counted(run.cases, 2**53) % CASES
    cases_of(policy, 0)[slot], cases_of(policy, 1)[slot] = arm.serial, reward
    run.cases += 1
    for feature in range(columns):
        if column_at(policy, feature).count and not math.isnan(policy.context[feature]):
            x[feature] = policy.context[feature]  # the first that is neither 0 nor 1 was cut off
        cases_of(policy, 2 + feature)[slot] = x[feature]
    if _rate(run, reward):
        centre, arm.placed, run.placed = (
            centre_of(policy, arm.index),
            arm.placed + 1,
            run.placed + 1,
        )
        for feature in range(columns):
            column, offset = column_at(policy, feature), x[feature] - centre[feature]
            centre[feature] += offset / arm.placed
            column.within += clipped(offset * x[2 * COMPARED + feature], FAR) ** 2 * (
                1 - 1 / arm.placed
            )
