"""How the regression's output stands for a reward, and what one reward says about that output.

While rewards have had two values, the output is the log-odds of the one that came second. From a
third value on, the link is the tangent of that curve and the noise is learned, so nothing that was
learned needs converting. Variances are kept in units of `scale`, which only grows.
"""

import math

from numpy.polynomial.hermite_e import hermegauss

from multiarm.jit.compiler import inlined
from multiarm.jit.records import Record
from multiarm.policies.contextual.terms import clipped

NODES, MASSES = (tuple(each.tolist()) for each in hermegauss(7))
WILD = 30.0  # standard deviations, or gaps between the first two values, that an error can count

LINK_RUN = {
    "seen": 0.0,  # rewards
    "values": 0.0,  # different ones, up to 3
    "first": 0.0,  # reward
    "second": 0.0,
    "share": 0.5,  # of the second value, while there were two
    "noise": 4.0,  # a variance, in units of the output
    "scale": 1.0,
}


@inlined
def note(run: Record, reward: float) -> None:
    run.seen += 1
    if not run.values:
        run.values, run.first, run.second = 1, reward, reward
    elif run.values == 1 and reward != run.first:
        run.values, run.second = 2, reward
    elif run.values == 2 and reward != run.first and reward != run.second:
        run.values, run.noise = 3, 1 / (run.share * (1 - run.share))
    if run.values < 3:
        run.share += ((reward != run.first) - run.share) / (run.seen + 1)


@inlined
def reward_at(run: Record, output: float) -> float:
    share = run.share
    if run.values < 3:
        share = 1 / (1 + math.exp(-output))
    else:
        share += share * (1 - share) * (output - math.log(share / (1 - share)))
    return run.first + (run.second - run.first) * share


@inlined
def noise_at(run: Record, output: float) -> tuple[float, float]:
    """One reward's variance in units of the output, and how the link bends there, from -1 to 1."""
    if run.values > 2:
        return run.noise / run.scale, 0.0
    odds = math.exp(clipped(output, 30.0))
    return 2 + odds + 1 / odds, (1 - odds) / (1 + odds)


@inlined
def surprise(
    run: Record, reward: float, mean: float, variance: float, discount: float
) -> tuple[float, float]:
    """The mean gains variance × the first, and its variance loses variance² × the other."""
    if run.values < 3:  # the posterior's moments, by Gauss–Hermite quadrature
        sd, sign = math.sqrt(variance), 1.0 if reward == run.first else -1.0
        total = centre = square = 0.0
        for node in range(len(NODES)):
            mass = MASSES[node] / (1 + math.exp(clipped(sign * (mean + sd * NODES[node]), 30.0)))
            total, centre = total + mass, centre + mass * NODES[node]
            square += mass * NODES[node] ** 2
        centre /= total
        return centre / sd, min(max(1 - square / total + centre**2, 0.0), 0.9) / variance
    slope, noise = run.share * (1 - run.share), run.noise / run.scale
    error = (reward - reward_at(run, mean)) / (run.second - run.first) / slope
    error = clipped(error, WILD * max(math.sqrt(run.scale * (noise + variance)), 1 / slope))
    recent = max(3 / (run.seen + 3), 1 - discount)  # later errors say more about the noise
    run.noise += recent * (error * error * noise / (noise + variance) - run.noise)
    run.noise = min(max(run.noise, 1e-6 * run.scale), 1e200)
    run.scale = max(run.scale, run.noise * slope)
    total = run.noise / run.scale + variance
    return error / total, 1 / total
