"""One Bayesian regression for all arms, learned a reward at a time.

The output is the sum over a context's terms of x × (weights · the arm's row + the arm's residual).
Within a term the posterior is exact: each arm keeps what its rewards say of its whole coefficient,
and sends the shared weights as much of that as its residual leaves over. Between terms it is taken
to be independent (assumed density filtering), so time and memory are linear in the terms. `joint`
makes the first few exact, and `offsets` and `drift` add what no term can say.
"""

import math

from multiarm.engine.policy import CURVE_GROUPS, GROUPS
from multiarm.engine.tables import block_of
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Pointer, Record, shifted
from multiarm.numerics.ridge import add_times, dot, fill
from multiarm.policies.contextual import drift, joint, link, offsets
from multiarm.policies.contextual.layout import (
    FIRST_COLUMN,
    JOINT,
    active_at,
    count_terms,
    counted,
    covariance_of,
    held_of,
    own_at,
    sums_of,
    turn_of,
    weights_of,
    work_of,
)
from multiarm.policies.contextual.priors import (
    RESIDUAL,
    add_evidence,
    floor_of,
    neglect,
    prior_of,
    revise,
)
from multiarm.policies.contextual.terms import expand, watch

# As in `Auto`: two terms of the confidence level, and what raises a prior that rests on few arms.
REACH, RESTRAINT, OPTIMISM = 3.0, 8.0, 6.0
TURNOVER = 3.0  # cuts the reach where arms are seen to leave
WARINESS = 0.15  # widens each bonus once rates move, as the leader's luck then never wears off
DOUBT = 0.35  # the share of the slopes' variance that a bonus counts
FREEDOM = 4.0  # degrees, of the prior on products of features
VISITS = 2  # arms whose evidence for the priors is gathered with each reward
SETTLING, SPARSEST = 50, 16  # each 50 rewards an arm put one more between visits, up to 16

Normal = tuple[float, float]
REGRESSION_RUN = {"visited": 0.0, "serials": 0.0}  # each arm gets a serial with its first reward


def work_floats(arm_features: int) -> int:
    return (arm_features + 1) * (arm_features + 3) + GROUPS + joint.WORK_FLOATS


@inlined
def _activate(policy: Record, run: Record) -> int:
    count = expand(policy)
    for place in range(count):
        active = active_at(policy, place)
        active.prior = prior_of(policy, run, int(active.term), RESIDUAL)
        active.floor = floor_of(policy, run, int(active.term))
    return count


@inlined
def _row_of(policy: Record, index: int) -> Pointer:
    row, features = work_of(policy), block_of(policy, index)
    row[0] = 1.0
    for place in range(policy.arm_features):
        row[place + 1] = features[place]
    return row


@inlined
def _variance(covariance: Pointer, row: Pointer, width: int) -> float:
    """Of weights · row. It leaves covariance · row just past the row."""
    gains = shifted(row, width)
    fill(gains, 0.0, width)
    for place in range(width):
        if row[place]:
            add_times(gains, row[place], shifted(covariance, place * width), width)
    return max(dot(gains, row, width), 0.0)


