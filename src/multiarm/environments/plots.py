"""The figure of a problem: what each arm pays, from a run played by hand."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from multiarm.checks import Arm
from multiarm.display.figures import LINES, Panel, count_steps, figure, name_rows
from multiarm.display.labels import labels

Problem = Any  # the problem that asks for the figure
MOST_ARMS, DRAWS, MOST_STEPS = 10, 4_000, 1_000_000
HEIGHT = 0.55  # of a distribution, in rows
ATOM = 0.004  # the share of draws from which one value gets a bar of its own


def _played(problem: Problem, seed: int, steps: int, arm: Arm, watch: bool) -> tuple[Any, Any]:
    """The rewards of one arm, and all arms' true means where they are watched and known."""
    visit, rewards, means = problem.start(seed, steps), [], []
    for _ in range(steps):
        if watch and (now := visit.means):
            means.append([*now.values()][:MOST_ARMS])
        rewards.append(visit.pull(arm))
    return np.array(rewards), np.array(means)


def _rewards(problem: Problem, seed: int, steps: int, axes: Axes) -> None:
    arms = problem.arms[:MOST_ARMS]
    played = [_played(problem, seed, steps, arm, arm == arms[0]) for arm in arms]
    draws, known = np.array([rewards for rewards, _ in played]), played[0][1]
    means = known.mean(axis=0) if len(known) else draws.mean(axis=1)
    low, high = np.quantile(draws, [0.001, 0.998], axis=1)  # so that a long tail hides nothing
    body = np.quantile(np.unique(draws), [0.05, 0.95])
    limits = body + 2 * np.ptp(body) * np.array([-1, 1])  # nor a very long one
    edges = np.linspace(max(low.min(), limits[0]), min(high.max(), limits[1]), 50)
    for row, (rewards, mean, style) in enumerate(zip(draws, means, LINES, strict=False)):
        values, counts = np.unique(rewards, return_counts=True)
        shares, base, colour = counts / steps, row + 0.4, style["color"]
        if {*values[:3]} <= {0, 1} and 0 <= mean <= 1 and problem.bounds == (0, 1):
            values, shares = np.array([0, 1]), np.array([1 - mean, mean])
        atom = (shares * steps > 1) & (shares >= ATOM) | (len(values) <= 20)
        tops = base - HEIGHT * shares[atom] / (1 if len(values) <= 2 else shares.max())
        axes.vlines(values[atom], base, tops, colour, linewidth=6 if atom.sum() < 12 else 2)
        if atom.sum() <= 2:
            for value, share in zip(values[atom], shares[atom], strict=True):
                text = f"{share:.0%}" if 0.1 <= share <= 0.9 else f"{share:.1%}"
                at, offset = (value, base - HEIGHT / 3), (5 if atom.all() else -5, 0)
                side = "left" if atom.all() else "right"
                axes.annotate(text, at, offset, textcoords="offset points", ha=side, fontsize=8)
        rest = np.histogram(values[~atom], edges, weights=shares[~atom])[0]
        if rest.any() and (values % 1).any() | (shares[~atom].sum() > 0.2):
            heights = base - HEIGHT * rest / rest.max()
            axes.stairs(heights, edges, baseline=base, fill=True, color=colour, alpha=0.6)
        axes.axhline(base, color="#cccccc", linewidth=0.6, zorder=1)
    rows = np.arange(len(arms)) + 0.4
    axes.plot(means, rows, "k^", markersize=6, label="true mean" if len(known) else "mean")
    name_rows(axes, arms)
    axes.use_sticky_edges = False
    axes.margins(x=0.16)
    axes.set(title="What each arm pays", xlabel="reward", ylim=(len(arms) - 0.4, -0.6))


def _means(problem: Problem, seed: int, steps: int, axes: Axes) -> None:
    arms: Sequence[Arm] = problem.arms[:MOST_ARMS]
    means = _played(problem, seed, steps, arms[0], True)[1]
    for name, mean, style in zip(labels(arms), means.T, LINES, strict=False):
        axes.plot(np.arange(1, steps + 1), mean, label=name, linewidth=1.4, **style)
    count_steps(axes)
    axes.set_title("True means over time")


def plot_problem(problem: Problem, names: Sequence[str], ax: Any, seed: int, steps: Any) -> Any:
    if steps is None:
        cycle = problem.every * len(problem.level) if problem.every else 0
        steps = max(problem.usual_steps, cycle, 2 * max(problem.changes, default=0))
        steps = min(problem.steps or (steps if problem.moves else DRAWS), 50_000)
    steps, arms = problem.checked_steps(steps, MOST_STEPS), len(problem.arms)
    cut = f" It shows the first {MOST_ARMS} of {arms:,} arms." * (arms > MOST_ARMS)
    caption = (
        f"The rewards of each arm over {steps:,} steps of one run. Taller is more likely, though a "
        "single value's bar has a scale of its own. Arms that overlap take long to tell apart."
    )
    draw = partial(_rewards, problem, seed, steps)
    panels = {"rewards": Panel(draw, caption + cut, round(1.4 * min(arms, MOST_ARMS)))}
    if problem.moves and not problem.features and problem.start(seed).means:
        caption = "Each arm's true mean in that run. Where lines cross, the best arm can change."
        panels["means"] = Panel(partial(_means, problem, seed, steps), caption + cut)
    return figure(panels, names, ax)
