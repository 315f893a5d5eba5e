"""The figure of a report."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from multiarm.display.figures import BLUE, GREEN, GREY, Panel, draw_intervals, mark, name_rows
from multiarm.display.labels import label

MOST_ARMS = 25


def analysis_panels(report: Any, compares_arms: bool) -> dict[str, Panel]:
    ranked, winner, beaten = report.ranked(), report.winner, report.beaten
    names, arms = zip(*ranked[:MOST_ARMS], strict=True)
    colours = [GREEN if name == winner else GREY if name in beaten else BLUE for name in names]
    level, rows = f"estimate and {100 * report.confidence:g}% interval", range(len(arms))
    relative = np.isfinite([arm.relative_lift for arm in arms]).any()

    def means(axes: Axes) -> None:
        spans = [(arm.low, arm.estimate, arm.high) if arm.count else (np.nan,) * 3 for arm in arms]
        draw_intervals(axes, names, spans, colours)
        raw = np.array([arm.mean for arm in arms])
        if not np.allclose(raw, [arm.estimate for arm in arms], equal_nan=True):
            axes.scatter(raw, rows, marker="x", color="black", zorder=4, label="raw mean")
        axes.set(title="Mean reward" + " (less is better)" * (report.goal == "min"), xlabel=level)

    def lifts(axes: Axes) -> None:
        if relative:
            spans = [(arm.relative_low, arm.relative_lift, arm.relative_high) for arm in arms]
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        else:
            spans = [(arm.lift_low, arm.lift, arm.lift_high) for arm in arms]
        draw_intervals(axes, names, spans, colours)
        mark(axes, 0)
        over = label(report.control, 24) if relative else "the best other arm"
        axes.set(title=f"Lift over {over}", xlabel=level)

    def chances(axes: Axes) -> None:
        best = [arm.probability_best for arm in arms]
        bars = axes.barh(rows, np.nan_to_num(best), 0.32, color=colours)
        shares = ["" if np.isnan(each) else f"{each:.1%}" for each in best]
        axes.bar_label(bars, shares, padding=3, fontsize=8)
        name_rows(axes, names)
        axes.set(title="Chance of being best", xlim=(0, 1.2), xticks=[0, 0.5, 1])
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    caption = "Each arm's estimated mean, and the range in which its true mean lies."
    caption += " The winner is green." * (winner is not None)
    caption += " Arms that are beaten are grey." * (GREY in colours)
    caption += f" It shows the best {MOST_ARMS} of {len(ranked):,}." * (len(ranked) > MOST_ARMS)
    panels = {"means": Panel(means, caption, len(arms))}
    if compares_arms:
        panels["lifts"] = Panel(
            lifts,
            f"How far each arm is from the {'control' if relative else 'best of the others'}. "
            "Where a line crosses 0, the gap could be luck.",
            len(arms),
        )
        panels["chances"] = Panel(
            chances,
            "How likely each arm is to be the best. A high chance often comes early by luck, so "
            "stop on the verdict and not on this.",
            len(arms),
        )
    return panels
