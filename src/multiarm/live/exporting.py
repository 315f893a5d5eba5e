"""Every decision of an experiment, as a file. Rows are read a few at a time, so decisions go on."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from multiarm.checks import InputError, show
from multiarm.display.files import replacing
from multiarm.live.errors import NotFound
from multiarm.live.outcomes import MAIN, outcome
from multiarm.live.pacing import paced
from multiarm.live.reporting import described
from multiarm.live.settings import Settings
from multiarm.live.storage.connection import Connection
from multiarm.live.storage.records import Arrival, Kind, Records
from multiarm.live.sums import Sums
from multiarm.live.traffic import iso_time
from multiarm.tables import csv_to_parquet, escape_cell, unescape_cell

COLUMNS = {
    "id": "TEXT",
    "time": "TIMESTAMPTZ",
    "unit": "TEXT",
    "arm": "TEXT",
    "probability": "DOUBLE",
    "reward": "DOUBLE",
    "status": "TEXT",
    "stratum": "TEXT",
    "late_reward": "DOUBLE",
    "reward_time": "TIMESTAMPTZ",
    "context": "TEXT",
    "settings": "TEXT",  # in the first row only
}
# A catalogue has these too. An arm's features are in the first row that has it.
RANKED = {"decision": "BIGINT", "position": "BIGINT", "features": "TEXT"}
_READ = "number, id, time, unit, arm, probability, reward, stratum, reward_time, context"
_CHUNK = 250


def csv_chunks(connection: Connection, sums: Sums, escaped: bool) -> Iterator[str]:
    """The decisions that had been made when the sums were read. Those not in them are pending."""
    head, settings, records = sums.head, sums.settings, Records(connection, sums.head.key)
    escape, default = escape_cell if escaped else str, settings.default_reward
    names = map(str, settings.arms)  # readers unescape the arms of any export
    arms = [escape(arm) if unescape_cell(arm) == arm else escape_cell(arm) for arm in names]
    about, no_events = json.dumps(described(sums)), [0.0] * len(settings.metrics)

    features = records.features() if settings.catalogue else {}

    def line(row: Any) -> tuple[Any, ...]:
        number, id, time, unit, arm, probability, reward, stratum, arrived, context = row
        late, metrics = None, no_events
        if number in events:
            reward, late, arrived, metrics = _added_up(settings, *events[number])
        elif settings.is_late(time, arrived):
            reward, late = None, reward
        elif reward is not None:
            reward = settings.limited(reward)
        if number >= head.summed:
            status = "pending"
        elif reward is not None:
            status = "rewarded"
        else:
            silence = "missing" if default is None else "defaulted"
            reward, status = default, silence if late is None else "late"
        who = escape(id), iso_time(time), unit and escape(unit), arms[arm], probability
        when, first = None if arrived is None else iso_time(arrived), None if number else about
        cells = *who, reward, status, stratum, late, when, context, first, *metrics
        if not settings.catalogue:
            return cells
        text = json.dumps(features.pop(arm)) if arm in features else None
        return *cells, *divmod(number, settings.slots), text

    header = [*COLUMNS, *(f"metric:{name}" for name in settings.metrics)]
    yield ",".join(header + [*RANKED] * settings.catalogue) + "\r\n"
    for start in paced(range(0, head.decided, _CHUNK)):
        end = min(start + _CHUNK, head.decided)
        events, rows = records.with_events(start, end), records.decisions(_READ, start, end)
        if len(rows) < end - start:
            raise NotFound("The experiment was deleted during its export, which is incomplete.")
        text = io.StringIO()
        csv.writer(text).writerows(map(line, paced(rows)))
        yield text.getvalue()


def _added_up(settings: Settings, made: float, arrivals: list[Arrival]) -> tuple[Any, ...]:
    """The outcome, the sum of what was late, the time of the first arrival, and each metric."""
    own = [each for each in arrivals if each.metric == MAIN and each.kind in Kind.COUNTED]
    late = [each.value for each in own if settings.is_late(made, each.time)]
    return (
        outcome(settings, made, own),
        math.fsum(late) if late else None,
        min((each.time for each in own), default=None),
        [outcome(settings, made, arrivals, metric) or 0.0 for metric in settings.metrics],
    )


def write(path: Path, chunks: Callable[[bool], Iterator[str]]) -> Path:
    """The file appears whole or not at all, and only its owner may read it: it holds users' ids."""
    kind = path.suffix.lower()[1:]
    if kind not in ("csv", "parquet"):
        raise InputError(f"Cannot export to {show(path.name)}. End the name in .csv or .parquet.")
    with replacing(path) as made:
        text = made.with_suffix(".csv")
        with text.open("w", encoding="utf-8", newline="") as file:
            file.writelines(chunks(kind == "csv"))
        (text if kind == "csv" else _as_parquet(text)).rename(made).chmod(0o600)
    return path


def _as_parquet(source: Path) -> Path:
    with source.open(encoding="utf-8") as file:
        columns = {
            name: (COLUMNS | RANKED).get(name, "DOUBLE")
            for name in file.readline().strip().split(",")
        }
    csv_to_parquet(source, target := source.with_suffix(".parquet"), columns)
    return target
