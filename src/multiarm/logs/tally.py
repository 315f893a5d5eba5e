"""A log added up by group, stratum and arm in SQL, so that its size does not matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from multiarm.checks import InputError
from multiarm.logs import strata
from multiarm.logs.log import WHY_LEFT_OUT, Log, no_rows
from multiarm.numerics.evidence import LEAST_PROBABILITY, SUMS
from multiarm.numerics.sequences import Floats
from multiarm.tables.distinct import distinct

MAX_CELLS = 5_000_000  # periods times arms
Cells = dict[str, np.ndarray]


@dataclass(frozen=True)
class Tally:
    """One experiment, as `report_from_sums` takes it."""

    arms: list[str]
    sums: Floats
    seen: tuple[float, float]
    left_out: dict[str, int]


def tallies(log: Log, trials: str | None, period: str | None, by: str | None) -> dict[str, Tally]:
    """A tally for each value of the column `by`, or else one under the name ""."""
    periods = [period] if period else []
    if log.is_export and log.probability and "stratum" in log.table:
        periods.append("stratum")

    def scan(stratum: str | None, choose: str = "") -> dict[str, Tally | None]:
        cells = _add_up(log, trials, periods, by, stratum)
        return {name: _tally(names, part, choose) for name, names, part in _groups(log, cells, by)}

    found: dict[str, Tally | None] = {}
    if periods or not log.probability:
        found = scan(None)
    else:
        arm = log.table.text_sql(log.arm)
        first = f"SELECT DISTINCT arm FROM (SELECT {arm} AS arm FROM rows LIMIT 20000)"
        arms = len(log.table.query(first)["arm"])
        if arms <= 2 or trials:
            found = scan(strata.odds_sql("p"), "odds or none" if trials else "odds")
        if not found or None in found.values():
            in_order = scan(strata.stretch_sql("row_number() OVER ()", arms), "order")
            found = {name: found.get(name) or tally for name, tally in in_order.items()}
    return {name: tally for name, tally in found.items() if tally}


def _add_up(
    log: Log, trials: str | None, periods: Sequence[str], by: str | None, stratum: str | None
) -> Cells:
    """One pass over the table. Each cell of the result has a `place`, `stratum` and `arm`."""
    table, why = log.table, log.left_out_sql()
    counted = f"{why} = 0"
    period = " || chr(31) || ".join(map(table.label_sql, periods)) or "0"
    read = {
        "place": table.label_sql(by) if by else "0",
        "period": period,
        "arm": table.label_sql(log.arm),
        "why": why,
        "p": log.probability_sql(counted) if log.probability else "1",
        "r": table.number_sql(log.reward, *(() if trials else log.limits), when=counted),
        "n": table.number_sql(trials, 0, 1e15, when=counted) if trials else "1",
    }
    low, high = (f"'{each!r}'::DOUBLE" for each in log.bounds or (0, 1))
    # A total does not say how its rewards were spread, so allow for the widest: all at the bounds.
    powers = ["n", "r", f"(({low} + {high}) * r - n * {low} * {high})" if trials else "r * r"]
    weight = f" / greatest(p, {LEAST_PROBABILITY!r})" if log.probability else ""
    sums = [f"sum({powers[j]}{weight * i})::DOUBLE AS {name}" for name, (i, j) in SUMS.items()]
    faults = {}
    if trials:
        faults[trials, "but trials must be a whole number. Correct it."] = "{n} != floor({n})"
        rule = (
            "from 0 to the row's trials. Check the two columns; for totals of money, give bounds."
        )
        outside = f"{{r}} NOT BETWEEN {{n}} * {low} AND {{n}} * {high}"
        if log.bounds:
            rule = "between the row's trials times each bound. Correct it, or widen the bounds."
        else:
            rule, outside = f"a count of successes, {rule}", outside + " OR {r} != floor({r})"
        faults[log.reward, f"but it must be {rule}"] = outside
    checks = [
        f"bool_or({bad.format(n='n', r='r')}) AS fault{i}" for i, bad in enumerate(faults.values())
    ]
    seen = f"{low} AS least, {high} AS most" if trials else "min(r) AS least, max(r) AS most"
    cells = table.query(
        f"SELECT place, stratum, arm, why, count(*) AS lines, {', '.join([seen, *sums, *checks])} "
        f"FROM (SELECT *, {stratum or 'period'} AS stratum FROM "
        f"(SELECT {', '.join(f'{sql} AS {name}' for name, sql in read.items())} FROM rows)) "
        "GROUP BY place, stratum, arm, why"
    )
    cells = {name: np.ma.filled(column, 0) for name, column in cells.items()}
    if not len(cells["arm"]):
        raise no_rows({})
    if periods:
        labels = {label.partition("\x1f")[0] for label in set(cells["stratum"])}
        table.check_labels(periods[0], labels)
    for i, ((column, fault), bad) in enumerate(faults.items()):
        if cells[f"fault{i}"].any():
            table.check_labels(log.arm, cells["arm"])  # a totals row is the likelier cause
            table.refuse(column, bad.format(n=read["n"], r=read["r"]), fault)
    return cells


def _groups(log: Log, cells: Cells, by: str | None) -> Iterator[tuple[str, list[str], Cells]]:
    """Each group's name, arms and cells, with arms as numbers and the sums in one array."""

    def ranked(column: str, labels: np.ndarray) -> tuple[list[str], np.ndarray]:
        values, codes = distinct(labels)
        ordered = log.table.check_labels(column, values)
        rank = {label: i for i, label in enumerate(ordered)}
        return [*map(log.name, ordered)], np.array([rank[value] for value in values])[codes]

    arms, cells["arm"] = ranked(log.arm, cells["arm"])
    groups, place = ranked(by, cells["place"]) if by else ([""], cells["place"])
    cells["sums"] = np.stack([cells.pop(name) for name in SUMS], axis=-1)
    order = np.argsort(place, kind="stable")
    edges = np.searchsorted(place[order], np.arange(len(groups) + 1))
    for group, (start, end) in zip(groups, pairwise(edges), strict=True):
        part = {name: column[order[start:end]] for name, column in cells.items()}
        present, part["arm"] = np.unique(part["arm"], return_inverse=True)
        yield group, [arms[k] for k in present], part


