"""Closed decisions added up by metric, stratum and arm, so that a report never rereads them.

They are a cache, with a part for each stratum: a table of floats with a row for each arm in it.
"""

from typing import Any, NamedTuple

import numpy as np

from multiarm.inference import catalogue_sums, statistics
from multiarm.inference.statistics import FIELDS, Statistics
from multiarm.live.ledger import ADD_EVERY, Head, Ledger
from multiarm.live.losses import LossSums, delay_bin
from multiarm.live.outcomes import MAIN, columns, outcome
from multiarm.live.settings import Settings
from multiarm.live.storage.records import Arrival, Kind, Stored

COLUMNS = ("arm", "missing", *FIELDS)
VERSION = f"{statistics.VERSION} {' '.join(COLUMNS)}"
_EMPTY = np.array([*Statistics.empty().columns().values()])


class MetricSums(NamedTuple):
    labels: list[str]  # of the strata, sorted so that all round alike
    statistics: Any  # by stratum and arm; sparse in a catalogue
    missing: np.ndarray  # by arm


class Sums(NamedTuple):
    """The stored sums at one moment."""

    head: Head
    settings: Settings
    by_metric: dict[str, MetricSums]
    losses: LossSums


def is_due(ledger: Ledger) -> bool:
    """Whether so many windows have closed that adding them up should not be left to a report."""
    start = ledger.head.summed + ADD_EVERY
    closing = ledger.head.clock - ledger.settings.window
    return ledger.records.first_after(closing, start, start + 1) > start


def add_closed(ledger: Ledger, most: int) -> bool:
    """Add up to `most` newly closed decisions, and say whether that was all of them."""
    head, settings, records = ledger.head, ledger.settings, ledger.records
    most += -most % settings.slots  # whole decisions
    rows = ledger.closed("stratum, arm, probability", start := head.summed, most)
    if not rows:
        return True
    outcomes, strata, arms, probabilities = columns(rows)
    width = max(len(settings.arms), catalogue_sums.COLUMNS)

    def entries(values: np.ndarray) -> catalogue_sums.Entries:
        given = np.array(arms), values, np.array(probabilities)
        if settings.catalogue:
            return catalogue_sums.entries(strata, np.arange(len(rows)), settings.slots, *given)
        labels = {label: place for place, label in enumerate(dict.fromkeys(strata))}
        return catalogue_sums.Entries([*labels], np.array([*map(labels.get, strata)]), *given)

    main = entries(
        np.array([settings.default_reward if it is None else it for it in outcomes], float)
    )
    stored = {
        metric: records.cached_parts(f"sums:{metric}", VERSION, main.labels)
        for metric in (MAIN, *settings.metrics)
    }
    losses = LossSums.load(records, start)
    if losses is None or any(None in parts.values() for parts in stored.values()):
        ledger.drop_sums()
        return False
    head.summed = losses.summed = start + len(rows)

    values = {metric: np.zeros(len(rows)) for metric in settings.metrics}
    for number, (made, arrivals) in _unusual(ledger, start, losses).items():
        stratum, arm, probability = rows[number - start][1:]
        losses.add(settings, Stored(number, "", arm, probability, stratum, made, None), arrivals)
        for metric in {each.metric for each in arrivals} - {MAIN}:
            values[metric][number - start] = outcome(settings, made, arrivals, metric) or 0.0
    losses.save(records)

    for metric, parts in stored.items():
        labels, part, column, *given = main if metric == MAIN else entries(values[metric])
        merged = _merged(
            [parts.get(it, b"") for it in labels], part * width + column, width, *given
        )
        records.cache(f"sums:{metric}", VERSION, dict(zip(labels, merged, strict=True)))
    return len(rows) < most


def _unusual(
    ledger: Ledger, start: int, losses: LossSums
) -> dict[int, tuple[float, list[Arrival]]]:
    """The newly summed decisions with more than a timely reward. The rest only add their delays."""
    found = ledger.records.with_events(start, ledger.head.summed)
    for number, made, value, arrived in ledger.records.rewarded(start, ledger.head.summed):
        if number in found:
            continue
        if ledger.settings.is_late(made, arrived):
            found[number] = made, [Arrival(Kind.REWARD, MAIN, value, arrived)]
        else:
            losses.delays[delay_bin(arrived - made)] += 1
    return found


def _merged(
    parts: list[bytes], places: np.ndarray, width: int, value: np.ndarray, probability: np.ndarray
) -> list[bytes]:
    """Parts with rows added, each at its place: its part's number times `width`, plus its arm."""
    (stratum, old), known, rows = _cells(parts), ~np.isnan(value), len(value)
    old_places = stratum * width + old["arm"].astype(int)
    places, cell = np.unique(np.concatenate([places, old_places]), return_inverse=True)
    added = Statistics.from_rows(value[known], probability[known], cell[:rows][known], len(places))
    merged = added + _placed(old, cell[rows:], len(places))
    missing = np.bincount(cell, np.concatenate([~known, old["missing"]]), len(places))
    table = np.column_stack([places % width, missing, *merged.columns().values()]).astype("<f8")
    starts = np.searchsorted(places, width * np.arange(1, len(parts)))
    return [part.tobytes() for part in np.split(table, starts)]


def read(ledger: Ledger) -> Sums | None:
    """None if the sums must be added up again."""
    head, settings = ledger.head, ledger.settings
    losses = LossSums.load(ledger.records, head.summed)
    by_metric: dict[str, Any] = {it: _read_metric(ledger, it) for it in (MAIN, *settings.metrics)}
    if losses is None or not all(by_metric.values()):
        ledger.drop_sums()
        return None
    return Sums(head, settings, by_metric, losses)


def _read_metric(ledger: Ledger, metric: str) -> MetricSums | None:
    parts: Any = ledger.records.cached(f"sums:{metric}", VERSION)
    if None in parts.values():
        return None
    labels, arms = sorted(parts), len(ledger.settings.arms)
    stratum, cells = _cells([parts[label] for label in labels])
    is_total = np.array([label.startswith(catalogue_sums.TOTAL) for label in labels], bool)
    shown, arm = ~is_total[stratum], cells["arm"].astype(int)
    if cells["count"][shown].sum() + cells["missing"].sum() != ledger.head.summed:
        return None
    missing = np.bincount(arm[shown], cells["missing"][shown], arms).astype(int)
    if ledger.settings.catalogue:
        flat = Statistics(*(cells[name] for name in FIELDS))
        return MetricSums(labels, catalogue_sums.Sparse(labels, stratum, arm, flat), missing)
    return MetricSums(labels, _placed(cells, (stratum, arm), len(parts), arms), missing)


def _cells(parts: list[bytes]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The part that each row is from, and the rows' columns."""
    table = np.frombuffer(b"".join(parts), "<f8").reshape(-1, len(COLUMNS))
    sizes = np.fromiter(map(len, parts), int) // (8 * len(COLUMNS))
    return np.arange(len(parts)).repeat(sizes), dict(zip(COLUMNS, table.T, strict=True))


def _placed(cells: dict[str, np.ndarray], places: Any, *shape: int) -> Statistics:
    table = np.empty((*shape, len(FIELDS)))
    table[...], table[places] = _EMPTY, np.column_stack([cells[name] for name in FIELDS])
    return Statistics(*np.moveaxis(table, -1, 0).copy())
