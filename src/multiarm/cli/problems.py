"""The options that describe a problem to simulate."""

from pathlib import Path
from typing import Annotated, Any

import multiarm as ma
from multiarm.checks import InputError, show, unknown
from multiarm.cli.common import numbers, option, reading, unnamed_numbers, with_options

ARMS = "The problem"


@with_options(read=reading)
def problem_from(
    read: dict[str, Any],
    means: Annotated[str | None, option("True rates: 0.3,0.5 or a=0.3,b=0.5.", ARMS)] = None,
    sd: Annotated[float | None, option("With --means: normal rewards of this noise.", ARMS)] = None,
    order: Annotated[float | None, option("With --means: sales of this mean size.", ARMS)] = None,
    drift: Annotated[float, option("The size of each mean's random step.", ARMS)] = 0.0,
    change: Annotated[list[str] | None, option("A jump, such as 500:0.5,0.3.", ARMS)] = None,
    level: Annotated[str | None, option("Factors that all means share: 1,1,2.", ARMS)] = None,
    every: Annotated[int | None, option("How many steps each of those lasts.", ARMS)] = None,
    named: Annotated[
        str | None, option("testbed, linear for contexts, or catalogue.", ARMS, "--problem")
    ] = None,
    table: Annotated[
        Path | None, option("A file of every arm's reward at each step.", ARMS)
    ] = None,
    resample: Annotated[
        bool, option("With --table: draw rows at random.", ARMS, "--resample")
    ] = False,
    counts: Annotated[Path | None, option("A file of trials and successes.", ARMS)] = None,
    labelled: Annotated[Path | None, option("A file of features and a label.", ARMS)] = None,
    label: Annotated[str | None, option("With --labelled: the column of labels.", ARMS)] = None,
    arm: Annotated[str, option("With --counts: the column of names.", ARMS)] = "arm",
    trials: Annotated[str, option("With --counts: the column of trials.", ARMS)] = "trials",
    reward: Annotated[str, option("With --counts: the column of successes.", ARMS)] = "reward",
    where: Annotated[str | None, option("Use only the rows with COLUMN=VALUE.", ARMS)] = None,
) -> Any:
    sources = {"--means": means, "--problem": named, "--table": table, "--counts": counts}
    sources["--labelled"] = labelled
    given = [name for name, value in sources.items() if value is not None]
    if len(given) != 1:
        raise InputError(
            f"Describe the arms with exactly one of {', '.join(sources)}, as in --means 0.3,0.5."
        )
    kind = "--order" if means and order is not None else given[0]
    if named and named.lower() in ("linear", "catalogue"):
        kind = f"--problem {named.lower()}"
    fitting = {
        "--sd": (sd is not None, ["--means", "--problem linear"]),
        "--order": (order is not None, ["--order"]),
        "--drift": (drift != 0, ["--means", "--problem"]),
        "--change": (bool(change), ["--means"]),
        "--level": (level is not None, ["--means", "--order"]),
        "--every": (every is not None, ["--means", "--order"]),
        "--where": (where is not None, ["--table", "--counts", "--labelled"]),
        "--resample": (resample, ["--table"]),
        "--label": (label is not None, ["--labelled"]),
    }
    for name, (used, kinds) in fitting.items():
        if used and kind not in kinds:
            raise InputError(f"{name} does not go with {kind}. Leave one of them out.")

    if means is not None:
        listed = numbers("--means", means)
        moves: dict[str, Any] = {
            "level": level and unnamed_numbers("--level", level),
            "every": every,
        }
        if order is not None:
            return ma.Revenue(listed, order, **moves)
        moves |= {"drift": drift, "changes": _jumps(change or [])}
        return ma.Bernoulli(listed, **moves) if sd is None else ma.Gaussian(listed, sd, **moves)
    if kind == "--problem linear":
        return ma.Linear() if sd is None else ma.Linear(sd=sd)
    if kind == "--problem catalogue":
        return ma.Catalogue()
    if named is not None:
        if named.lower() != "testbed":
            raise unknown("problem", named, ["testbed", "linear", "catalogue"])
        return ma.testbed(drift=drift)
    rows = _rows(table or counts or labelled, where, read)
    if labelled:
        return ma.Labelled(rows, label or "label")
    if table:
        return ma.RewardTable(rows, resample=resample)
    return ma.Bernoulli.from_counts(rows, arm, trials, reward)


def _jumps(changes: list[str]) -> dict[int, Any]:
    parts = [change.partition(":") for change in changes]
    if not all(step.strip().isdecimal() for step, _, _ in parts):
        raise InputError(f"--change is {show(changes)}. Write STEP:MEANS, as in 500:0.5,0.3.")
    return {int(step): numbers("--change", means) for step, _, means in parts}


def _rows(path: Any, where: str | None, read: dict[str, Any]) -> Any:
    from multiarm.tables import Table

    rows = Table(path, **read)
    if where is None:
        return rows
    column, _, value = where.partition("=")
    rows = rows.having(column, value)
    if not rows.texts(column):
        raise InputError(f"No row has {show(value)} in {show(column)}. Write --where COLUMN=VALUE.")
    return rows