@inlined
def set_bounds(policy: Record, run: Record, arms: Record) -> None:
    """Set each open arm's `bound`, an upper bound on its reward in this context."""
    count, width = _activate(policy, run), policy.arm_features + 1
    pooled, mass = shifted(work_of(policy), 2 * width), 1e-9  # the covariances of later terms
    fill(pooled, 0.0, width * width)
    for place in range(1, count):
        active = active_at(policy, place)
        square, covariance = active.x * active.x, covariance_of(policy, int(active.term))
        add_times(pooled, square, covariance, width * width)
        mass += square
    matches, reach = shifted(pooled, width * width), _reach(run, arms)
    offsets.weigh_matches(policy, count, matches)
    freshness = offsets.weigh_youth(policy, run)
    lasting = run.serials <= len(arms)  # where arms come and go, pars drift apart by chance
    residual, upwards = active_at(policy, 0).prior, math.copysign(1.0, run.second - run.first)
    hope = upwards * math.sqrt(run.scale * residual) * math.log1p(OPTIMISM / (run.known + 1))
    for index in range(len(arms)):
        arm = arms[index]
        if arm.closed:
            continue
        row, own = _row_of(policy, index), own_at(policy, index, 0)
        left = 1 / (1 + own.precision * residual)  # for the shared weights to explain
        mean = left * (dot(weights_of(policy, 0), row, width) + residual * own.shift + hope)
        mean += lasting * (1 - left) * drift.handicap(run, arm) + run.moving * run.level
        mean += offsets.youth(run, arm, len(arms)) * freshness
        mean += dot(matches, row, width)
        variance = left * (residual + left * _variance(covariance_of(policy, 0), row, width))
        known, shared, neglected = 1 - left, 0.0, neglect(arm, len(arms)) if count > 1 else 0.0
        for place in range(1, count):
            active = active_at(policy, place)
            own, x = own_at(policy, index, int(active.term)), active.x
            weights = weights_of(policy, int(active.term))
            prior = max(active.prior, neglected * active.floor)
            left = 1 / (1 + own.precision * prior)
            mean += x * left * (dot(weights, row, width) + prior * own.shift)
            # What seems common to all arms may be true only of those that were played.
            common = weights[0] * weights[0] / run.scale * (width == 1)
            variance += DOUBT * x * x / (own.precision + 1 / max(prior, common))
            shared += x * x * left * left
        if count > 1:
            variance += DOUBT * shared / mass * _variance(pooled, row, width)
        arm.bound = _bound(run, arm, mean, variance, reach, known)


@inlined
def _reach(run: Record, arms: Record) -> float:
    """The future in which a discovery pays. Overlooking one arm costs less among many."""
    tries, known = 1.0, 0.0
    for index in range(len(arms)):
        tries, known = tries + arms[index].tries, known + (arms[index].serial > 0)
    gone = min(max(run.serials - known, 0.0) / len(arms), 1.0)
    return tries / len(arms) ** (1 / 3) / (1 / REACH + TURNOVER * math.sqrt(gone))


@inlined
def _bound(
    run: Record, arm: Record, mean: float, variance: float, reach: float, known: float
) -> float:
    noise, bend = link.noise_at(run, mean)
    variance /= 1 + variance * (arm.tries - arm.count) / noise  # choices that await a reward
    worth = math.log1p(reach * variance / noise)
    bonus = worth * math.sqrt(2 * variance * run.scale / (worth + RESTRAINT))
    # The divisor makes it a Kullback-Leibler bound, as far as the variance comes from rewards.
    bonus *= (1 + WARINESS * run.moving) / (1 + abs(bend) * bonus * known / 6)
    # Where rewards are rare, an error upwards gains more than one downwards loses.
    mean += bend / 2 * min(variance, 1.0)
    return link.reward_at(run, mean + math.copysign(bonus, run.second - run.first))


