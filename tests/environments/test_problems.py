import json

import numpy as np
import pytest

import multiarm as ma


def uniform(problem, steps, **options):
    return ma.simulate(problem, "uniform", steps, 2048, progress=False, **options)["uniform"]


@pytest.mark.parametrize(
    ("moves", "factors"),
    [
        ({"level": [1, 2, 0]}, [1] * 4 + [2] * 4 + [0] * 4),
        ({"level": [1, 2], "every": 5}, [1] * 5 + [2] * 5 + [1] * 2),
        ({"level": np.arange(12) / 6}, np.arange(12) / 6),
    ],
)
def test_a_level_multiplies_every_mean_and_the_regret(moves, factors):
    outcome = uniform(ma.Gaussian([3, 3], sd=0, **moves), 12)
    assert outcome.curves.reward == pytest.approx(3 * np.array(factors))
    assert outcome.means == pytest.approx(3 * factors[-1])
    worst = ma.simulate(ma.Gaussian([1, 3], sd=0, **moves), "uniform", 12, 1)["uniform"]
    assert worst.curves.regret == pytest.approx(
        np.cumsum(3 * np.array(factors) - worst.curves.reward)
    )


def test_a_level_goes_with_changes_and_with_revenue():
    problem = ma.Bernoulli([0.1, 0.1], changes={2: [0.4, 0.4]}, level=[1, 2], every=1)
    assert uniform(problem, 4).curves.reward == pytest.approx([0.1, 0.2, 0.4, 0.8], abs=0.04)
    problem = ma.Revenue([0.2, 0.2], 10, 0, level=[1, 4])
    assert uniform(problem, 2).curves.reward == pytest.approx([2, 8], abs=0.4)


@pytest.mark.parametrize("kind", [ma.Bernoulli, ma.Revenue])
@pytest.mark.parametrize(
    "moves",
    [
        {"level": [1, 3]},
        {"level": lambda step: step},
        {"level": [1, -1]},
        {"level": [1, np.nan]},
        {"level": []},
        {"level": 2},
        {"every": 5},
    ],
)
def test_a_bad_level_is_refused(kind, moves):
    with pytest.raises(ma.InputError, match="level"):
        uniform(kind([0.1, 0.4], **moves), 10)


def test_the_command_takes_a_level(cli):
    command = "simulate", "--means", "0.1,0.3", "--policy", "uniform", "--steps", 60, "--json"
    problem = ma.Bernoulli([0.1, 0.3], level=[1, 2], every=7)
    found = json.loads(cli(*command, "--level", "1,2", "--every", 7).out)
    assert found == ma.simulate(problem, "uniform", 60).to_dict()
    assert cli("simulate", "--problem", "testbed", "--level", "1,2").code == 2


def test_means_as_a_function_are_those_of_changes():
    row = [0.0, 0.0]

    def means(step):  # the same list each time
        row[:] = [0.2, 0.6] if step < 30 else [0.7, 0.1]
        return row

    problems = ma.Bernoulli(means), ma.Bernoulli([0.2, 0.6], changes={30: [0.7, 0.1]})
    one, other = (uniform(each, 50, goal="min") for each in problems)
    for name in ("regret", "total_reward", "means"):
        assert np.array_equal(getattr(one, name), getattr(other, name))


@pytest.mark.parametrize(
    ("means", "moves", "message"),
    [
        (lambda step: [step / 5, 0], {}, "probability of step 6 is 1.2"),
        (lambda step: [0.5] * (2 + step), {}, "means of step 1"),
        (lambda step: [0, None if step else 0], {}, "means of step 1"),
        (lambda step: 0.5, {}, "a number for each"),
        (lambda step: [0, 0], {"drift": 0.1}, "neither drift"),
        (lambda step: [0, step / 10], {"level": [2]}, "level of 2"),
    ],
)
def test_a_bad_function_is_refused(means, moves, message):
    with pytest.raises(ma.InputError, match=message):
        uniform(ma.Bernoulli(means, **moves), 10)
