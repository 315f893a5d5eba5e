"""The report as it stood at earlier times, from the sums of the epochs until then."""

import bisect
import itertools
import re
from collections.abc import Iterator

import numpy as np

from multiarm.inference.catalogue_sums import Sparse
from multiarm.inference.evidence import epoch
from multiarm.inference.report import Analysis
from multiarm.live.ledger import Ledger
from multiarm.live.outcomes import MAIN
from multiarm.live.reporting import analysis, described
from multiarm.live.settings import STRETCH
from multiarm.live.sums import MetricSums, Sums
from multiarm.live.traffic import iso_time

_EPOCH = re.compile(r"(?:total:)?s(\d+)")  # held traffic has none, and enters no comparison


def timeline(ledger: Ledger, sums: Sums, after: int) -> Iterator[tuple[int, str, Analysis]]:
    """The decisions until each epoch's end, the time of the last, and the report on them."""
    main, slots, about = sums.by_metric[MAIN], sums.settings.slots, described(sums)
    about["question"]["metrics"], about["losses"] = {}, {}  # which are not kept by epoch
    epochs = np.array([int(it[1]) if (it := _EPOCH.match(label)) else -1 for label in main.labels])
    closed = sums.head.summed // slots
    stretches = range(0, closed + 1, STRETCH)
    for last in np.unique(epochs[epochs >= 0]):
        end = STRETCH * bisect.bisect(stretches, last, key=lambda n: int(epoch(n)))
        if after < end <= closed:
            then = sums._replace(by_metric={MAIN: _only(main, (epochs >= 0) & (epochs <= last))})
            rows = ledger.records.decisions("time", end * slots - 1, end * slots)
            for (time,) in rows:  # none, if it has just been deleted
                yield end, iso_time(time), analysis(then, about, {})


def _only(sums: MetricSums, kept: np.ndarray) -> MetricSums:
    labels, cells = [*itertools.compress(sums.labels, kept)], sums.statistics
    if not isinstance(cells, Sparse):
        return MetricSums(labels, cells[kept], sums.missing)
    rows = kept[cells.part]
    part = (kept.cumsum() - 1)[cells.part[rows]]
    return MetricSums(
        labels, Sparse(labels, part, cells.column[rows], cells.statistics[rows]), sums.missing
    )
