"""The model behind `Contextual`: for each arm a ridge fit, corrected by the nearest examples.

Each reward is first predicted and then learned. The errors of those predictions give the noise,
how far to trust the corrections, and which features make two contexts alike. Sums and examples
are kept in the user's own units, so scales and priors can change without losing any data.
"""

import math

from multiarm.engine.policy import Shapes
from multiarm.numerics.compiler import inlined
from multiarm.numerics.neighbours import (
    FAR,
    KEPT,
    NEAR,
    SHARES,
    SLOTS,
    SOLVED,
    clipped,
    column,
    consult,
    gradient,
    keep,
    make_room,
)
from multiarm.numerics.records import Pointer, Record, shifted, view
from multiarm.numerics.ridge import (
    absorb,
    dot,
    fade,
    leverage,
    model_floats,
    model_shapes,
    refit,
    root_of,
    start_coefficients,
    tally,
)
from multiarm.numerics.scales import (
    CENTRE,
    FEATURE,
    FIELDS,
    METRIC,
    PRIOR,
    SCALE,
    descent,
    rescale,
    reweigh,
    standard,
    watch,
)
from multiarm.policies.linear import known_of, longest_wait

SHARED = len(FIELDS)
INTERCEPT_PRIOR = 10.0  # its least variance, in units of the noise
PACE = 0.015  # of the steps in the logarithms of the metric and the fuzz

# `doubt` is the variance of `guess` from the fit, over the noise's; `gap` that from the examples.
ARM_STATE = dict.fromkeys(("rows", "known", "guess", "doubt", "gap"), 0.0)
RUN_STATE = {
    "seen": 0.0,
    "rows": 0.0,  # discounted
    "since": 0.0,  # the last refit
    "least": math.inf,  # of the rewards
    "most": -math.inf,
    "base": 0.0,  # the prior mean of an intercept: the least reward, as of the last refit
    "varied": 1.0,  # features, but at least 1
    "strength": 2.0,  # the prior variance of all features' effects together, over the noise's
    "tested": 0.0,  # predictions
    # Means over predictions in which the recent ones count more, with the first guess's share.
    "guessed": 1.0,
    "misses": 0.0,  # squared, of the fit
    "local_misses": 0.0,  # squared, after correction, over their expected size
    "room": 0.25,  # p·(1 − p), where p is a prediction's place in the range of rewards
    "agreed": 0.0,  # the sum of miss × correction
    "claimed": 0.0,  # the sum of correction²
    "stretch": 0.0,  # as a feature's, for all of them
    "stretch_steep": 0.0,
    "fuzz": math.log(0.2),  # the logarithm of an example's noise, over the variance of effects
    "fuzz_steep": 0.0,
}


def shapes(features: int) -> tuple[Shapes, Shapes]:
    return [(SHARED, features + 1)], [*model_shapes(features + 1), (features + 2, SLOTS)]


@inlined
def span_of(run: Record) -> float:
    return max(run.most - run.least, 1e-100) if run.most > run.least else max(abs(run.base), 1.0)


@inlined
def noise_of(run: Record) -> float:
    """A variance. It starts as that of rewards at both ends of their range."""
    return run.misses + run.guessed * span_of(run) ** 2 / 4


@inlined
def predict(policy: Record, run: Record, arm: Record) -> None:
    """Set the arm's `guess`, `doubt` and `gap` for this context."""
    size, table = policy.features + 1, _table(policy)
    model, examples = _model(policy, arm), _examples(policy, arm)
    x, trust, guess, variance = _standardised(policy), _trust(run), 0.0, 0.0
    if trust:  # the fit then predicts only how this context differs from its neighbours
        work, near, variance = _consult(policy, run, arm, arm.count)
        for i in range(near):
            slot, share = int(work[i]), trust * work[SHARES + i]
            guess += share * examples[SLOTS + slot]
            x[0] -= share
            for place in range(1, size):
                x[place] -= share * standard(table[place], column(examples, place - 1)[slot])
    known = known_of(arm, size)
    new = dot(shifted(x, known), shifted(x, known), size - known) * run.strength / run.varied
    arm.guess = guess + dot(model, x, known) if known else run.base
    arm.doubt = leverage(model, size, known, x, shifted(x, size)) + new
    arm.gap = trust * trust * _amplitude(run) * variance


