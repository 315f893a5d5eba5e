import numpy as np
import pytest

import multiarm as ma


@pytest.mark.parametrize("slope", [0, 0.5])
def test_a_context_sways_the_choice_only_if_it_matters(slope):
    swayed = []
    for seed in range(12):
        random, bandit = np.random.default_rng(seed), ma.Bandit(2, "contextual", 0)
        arms, rows = random.integers(2, size=1500), random.normal(size=(1500, 4))
        odds = -1 + 0.25 * arms + slope * rows[:, 0] * (2 * arms - 1)
        bandit.update_many(arms, random.logistic(size=1500) < odds, rows)
        share = np.mean(bandit.choose_many(rows[:100]))
        swayed.append(min(share, 1 - share))
    assert np.median(swayed) > 0.25 if slope else np.median(swayed) < 0.03
