"""What the policies with a ridge regression for each arm share."""

import math
from dataclasses import dataclass

import numpy as np

from multiarm.checks import MAX_REWARD, truth
from multiarm.engine.policy import Learned, Policy, Shapes, parameter
from multiarm.engine.tables import block_of, count_floats, split
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Pointer, Record, shifted
from multiarm.numerics.ridge import (
    absorb,
    add_row,
    dot,
    fade,
    leverage,
    model_shapes,
    refit,
    start_coefficients,
    unstarted,
    widen,
)

REFITTED = 200  # coefficients, past which a refit takes too long to be made without need


@dataclass(frozen=True)
class Regression(Policy):
    """A rule that predicts rewards from a context. A reward that came k rewards ago has about
    the weight discountᵏ."""

    discount: float = parameter(1.0, 0.5, 1, kw_only=True)

    contextual = True


@dataclass(frozen=True)
class Ridge(Regression):
    """Each arm's reward is linear in the context as it is given, with the penalty `ridge`.

    Arms with features share one model, of the context, those features and their products.
    """

    ridge: float = parameter(1.0, 1e-12, 1e12, kw_only=True)
    intercept: bool = parameter(True, check=truth, kw_only=True)

    # A model's `rows` and its sum of squared errors are the arm's, or the run's if it is shared.
    # An arm's model has the `size` of its last context. `doubt` is the variance of `guess`, over
    # the noise's. `turn` goes round the models, and refits each that it passes.
    # Models too wide for that fall `behind` in a long batch, and are refitted at its end.
    arm_state = {"rows": 0.0, "squares": 0.0, "size": 0.0, "guess": 0.0, "doubt": 0.0}
    run_state = {"rows": 0.0, "squares": 0.0, "turn": 0.0, "largest": 0.0, "noise": 0.0}
    run_state |= {"behind": 0.0}
    derived = ("guess", "doubt", "noise", "behind")
    state_version = 2

    def upgrade(self, version: int, learned: Learned) -> None:
        """Version 1 had models of one size, and one sum of squared errors for them all."""
        rows, shapes = learned.arms["rows"], model_shapes(learned.features + 1)
        blocks = learned.memory[: len(rows) * count_floats(shapes)].reshape(len(rows), -1)
        weights, means, _, sums = split(blocks, shapes)
        products = sums[:, :, 0] + (rows * means[:, 0])[:, None] * means  # with the reward
        explained = (weights * np.c_[rows * means[:, 0], products[:, 1:]]).sum(axis=1)
        squares = np.maximum(products[:, 0] - explained, 0)
        learned.arms |= {"squares": squares, "size": learned.features + 1}
        learned.run |= {"rows": 0.0, "squares": 0.0, "turn": 0.0}

    def context_shapes(self, features: int, arm_features: int) -> tuple[Shapes, Shapes]:
        size = features + 1
        shared = model_shapes(size, arm_features + 1 if arm_features else 0)
        return shared, [(arm_features,), (0 if arm_features else 2 * size * (size + 1),)]

    def scratch_size(self, features: int, arm_features: int) -> int:
        return 5 * (features + 1) * (arm_features + 1)

    def prepare(self: Record, run: Record, arms: Record, step: float) -> None:
        x, rows, squares = _inputs(self, 0), run.rows, run.squares
        for index in range(len(arms)):
            arm = arms[index]
            rows, squares = rows + arm.rows, squares + arm.squares
            if not arm.closed:
                model, size, new = _model(self, index), _model_size(self, arm), self.unseen
                if self.arm_features:
                    x, own = _inputs(self, index), block_of(self, index)
                    new *= 1 + dot(own, own, self.arm_features)
                for place in range(size, _size(self)):
                    new += x[place] ** 2
                doubt = leverage(model, size, x, shifted(x, _size(self)))
                doubt += (new + unstarted(model, size, x)) / self.ridge
                waiting = (arm.count + 1) / (arm.tries + 1)  # choices that await a reward count too
                arm.guess, arm.doubt = dot(model, x, size), doubt * waiting
        noise = math.sqrt((squares + run.largest**2) / (rows + 1)) if run.largest else 1.0
        run.noise = min(noise, MAX_REWARD)  # wild numbers can make the squares infinite

    def derive(self: Record, run: Record, arm: Record) -> None:
        arm.size = int(min(max(arm.size, 0.0), _size(self)))  # in case a save is damaged

    def learn(self: Record, run: Record, arms: Record, arm: Record, reward: float) -> None:
        size, model, x = _size(self), _model(self, arm.index), _inputs(self, arm.index)
        shared, work = self.arm_features > 0, shifted(x, size)
        widen(model, _model_size(self, arm), size)
        arm.mean += (reward - arm.mean) / arm.count
        arm.size, arm.rows, run.rows = size, arm.rows + (not shared), run.rows + shared
        run.largest, expected = max(run.largest, abs(reward)), dot(model, x, size)
        add_row(model, size, run.rows if shared else arm.rows, shifted(x, 1), reward, work)
        # Refits are slow, so they are far apart, but within a small part of the memory.
        models = 1 if shared else len(arms)
        period = 16.0 * max(models * (size - 1), 64) if size <= REFITTED else math.inf
        period = max(min(period, 1 / (16 * (1 - self.discount))), 1.0)
        turn, pace = min(max(run.turn, 0.0), models), models / period
        # How far the turn has to go before it passes this model.
        ahead = 1 - turn + (0 if shared else arm.index + models * (arm.index + 1 <= turn))
        if period == math.inf and self.coming > models * size / 8:
            run.behind = 1.0
        if run.behind:
            pace, run.behind = 0.0 if self.coming else models, self.coming > 0
        elif ahead > pace * (self.coming - 1):  # or else a refit comes before the next score
            start_coefficients(model, size, 1 / self.ridge)
            square = absorb(model, size, x, reward, work)
            arm.squares += 0.0 if shared else square
            run.squares += square if shared else 0.0
        for index in range(int(turn), int(turn + pace)):
            _refit(self, run, arms[index % models], math.pow(self.discount, period))
        run.turn, self.scratch[0] = turn + pace - models * (turn + pace >= models), expected


