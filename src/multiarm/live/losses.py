"""What came for closed decisions and did not count, and how long rewards took. It is a cache."""

import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from multiarm.inference import HELD, HOLDOUT
from multiarm.live.outcomes import MAIN, outcome
from multiarm.live.settings import Settings
from multiarm.live.storage.records import Arrival, Kind, Records, Stored

FIELDS = "late", "duplicates", "late_total", "duplicate_total"
BINS = 64  # of delay: each ends at √2 times the last, and the first at a second
_NAME, _VERSION = "sums of losses", f"1 {FIELDS}"


def delay_bin(seconds: float) -> int:
    return min(math.ceil(2 * math.log2(max(seconds, 1))), BINS - 1)


def delay_quantile(counts: Sequence[float], share: float) -> float:
    """The end of the bin by which this share of the delays is reached."""
    wanted = share * sum(counts)
    return 2 ** (next(i for i, n in enumerate(itertools.accumulate(counts)) if n >= wanted) / 2)


def _weights(item: Stored) -> tuple[float, float, float]:
    """What an item's reward adds to the policy's total, to an even split's and to the holdout's."""
    from multiarm.inference.catalogue_sums import offered

    if (held_out := item.stratum.endswith(HOLDOUT)) or item.stratum.startswith(HELD):
        return 0.0, 0.0, float(held_out)
    return 1.0, 1 / (offered(item.stratum) * item.probability), 0.0


@dataclass
class LossSums:
    summed: int = 0  # the decisions that it covers
    by_metric: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by arm's place
    delays: list[int] = field(default_factory=lambda: [0] * BINS)
    longest: float = 0.0  # of the late ones
    by_traffic: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by metric, kind

    @classmethod
    def load(cls, records: Records, summed: int) -> "LossSums | None":
        """None if the stored ones are damaged, or do not cover these decisions."""
        data = records.cached(_NAME, _VERSION).get("")
        found = cls(**json.loads(data)) if data else cls()
        return found if found.summed == summed else None

    def save(self, records: Records) -> None:
        records.cache(_NAME, _VERSION, {"": json.dumps(vars(self)).encode()})

    def add(
        self, settings: Settings, decision: Stored, arrivals: Sequence[Arrival], sign: int = 1
    ) -> None:
        """Enter all that came for one decision or, with a sign of -1, take it out again."""
        arm, made = decision.arm, decision.time
        for metric in {each.metric for each in arrivals}:
            late = duplicates = 0
            for each in arrivals:
                if each.metric == metric and each.kind in Kind.COUNTED:
                    self.delays[delay_bin(each.time - made)] += sign * (metric == MAIN)
                    if settings.is_late(made, each.time):
                        late, self.longest = late + 1, max(self.longest, each.time - made)
                duplicates += each.metric == metric and each.kind in (Kind.DUPLICATE, Kind.RETRY)
            if late or duplicates:
                silence = (metric == MAIN and settings.default_reward) or 0.0
                counted, with_late, with_all = (
                    silence if value is None else value
                    for value in (
                        outcome(settings, made, arrivals, metric),
                        outcome(settings, made, arrivals, metric, late=True),
                        outcome(settings, made, arrivals, metric, late=True, duplicates=True),
                    )
                )
                sums = self.by_metric.setdefault(metric, {}).setdefault(str(arm), [0, 0, 0.0, 0.0])
                totals = {"late": with_late - counted, "duplicates": with_all - with_late}
                for i, term in enumerate((late, duplicates, *totals.values())):
                    sums[i] += sign * term
                for kind, total in totals.items() if settings.catalogue else ():
                    sums = self.by_traffic.setdefault(metric, {}).setdefault(kind, [0.0] * 3)
                    for i, weight in enumerate(_weights(decision)):
                        sums[i] += sign * weight * total

    def by_arm(self, metric: str, arms: int) -> dict[str, Any]:
        found = self.by_metric.get(metric, {})
        rows = [found.get(str(arm), (0, 0, 0.0, 0.0)) for arm in range(arms)]
        lists = dict(zip(FIELDS, map(list, zip(*rows, strict=True)), strict=True))
        return lists | (
            {"by_traffic": self.by_traffic[metric]} if metric in self.by_traffic else {}
        )
