"""The rows that a replay offers to a policy, and the doubts that all policies share."""

import functools
from collections.abc import Iterator

import numpy as np

from multiarm.bandit import Bandit
from multiarm.checks import show, unknown
from multiarm.inference.statistics import Floats
from multiarm.inference.wording import left_out_notes
from multiarm.logs import reliability
from multiarm.logs.log import Rows

SHUFFLED_STRETCHES = 50


class Traffic:
    """A log's rows as a fair sample of its traffic, for the arms that a bandit has."""

    def __init__(self, rows: Rows, bandit: Bandit, by_context: bool) -> None:
        places = {str(name): k for k, name in enumerate(bandit.arms)}
        if strangers := places.keys() - rows.names:
            raise unknown("arm", min(strangers), rows.names)
        self.rows, self._seed = rows, bandit.seed
        self._arms = np.array([places.get(name, -1) for name in rows.names]).take(rows.arm)
        self._kept = _kept_share(rows, self._arms >= 0, by_context)
        self.notes = rows.log.notes + left_out_notes(rows.left_out)
        if rows.probability is None:
            self.notes += ["No probabilities: assumes that the split ignored who was asking."]
        elif self._kept is not None:
            kept = self._kept[self._arms >= 0].sum()
            self.notes += [f"Kept about {kept:,.0f} rows, to even out the logged probabilities."]
        self.doubts = [
            f"by its probabilities, {show(name)} had next to no chance for much of the traffic, "
            "so check them or list the other arms in among"
            for name in reliability.shut_out(rows)
            if name in places
        ][:1]
        if reliability.sorted_by_reward(rows) and self.drifts:
            self.doubts += ["the rows are sorted by reward, so put them in the order of time"]
        self.doubts += reliability.uneven_segments(rows) + reliability.copied(rows)
        if rows.log.unit and reliability.users_keep_arms(rows):
            self.doubts += [
                "users repeat and keep their arm, which a replayed policy would not allow for, "
                "so give one row for each user"
            ]

    @functools.cached_property
    def drifts(self) -> bool:
        return reliability.drifts(self.rows)

    def for_each_run(self, runs: int) -> Iterator[tuple[np.ndarray | None, np.ndarray]]:
        """The order of the rows, and each one's arm in that order, or -1 where it is left out.

        The first run keeps the log's order. Others shuffle it, within stretches if rates move.
        """
        random, order = np.random.default_rng([self._seed, 1]), None
        for run in range(runs):
            arms = self._arms
            if self._kept is not None:
                arms = np.where(random.random(len(arms)) < self._kept, arms, -1)
            if run:
                order = np.arange(len(arms))
                for stretch in np.array_split(order, SHUFFLED_STRETCHES if self.drifts else 1):
                    random.shuffle(stretch)
            yield order, arms if order is None else arms.take(order)


def _kept_share(rows: Rows, offered: np.ndarray, by_context: bool) -> Floats | None:
    """How often to keep each row, so that an arm's probability is the same in all: its lowest.

    Its rows are then a fair sample of the traffic, whatever the logging policy favoured. With
    contexts all arms get the same one, or those where a rare arm is picked would count too little.
    """
    if not by_context and (
        rows.probability is None or not reliability.varies_by_row(rows.arm, rows.probability)
    ):
        return None
    logged = np.bincount(rows.arm)[rows.arm] if rows.probability is None else rows.probability
    lowest = np.full(len(rows.names), np.inf)
    np.minimum.at(lowest, rows.arm, logged)
    kept = (logged[offered].min() if by_context else lowest.take(rows.arm)) / logged
    return kept if kept.min() < 1 else None
