"""What the arms say about each other: a prior on their means, learned from their estimates."""

from typing import NamedTuple

import numpy as np

from multiarm.inference.estimates import PointEstimate
from multiarm.inference.ranges import Mask, Range
from multiarm.inference.statistics import Floats, ratio
from multiarm.numerics.quadrature import probability_of_best

# Before any data, arms are thought to differ by about 30%, give or take a factor of e.
_LOG_SPREADS = np.arange(-3.0, 6.1, 0.75)[:, None]
USUAL_SPREAD = 0.3
BORROWED_ROWS = 20  # what the other arms' variance counts for in an arm's own


class Belief(NamedTuple):
    """A posterior for each arm's mean, by [..., arm]."""

    mean: Floats
    variance: Floats
    rank: Floats  # the mean again, but such that equally measured arms keep their order
    hits: Floats  # the shapes of a Beta posterior, for binary rewards
    misses: Floats


def beliefs(found: PointEstimate, able: Mask, limits: Range) -> Belief:
    """Empirical Bayes: the means are normal about a centre, with the spread that fits them."""
    usual = able & ~limits.outlying
    rows = ratio(usual, found.size)

    def average(values: Floats, weights: Floats) -> Floats:
        return ratio((values * weights).sum(-1, keepdims=True), weights.sum(-1, keepdims=True))

    middle, own = average(found.mean, rows), ratio(found.variance, found.size)
    pooled = average(own + (found.mean - middle) ** 2, rows)
    deviation = np.where(pooled > 0, np.sqrt(pooled), 1)
    room = np.minimum(middle - limits.least, limits.most - middle)
    scale = USUAL_SPREAD * np.clip(room, 1e-3 * deviation, deviation)
    mean = (found.mean - middle) / scale * able
    noise = (deviation / scale) ** 2 * np.where(able, found.size, 1)

    weights = usual[..., None, :] / (noise[..., None, :] + np.exp(2 * _LOG_SPREADS))
    fitted = (mean * usual)[..., None, :]
    # For each spread, minus twice the log posterior, with the centre integrated out.
    misfit = weights * (fitted - average(fitted, weights)) ** 2
    misfit -= np.log(weights + ~usual[..., None, :])
    misfit = misfit.sum(-1, keepdims=True) + np.log(weights.sum(-1, keepdims=True) + 1e-300)
    misfit += _LOG_SPREADS**2
    likely = np.exp((misfit.min(-2, keepdims=True) - misfit) / 2)[..., 0]
    spread = average(np.exp(2 * _LOG_SPREADS[:, 0]), likely)
    centre = average(mean, usual / (noise + spread))

    def shrunk(noise: Floats) -> Floats:
        """No arm moves by over two standard errors, in case it is unlike the rest."""
        error = 2 * np.sqrt(noise)
        return middle + scale * (
            mean + np.clip((centre - mean) * noise / (noise + spread), -error, error)
        )

    borrowed = BORROWED_ROWS * found.size
    blended = (own + borrowed * deviation**2) / (1 + borrowed) * found.size / scale**2
    rate = np.clip(middle + scale * centre, 1e-9, 1 - 1e-9)
    strength = np.maximum(rate * (1 - rate) / (spread * scale**2 + 1e-300) - 1, 2)
    strength, share = np.minimum(strength, 1e12), np.clip(found.mean, 0, 1)
    return Belief(
        mean=shrunk(blended),
        variance=scale**2 * (blended / (blended + spread)) * spread,
        rank=shrunk(np.where(limits.outlying, blended, noise)),
        hits=ratio(share, found.size) + np.maximum(strength * rate, 0.5),
        misses=ratio(1 - share, found.size) + np.maximum(strength * (1 - rate), 0.5),
    )


def probabilities_of_best(belief: Belief, able: Mask, limits: Range, sign: int) -> Floats:
    """For those of one experiment's arms that are able to win."""
    if limits.binary[0] and not (limits.outlying & able).any():
        good, bad = (belief.hits, belief.misses)[::sign]
        return probability_of_best("beta", good[able], bad[able])
    return probability_of_best("normal", sign * belief.mean[able], np.sqrt(belief.variance[able]))