def _tally(arms: list[str], cells: Cells, choose: str) -> Tally | None:
    """None where strata by odds do not serve, and the order of the rows might."""
    why = cells["why"]
    left_out = {name: int(cells["lines"][why == i].sum()) for i, name in enumerate(WHY_LEFT_OUT, 1)}
    cells = {name: column[why == 0] for name, column in cells.items()}
    labels, stratum = np.unique(cells["stratum"], return_inverse=True)
    if len(labels) * len(arms) > MAX_CELLS:
        raise InputError(
            f"There are {len(labels):,} periods and {len(arms):,} arms, but their product may be "
            f"at most {MAX_CELLS:,}. Use longer periods, such as days."
        )
    sums = np.zeros((len(labels), len(arms), len(SUMS)))
    sums[stratum, cells["arm"]] = cells["sums"]
    if not len(labels):
        return Tally(arms, sums, (0.0, 1.0), left_out)

    if choose == "order":
        least, most = np.full(len(labels), np.inf), np.full(len(labels), -np.inf)
        np.minimum.at(least, stratum, cells["least"])
        np.maximum.at(most, stratum, cells["most"])
        sums = strata.most_telling(sums, strata.by_order(sums, least, most))
    elif choose:
        by_odds = strata.by_odds(sums, labels) if len(arms) == 2 else None
        if by_odds is None and choose == "odds":
            return None
        sums = strata.most_telling(sums, [] if by_odds is None else [by_odds])
    return Tally(arms, sums, (float(cells["least"].min()), float(cells["most"].max())), left_out)
