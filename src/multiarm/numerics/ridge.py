"""Bayesian ridge regression, a row at a time, on raw memory.

A model of `size` coefficients, the intercept first, is four tables side by side: its weights, the
means of (reward, features), a root S of the covariance S·Sᵀ, and the centred sums of products of
(reward, features). Potter's update keeps the covariance positive. `refit` rebuilds the weights
and the root from the sums, which clears rounding error and lets old rows fade.
"""

import math

from multiarm.jit.compiler import inlined, reordered
from multiarm.jit.records import Pointer, shifted


def model_shapes(*axes: int) -> list[tuple[int, ...]]:
    """The coefficients may lie along several axes, so that each can grow by padding."""
    return [axes, axes, axes * 2, axes * 2]


@inlined
def root_of(model: Pointer, size: int) -> Pointer:
    return shifted(model, 2 * size)


@inlined
def _sums_of(model: Pointer, size: int) -> Pointer:
    return shifted(model, size * (size + 2))


@reordered
def dot(a: Pointer, b: Pointer, count: int) -> float:
    total = 0.0
    for place in range(count):
        total += a[place] * b[place]
    return total


@inlined
def add_times(target: Pointer, factor: float, source: Pointer, count: int) -> None:
    for place in range(count):
        target[place] += factor * source[place]


@inlined
def fill(target: Pointer, value: float, count: int) -> None:
    for place in range(count):
        target[place] = value


@inlined
def widen(model: Pointer, size: int, wider: int) -> None:
    """Pad the tables with zeros, in place. All four are rows of one length; the last go first."""
    for row in range(2 * wider + 1 if size < wider else -1, -1, -1):
        old = row if row < 2 + wider else row - (wider - size)
        kept = size if row < 2 + size or 2 + wider <= row < 2 + wider + size else 0
        fill(shifted(model, row * wider + kept), 0.0, wider - kept)
        for place in range(kept - 1, -1, -1):
            model[row * wider + place] = model[old * size + place]


@reordered
def leverage(model: Pointer, size: int, x: Pointer, out: Pointer) -> float:
    """x·S·Sᵀ·x. `out` gets Sᵀ·x."""
    root, fours = root_of(model, size), size & -4
    fill(out, 0.0, size)
    for row in range(0, fours, 4):
        a, b, c, d = x[row], x[row + 1], x[row + 2], x[row + 3]
        if a or b or c or d:
            p, q = shifted(root, row * size), shifted(root, (row + 2) * size)
            for i in range(size):
                out[i] += a * p[i] + b * p[size + i] + c * q[i] + d * q[size + i]
    for row in range(fours, size):
        add_times(out, x[row], shifted(root, row * size), size)
    return dot(out, out, size)


@inlined
def unstarted(model: Pointer, size: int, x: Pointer) -> float:
    """The sum of x² over the coefficients that no row has touched. They are 0 in the root."""
    root, total = root_of(model, size), 0.0
    for place in range(size):
        total += 0.0 if root[place * (size + 1)] else x[place] ** 2
    return total


@inlined
def start_coefficients(model: Pointer, size: int, variance: float) -> None:
    root = root_of(model, size)
    for place in range(0, size * size, size + 1):
        root[place] = root[place] or math.sqrt(variance)


@reordered
def absorb(model: Pointer, size: int, x: Pointer, reward: float, work: Pointer) -> float:
    """Move the weights and the root. Returns what the row adds to the sum of squared errors."""
    spread = 1 + leverage(model, size, x, work)
    error, shrink = reward - dot(model, x, size), -1 / (spread + math.sqrt(spread))
    for place in range(size):
        row = shifted(root_of(model, size), place * size)
        gain = dot(row, work, size)
        model[place] += gain / spread * error
        add_times(row, gain * shrink, work, size)
    return error / spread * error


@reordered
def add_row(
    model: Pointer, size: int, rows: float, context: Pointer, reward: float, work: Pointer
) -> None:
    """Add a row, which `rows` already counts, to the means and the sums, as Welford does."""
    means, sums, share = shifted(model, size), _sums_of(model, size), 1 / rows
    work[0] = reward - means[0]
    for place in range(1, size):
        work[place] = context[place - 1] - means[place]
    add_times(means, share, work, size)
    for row in range(size):  # the lower triangle
        add_times(shifted(sums, row * size), work[row] * (1 - share), work, row + 1)


@inlined
def fade(model: Pointer, size: int, factor: float) -> None:
    sums = _sums_of(model, size)
    for place in range(size * size):
        sums[place] *= factor


@reordered
def refit(
    model: Pointer, size: int, rows: float, first: float, prior: float, work: Pointer
) -> float:
    """Fit the sums, and return the sum of squared errors.

    `first` is the intercept's prior variance and `prior` the others', in units of the noise.
    """
    means, root, sums = shifted(model, size), root_of(model, size), _sums_of(model, size)
    solved, level = work, means[0]
    # The intercept is eliminated by hand, so that a large mean cancels nothing.
    corner = rows + 1 / first
    pull = rows / (1 + rows * first)
    root[0] = 1 / math.sqrt(corner)
    for i in range(1, size):  # Cholesky's factor, with its diagonal inverted
        row = shifted(root, i * size + 1)
        row[-1] = rows * means[i] * root[0]
        for j in range(1, i + 1):
            entry = sums[i * size + j] + pull * means[i] * means[j]
            rest = entry - dot(row, shifted(root, j * size + 1), j - 1)
            if j < i:
                row[j - 1] = rest * root[j * (size + 1)]
            else:
                row[j - 1] = 1 / math.sqrt(max(rest, 1e-13 * entry) + 1 / prior)
        entry = sums[i * size] + pull * means[i] * level
        solved[i] = (entry - dot(row, shifted(solved, 1), i - 1)) * row[i - 1]
    for i in range(size):  # its inverse, transposed, into the upper triangle
        row = shifted(root, i * (size + 1))
        for j in range(1, size - i):
            lower = shifted(row, j * size)
            row[j] = -dot(lower, row, j) * lower[j]
    for i in range(1, size):
        fill(shifted(root, i * size), 0.0, i)
        model[i] = dot(shifted(root, i * (size + 1)), shifted(solved, i), size - i)
    explained = dot(shifted(means, 1), shifted(model, 1), size - 1)
    model[0] = rows / corner * (level - explained)
    squares = sums[0] + pull * level * level
    return max(squares - dot(shifted(solved, 1), shifted(solved, 1), size - 1), 0.0)