def take_in(policy: Record, run: Record, arms: Record, arm: Record, reward: float) -> None:
    """Learn a reward. Refit once the data have grown by a quarter, or sooner."""
    features, size, table = policy.features, policy.features + 1, _table(policy)
    model, examples, work = (
        _model(policy, arm),
        _examples(policy, arm),
        shifted(policy.scratch, size),
    )
    arm.mean += (reward - arm.mean) / arm.count
    were_alike = run.most <= run.least
    run.least, run.most = min(run.least, reward), max(run.most, reward)
    run.seen, run.rows, run.since, arm.rows = (
        run.seen + 1,
        run.rows + 1,
        run.since + 1,
        arm.rows + 1,
    )
    if not arm.known:
        model[0], root_of(model, size)[0], arm.known = run.base, math.sqrt(INTERCEPT_PRIOR), 1
    start_coefficients(model, size, known_of(arm, size), run.strength / run.varied)
    arm.known = size
    if arm.count > 1 and run.most > run.least:
        _test(policy, run, arm, reward)
    run.varied = max(watch(table, policy.context, run.seen), 1)
    tally(model, size, arm.rows, policy.context, reward, work)
    absorb(model, size, _standardised(policy), reward, work)
    keep(examples, min(int(arm.count) - 1, KEPT), features, policy.context, reward)
    wait = min(run.seen / 5, longest_wait(policy, len(arms)))
    if run.since >= wait or (were_alike and run.most > run.least):
        _learn_priors(policy, run, arms)
        _refit(policy, run, arms)
    for place in range(1, size):
        stretch = math.exp(run.stretch + table[place].stretch)
        table[place].metric = table[place].scale * math.sqrt(stretch / (2 * run.varied))
    if arm.count > KEPT:
        contrast = 0.1 / (_amplitude(run) * (1 + math.exp(run.fuzz)) ** 2)
        make_room(examples, features, _metric(policy), contrast, int(arm.count), work)


@inlined
def _table(policy: Record) -> Record:
    return view(FEATURE, policy.memory, 0, policy.features + 1, policy.features + 1)


@inlined
def _field(policy: Record, field: int) -> Pointer:
    return shifted(policy.memory, field * (policy.features + 1))


@inlined
def _metric(policy: Record) -> Pointer:
    return shifted(_field(policy, METRIC), 1)


@inlined
def _model(policy: Record, arm: Record) -> Pointer:
    size = policy.features + 1
    return shifted(_field(policy, SHARED), arm.index * (model_floats(size) + (size + 1) * SLOTS))


@inlined
def _examples(policy: Record, arm: Record) -> Pointer:
    return shifted(_model(policy, arm), model_floats(policy.features + 1))


@inlined
def _amplitude(run: Record) -> float:
    """The variance of the effects that the fit misses."""
    return run.local_misses + run.guessed * span_of(run) ** 2 / (4 + 4 * math.exp(run.fuzz))


@inlined
def _trust(run: Record) -> float:
    """The share of a correction that has come true, by least squares."""
    head_start = 0.1 * noise_of(run)
    return min(max((run.agreed + 0.7 * head_start) / (run.claimed + head_start), 0.0), 1.0)


@inlined
def _standardised(policy: Record) -> Pointer:
    x, table = policy.scratch, _table(policy)
    x[0] = 1.0
    for place in range(1, len(table)):
        x[place] = standard(table[place], policy.context[place - 1])
    return x


@inlined
def _consult(policy: Record, run: Record, arm: Record, count: float) -> tuple[Pointer, int, float]:
    work, kept = shifted(policy.scratch, 2 * (policy.features + 1)), min(int(count), KEPT)
    examples, fuzz = _examples(policy, arm), math.exp(run.fuzz)
    variance = consult(examples, kept, policy.features, _metric(policy), fuzz, policy.context, work)
    return work, min(kept, NEAR), variance


