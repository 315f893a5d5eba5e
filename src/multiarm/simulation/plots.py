"""The figure of a simulation: one small function for each panel."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from multiarm.checks import InputError, show
from multiarm.display.figures import BLUE, GREY, LINES, Panel, count_steps, mark, name_rows
from multiarm.display.labels import label, labels
from multiarm.display.text import digits
from multiarm.simulation.intervals import errors_to_edge, interval
from multiarm.simulation.outcome import checked_shares

Simulation = Any  # the result that asks for the figure
MOST_ARMS, FEW_POLICIES = 5, 4
BY_RANK = ["#009e73", "#2a5783", "#5b8cb8", "#9cc0de", "#d0e1ef", "#bbbbbb"]
BANDS = {
    "ci": "the 95% interval of the mean at each step",
    "se": "one standard error of the mean",
    "sd": "one standard deviation of the runs",
    "none": "",
}


def _shown(result: Simulation) -> list[tuple[str, Any]]:
    """The name and outcome of each policy that the figure has room for."""
    best = set(result.ranking[: len(LINES)])
    return [(name, outcome) for name, outcome in result.items() if name in best]


def _lines(result: Simulation) -> list[tuple[Any, dict[str, Any]]]:
    names, outcomes = zip(*_shown(result), strict=True)
    styles = zip(labels(names), LINES, strict=False)
    lines = [{"label": name, "linewidth": 1.4, **style} for name, style in styles]
    if result.plan.steps == 1:  # one point makes no line
        lines = [line | {"marker": "o"} for line in lines]
    return [*zip(outcomes, lines, strict=True)]


def _stretches(points: int, count: int) -> np.ndarray:
    """Where each drawn point starts. Early ones are short, so that opening moves show."""
    starts = [0]
    while (start := starts[-1] + min(starts[-1] * 8, points) // count + 1) < points:
        starts.append(start)
    return np.array(starts)


def _curve(result: Simulation, quantity: str, band: Any, axes: Axes) -> None:
    lines, runs, so_far = _lines(result), result.plan.runs, quantity == "regret"
    step, crowded = lines[0][0].curves.step, len(lines) > FEW_POLICIES and not so_far
    moves, noisy = result.problem.moves, crowded or runs < 100
    starts = _stretches(len(step), 250 if so_far else 25 if noisy and not moves else 100)
    sizes = np.diff(starts, append=len(step))

    def thinned(values: np.ndarray) -> np.ndarray:
        return values[starts + sizes - 1] if so_far else np.add.reduceat(values, starts) / sizes

    x, means = thinned(step), []
    for outcome, style in lines:
        mean, error = (thinned(getattr(outcome.curves, quantity + end)) for end in ("", "_error"))
        axes.plot(x, mean, **style)
        means.append(mean)
        if isinstance(band, tuple):
            shaded = outcome.paths.step, *outcome.quantiles(band, quantity)
        elif band != "none":
            reach = {"ci": errors_to_edge(runs), "se": 1, "sd": runs**0.5}[band] * error
            shaded = x, mean - reach, mean + reach
        else:
            continue
        axes.fill_between(*shaded, color=style["color"], alpha=0.15, linewidth=0)
    count_steps(axes)
    if quantity == "optimal":
        axes.set(title="Choices that took the best arm", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif so_far:
        axes.set_title("Regret so far (less is better)")
        bound = result.lower_bound()
        if bound is not None and 0 < bound[-1] < axes.get_ylim()[1]:
            axes.plot(step, bound, ":", color="#555555", label="Lai–Robbins rate")
    else:
        axes.set_title("Mean reward" + " (less is better)" * (result.plan.sign < 0))
        late = np.array(means)[:, x >= step[-1] / 12]
        if crowded and band == "none" and not moves and (room := np.ptp(late) / 12):
            axes.set_ylim(late.min() - room, late.max() + room)


def _spread(result: Simulation, axes: Axes) -> None:
    quantity = "regret" if result.has_regret else "total_reward"
    names = result.ranking[: len(LINES)]
    colours = {name: line["color"] for (name, _), line in zip(_shown(result), LINES, strict=False)}
    shares, rows = [0.05, 0.25, 0.5, 0.75, 0.95], range(len(names))
    ends = np.array([np.quantile(getattr(result[name], quantity), shares) for name in names]).T
    for width, low, high in ((1.2, ends[0], ends[4]), (6, ends[1], ends[3])):
        axes.hlines(rows, low, high, colors=[colours[name] for name in names], linewidth=width)
    axes.plot(ends[2], rows, "o", color="white", markeredgecolor="black", markersize=5)
    name_rows(axes, names)
    axes.set(title="Lucky runs and unlucky", xlabel=f"{quantity.replace('_', ' ')} of a run")


def _ranked(result: Simulation) -> tuple[np.ndarray, np.ndarray]:
    """Each run's arms from best to worst, and their true means. Else from the most played."""
    means = next(iter(result.values())).means
    if result.has_regret:
        order = np.argsort(-result.plan.sign * means, axis=1, kind="stable")
    else:
        pulls = sum(outcome.pulls.sum(axis=0) for outcome in result.values())
        order = np.broadcast_to(np.argsort(-pulls, kind="stable"), means.shape)
    return order, np.take_along_axis(means, order, axis=1)


