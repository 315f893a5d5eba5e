"""The commands that draw conclusions from a log."""

from pathlib import Path
from typing import Annotated, Any

import typer

import multiarm as ma
from multiarm.cli.common import (
    AsJson,
    Confidence,
    Report,
    answer,
    numbers,
    option,
    reading,
    with_options,
)

commands = typer.Typer()


FORMATS = "CSV, TSV, Parquet, JSON Lines or xlsx, perhaps packed."
COLUMNS = "Columns (found by their usual names; false for none)"
ROWS = "What a row is"
File = Annotated[Path, typer.Argument(help=FORMATS)]
Goal = Annotated[str | None, option("max, the default, or min where lower is better.")]
Bounds = Annotated[
    str | None,
    typer.Option(
        help="The least and greatest possible reward, such as 0,500.",
        callback=lambda text: None if text is None else numbers("--bounds", text),
        metavar="LOW,HIGH",
    ),
]


def _column(text: str | None) -> Any:
    return False if text is not None and text.lower() in ("", "false") else text


@with_options(read=reading)
def columns(
    read: dict[str, Any],
    arm: Annotated[str, option("The column of arm names.")] = "arm",
    reward: Annotated[str, option("The column of rewards.")] = "reward",
    probability: Annotated[
        str | None, option("That of each row's arm; or the split: uniform, or a=2,b=1.", COLUMNS)
    ] = None,
    unit: Annotated[str | None, option("Who was randomised, such as a user.", COLUMNS)] = None,
    period: Annotated[str | None, option("Compare arms within its values.", COLUMNS)] = None,
    trials: Annotated[str | None, option("How many each row stands for.", COLUMNS)] = None,
    cumulative: Annotated[bool | None, option("Rows are running totals.", ROWS)] = None,
    frequency: Annotated[bool | None, option("Each row is an outcome, with trials.", ROWS)] = None,
    blank: Annotated[str | None, option("An empty reward: zero or skip.", ROWS)] = None,
) -> dict[str, Any]:
    split = numbers("--probability", probability) if probability and "=" in probability else None
    named = {"probability": split or _column(probability), "unit": _column(unit)}
    named |= {"period": _column(period), "trials": _column(trials)}
    rows = {"cumulative": cumulative, "frequency": frequency, "blank": blank}
    return {"arm": arm, "reward": reward, **named, **rows, **read}


@commands.command()
@with_options(log=columns)
def analyze(
    log: dict[str, Any],
    files: Annotated[list[Path], typer.Argument(help=f"{FORMATS} Without arms, each is one.")],
    goal: Goal = None,
    control: Annotated[str | None, option("The arm to give lifts over.")] = None,
    margin: Annotated[float | None, option("A difference too small to matter.")] = None,
    cap: Annotated[float | None, option("A larger reward counts as this.")] = None,
    bounds: Bounds = None,
    among: Annotated[list[str] | None, option("An arm that may win. Repeat for each.")] = None,
    by: Annotated[list[str] | None, option("A column that tells separate tests apart.")] = None,
    mean: Annotated[str | None, option("The column of means, in summaries.", ROWS)] = None,
    variance: Annotated[str | None, option("The column of their variances.", ROWS)] = None,
    arm_columns: Annotated[
        list[str] | None, option("Columns that each hold an arm's rewards: a,b.", ROWS)
    ] = None,
    confidence: Confidence = 0.95,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Say which arm won, or how long that may take. Safe to run as often as you like."""
    if arm_columns and len(arm_columns) == 1:  # repeat the option for names that hold commas
        arm_columns = arm_columns[0].split(",")
    result = ma.analyze(
        files if len(files) > 1 else files[0],
        goal=goal,
        control=control,
        margin=margin,
        cap=cap,
        bounds=bounds,  # type: ignore[arg-type]
        among=among or None,
        by=by,
        mean=mean,
        variance=variance,
        arm_columns=arm_columns or None,
        confidence=confidence,
        **log,
    )
    answer(result, as_json, report)
