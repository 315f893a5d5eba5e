import numpy as np
import pytest

import multiarm as ma


def test_an_even_split_has_the_regret_that_the_rates_give():
    problem = ma.Catalogue(10, [1, 0.5], turnover=30, rate=0.2)
    outcome = ma.simulate(problem, "uniform", 3000, 2, workers=1)["uniform"]
    for run in range(2):
        means = problem.episode(0, run, 3000).means
        best = np.sort(means)[:, :-3:-1].sum(axis=0) @ problem.views
        earned = 1.5 * means.mean(axis=1).sum()
        assert outcome.regret[run] == pytest.approx(best - earned, rel=0.05)
        assert outcome.total_reward[run] == pytest.approx(earned, rel=0.1)
    assert outcome.curves.regret[-1] == pytest.approx(outcome.regret.mean())
    assert outcome.optimal == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("options", [{}, {"batch": 50, "delay": 20}, {"goal": "min"}])
def test_features_help_where_items_change(options):
    problem = ma.Catalogue(30, turnover=20, rate=0.15)
    result = ma.simulate(problem, ["contextual", "auto"], 3000, 2, workers=1, **options)
    assert 0 < result["contextual"].regret.mean() < 0.7 * result["auto"].regret.mean()


def test_what_has_no_meaning_for_a_catalogue_is_refused():
    for settings in [
        {"items": 2},
        {"views": []},
        {"views": [0.5, 1]},
        {"turnover": 0},
        {"rate": 1},
    ]:
        with pytest.raises(ma.InputError):
            ma.Catalogue(**settings)
    with pytest.raises(ma.InputError, match="Leave out looks"):
        ma.simulate(ma.Catalogue(), looks=10)
    with pytest.raises(ma.InputError, match="ranks several"):
        ma.trace(ma.Catalogue())
    with pytest.raises(ma.InputError, match="by hand"):
        ma.simulate(ma.Catalogue(), ma.Agent)


def test_a_visit_pays_what_run_0_does():
    problem = ma.Catalogue(4, [1, 0.5], turnover=2, rate=0.4)
    visit, clicks = problem.start(3, 50), 0
    bandit = ma.Bandit(visit.arms, "ucb1", seed=3)
    for _ in range(50):
        for item in visit.arms.keys() - set(bandit.arms):
            bandit.add_arm(item, visit.arms[item])
            bandit.remove_arm(item - 4)
        ranking = bandit.rank(2)
        for slot, click in enumerate(visit.pull(ranking)):
            bandit.update(ranking[slot], click, position=slot)
            clicks += click
    assert ma.simulate(problem, "ucb1", 50, 1, 3)["ucb1"].total_reward[0] == clicks
