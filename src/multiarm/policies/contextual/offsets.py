"""Inputs that depend on the arm and the moment together, with one weight each for all arms.

A *match* is the product of one key of the context with the arm's features of the same meaning: the
tags that they share, or the dot product of two embeddings. *Youth* compares the arm's age with that
of the others, since items go stale.
"""

from multiarm.engine.policy import GROUPS
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Pointer, Record
from multiarm.numerics.ridge import fill
from multiarm.policies.contextual.layout import FIRST_COLUMN, active_at, offset_at

YOUTH = 0  # the other offsets are matches, by the group of the context's key
# The variance of a weight. Each new arm's own residual takes some of the credit for its youth, so
# that weight would stay small under a narrow prior.
YOUTH_PRIOR, MATCH_PRIOR = 1.0, 0.2
SLIGHT = 0.2  # the square of a weight of youth that counts half

OFFSETS_ARM = {"age": 0.0}  # in rewards for any arm
OFFSETS_RUN = {"age": 0.0}  # the arms' mean


@inlined
def youth(run: Record, arm: Record, arms: int) -> float:
    return (run.age - arm.age) / (run.age + arm.age + 4 * arms)


@inlined
def weigh_youth(policy: Record, run: Record) -> float:
    """Its weight, for a choice. A small one is mostly chance, and would unsettle a catalogue."""
    weight = offset_at(policy, YOUTH).weight
    return weight * weight * weight / (weight * weight + SLIGHT * run.scale)


@inlined
def weigh_matches(policy: Record, count: int, weights: Pointer) -> None:
    """What the matches add, in this context, to the weight of each place in an arm's row."""
    fill(weights, 0.0, policy.arm_features + 1)
    for place in range(count):
        active = active_at(policy, place)
        column = int(active.term) - FIRST_COLUMN
        if column >= 0 and policy.partners[column]:
            weight = offset_at(policy, policy.context_groups[column]).weight
            weights[policy.partners[column]] += active.x * weight


@inlined
def _precision(policy: Record, place: int) -> float:
    prior = YOUTH_PRIOR if place == YOUTH else MATCH_PRIOR
    return offset_at(policy, place).precision + 1 / prior


@inlined
def predict(
    policy: Record, young: float, row: Pointer, count: int, inputs: Pointer
) -> tuple[float, float]:
    """List one arm's inputs. Returns the mean and the variance of what they add to the output."""
    fill(inputs, 0.0, GROUPS)
    inputs[YOUTH], mean, variance = young, 0.0, 0.0
    for place in range(count):
        active = active_at(policy, place)
        column = int(active.term) - FIRST_COLUMN
        if column >= 0 and policy.partners[column]:
            inputs[policy.context_groups[column]] += active.x * row[policy.partners[column]]
    for each in range(GROUPS):
        if inputs[each]:
            mean += inputs[each] * offset_at(policy, each).weight
            variance += inputs[each] ** 2 / _precision(policy, each)
    return mean, variance


@inlined
def learn(policy: Record, inputs: Pointer, pull: float, sharpness: float) -> None:
    for each in range(GROUPS):
        if inputs[each]:
            offset, x = offset_at(policy, each), inputs[each]
            gain = x / _precision(policy, each)
            offset.weight += gain * pull
            offset.precision += sharpness * x * x / (1 - sharpness * x * gain)
