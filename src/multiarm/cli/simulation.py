"""The commands that simulate."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import multiarm as ma
from multiarm.checks import InputError, extra, show
from multiarm.cli.common import (
    AsJson,
    Report,
    Seed,
    answer,
    option,
    save,
    unnamed_numbers,
    with_options,
)
from multiarm.cli.problems import problem_from

commands = typer.Typer()

COFFEE_SHOPS = {"Corner": 0.45, "Station": 0.3, "Harbour": 0.7, "Campus": 0.6, "Market": 0.5}
PATIENCE = 10  # seconds to wait for a cluster
PLAYING = "How the runs are played"

Steps = Annotated[int | None, option("Steps in a run: 1,000, or what suits the file.")]
Goal = Annotated[str, option("max, or min where a lower reward is better.")]
OnePolicy = Annotated[str | None, option("Such as ucb1:c=2. See `multiarm policies`.")]


def playing(
    steps: Steps = None,
    runs: Annotated[int | None, option("Runs of each policy: 1,000, or fewer if long.")] = None,
    seed: Seed = 0,
    goal: Goal = "max",
    batch: Annotated[int, option("Rewards arrive together every so many steps.", PLAYING)] = 1,
    delay: Annotated[int, option("Steps before a reward arrives.", PLAYING)] = 0,
    floor: Annotated[str, option("Each arm's least probability, or auto.", PLAYING)] = "0",
    looks: Annotated[int, option("Look this often for a verdict, to plan a test.", PLAYING)] = 0,
    workers: Annotated[int | None, option("Threads; all cores by default.", PLAYING)] = None,
    cluster: Annotated[str | None, option("The address of a Dask scheduler.", PLAYING)] = None,
) -> dict[str, Any]:
    return locals() | {"floor": floor if floor == "auto" else unnamed_numbers("--floor", floor)[0]}


def _played(function: Any, *arguments: Any, cluster: str | None, **options: Any) -> Any:
    if cluster is None:
        return function(*arguments, **options)
    with _cluster(cluster) as executor:
        return function(*arguments, executor=executor, **options)


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    dask = extra("distributed", "cluster")
    logging.disable()  # Dask would log a traceback for each failure that is reported below
    problem = "cannot be reached"

    def watch() -> None:
        """Dask would wait for a worker for ever."""
        nonlocal problem
        with suppress(Exception):
            while client.status == "running":
                try:
                    client.wait_for_workers(1, timeout=PATIENCE)
                except TimeoutError:
                    problem = f"has had no worker for {PATIENCE} seconds"
                    client.close()
                time.sleep(0.5)

    try:
        with dask.Client(address, timeout=PATIENCE) as client:
            problem = "was lost, or its workers failed"
            threading.Thread(target=watch, daemon=True).start()
            yield client.get_executor(pure=False, retries=3)
    except InputError:
        raise
    except Exception as error:  # Dask raises many kinds
        raise InputError(
            f"The Dask scheduler at {show(address)} {problem} ({type(error).__name__}). Check "
            "its address, such as tcp://host:8786, and its workers, or leave out --cluster."
        ) from error
    finally:
        logging.disable(logging.NOTSET)


@commands.command()
def demo(
    report: Report = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Compare policies on five coffee shops. It writes report.html."""
    shops = ", ".join(f"{name} {chance:.0%}" for name, chance in COFFEE_SHOPS.items())
    story = (
        "Every morning you pick one of five coffee shops, and you want as many good cups as you "
        f"can get in 1,000 visits. The true chances of a good cup are {shops}. The policies, which "
        "are rules for picking, must learn them. Regret is the good cups that a policy misses."
    )
    policies = ["auto", "thompson", "ucb1", "epsilon-greedy", "greedy"]
    result = ma.simulate(ma.Bernoulli(COFFEE_SHOPS), policies, steps=1000, runs=1000, seed=seed)
    answer(replace(result, story=story), as_json, report or [Path("report.html")])


@commands.command()
@with_options(problem=problem_from, options=playing)
def simulate(
    problem: Any,
    options: dict[str, Any],
    policy: Annotated[list[str] | None, option("Such as ucb1:c=2. Repeat to compare.")] = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Compare policies over many runs of a problem."""
    binary = problem.bounds[0] >= 0 and problem.bounds[1] <= 1
    usual = ["auto", "thompson" if binary else "gaussian-thompson", "ucb1", "epsilon-greedy"]
    if problem.features:
        usual = ["contextual", "lin-ucb", "lin-thompson", "auto"]
    answer(_played(ma.simulate, problem, policy or usual, **options), as_json, report)


@commands.command()
@with_options(problem=problem_from, options=playing)
def sweep(
    problem: Any,
    options: dict[str, Any],
    policy: Annotated[str, option("Such as epsilon-greedy.")],
    parameter: Annotated[str, option("The parameter to vary, such as epsilon.")],
    values: Annotated[str, option("Its values, such as 0.01,0.03,0.1.")],
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Find the best value of a policy's parameter."""
    tried = unnamed_numbers("--values", values)
    answer(_played(ma.sweep, problem, policy, parameter, tried, **options), as_json, report)


@commands.command()
@with_options(problem=problem_from)
def trace(
    problem: Any,
    policy: OnePolicy = None,
    steps: Annotated[int, typer.Option(help="Steps to show.")] = 20,
    seed: Seed = 0,
    goal: Goal = "max",
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Show one run step by step. Each row has the choice, the reward, and N, Q and the bonus."""
    answer(ma.trace(problem, policy, steps, seed, goal=goal), as_json, report)


@commands.command("show")
def show_saved(
    file: Annotated[Path, typer.Argument(help="A result that --report saved as .npz.")],
    report: Report = None,
    rows: Annotated[str | None, option("For .csv: runs, policies, curves, quantiles...")] = None,
    panel: Annotated[list[str] | None, option("Such as regret. Repeat for several.")] = None,
    log: Annotated[str | None, option("Logarithmic axes: x, y or xy.")] = None,
    band: Annotated[str | None, option("ci, se, sd, none, or quantiles such as 0.1,0.9.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a saved result again. It can also become a report, a figure or a table."""
    if not report and (rows or panel or log or band):
        raise InputError("These options shape a file, but none is named. Add --report FILE.")
    result = ma.load(file)
    shade = unnamed_numbers("--band", band) if band and "," in band else band
    save(result, report, rows=rows, panels=panel or (), log=log, band=shade)
    answer(result, as_json)


@commands.command()
def policies(as_json: AsJson = False) -> None:
    """List the policies and when to use each."""
    from multiarm.policies.registry import catalogue, describe

    listed = [describe(kind) for kind in catalogue().values()]
    if as_json:
        print(json.dumps(listed, indent=2))
        return
    for each in listed:
        defaults = ",".join(f"{key}={value}" for key, value in each["parameters"].items())
        typer.secho(f"{each['name']}:{defaults}".replace(" ", "").rstrip(":"), bold=True)
        print(f"    {each['use']}")
