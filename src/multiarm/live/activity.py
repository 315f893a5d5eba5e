"""What has arrived lately, whether or not its window has closed. None of it is a result."""

import json
from collections import Counter
from typing import Any

from multiarm.live.inputs import MAX_CONTEXT
from multiarm.live.ledger import Ledger
from multiarm.live.traffic import iso_time

RECENT = 20_000  # rows, so that the work does not grow with the experiment
PACE_SECONDS = 7 * 86_400  # a whole week, since days and nights differ
SAMPLE, LONGEST = 1000, 2000  # contexts that are read, and the characters of one
MOST_KEYS, MOST_LEVELS, LEAST_VISITS = 6, 12, 20


def activity(ledger: Ledger) -> dict[str, Any]:
    with ledger.locked() as head:
        settings, records, unknown = (
            ledger.settings,
            ledger.records,
            ledger.progress().get("unknown"),
        )
        older = records.count_until(head.clock - PACE_SECONDS, head.decided)
        first = records.by_number([min(older, head.decided - 1)])
        last = records.by_number([head.decided - 1])
    slots, rows = settings.slots, min(head.decided, RECENT - RECENT % settings.slots)
    rewards, arrived = records.arrived(head.decided - rows, head.decided)
    seconds = (PACE_SECONDS if older else head.clock - first[0].time) if first else 0
    contexts = records.contexts(head.decided - slots, head.decided, slots, MAX_CONTEXT)
    return {
        "time": iso_time(head.clock),
        "decisions": head.decided // slots,
        "first_result": iso_time(first[0].time + settings.window) if first and not older else None,
        "last_decision": iso_time(last[0].time) if last else None,
        "example_context": _example(json.loads(contexts[0][1])) if contexts else None,
        "per_second": (head.decided - older) / slots / seconds if seconds > 0 else None,
        "recent_decisions": rows // slots,
        "recent_rewards": rewards,
        "last_reward": None if arrived is None else iso_time(arrived),
        "unknown_events": unknown or 0,
    }


def _example(context: Any) -> Any:
    """A context of the same form, with none of the visitor's values."""
    if isinstance(context, list):
        return [0] * len(context)
    given = [(key, it) for key, it in context.items() if isinstance(it, str | int | float)]
    return {key: "example" if isinstance(it, str) else 0 for key, it in given[:MOST_KEYS]} or None


def audiences(ledger: Ledger) -> list[dict[str, Any]]:
    """How often the latest visitors got each arm first, by each value in their contexts."""
    import numpy as np

    from multiarm.inference.catalogue_report import levels_of

    with ledger.locked() as head:
        settings, records = ledger.settings, ledger.records
    start = max(head.decided - SAMPLE * settings.slots, 0)
    rows = records.contexts(start, head.decided, settings.slots, LONGEST)
    contexts = dict(enumerate(json.loads(context) for _, context in rows))
    by_key: dict[str, list[dict[str, Any]]] = {}
    for key, level, places in levels_of(contexts, np.ones(len(rows))):
        if len(places) >= LEAST_VISITS:  # which also leaves out ids
            arms = Counter(str(settings.arms[rows[place][0]]) for place in places)
            found = {"name": level, "decisions": len(places), "arms": arms.most_common(12)}
            by_key.setdefault(key, []).append(found)
    return [
        {"key": key, "levels": sorted(levels, key=lambda it: -it["decisions"])[:MOST_LEVELS]}
        for key, levels in sorted(by_key.items())[:MOST_KEYS]
    ]