def _pulls(result: Simulation, axes: Axes) -> None:
    (order, means), names = _ranked(result), result.ranking[: len(LINES)]
    arms = order.shape[1]
    apart = arms if arms <= MOST_ARMS + 1 else MOST_ARMS
    if (order == order[0]).all():
        named = [result.problem.arms[arm] for arm in order[0, :apart]]
        key = labels(named, 32)
        if result.has_regret and (means == means[0]).all():
            mean = "last mean" if result.problem.moves else "mean"
            key = [f"{arm} ({mean} {digits(q, 3)})" for arm, q in zip(key, means[0], strict=False)]
    else:
        key = [f"{rank} arm" for rank in ("best", "2nd", "3rd", "4th", "5th", "6th")[:apart]]
    key += [f"{arms - apart:,} other arms"] * (arms > apart)
    pulls = np.array([np.take_along_axis(result[n].pulls, order, 1).mean(axis=0) for n in names])
    shares = np.add.reduceat(pulls, range(len(key)), axis=1) / pulls.sum(axis=1, keepdims=True)
    ends, rows = shares.cumsum(axis=1), range(len(names))
    for arm, share, end, colour in zip(key, shares.T, ends.T, BY_RANK, strict=False):
        axes.hlines(rows, end - share, end, colors=colour, linewidth=8, label=arm)
    name_rows(axes, names)
    axes.set(title="Where the choices went", xlabel="share of all choices", xlim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _estimates(result: Simulation, axes: Axes) -> None:
    (order, means), names = _ranked(result), result.ranking[: len(LINES)]
    kinds = [("the best arm", slice(1), BY_RANK[0], 0.0), ("other arms", slice(1, None), GREY, 0.2)]
    for kind, ranks, colour, shift in kinds[: order.shape[1]]:
        spans = np.full((len(names), 3), np.nan)
        for row, name in enumerate(names):
            values, rewarded = (
                np.take_along_axis(each, order[:, ranks], 1)
                for each in (result[name].values, result[name].rewarded)
            )
            if len(misses := (values - means[:, ranks])[rewarded]):
                spans[row] = np.quantile(misses, [0.1, 0.5, 0.9])
        rows = np.arange(len(names)) + shift
        axes.hlines(rows, spans[:, 0], spans[:, 2], colors=colour, linewidth=2)
        axes.plot(spans[:, 1], rows, "o", color=colour, markersize=4.5, label=kind)
    mark(axes, 0)
    name_rows(axes, names)
    axes.set(title="Estimates against the truth", xlabel="final estimate less the true mean")


def _sweep(result: Any, axes: Axes) -> None:
    quantity = "regret" if result.has_regret else "total_reward"
    values, parameter = np.array(result.tried), label(result.parameter)
    order = np.argsort(values)
    found = np.array([interval(getattr(each, quantity)) for each in result.values()])
    mean, _, high = found[order].T
    margin = high - mean if result.plan.runs > 1 else None
    axes.errorbar(values[order], mean, margin, fmt="o-", color=BLUE)
    if values.min() > 0 and values.max() > 12 * values.min():
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(values) <= 6 and axes.get_xscale() == "log":
        axes.set_xticks(values, [f"{value:.3g}" for value in values])
    axes.set(title=f"{quantity.replace('_', ' ').capitalize()} by {parameter}", xlabel=parameter)


def _checked_band(band: Any) -> Any:
    if band is None or (isinstance(band, str) and band in BANDS):
        return band
    if isinstance(band, list | tuple) and len(band) == 2:
        return tuple(sorted(checked_shares(band).tolist()))
    raise InputError(
        f"band is {show(band)}, but it must be 'ci', 'se', 'sd', 'none' or two quantiles, such as "
        "(0.1, 0.9)."
    )


def simulation_panels(result: Simulation, band: Any) -> dict[str, Panel]:
    band, rows = _checked_band(band), min(len(result), len(LINES))
    cut = f" It shows the best {rows} of {len(result):,} policies." * (len(result) > rows)

    def curve(quantity: str, caption: str) -> Panel:
        shade = band or ("ci" if rows <= FEW_POLICIES * (1 + (quantity == "regret")) else "none")
        if result.plan.runs == 1 or (quantity == "optimal" and isinstance(shade, tuple)):
            shade = "none"  # a run's choice is the best or is not, so quantiles say nothing
        if isinstance(shade, tuple):
            caption += (
                f" Shading spans the runs from the {shade[0]:g} to the {shade[1]:g} quantile."
            )
        elif BANDS[shade]:
            caption += f" Shading is {BANDS[shade]}."
        draw = partial(_curve, result, quantity, shade)
        drawn = (getattr(it.curves, quantity) for it in result.values())
        linear = quantity == "optimal" or any((each < 0).any() for each in drawn)
        return Panel(draw, caption + cut, log="x" if linear else "xy")

    regret = (
        "The reward that each policy has lost so far, averaged over the runs. A curve that "
        "flattens has found the best arm, and a straight one goes on paying."
    )
    if result.lower_bound() is not None:
        regret += (
            " The Lai–Robbins rate, dotted where it fits, is the slowest that regret can grow in "
            "the very long run for a policy that must work on any arms. Short runs can beat it."
        )
    reward = "The reward of one step, averaged over the runs and over nearby steps."
    reward += " The opening steps may lie off the axis." * (rows > FEW_POLICIES)
    panels = {
        "sweep": Panel(
            partial(_sweep, result),
            "How the result at the end depends on the parameter, with 95% intervals.",
            log="xy",
        ),
        "regret": curve("regret", regret),
        "reward": curve("reward", reward),
        "optimal": curve("optimal", "How often a policy chose the arm that was truly best."),
        "spread": Panel(
            partial(_spread, result),
            "How much luck matters. The dot is the median run, the bar holds half of the runs, "
            "and the line holds 90%." + cut,
            rows,
        ),
        "pulls": Panel(
            partial(_pulls, result),
            "Each policy's choices (its pulls), split by arm, with the "
            f"{'best' if result.has_regret else 'most played'} arm first.{cut}",
            rows,
        ),
        "estimates": Panel(
            partial(_estimates, result),
            "How far each policy's estimates are from the true means at the end. The dot is the "
            "median, and the line holds 80%. An arm that is dropped after bad luck keeps its poor "
            "estimate." + cut,
            rows,
            usual=not hasattr(result, "tried"),
        ),
    }
    absent = ["sweep"] * (not hasattr(result, "tried"))
    absent += ["pulls", "estimates"] * bool(result.problem.features)  # an arm has no one true mean
    absent += ["regret", "optimal", "estimates"] * (not result.has_regret)
    return {name: panel for name, panel in panels.items() if name not in absent}
