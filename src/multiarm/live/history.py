"""An experiment's past: every decision as CSV, and how the traffic was shared.

These read rows that no longer change, a few at a time, so decisions go on meanwhile.
"""

import csv
import io
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any

from multiarm.live.database import Database
from multiarm.live.ledger import Head
from multiarm.live.settings import Settings

COLUMNS = "id time unit arm probability reward status stratum late_reward reward_time context"
_RANGE = "FROM decisions WHERE experiment = ? AND number >= ? AND number < ?"
_CHUNK, _STRETCHES, _SAMPLE = 2000, 30, 400


@lru_cache(16)
def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def csv_chunks(database: Database, head: Head, settings: Settings) -> Iterator[str]:
    """The decisions up to `head`. Those that it has not tallied are pending."""
    from multiarm.tables import escape_cell

    arms = [escape_cell(str(arm)) for arm in settings.arms]
    default = settings.default_reward

    def line(row: Any) -> tuple[Any, ...]:
        number, id, time, unit, arm, chance, reward, stratum, late, arrived, context = row
        if number >= head.tallied:
            status = "pending"
        elif reward is not None:
            status = "rewarded"
        else:
            silence = "missing" if default is None else "defaulted"
            reward, status = default, silence if late is None else "late"
        who = escape_cell(id), iso_time(time), unit and escape_cell(unit), arms[arm]
        when = None if arrived is None else iso_time(arrived)
        return *who, chance, reward, status, stratum, late, when, context

    yield ",".join(COLUMNS.split()) + "\r\n"
    for start in range(0, head.decided, _CHUNK):
        rows = database.read(
            "SELECT number, id, time, unit, arm, probability, reward, stratum, late_reward, "
            f"reward_time, context {_RANGE} ORDER BY number",
            head.key,
            start,
            min(start + _CHUNK, head.decided),
        )
        text = io.StringIO()
        csv.writer(text).writerows(map(line, rows))
        yield text.getvalue()


def traffic(database: Database, head: Head, settings: Settings) -> list[dict[str, Any]]:
    """Each arm's share in stretches of equally many decisions, from the last few of each."""
    parts = max(1, min(_STRETCHES, head.decided // 20))
    stretches = []
    for start, end in pairwise(head.decided * part // parts for part in range(parts + 1)):
        first = max(start, end - _SAMPLE)
        sql = f"SELECT arm, count(*), max(time) {_RANGE} GROUP BY arm"
        if rows := database.read(sql, head.key, first, end):
            shares = {str(settings.arms[arm]): count / (end - first) for arm, count, _ in rows}
            time = iso_time(max(row[2] for row in rows))
            stretches.append({"decisions": end, "time": time, "shares": shares})
    return stretches
