"""Each of several independent random variables' chance of being the greatest."""

from typing import Any, Literal

import numpy as np
from scipy import special

_CELLS = 192


def chance_of_best(family: Literal["beta", "normal"], first: Any, second: Any) -> np.ndarray:
    """For Beta(first, second) or Normal(mean first, sd second) variables, right to 0.001.

    The distribution of the maximum is cut into cells of nearly equal mass. Within a cell, each
    variable takes the share that it adds to the logarithm of that distribution function.
    """
    pairs = np.asarray(first, float) + 0j
    pairs.imag = second
    pairs, inverse, copies = np.unique(pairs, return_inverse=True, return_counts=True)
    a, b = pairs.real[:, None], pairs.imag[:, None]
    if len(pairs) == 1 or a.max() == np.inf:
        shares = (a == a.max())[:, 0] * copies
    else:
        shares = _integrate(*(_beta if family == "beta" else _normal)(a, b), copies)
    return (shares / copies / shares.sum())[inverse]


def _beta(a: np.ndarray, b: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """The distribution function and the range, in log odds to keep precision at both ends."""

    def cdf(x: np.ndarray, rows: Any) -> np.ndarray:
        lower = x < 0
        near = np.where(lower, a[rows], b[rows]), np.where(lower, b[rows], a[rows])
        tail = special.betainc(*near, special.expit(-np.abs(x)))
        return np.where(lower, tail, 1 - tail)

    centre, spread = np.log(a / b), 6 * np.sqrt(1 / a + 1 / b)
    return (
        cdf,
        np.maximum(centre - spread - 20 / a, -700),
        np.minimum(centre + spread + 20 / b, 700),
    )


def _normal(mean: np.ndarray, sd: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    mean = mean - mean.max()
    sd = np.maximum(sd, 1e-9 * (sd.max() or 1e-200))
    return lambda x, rows: special.ndtr((x - mean[rows]) / sd[rows]), mean - 7 * sd, mean + 7 * sd


def _integrate(cdf: Any, low: np.ndarray, high: np.ndarray, copies: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(high >= low.max())  # the others cannot win

    def log_cdfs(points: np.ndarray) -> np.ndarray:
        return copies[rows, None] * np.log(np.maximum(cdf(points, rows), 1e-300))

    points = np.linspace(low.max(), high.max(), 9)
    logs = log_cdfs(points)
    for _ in range(40):
        # Split the cells that hold much mass, or over which the distribution grows steeply.
        total = logs.sum(axis=0)
        mass = np.diff(np.exp(total))
        excess = np.maximum(mass * _CELLS / 6, np.sqrt(np.abs(mass * np.diff(total))) * _CELLS / 4)
        pieces = np.minimum(np.ceil(excess), 6).astype(int)
        if pieces.max() <= 1:
            break
        cells, cuts = np.nonzero(np.arange(1, 6) < pieces[:, None])
        added = points[cells] + np.diff(points)[cells] * (cuts + 1) / pieces[cells]
        points, order = np.unique(np.concatenate([points, added]), return_index=True)
        logs = np.hstack([logs, log_cdfs(added)])[:, order]
    growth = np.maximum(np.diff(logs), 0)
    mass = np.maximum(np.diff(np.exp(logs.sum(axis=0))), 0)
    shares = np.zeros(len(copies))
    shares[rows] = growth / np.maximum(growth.sum(axis=0), 1e-300) @ mass
    return shares
