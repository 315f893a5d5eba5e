"""The prior variance of each weight, learned so that features which say nothing fade.

A variance is a first guess times three factors: one for the kind of weight, one for the pair of
groups that it joins, and one for its term. Each factor climbs the marginal likelihood, under a
log-normal prior of its own. Weights are numbered by their place in an arm's row, and the arm's own
residual is `RESIDUAL`.

Contexts may not matter at all, so two kinds also have a *gate*: the probability that their weights
are not all 0. It multiplies their variance. Evidence is gathered weight by weight, which misses
what an embedding's numbers say together, so an embedding holds the gates open.

The evidence comes mostly from the arms that lead, and says little of one that is seldom played.
Such an arm's residuals therefore have a floor, or it could stay untried where it is the best.
"""

import math

from multiarm.engine.policy import CURVE_GROUPS, GROUPS
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Record
from multiarm.policies.contextual.layout import (
    FIRST_COLUMN,
    FIRST_PRODUCT,
    KINDS,
    KNOTS,
    column_at,
    count_terms,
    factor_at,
    gate_at,
    relevance_of,
)
from multiarm.policies.contextual.terms import group_of

RESIDUAL = -1
# By kind, in squared log-odds: an arm's residual, the level and all its features together; then the
# same for all the terms of a context together.
GUESSES = (0.3, 6.0, 0.08, 0.25, 0.25, 0.2)
CURVED = 0.05  # what a curve leaves of that
MEASURED = 7.0  # a context explains more of a measurement than of a click or a rare amount
# The logarithm of the odds that a gate is open, what a measurement adds to it at first, and the
# rewards an arm that halve that. By then an effect of the size guessed would have shown.
ODDS, TRUST, TRIAL = -3.5, 5.5, 15.0
IMAGINED = 2.5  # as in `Auto`, two imaginary arms with this sum of squares keep all arms apart
LEFT_OVER = 0.4  # the residual that is expected beside what features explain, as a share of that
# The precision of a factor's logarithm: most, the features', and the residual's about that share.
PULL, LOOSE, TIE = 2.0, 0.5, 1.0
PACE = 0.5  # a factor's share of a step
STRICTNESS = 1.2  # the arms' features must explain this much more than chance would, or they fade
# Floors, in the units of the guesses. A slope needs none, as its doubt is known exactly, and that
# doubt also covers the ends of a curve.
MIDDLE, CATEGORY, EMBEDDING = 0.3, 0.06, 1.0
NOISY = 15.0  # a measurement's floors are this much higher, as its noise hides more
PATIENCE, FAMILIAR = 150.0, 30.0  # rewards an arm in which a floor rises, and its own to quarter it

PRIORS_RUN = {
    "arm_mass": 1.0,  # the mean sum of squares of an arm's features
    "known": 0.0,  # how many arms' worth of data the prior of their constants rests on
}


@inlined
def _factors(policy: Record, term: int, place: int) -> tuple[int, Record, Record]:
    """The kind, and the other two factors. The first pair's and the first term's are always 1."""
    kind, pair = 3 * (term > 0) + min(place + 1, 2), 0
    if place:
        pair = group_of(policy, term) * GROUPS + (policy.arm_groups[place - 1] if place > 0 else 0)
    return kind, factor_at(policy, KINDS + pair), relevance_of(policy, term * (place != 0))


@inlined
def _measured(run: Record) -> float:
    """From 0 for clicks and rare amounts, to 1 for rewards that always differ."""
    evenness = 4 * run.share * (1 - run.share)
    return (run.values > 2) * evenness * evenness


@inlined
def prior_of(policy: Record, run: Record, term: int, place: int) -> float:
    kind, pair, relevance = _factors(policy, term, place)
    guess = GUESSES[kind] / (run.arm_mass if place > 0 else 1.0)
    if term:
        guess *= (1 + MEASURED * _measured(run)) / run.mass
        guess *= CURVED if term < FIRST_COLUMN else 1.0
        if place > 0 and policy.arm_groups[place - 1] >= GROUPS - CURVE_GROUPS:
            guess *= CURVED
    log = factor_at(policy, kind).log + gate_at(policy, kind).log
    return guess * math.exp(log + pair.log + relevance.log)


