import numpy as np

import multiarm as ma


def test_slopes_on_numbers_that_go_together_are_those_of_least_squares():
    random, bandit = np.random.default_rng(0), ma.Bandit(1, "contextual", 0)
    rows = random.normal(size=(600, 1)) + 0.3 * random.normal(size=(600, 12))
    slopes = random.normal(size=12)
    slopes -= slopes.mean()  # so all the signal is in the small differences
    rewards = rows @ slopes + random.normal(0, 0.1, 600)
    bandit.update_many([0] * 500, rewards[:500], rows[:500])
    scores = [bandit.scores(row)[0] for row in rows[500:]]
    assert np.corrcoef(scores, rows[500:] @ slopes)[0, 1] > 0.95


def test_early_rows_stay_right_as_a_number_finds_its_scale():
    random, bandit = np.random.default_rng(1), ma.Bandit(1, "contextual", 0)
    rows = random.normal(size=(300, 3)) + np.linspace(0, 4, 300)[:, None]
    truth = rows @ [1.0, 0.5, 0.5]
    bandit.update_many([0] * 300, truth + random.normal(0, 0.05, 300), rows)
    scores = [bandit.scores(row)[0] for row in rows]
    assert np.std(scores - truth) < 0.1
