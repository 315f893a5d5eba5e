"""The commands that draw conclusions from a log."""

from pathlib import Path
from typing import Annotated, Any

import typer

import multiarm as ma
from multiarm.checks import InputError, show
from multiarm.cli.common import AsJson, Report, Seed, answer, numbers

commands = typer.Typer()


def _text(help: str, panel: str | None = None) -> Any:
    return typer.Option(help=help, rich_help_panel=panel, show_default=False)


File = Annotated[Path, typer.Argument(help="CSV, TSV, Parquet, JSON Lines or xlsx.")]
ArmColumn = Annotated[str, typer.Option(help="The column of arm names.")]
RewardColumn = Annotated[str, typer.Option(help="The column of rewards.")]
Probability = Annotated[
    str | None,
    _text("The column with the chance that each row's arm had, or 'uniform' for an even split."),
]
Bounds = Annotated[str | None, _text("The least and greatest possible reward, such as 0,500.")]
Confidence = Annotated[float, typer.Option(help="How sure the intervals are.")]

READING = "Reading the file"
Encoding = Annotated[str | None, _text("Such as cp1252.", READING)]
Decimal = Annotated[str | None, _text("The decimal mark: . or ,", READING)]
Delimiter = Annotated[str | None, _text("What separates the cells.", READING)]
Sheet = Annotated[str | None, _text("The workbook's sheet, by name or number.", READING)]
Header = Annotated[int | None, _text("The row that names the columns.", READING)]
Case = Annotated[str | None, _text("Names that differ only in case: merge or keep.", READING)]
Totals = Annotated[str | None, _text("A row that looks like totals: skip or keep.", READING)]


def _shared(context: typer.Context) -> dict[str, Any]:
    """The options that every command here passes on as they are."""
    names = "arm reward probability encoding decimal delimiter sheet header case totals"
    return {name: context.params[name] for name in names.split()}


def _bounds(text: str | None) -> Any:
    return None if text is None else numbers("--bounds", text)


@commands.command()
def analyze(
    context: typer.Context,
    file: File,
    arm: ArmColumn = "arm",
    reward: RewardColumn = "reward",
    trials: Annotated[str | None, _text("The column of trials, where rows hold counts.")] = None,
    probability: Probability = None,
    period: Annotated[str | None, _text("Compare arms within each value of this column.")] = None,
    by: Annotated[str | None, _text("The column that tells separate tests apart.")] = None,
    among: Annotated[list[str] | None, _text("An arm that may win. Repeat for each.")] = None,
    bounds: Bounds = None,
    confidence: Confidence = 0.95,
    as_json: AsJson = False,
    report: Report = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    sheet: Sheet = None,
    header: Header = None,
    case: Case = None,
    totals: Totals = None,
) -> None:
    """Say which arm won, or how much more data it takes. Safe to run as often as you like."""
    result = ma.analyze(
        file,
        trials=trials,
        period=period,
        by=by,
        among=among or None,
        bounds=_bounds(bounds),
        confidence=confidence,
        **_shared(context),
    )
    answer(result, as_json, report)


@commands.command()
def evaluate(
    context: typer.Context,
    file: File,
    target: Annotated[
        str,
        typer.Option(
            help="Shares such as a=0.2,b=0.8; 'uniform'; a column with the target's chance of "
            "each row's arm; or a saved bandit's .json file."
        ),
    ] = "uniform",
    arm: ArmColumn = "arm",
    reward: RewardColumn = "reward",
    probability: Probability = None,
    bounds: Bounds = None,
    confidence: Confidence = 0.95,
    as_json: AsJson = False,
    report: Report = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    sheet: Sheet = None,
    header: Header = None,
    case: Case = None,
    totals: Totals = None,
) -> None:
    """Estimate what another split of the traffic would have earned."""
    chosen: Any = target
    if "=" in target:
        chosen = numbers("--target", target)
    elif target.lower().endswith(".json"):
        chosen = ma.Bandit.from_json(Path(target).read_text("utf-8-sig", errors="replace"))
    elif target.replace(",", "").replace(".", "").isdigit() and "," in target:
        raise InputError(f"--target is {show(target)}, but shares need names. Write a=0.2,b=0.8.")
    options = {"bounds": _bounds(bounds), "confidence": confidence, **_shared(context)}
    answer(ma.evaluate(file, chosen, **options), as_json, report)


@commands.command()
def replay(
    context: typer.Context,
    file: File,
    policy: Annotated[str | None, _text("Such as ucb1:c=2. The default is auto.")] = None,
    arm: ArmColumn = "arm",
    reward: RewardColumn = "reward",
    probability: Probability = None,
    among: Annotated[list[str] | None, _text("An arm to choose from. Repeat for each.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    report: Report = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    sheet: Sheet = None,
    header: Header = None,
    case: Case = None,
    totals: Totals = None,
) -> None:
    """Run a learning policy over a log, as if it had been choosing."""
    result = ma.replay(file, policy, seed=seed, among=among or None, **_shared(context))
    answer(result, as_json, report)
