"""The commands that report what came of an experiment's decisions, or take that back."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import multiarm as ma
from multiarm.checks import InputError, show
from multiarm.cli.common import AsJson, option, reading, say, with_options
from multiarm.cli.stores import open_experiment

commands = typer.Typer()

NEGATIVES = {"ignore_unknown_options": True}  # so that -1 is a number and no option
Metric = Annotated[str | None, option("A further metric, in place of the reward.")]
Shown = Annotated[str | None, option("Which item of a ranking it is for.")]
Partial = Annotated[bool, option("Record what can be, with a status for each.", None, "--partial")]


@commands.command(context_settings=NEGATIVES)
@with_options(test=open_experiment)
def reward(
    test: "ma.Experiment",
    id: Annotated[str, typer.Argument(help="The decision's id.")],
    reward: Annotated[float, typer.Argument(help="The outcome, such as 1 for a click.")],
    arm: Shown = None,
    as_json: AsJson = False,
) -> None:
    """Report a decision's outcome."""
    status = test.reward(id, reward, arm)
    say(status, {"status": status}, as_json)


@commands.command(context_settings=NEGATIVES)
@with_options(test=open_experiment)
def track(
    test: "ma.Experiment",
    unit: Annotated[str, typer.Argument(help="The user, as given to decide.")],
    value: Annotated[
        float, typer.Argument(help="Such as an order's value. A refund is negative.")
    ] = 1,
    id: Annotated[str | None, option("An event with this id counts once.")] = None,
    metric: Metric = None,
    arm: Shown = None,
    as_json: AsJson = False,
) -> None:
    """Add to a unit's outcome."""
    status = test.track(unit, value, id=id, metric=metric, arm=arm)
    say(status, {"status": status}, as_json)


@commands.command()
@with_options(test=open_experiment, read=reading)
def reward_many(
    test: "ma.Experiment",
    read: dict[str, Any],
    file: Annotated[Path, typer.Argument(help="A table with id, reward and, for slots, arm.")],
    partial: Partial = False,
    as_json: AsJson = False,
) -> None:
    """Report the rewards in a file. All are recorded or none, unless --partial."""
    table = _table(file, read, "id", "reward")
    statuses = test.reward_many(
        table.texts("id"), table.numbers("reward"), arms=_arms(test, table), partial=partial
    )
    _say_statuses("rewards", statuses, as_json)


@commands.command()
@with_options(test=open_experiment, read=reading)
def track_many(
    test: "ma.Experiment",
    read: dict[str, Any],
    file: Annotated[Path, typer.Argument(help="A table with unit, and maybe value and id.")],
    metric: Metric = None,
    partial: Partial = False,
    as_json: AsJson = False,
) -> None:
    """Add the events in a file. All are recorded or none, unless --partial."""
    table = _table(file, read, "unit")
    units, known = table.texts("unit"), [each for each in ("unit", "value", "id") if each in table]
    arms = _arms(test, table)
    read_columns = [*map(table.find, known + ["arm"] * (arms is not None))]
    others = [each for each in table.columns if each not in read_columns]
    if "metric" in table:
        raise InputError("The file has a column 'metric'. Give a file for each, with --metric.")
    if others and len(known) < 3:  # amounts would count as 1, or a second import would count again
        raise InputError(
            f"The file has the columns {show(others)}, which may be its value or id by another "
            "name. Call those value and id, or remove the others."
        )
    values = table.numbers("value") if "value" in known else None
    ids = [each or None for each in table.texts("id")] if "id" in known else None
    statuses = test.track_many(units, values, ids=ids, metric=metric, arms=arms, partial=partial)
    _say_statuses("events", statuses, as_json)


def _table(file: Path, read: dict[str, Any], *expected: str) -> Any:
    from multiarm.tables import Table

    read = read | {"case": read["case"] or "keep"}  # ids match as they were sent
    return Table(file, expected=expected, **read)


def _arms(test: "ma.Experiment", table: Any) -> Any:
    return table.texts("arm") if test.to_dict()["slots"] > 1 else None


def _say_statuses(kind: str, statuses: list[str], as_json: bool) -> None:
    counts = ", ".join(f"{count:,} {status}" for status, count in Counter(statuses).most_common())
    say(counts or "The file has no rows.", {kind: [{"status": each} for each in statuses]}, as_json)


@commands.command()
@with_options(test=open_experiment)
def void(
    test: "ma.Experiment",
    id: Annotated[str, typer.Argument(help="An event's id, or else a decision's.")],
    kind: Annotated[str | None, option("event or decision, for an id that is both.")] = None,
    as_json: AsJson = False,
) -> None:
    """Take back a reward or an event. A decision's id takes back all that came for it."""
    count = test.void(id, kind)
    say(f"Rewards and events taken back: {count:,}.", {"voided": count}, as_json)


@commands.command()
@with_options(test=open_experiment)
def forget(
    test: "ma.Experiment",
    units: Annotated[list[str], typer.Argument(help="One user or more.")],
    as_json: AsJson = False,
) -> None:
    """Erase units' ids and contexts, for good. Their outcomes still count."""
    count = test.forget(*units)
    say(f"Decisions that no longer name a user: {count:,}.", {"forgotten": count}, as_json)
