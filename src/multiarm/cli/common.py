"""Options and output that the commands share."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from multiarm.checks import InputError, report_path, show

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ArmFeatures = Annotated[Path | None, typer.Option(help="A table of features, a row for each arm.")]
Confidence = Annotated[float, typer.Option(help="How sure the intervals are.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]


def _savable(paths: list[Path] | None) -> list[Path]:
    """Refuse a bad name before the work is done, not after."""
    return [report_path(path) for path in paths or []]


Report = Annotated[
    list[Path] | None,
    typer.Option(
        help="Also save as .html, .png, .svg, .pdf, .csv, .json or .npz. Repeat for several.",
        callback=_savable,
    ),
]
READING = "Reading the file"


def option(help: str, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel)


def with_options(**groups: Callable[..., Any]) -> Callable[..., Any]:
    """Let commands share options: each named argument is what its group makes of its own."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @functools.wraps(command)
        def gathered(**given: Any) -> Any:
            for name, group in groups.items():
                given[name] = group(**{key: given.pop(key) for key in members[name]})
            return command(**given)

        own = inspect.signature(command).parameters
        shared = [each for name in groups for each in members[name].values()]
        options = [each for each in shared if each.default is each.empty]  # arguments keep order
        options += [each for name, each in own.items() if name not in groups]
        options += [each for each in shared if each.default is not each.empty]
        gathered.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [each.replace(kind=each.KEYWORD_ONLY) for each in options]
        )
        gathered.__annotations__ = {each.name: each.annotation for each in options}
        return gathered

    return decorate


def reading(
    encoding: Annotated[str | None, option("Such as cp1252.", READING)] = None,
    decimal: Annotated[str | None, option("The decimal mark: . or ,", READING)] = None,
    delimiter: Annotated[str | None, option("What separates the cells.", READING)] = None,
    sheet: Annotated[str | None, option("The sheet, by name or number.", READING)] = None,
    header: Annotated[int | None, option("The row of column names; 0 for none.", READING)] = None,
    case: Annotated[str | None, option("Names alike but for case: merge or keep.", READING)] = None,
    totals: Annotated[str | None, option("A row of totals: skip or keep.", READING)] = None,
) -> dict[str, Any]:
    return dict(locals()) | {"header": False if header == 0 else header}


def numbers(option: str, text: str) -> list[float] | dict[str, float]:
    """Read `0.3,0.5` as a list, or `a=0.3,b=0.5` as a dict."""
    parts = [part.rpartition("=") for part in text.split(",")]
    try:
        values = [float(value) for _, _, value in parts]
    except ValueError:
        values = []
    names = [name.strip() for name, _, _ in parts]
    if not values or (any(names) and (not all(names) or len(set(names)) < len(names))):
        raise InputError(
            f"{option} is {show(text)}, but it must be numbers with commas between, either all "
            "unnamed or each with a name of its own. Write 0.3,0.5 or a=0.3,b=0.5."
        )
    return dict(zip(names, values, strict=True)) if any(names) else values


def unnamed_numbers(option: str, text: str) -> list[float]:
    if isinstance(values := numbers(option, text), dict):
        raise InputError(f"{option} is {show(text)}, but it takes no names. Give numbers alone.")
    return values


def say(text: object, data: Any, as_json: bool) -> None:
    print(json.dumps(data) if as_json else text)


def answer(result: Any, as_json: bool, report: list[Path] | None = None) -> None:
    """Print a result by its `str` or `to_dict()`, then save it where asked."""
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result)
    save(result, report)


def save(result: Any, paths: list[Path] | None, **options: Any) -> None:
    for path in paths or []:
        typer.echo(f"Saved {result.save(path, **options)}", err=True)
