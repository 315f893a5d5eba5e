"""Where each of `Contextual`'s tables lies.

A context becomes *terms*: first a constant, then those of curves and products, then one for each
column. An arm becomes a *row*: a constant, then its features.
"""

from multiarm.engine.policy import GROUPS, Shapes
from multiarm.engine.tables import block_of
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Pointer, Record, RecordType, shifted, view
from multiarm.numerics import neighbours

CURVES, KNOTS, PAIRED = 8, 5, 4  # the first numbers get a curve each, and fewer their products
FIRST_PRODUCT = 1 + CURVES * KNOTS
FIRST_COLUMN = FIRST_PRODUCT + PAIRED * (PAIRED - 1) // 2
JOINT = 32  # the constant and the first numbers, whose posterior is exact for each arm
SAMPLE = 9  # a column's first different values, which give it a scale that no outlier moves
KINDS = 6  # of weights: an arm's own, common or of a feature, for the constant or another term
CASES, COMPARED, STACKED = 1000, 128, 6  # the classifier's cases, their columns, and its inputs

COLUMN = RecordType(("count", "mean", "squares", "scale", "rank", "stretch", "within"))
FACTOR = RecordType(("log", "squares", "pinned"))  # of a prior variance, with evidence for it
# What an arm's rewards say of its coefficient, and how much of that the shared weights were sent.
OWN = RecordType(("precision", "shift", "sent_precision", "sent_shift"))
# A term in use just now. A ranked one has the `scale` that took its value to `x`.
ACTIVE = RecordType(("term", "x", "rank", "scale", "prior", "floor", "mean", "variance"))
OFFSET = RecordType(("weight", "precision"))
STANDARD = RecordType(("mean", "scale"))  # of a number, as an arm's sums have it
_COLUMN, _FACTOR, _OWN, _ACTIVE = len(COLUMN.fields) + SAMPLE, 3, 4, 8
_STACK = (2 * KINDS + GROUPS * GROUPS) * _FACTOR
_OFFSETS = _STACK + (STACKED + 1) * STACKED
_FIXED = _OFFSETS + 2 * GROUPS
# Scratch space has the reward expected, the classifier's part, the active terms and then work.
_ACTIVES = 3 + 4 * COMPARED + 2 * neighbours.NEAR + neighbours.work_floats(COMPARED)


def shapes(features: int, arm_features: int) -> tuple[Shapes, Shapes]:
    terms, width, compared = count_terms(features), arm_features + 1, min(features, COMPARED)
    shared: Shapes = [(_FIXED,), (features, _COLUMN), (terms, _FACTOR + 1)]
    shared += [(terms, width), (terms, width), (terms, width, width), (2 + compared, CASES)]
    joint = 0 if arm_features else min(features + 1, JOINT)
    return shared, [(arm_features,), (terms, _OWN), (compared,), (joint, joint + 3)]


@inlined
def count_terms(features: int) -> int:
    return FIRST_COLUMN + features if features else 1


@inlined
def counted(count: float, most: int) -> int:
    """A count from the state, as an index. A damaged save must not lead out of a table."""
    return int(min(max(count, 0.0), most))


@inlined
def factor_at(policy: Record, place: int) -> Record:
    """One for each kind of weight, then one for each pair of a term's group and a feature's."""
    return view(FACTOR, policy.shared_tables, place * _FACTOR, 1, 1)


@inlined
def gate_at(policy: Record, kind: int) -> Record:
    return factor_at(policy, KINDS + GROUPS * GROUPS + kind)


@inlined
def stack_of(policy: Record) -> Pointer:
    return shifted(policy.shared_tables, _STACK)


@inlined
def offset_at(policy: Record, place: int) -> Record:
    return view(OFFSET, policy.shared_tables, _OFFSETS + 2 * place, 1, 1)


@inlined
def column_at(policy: Record, feature: int) -> Record:
    return view(COLUMN, policy.shared_tables, _FIXED + feature * _COLUMN, 1, 1)


@inlined
def sample_of(policy: Record, feature: int) -> Pointer:
    return shifted(policy.shared_tables, _FIXED + (feature + 1) * _COLUMN - SAMPLE)


@inlined
def _term_at(policy: Record, term: int) -> Pointer:
    return shifted(policy.shared_tables, _FIXED + policy.capacity * _COLUMN + term * (_FACTOR + 1))


@inlined
def relevance_of(policy: Record, term: int) -> Record:
    return view(FACTOR, _term_at(policy, term), 0, 1, 1)


@inlined
def turn_of(policy: Record, term: int) -> Pointer:
    return shifted(_term_at(policy, term), _FACTOR)


@inlined
def weights_of(policy: Record, term: int) -> Pointer:
    start = _term_at(policy, count_terms(policy.capacity))
    return shifted(start, term * (policy.arm_features + 1))


@inlined
def held_of(policy: Record, term: int) -> Pointer:
    """The prior precisions that the covariance holds. They are 0 until a weight is first used."""
    return weights_of(policy, count_terms(policy.capacity) + term)


@inlined
def covariance_of(policy: Record, term: int) -> Pointer:
    return held_of(policy, count_terms(policy.capacity) + term * (policy.arm_features + 1))


@inlined
def cases_of(policy: Record, field: int) -> Pointer:
    """Each case's arm by its serial, then its reward, then its columns."""
    return shifted(covariance_of(policy, count_terms(policy.capacity)), field * CASES)


@inlined
def own_at(policy: Record, index: int, term: int) -> Record:
    return view(OWN, block_of(policy, index), policy.arm_capacity + term * _OWN, 1, 1)


@inlined
def centre_of(policy: Record, index: int) -> Pointer:
    """The mean of the cases in which the arm was right."""
    terms = count_terms(policy.capacity)
    return shifted(block_of(policy, index), policy.arm_capacity + terms * _OWN)


@inlined
def sums_of(policy: Record, index: int, place: int) -> Pointer:
    """Of a ranked term's products with the reward, and then with each ranked term."""
    start = min(policy.capacity, COMPARED) + place * (min(policy.capacity + 1, JOINT) + 3)
    return shifted(centre_of(policy, index), start + 2)


@inlined
def standard_at(policy: Record, index: int, place: int) -> Record:
    return view(STANDARD, sums_of(policy, index, place), -2, 1, 1)


@inlined
def active_at(policy: Record, place: int) -> Record:
    return view(ACTIVE, policy.scratch, _ACTIVES + place * _ACTIVE, 1, 1)


@inlined
def work_start(features: int) -> int:
    return _ACTIVES + count_terms(features) * _ACTIVE


@inlined
def work_of(policy: Record) -> Pointer:
    """Scratch space past the active terms."""
    return shifted(policy.scratch, work_start(policy.features))
