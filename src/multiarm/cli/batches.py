"""The command that splits the next batch, given the results so far."""

from typing import Annotated, Any

import typer

import multiarm as ma
from multiarm.checks import InputError
from multiarm.cli.common import AsJson, Seed, option, say, with_options
from multiarm.cli.logs import Bounds, File, columns
from multiarm.display.text import TextTable, digits

commands = typer.Typer()


@commands.command()
@with_options(log=columns)
def allocate(
    log: dict[str, Any],
    file: File,
    size: Annotated[int, option("How many to send in the next batch.")],
    policy: Annotated[str | None, option("Such as thompson. The default is auto.")] = None,
    goal: Annotated[str, option("max, or min where lower is better.")] = "max",
    among: Annotated[
        list[str] | None, option("An arm that may be sent. Repeat for each. The default is all.")
    ] = None,
    new: Annotated[list[str] | None, option("An arm with no results yet. Repeat for each.")] = None,
    floor: Annotated[float, option("Each arm's least share.")] = 0.0,
    bounds: Bounds = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Split the next batch among the arms. It reads a table of counts or a log."""
    from multiarm.logs.history import read_history

    history = read_history(file, **log, bounds=bounds)
    if not history.names:
        raise InputError("The table has no rows, so nothing is known yet. Split the batch evenly.")
    bandit = history.teach(ma.Bandit(history.names, policy, seed, floor=floor, goal=goal))
    for arm in new or []:
        bandit.add_arm(arm)
    sizes, counts, means = bandit.allocate(size, among or None), bandit.counts, bandit.values
    rows = [
        [
            str(arm),
            f"{sent:,}",
            f"{sent / max(size, 1):.1%}",
            f"{counts[arm]:,}",
            digits(means[arm]) if counts[arm] else "",
        ]
        for arm, sent in sizes.items()
    ]
    note = f"Policy: {bandit.policy}. Add the batch's results to the table before you ask again."
    say(TextTable(["arm", "send", "share", "so far", "mean"], rows, [note]), sizes, as_json)
