"""How an experiment's traffic was shared over time."""

from collections.abc import Collection
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any

from multiarm.live.ledger import Ledger

_STRETCHES = 30
# One in each 400th of a stretch, and unevenly, since arms may take turns.
_PLACES = [(part + part * part * 0.618034 % 1) / 400 for part in range(400)]


@lru_cache(256)
def _iso_second(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat()[:19]


@lru_cache(16)
def iso_time(seconds: float) -> str:
    second, thousandths = divmod(round(seconds * 1e6) // 1000, 1000)
    return f"{_iso_second(second)}.{thousandths:03}Z"


def traffic(ledger: Ledger) -> list[dict[str, Any]]:
    """Each arm's share in stretches of equally many decisions, from a sample spread over each."""
    with ledger.locked() as head:
        settings, records = ledger.settings, ledger.records
    if not head.decided:
        return []
    parts = max(1, min(_STRETCHES, head.decided // 20))
    stretches = []
    for start, end in pairwise(head.decided * part // parts for part in range(parts + 1)):
        sample: Collection[int] = range(start, end)
        if len(sample) > len(_PLACES):
            sample = {end - 1 - int(place * (end - start)) for place in _PLACES}
        counts = records.arm_counts(sample)
        for (time,) in records.decisions("time", end - 1, end):  # none, if it is being deleted
            shares = {str(settings.arms[it]): n / len(sample) for it, n in counts if it is not None}
            made = end // settings.slots
            stretches.append({"decisions": made, "time": iso_time(time), "shares": shares})
    return stretches