@inlined
def _size(policy: Record) -> int:
    return (policy.features + 1) * (policy.arm_features + 1)


@inlined
def _model_size(policy: Record, arm: Record) -> int:
    return _size(policy) if policy.arm_features else int(arm.size)


@inlined
def _model(policy: Record, index: int) -> Pointer:
    return policy.shared_tables if policy.arm_features else block_of(policy, index)


@inlined
def _inputs(policy: Record, index: int) -> Pointer:
    """Each product of (1, context) and (1, the arm's features). A missing number is 0."""
    x, context, own, width = policy.scratch, policy.context, block_of(policy, index), 1
    width += policy.arm_features
    for feature in range(policy.features):
        x[(feature + 1) * width] = 0.0 if math.isnan(context[feature]) else context[feature]
    x[0] = 1.0
    for first in range(0, _size(policy) if width > 1 else 0, width):
        for place in range(1, width):
            x[first + place] = x[first] * own[place - 1]
    x[0] = policy.intercept
    return x


@inlined
def _refit(policy: Record, run: Record, arm: Record, kept: float) -> None:
    model, size = _model(policy, arm.index), _model_size(policy, arm)
    if size:
        fade(model, size, kept)
        rows = kept * (run.rows if policy.arm_features else arm.rows)
        first = 1 / policy.ridge if policy.intercept else 1e-290
        squares = refit(model, size, rows, first, 1 / policy.ridge, policy.scratch)
        if policy.arm_features:
            run.rows, run.squares = rows, squares
        else:
            arm.rows, arm.squares = rows, squares
