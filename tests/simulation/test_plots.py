"""Figures hold the results."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import multiarm as ma


def test_figures_show_the_results():
    result = ma.sweep(ma.testbed(), "ucb1", "c", [2, 0.5], steps=100, runs=20)
    regret, sweep = result.plot("regret", "sweep").axes
    assert list(regret.lines[0].get_ydata()) == list(result["c=2"].curves.regret)
    assert list(sweep.lines[0].get_ydata()) == [result[c].regret.mean() for c in ("c=0.5", "c=2")]
    bandit = ma.Bandit(["a"], ma.UCB1())
    bandit.update("a", 0.5)
    (bar,) = bandit.plot().axes[0].patches
    assert bar.get_x() + bar.get_width() == pytest.approx(bandit.scores()["a"])


@pytest.fixture(scope="module")
def result():
    return ma.simulate(ma.Bernoulli([0.2, 0.5, 0.7]), ["ucb1", "greedy"], 1000, 64)


def test_a_log_axis_spans_the_steps(result):
    (axes,) = result.plot("regret").axes
    axes.set_xscale("log")
    assert axes.get_xlim() == pytest.approx((1, 1000))
    (axes,) = result.plot("regret", log="xy").axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert axes.get_ylim()[0] > 0.01


@pytest.mark.parametrize("band", ["ci", "se", "sd", (0.1, 0.9)])
def test_a_band_is_what_it_says(result, band):
    regret = result["ucb1"].regret
    reach = {"ci": stats.t.ppf(0.975, 63) / 8, "se": 1 / 8, "sd": 1}.get(band, 0) * regret.std(
        ddof=1
    )
    ends = regret.mean() + np.array([-reach, reach]) if reach else np.quantile(regret, band)
    x, y = result.plot("regret", band=band).axes[0].collections[0].get_paths()[0].vertices.T
    assert [y[x == 1000].min(), y[x == 1000].max()] == pytest.approx(ends)
    assert not result.plot("regret", band="none").axes[0].collections


def test_a_newcomer_is_told_what_things_mean(result, tmp_path):
    page = result.save(tmp_path / "r.html").read_text()
    for words in ("0.7 for arm 2", "Optimal&#34; is", "Ends on best&#34; is", "Lai–Robbins rate, "):
        assert words in page
    key = [text.get_text() for text in result.plot("pulls").legends[0].texts]
    assert key == ["arm 2 (mean 0.7)", "arm 1 (mean 0.5)", "arm 0 (mean 0.2)"]
    with pytest.raises(ma.InputError, match="one Matplotlib axes for each panel"):
        result.plot("regret", "pulls", ax=Figure().subplots())


@pytest.mark.parametrize("goal", ["max", "min"])
def test_beliefs_are_the_posteriors(goal):
    bandit = ma.Bandit(["a"], ma.Thompson(prior=(2, 1), bounds=(0, 5)), goal=goal)
    bandit.update_many(["a"] * 4, [5, 5, 5, 0])
    x, y = bandit.plot().axes[0].lines[0].get_data()
    assert y == pytest.approx(stats.beta(5, 2, scale=5).pdf(x))
    bandit = ma.Bandit(["a", "untried"], ma.GaussianThompson(noise=2), goal=goal)
    bandit.update_many(["a"] * 4, [1, 2, 4, 5])
    x, y = next(it for it in bandit.plot().axes[0].lines if "a (" in it.get_label()).get_data()
    assert y == pytest.approx(stats.norm(3, 1).pdf(x))


def test_a_trace_shows_each_choice_and_why():
    trace = ma.trace(ma.Bernoulli([0.3, 0.7]), "ucb1", 15)
    choices, _, scores = trace.plot().axes
    dots = sorted(map(tuple, np.concatenate([it.get_offsets() for it in choices.collections])))
    assert dots == [(step.step, step.arm) for step in trace.steps]
    lines = np.array([line.get_ydata() for line in scores.lines])
    assert all(
        lines[it.arm, at] == lines[:, at].max() for at, it in enumerate(trace.steps) if at > 1
    )


def test_a_curve_below_zero_keeps_a_linear_axis():
    result = ma.simulate(ma.Gaussian([-1, 0]), "uniform", 20, 20)
    regret, reward = result.plot("regret", "reward", log="xy").axes[:2]
    assert (regret.get_yscale(), reward.get_yscale(), reward.get_xscale()) == (
        "log",
        "linear",
        "log",
    )