@inlined
def _test(policy: Record, run: Record, arm: Record, reward: float) -> None:
    """Predict a reward that is not learned yet, and learn from the error."""
    size, table, x = policy.features + 1, _table(policy), _standardised(policy)
    model, examples, slopes = _model(policy, arm), _examples(policy, arm), shifted(x, size)
    line, spread = dot(model, x, size), 1 + leverage(model, size, size, x, slopes)
    work, near, variance = _consult(policy, run, arm, arm.count - 1)
    residuals, fuzz, span = shifted(work, SOLVED), math.exp(run.fuzz), span_of(run)
    for i in range(near):
        slot, fitted = int(work[i]), model[0]
        for place in range(1, size):
            fitted += model[place] * standard(table[place], column(examples, place - 1)[slot])
        residuals[i] = clipped(examples[SLOTS + slot] - fitted, 10 * span)
    correction, miss = (
        dot(shifted(work, SHARES), residuals, near),
        clipped(reward - line, 10 * span),
    )
    rate = min(max((line + _trust(run) * correction - run.least) / span, 0.0), 1.0)
    left, variance = clipped(miss - correction, span), variance + fuzz

    run.tested = run.tested * policy.discount + 1
    share = 2 * (run.tested + 10) / ((run.tested + 1) * (run.tested + 20))  # for weights of t + 10
    run.guessed = max(run.guessed * (1 - share), 1e-9)
    run.room += share * (max(rate * (1 - rate), 1e-9) - run.room)
    run.misses += share * (miss * miss / spread - run.misses)
    run.local_misses += share * (left * left / variance - run.local_misses)
    kept = min(1 - 0.5 / (run.tested + 10), policy.discount)
    run.agreed = run.agreed * kept + miss * correction / spread
    run.claimed = run.claimed * kept + correction * correction / spread

    # A step down the slope of the squared error, in the metric and the fuzz.
    pull = -left / (_amplitude(run) * variance)
    by_fuzz = clipped(pull * gradient(examples, near, size - 1, fuzz, work, slopes), FAR)
    for feature in range(size - 1):
        slopes[feature] = clipped(pull * slopes[feature], FAR)
    recent, pace = max(1 / run.tested, 0.002), PACE / math.sqrt(1 + run.tested / 300)
    by_stretch = reweigh(table, slopes, run.varied, recent, 2 * pace)
    run.stretch_steep += recent * (by_stretch**2 - run.stretch_steep)
    run.fuzz_steep += recent * (by_fuzz**2 - run.fuzz_steep)
    run.stretch = min(max(run.stretch + pace * descent(by_stretch, run.stretch_steep), -2.0), 6.0)
    run.fuzz = clipped(run.fuzz + pace * descent(by_fuzz, run.fuzz_steep), 5.0)


@inlined
def _learn_priors(policy: Record, run: Record, arms: Record) -> None:
    """One of MacKay's steps towards the likeliest prior variances, pooled over the arms.

    Each is the coefficients' sum of squares over the number that the data have pinned down, and
    leans on that of all features together. There the number is overstated, so that features which
    explain no more than chance would are soon shrunk away.
    """
    size, table, noise = policy.features + 1, _table(policy), noise_of(run)
    squares, pinned = policy.scratch, shifted(policy.scratch, size)
    all_squares = all_pinned = 0.0
    for place in range(1, size):
        feature, squares[place], pinned[place] = table[place], 0.0, 0.0
        if feature.scale and feature.prior and run.most > run.least:
            for index in range(len(arms)):
                if arms[index].known > place:
                    model = _model(policy, arms[index])
                    row = shifted(root_of(model, size), place * size)
                    squares[place] += model[place] ** 2 / noise
                    pinned[place] += max(1 - dot(row, row, size) / feature.prior, 0.0)
        all_squares, all_pinned = all_squares + squares[place], all_pinned + pinned[place]
    all_pinned *= 1 + 0.3 * run.seen / (run.seen + 30)
    strength = (all_squares * run.varied + 2 * run.strength) / (all_pinned + 2)
    run.strength = min(max(strength, 3 / (run.rows + 100)), 1e9)
    # However little the noise, an arm may be anywhere in the range of rewards.
    table[0].prior = max(INTERCEPT_PRIOR, span_of(run) ** 2 / noise)
    common = run.strength / run.varied
    for place in range(1, size):
        table[place].prior = min((squares[place] + 12 * common) / (pinned[place] + 12), 1e9)
        rescale(table[place], run.seen)


@inlined
def _refit(policy: Record, run: Record, arms: Record) -> None:
    size, kept = policy.features + 1, math.pow(policy.discount, run.since)
    run.rows, run.since, run.base = run.rows * kept, 0.0, run.least
    centres, scales, priors = _field(policy, CENTRE), _field(policy, SCALE), _field(policy, PRIOR)
    for index in range(len(arms)):
        arm = arms[index]
        model, weights = _model(policy, arm), _examples(policy, arm)
        arm.rows, arm.known = arm.rows * kept, size
        fade(model, size, kept)
        for slot in range(min(int(arm.count), SLOTS)):
            weights[slot] = max(weights[slot] * kept, 1e-9)
        refit(model, size, arm.rows, run.base, centres, scales, priors, policy.scratch)
