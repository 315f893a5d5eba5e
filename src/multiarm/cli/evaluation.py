"""The commands that ask what other policies would have earned on a log."""

from pathlib import Path
from typing import Annotated, Any

import typer

import multiarm as ma
from multiarm.checks import InputError, show
from multiarm.cli.common import (
    ArmFeatures,
    AsJson,
    Confidence,
    Report,
    Seed,
    answer,
    numbers,
    option,
    with_options,
)
from multiarm.cli.logs import Bounds, File, Goal, columns

commands = typer.Typer()

Feature = Annotated[list[str] | None, option("A column that describes the row. Repeat for each.")]
TARGETS = (
    "Shares such as a=0.2,b=0.8; an arm; 'uniform'; a column with the target's probability of "
    "each row's arm; a saved bandit's .json file; or, with --position, a ranking such as a,b,c."
)


def _target(name: str, text: str, ranked: bool) -> Any:
    if "=" in text:
        return numbers(name, text)
    if text.lower().endswith(".json"):
        return ma.Bandit.from_json(Path(text).read_text("utf-8-sig", errors="replace"))
    if ranked and "," in text:
        return [arm.strip() for arm in text.split(",")]
    if text.replace(",", "").replace(".", "").isdigit() and "," in text:
        raise InputError(f"{name} is {show(text)}, but shares need names. Write a=0.2,b=0.8.")
    return text


@with_options(log=columns)
def _shared(
    log: dict[str, Any],
    feature: Feature = None,
    position: Annotated[str | None, option("The column of each row's slot in a ranking.")] = None,
    bounds: Bounds = None,
    confidence: Confidence = 0.95,
) -> dict[str, Any]:
    return log | {
        "features": feature or None,
        "position": position,
        "bounds": bounds,
        "confidence": confidence,
    }


@commands.command()
@with_options(options=_shared)
def evaluate(
    options: dict[str, Any],
    file: File,
    target: Annotated[str, option(TARGETS)] = "uniform",
    versus: Annotated[str | None, option("Another target, to give the difference.")] = None,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Estimate what another split would earn. It reads a log with probabilities."""
    ranked = options["position"] is not None
    other = None if versus is None else _target("--versus", versus, ranked)
    result = ma.evaluate(file, _target("--target", target, ranked), versus=other, **options)
    answer(result, as_json, report)


@commands.command()
@with_options(options=_shared)
def replay(
    options: dict[str, Any],
    file: File,
    policy: Annotated[list[str] | None, option("Such as ucb1:c=2. Repeat to compare.")] = None,
    runs: Annotated[int | None, option("1 for one policy, and up to 100 for several.")] = None,
    goal: Goal = None,
    among: Annotated[list[str] | None, option("An arm to choose from. Repeat for each.")] = None,
    arm_features: ArmFeatures = None,
    batch: Annotated[int, option("Rewards arrive together every so many matched rows.")] = 1,
    delay: Annotated[int, option("Matched rows before a reward arrives.")] = 0,
    seed: Seed = 0,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Run learning policies over a log. The default policy is auto."""
    policies = policy[0] if policy and len(policy) == 1 else policy or None
    options |= {"runs": runs, "goal": goal, "seed": seed}
    options |= {"among": among or None, "arm_features": arm_features}
    answer(ma.replay(file, policies, batch=batch, delay=delay, **options), as_json, report)
