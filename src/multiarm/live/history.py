"""How an experiment's traffic was shared over time."""

from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any

from multiarm.live.database import Database
from multiarm.live.ledger import Head
from multiarm.live.settings import Settings

RANGE = "FROM decisions WHERE experiment = ? AND number >= ? AND number < ?"
_STRETCHES, _SAMPLE = 30, 400


@lru_cache(16)
def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def traffic(database: Database, head: Head, settings: Settings) -> list[dict[str, Any]]:
    """Each arm's share in stretches of equally many decisions, from the last few of each."""
    parts = max(1, min(_STRETCHES, head.decided // 20))
    stretches = []
    for start, end in pairwise(head.decided * part // parts for part in range(parts + 1)):
        first = max(start, end - _SAMPLE)
        sql = f"SELECT arm, count(*), max(time) {RANGE} GROUP BY arm"
        if rows := database.read(sql, head.key, first, end):
            shares = {str(settings.arms[arm]): count / (end - first) for arm, count, _ in rows}
            time = iso_time(max(row[2] for row in rows))
            stretches.append({"decisions": end, "time": time, "shares": shares})
    return stretches
