"""Experiments with default settings, on traffic that breaks the textbook's assumptions."""

import numpy as np
import pytest

from benchmarks.exploration import Traffic, live_run, median_stop, predicted


@pytest.fixture
def traffic(tmp_path):
    traffic = Traffic(tmp_path)
    yield traffic
    traffic.store.close()


def send(traffic, decisions, rates, batch=500, **options):
    """Each arm's share of them."""
    arms = [traffic.send(batch, rates, **options) for _ in range(decisions // batch)]
    return np.bincount(np.concatenate(arms), minlength=len(rates)) / decisions


def test_the_verdict_comes_when_simulation_says_and_then_losers_cost_little(traffic):
    rates = [0.1, 0.15]
    even, expected = (
        median_stop(predicted(rates, *way, 20_000, 512))
        for way in [("uniform", 0), ("auto", "auto")]
    )
    stops, wrong, _ = zip(
        *(live_run(traffic, rates, seed, False) for seed in range(45)), strict=True
    )
    assert np.median(stops) == pytest.approx(expected, rel=0.4)
    assert np.median(stops) < 2 * even
    assert not any(wrong)
    traffic.start(2, 0)
    send(traffic, 20_000, rates)
    assert 0 < send(traffic, 10_000, rates)[0] < 0.01


def test_a_launch_on_a_busy_weekend_does_not_bury_the_best_arm(traffic):
    traffic.start(4, 0)
    rates = np.array([0.03, 0.031, 0.032, 0.036])
    days = [send(traffic, 4800, rates * (1 + (day % 7 < 2)), 400) for day in range(28)]
    assert np.mean(days[21:], axis=0)[3] > 0.5


def test_among_36_arms_of_revenue_the_leader_is_as_good_as_the_most_played(traffic):
    orders, ratios = {"amounts": lambda count: traffic.random.lognormal(3.4, 1, count)}, []
    for seed in range(6):  # one run's ratio has a standard deviation of about 0.04
        test, rates = traffic.start(36, seed), np.random.default_rng(seed).uniform(0.02, 0.06, 36)
        played = send(traffic, 200_000, rates, 1000, **orders).argmax()
        ratios.append(rates[test.report().leader] / rates[played])
    assert np.mean(ratios) > 0.93


def test_among_201_arms_one_far_ahead_wins(traffic):
    test, rates = traffic.start(201, 0), [*np.linspace(0.01, 0.1, 200), 0.396]
    send(traffic, 80_000, rates, 1000)
    report = test.report()
    assert report.arms[200].probability_best > 0.99
    assert report.winner == 200


@pytest.mark.parametrize("windows", [1, 20])
def test_a_new_arm_gets_an_even_share_until_it_has_results(traffic, windows):
    test = traffic.start(2, 0, window=600 * windows)
    send(traffic, 30_000, [0.02, 0.04])
    test.add_arm(2)
    rates = [0.02, 0.04, 0.005]
    assert send(traffic, 3000, rates, seconds=0)[2] == pytest.approx(1 / 3, abs=0.03)
    traffic.now += 601
    assert max(send(traffic, 500, rates)[2] for _ in range(30)) < 0.4
    assert send(traffic, 5000, rates)[2] < 0.02
    late = test.report().arms[2]
    assert late.estimate == pytest.approx(late.mean, abs=0.005)


@pytest.mark.parametrize(("reward", "retired"), [(-1e6, False), (1e100, True)])
def test_one_wild_reward_spoils_nothing_for_the_other_arms(traffic, reward, retired):
    test, rates = traffic.start(3, 0), [0.1, 0.4, 0.2]
    send(traffic, 100, rates, 50)
    test.reward(test.decide(among=[0]).id, reward)
    if retired:
        test.retire_arm(0)
    send(traffic, 10_000, rates)
    assert send(traffic, 5000, rates)[1] > 0.97
    assert test.report().winner == 1


@pytest.mark.parametrize("later", [[0.1, 0.2], [0.2, 0.3]])
def test_when_the_best_arm_changes_traffic_follows_and_the_verdict_says_so(traffic, later):
    test = traffic.start(2, 0)
    send(traffic, 60_000, [0.2, 0.1])
    assert test.report().winner == 0
    send(traffic, 25_000, later)
    assert send(traffic, 5000, later)[1] > 0.7
    report = test.report()
    assert report.winner == 1
    assert "Things changed" in report.verdict


def test_exploring_ends_once_no_arm_can_be_better_by_more_than_the_margin(traffic):
    test, rates = traffic.start(2, 0, policy="greedy"), [0.1, 0.103]
    send(traffic, 20_000, rates)
    assert send(traffic, 2000, rates).min() > 0.2
    test.update(margin=0.03)
    assert test.report().good_enough is not None
    assert send(traffic, 2000, rates).min() < 0.02
