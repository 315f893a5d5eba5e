"""A log added up into the sums that a report is built from."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from multiarm.checks import InputError
from multiarm.logs import strata
from multiarm.logs.adding import Adder, Cells, Split
from multiarm.logs.log import WHY_LEFT_OUT, Log
from multiarm.numerics.evidence import SUMS
from multiarm.numerics.sequences import Floats
from multiarm.tables.distinct import distinct

MAX_CELLS = 5_000_000  # periods times arms


@dataclass(frozen=True)
class Tally:
    """One experiment, as `report_from_sums` takes it."""

    arms: list[str]
    sums: Floats
    seen: tuple[float, float]
    left_out: dict[str, int]


def tallies(log: Log, trials: str | None, period: str | None, by: str | None) -> dict[str, Tally]:
    """A tally for each value of the column `by`, or else one under the name ""."""
    period, by = (
        None if each in (None, "") else log.table.find(str(each)) for each in (period, by)
    )
    periods = [period] if period else []
    if trials:
        log.table.check_counts(trials)
    if log.is_export and log.probability and "stratum" in log.table:
        periods.append("stratum")

    adder = Adder(log, trials, periods, by)

    def scan(split: Split, arms: int = 0) -> dict[str, Tally | None]:
        groups = _groups(log, adder.cells(split, arms), by)
        return {name: _tally(log, names, part, split, bool(trials)) for name, names, part in groups}

    found: dict[str, Tally | None] = {}
    if periods or not log.probability:
        found = scan("periods")
    else:
        # Numbering a file's rows takes one thread, so do without their order where it can't help.
        arms, fixed = adder.beginning()
        if arms <= 2 or fixed or trials:
            found = scan("odds")
        if not found or None in found.values():
            found = {name: found.get(name) or each for name, each in scan("order", arms).items()}
    return {name: tally for name, tally in found.items() if tally}


def _groups(log: Log, cells: Cells, by: str | None) -> Iterator[tuple[str, list[str], Cells]]:
    """Each group's name, arms and cells, with arms as numbers and the sums in one array."""

    def ranked(column: str, labels: np.ndarray) -> tuple[list[str], np.ndarray]:
        values, codes = distinct(labels)
        ordered = log.table.check_labels(column, values)
        rank = {label: i for i, label in enumerate(ordered)}
        return [*map(log.name, ordered)], np.array([rank[value] for value in values])[codes]

    arms, cells["arm"] = ranked(log.arm, cells["arm"])
    groups, place = ranked(by, cells["group"]) if by else ([""], cells["group"])
    cells["sums"] = np.stack([cells.pop(name) for name in SUMS], axis=-1)
    order = np.argsort(place, kind="stable")
    edges = np.searchsorted(place[order], np.arange(len(groups) + 1))
    for group, (start, end) in zip(groups, pairwise(edges), strict=True):
        part = {name: column[order[start:end]] for name, column in cells.items()}
        present, part["arm"] = np.unique(part["arm"], return_inverse=True)
        yield group, [arms[k] for k in present], part


def _tally(log: Log, arms: list[str], cells: Cells, split: Split, counts: bool) -> Tally | None:
    """None where strata by odds do not serve, and the order of the rows might."""
    why = cells["why"]
    left_out = {name: int(cells["lines"][why == i].sum()) for i, name in enumerate(WHY_LEFT_OUT, 1)}
    cells = {name: column[why == 0] for name, column in cells.items()}
    if log.probability and (cells["sums"][:, 3] == cells["sums"][:, 0]).all():
        # Every choice was certain, so no two arms had a chance at the same traffic.
        cells["stratum"], split = cells["arm"], "periods"
    labels, stratum = np.unique(cells["stratum"], return_inverse=True)
    if len(labels) * len(arms) > MAX_CELLS:
        raise InputError(
            f"There are {len(labels):,} periods and {len(arms):,} arms, but their product may be "
            f"at most {MAX_CELLS:,}. Use longer periods, such as days."
        )
    sums = np.zeros((len(labels), len(arms), len(SUMS)))
    np.add.at(sums, (stratum, cells["arm"]), cells["sums"])
    if not len(labels):
        return Tally(arms, sums, (0.0, 1.0), left_out)

    if split == "order":
        least, most = np.full(len(labels), np.inf), np.full(len(labels), -np.inf)
        np.minimum.at(least, stratum, cells["least"])
        np.maximum.at(most, stratum, cells["most"])
        sums = strata.most_telling(sums, strata.by_order(sums, least, most))
    elif split == "odds":
        by_odds = strata.by_odds(sums, labels) if len(arms) == 2 else None
        if by_odds is None and not counts and not strata.is_fixed(sums):
            return None
        sums = strata.most_telling(sums, [] if by_odds is None else [by_odds])
    return Tally(arms, sums, (float(cells["least"].min()), float(cells["most"].max())), left_out)
