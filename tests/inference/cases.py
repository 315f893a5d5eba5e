"""Evidence for tests, without a table."""

import numpy as np

from multiarm.inference.evidence import Evidence, Question
from multiarm.inference.statistics import Statistics
from multiarm.inference.verdict import report


def binary(hits, trials, probability=None):
    hits, trials = np.broadcast_arrays(np.asarray(hits, float), trials)
    columns = {"count": trials, "total": hits, "squares": hits, "lowest": 0, "highest": 1}
    return Statistics.from_columns(columns, probability)


def rows(*rewards):
    """One stratum, with an arm for each list of rewards."""
    arm = np.repeat(np.arange(len(rewards)), [*map(len, rewards)])
    return Statistics.from_rows(np.concatenate(rewards, dtype=float), None, arm, 1, len(rewards))


def analyse(sums, question=None, **evidence):
    """The arms are a, b, c and so on, or numbers where there are many."""
    sums = sums[None] if len(sums.shape) == 1 else sums
    arms = sums.shape[1]
    names = [*"abcdefghij"[:arms]] if arms <= 10 else [*range(arms)]
    return report(Evidence(names, sums, **evidence), Question(**question or {}))