@inlined
def take_in(policy: Record, run: Record, arms: Record, index: int, reward: float) -> float:
    """Learn a reward that `link.note` has seen. Returns the reward that was expected."""
    watch(policy, run)
    count, width = _activate(policy, run), policy.arm_features + 1
    arm, row, inputs = arms[index], _row_of(policy, index), shifted(work_of(policy), 2 * width)
    young, ranked = offsets.youth(run, arm, len(arms)), shifted(inputs, GROUPS)
    mean, variance = offsets.predict(policy, young, row, count, inputs)
    neglected = neglect(arm, len(arms))
    _weigh_masses(policy, run, row, count)
    for place in range(count):
        active = active_at(policy, place)
        term = int(active.term)
        active.prior = max(active.prior, neglected * active.floor)
        own, held = own_at(policy, index, term), held_of(policy, term)
        for each in range(width):
            if not held[each]:
                prior = covariance_of(policy, term)[each * (width + 1)] = prior_of(
                    policy, run, term, each
                )
                held[each] = 1 / prior
        if not active.rank:
            left, usual = 1 / (1 + own.precision * active.prior), weights_of(policy, term)
            doubt = _variance(covariance_of(policy, term), row, width)
            active.mean = left * (dot(usual, row, width) + active.prior * own.shift)
            active.variance = left * (active.prior + left * doubt)
            mean, variance = mean + active.x * active.mean, variance + active.x**2 * active.variance
    part = doubt = 0.0
    if active_at(policy, 0).rank:
        part, doubt = joint.predict(policy, run, arm, count, ranked)
    mean, variance = mean + part + run.moving * run.level, variance + doubt + 1e-12
    expected = link.reward_at(run, mean)
    pull, sharpness = link.surprise(run, reward, mean, variance, policy.discount)
    offsets.learn(policy, inputs, pull, sharpness)
    if doubt:
        gain = 1 / (1 - sharpness * doubt)
        joint.learn(policy, run, index, ranked, gain * sharpness, gain * (sharpness * part + pull))
    for place in range(count):
        active = active_at(policy, place)
        term, x = int(active.term), active.x
        own, gain = own_at(policy, index, term), x / (1 - sharpness * x * x * active.variance)
        own.precision += gain * sharpness * x
        own.shift += gain * (sharpness * x * active.mean + pull)
        _send_own(policy, own, term, row, active.prior)
        turn = turn_of(policy, term)
        turn[0] = (counted(turn[0], width) + 1) % width
        _renew_prior(policy, run, term, int(turn[0]))
    fall = drift.follow(policy, run, arms, arm, pull, sharpness)
    if fall:
        _fade(policy, index, 1 / (1 + own_at(policy, index, 0).precision * fall))
    costly = policy.discount == 1 and policy.features > 0  # a visit to one term is quick
    gap = min(1 + run.seen // (SETTLING * len(arms)), SPARSEST) if costly else 1.0
    for _ in range(0 if run.seen % gap else VISITS):
        _visit(policy, run, arms, gap * len(arms) / VISITS)
    return expected


@inlined
def _fade(policy: Record, index: int, kept: float) -> None:
    """Keep a share of what an arm has learned."""
    for term in range(count_terms(policy.features)):
        own = own_at(policy, index, term)
        own.precision, own.shift = kept * own.precision, kept * own.shift
    size = 0 if policy.arm_features else min(policy.features + 1, JOINT)
    for place in range(size):
        sums = sums_of(policy, index, place)
        add_times(sums, kept - 1, sums, size + 1)


@inlined
def _fade_shared(policy: Record, term: int, arms: int, kept: float) -> None:
    """Keep a share of what a term's weights have learned, and so of what each arm has sent them."""
    width, covariance = policy.arm_features + 1, covariance_of(policy, term)
    for i in range(width):
        for j in range(i + 1):  # from one half, or what rounding leaves between them would grow
            covariance[i * width + j] = covariance[j * width + i] = covariance[i * width + j] / kept
    add_times(held_of(policy, term), kept - 1, held_of(policy, term), width)
    for index in range(arms):
        own = own_at(policy, index, term)
        own.sent_precision, own.sent_shift = kept * own.sent_precision, kept * own.sent_shift


@inlined
def _weigh_masses(policy: Record, run: Record, row: Pointer, count: int) -> None:
    mass = arm_mass = 0.0
    for place in range(count):
        mass += active_at(policy, place).x ** 2 * (active_at(policy, place).term >= FIRST_COLUMN)
    for place in range(policy.arm_features):
        arm_mass += row[place + 1] ** 2 * (policy.arm_groups[place] < GROUPS - CURVE_GROUPS)
    recent = 2 / (run.seen + 1)
    run.mass += recent * (max(mass, 1.0) - run.mass)
    run.arm_mass += recent * (max(arm_mass, 1.0) - run.arm_mass)


@inlined
def _send(policy: Record, term: int, prior: float, belief: Normal, news: Normal) -> float:
    """Add a precision and a shift along one direction, whose gains lie past the row.

    Returns the share that was added: never is so much taken back that less than the prior is known.
    """
    (mean, variance), (precision, shift), share = belief, news, 1.0
    if variance <= 0:  # by rounding, and then the gains mean nothing
        return 0.0
    if precision < 0:
        share = min(max(1 / variance - 1 / prior, 0.0) / -precision, 1.0)
    width, covariance = policy.arm_features + 1, covariance_of(policy, term)
    gains = shifted(work_of(policy), width)
    step = share / (1 + share * precision * variance)
    add_times(weights_of(policy, term), step * (shift - precision * mean), gains, width)
    for place in range(width):
        if gains[place]:
            line = shifted(covariance, place * width)
            add_times(line, -step * precision * gains[place], gains, width)
    return share


@inlined
def _send_own(policy: Record, own: Record, term: int, row: Pointer, prior: float) -> None:
    width, left = policy.arm_features + 1, 1 / (1 + own.precision * prior)
    precision, shift = left * own.precision - own.sent_precision, left * own.shift - own.sent_shift
    variance = _variance(covariance_of(policy, term), row, width)
    mean, held, widest = dot(weights_of(policy, term), row, width), held_of(policy, term), 0.0
    for place in range(width if precision < 0 else 0):
        widest += row[place] ** 2 / held[place] if held[place] else 0.0
    share = _send(policy, term, widest, (mean, variance), (precision, shift))
    own.sent_precision += share * precision
    own.sent_shift += share * shift


@inlined
def _renew_prior(policy: Record, run: Record, term: int, place: int) -> None:
    """A change of prior is one more observation of that weight, so nothing is ever refitted."""
    width, held = policy.arm_features + 1, held_of(policy, term)
    prior = prior_of(policy, run, term, place)
    if term and place:  # Student's tails, as a few products may matter far more than the rest
        pinned = max(1 - covariance_of(policy, term)[place * (width + 1)] * held[place], 0.0)
        square = weights_of(policy, term)[place] ** 2 / run.scale
        prior = (FREEDOM * prior + square) / (FREEDOM + pinned)
    change = 1 / prior - held[place]
    if held[place] and abs(change) > 0.05 * held[place]:
        gains, line = shifted(work_of(policy), width), covariance_of(policy, term)
        for each in range(width):
            gains[each] = line[place * width + each]
        belief = weights_of(policy, term)[place], max(gains[place], 0.0)
        held[place] += change * _send(policy, term, prior, belief, (change, 0.0))


@inlined
def _visit(policy: Record, run: Record, arms: Record, since: float) -> None:
    """Take the next arm, and as large a share of the terms. After the last, revise the priors.

    `since` is the number of rewards from one visit of an arm to its next.
    """
    index, width = counted(run.visited, len(arms) - 1), policy.arm_features + 1
    terms, row = count_terms(policy.features), _row_of(policy, index)
    kept = max(policy.discount**since, 0.01)
    arms[index].age += since
    if kept < 1:
        _fade(policy, index, kept)
    for term in range(terms):
        own = own_at(policy, index, term)
        if own.precision:
            prior = prior_of(policy, run, term, RESIDUAL)
            if not term:
                _send_own(policy, own, term, row, prior)
            left, usual = 1 / (1 + own.precision * prior), dot(weights_of(policy, term), row, width)
            doubt = _variance(covariance_of(policy, term), row, width)
            square = prior * (left * (own.shift - own.precision * usual)) ** 2 / run.scale
            pinned = (1 - left) * max(1 - own.sent_precision * doubt, 0.0)
            add_evidence(policy, term, RESIDUAL, square, pinned)
    for term in range(index, terms, len(arms)):
        held, covariance = held_of(policy, term), covariance_of(policy, term)
        if held[0] and kept < 1:
            _fade_shared(policy, term, len(arms), kept)
        for place in range(width if held[0] else 0):
            if kept < 1:
                _renew_prior(policy, run, term, place)
            square = weights_of(policy, term)[place] ** 2 * held[place] / run.scale
            pinned = 1 - covariance[place * (width + 1)] * held[place] if held[place] else 0.0
            add_evidence(policy, term, place, square, pinned)
    run.visited = (index + 1) % len(arms)
    if not run.visited:
        run.age = 0.0
        for index in range(len(arms)):
            run.age += arms[index].age / len(arms)
        revise(policy, run, len(arms))