@inlined
def floor_of(policy: Record, run: Record, term: int) -> float:
    """Times an arm's `neglect`, this is the least prior variance of its residual."""
    floor = MIDDLE * ((term < FIRST_PRODUCT) & (term % KNOTS > 1))
    if term >= FIRST_COLUMN:
        column = column_at(policy, term - FIRST_COLUMN)
        floor = 0.0 if column.rank else EMBEDDING if column.count else CATEGORY
    return floor * (1 + NOISY * _measured(run)) / run.mass


@inlined
def neglect(arm: Record, arms: int) -> float:
    """It grows without limit while the arm is not played. The leader's rivals share it."""
    familiar = 1 + arm.count / FAMILIAR
    return math.log1p(arm.age / (PATIENCE * arms)) / (familiar * familiar * max(arms - 1, 1))


@inlined
def add_evidence(policy: Record, term: int, place: int, square: float, pinned: float) -> None:
    """A weight's squared mean, and the share of its variance that is gone, both over its prior."""
    kind, pair, relevance = _factors(policy, term, place)
    if (term > 0) & (place < 1):  # what they would be with the gate open, and its Bayes factor
        gate, pinned = gate_at(policy, kind), min(max(pinned, 0.0), 1 - 1e-9)
        wider = math.exp(-gate.log)
        spread = 1 + (wider - 1) * pinned
        square, pinned = square * wider / (spread * spread), pinned * wider / spread
        gate.squares += math.log1p(-pinned) + square / (1 - pinned)
    for factor in (factor_at(policy, kind), pair, relevance):
        factor.squares += square
        factor.pinned += pinned


@inlined
def revise(policy: Record, run: Record, arms: int) -> None:
    """Move the factors by the evidence of all the weights."""
    own, told = factor_at(policy, 0), factor_at(policy, 2)
    explained = GUESSES[2] * math.exp(told.log)
    total = GUESSES[0] * math.exp(own.log) + explained * (policy.arm_features > 0)
    run.known, share = own.pinned + told.pinned, explained / total * (policy.arm_features > 0)
    present = arms / max(run.serials, arms)  # imaginary arms give way to those that came and went
    for factor, part in ((own, 1 - share), (told, share)):
        factor.squares += present * part * IMAGINED / total
        factor.pinned += present * part * 2
    _step(own, 1.0, TIE * share, math.log(LEFT_OVER * explained / GUESSES[0]))
    _step(told, STRICTNESS, LOOSE, 0.0)
    odds = ODDS + TRUST * _measured(run) / (1 + run.seen / (TRIAL * arms))
    for gate in (gate_at(policy, 3), gate_at(policy, 4)):
        chance = 1 / (1 + math.exp(min(-odds - gate.squares / 2, 30.0)))
        gate.log, gate.squares = math.log(max(chance, 1e-3, run.embedded)), 0.0
    for place in range(3, KINDS + GROUPS * GROUPS):
        if place != KINDS:
            strictness = STRICTNESS if KINDS < place < KINDS + GROUPS else 1.0
            _step(factor_at(policy, place), strictness, PULL, 0.0)
    for term in range(1, count_terms(policy.features)):
        _step(relevance_of(policy, term), 1.0, PULL, 0.0)


@inlined
def _step(factor: Record, strictness: float, pull: float, centre: float) -> None:
    if factor.pinned:
        slope = factor.squares - strictness * factor.pinned - pull * (factor.log - centre)
        step = slope / ((factor.squares + abs(factor.pinned)) / 2 + pull)
        factor.log = min(max(factor.log + PACE * step, -8.0), 5.0)
        factor.squares = factor.pinned = 0.0
