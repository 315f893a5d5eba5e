"""Options and output that the commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from multiarm.checks import InputError, show

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Report = Annotated[Path | None, typer.Option(help="Also save a .html report, .png or .svg.")]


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


def answer(result: Any, as_json: bool, report: Path | None = None) -> None:
    """Print a result by its `str` or `to_dict()`, then save it where asked."""
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result)
    if report is not None:
        result.save(report)
        typer.echo(f"Saved {report}", err=True)
