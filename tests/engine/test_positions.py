import json

import numpy as np
import pytest

import multiarm as ma

RATES = np.array([0.3, 0.1, 0.2, 0.25, 0.15])


def history(views, count=40_000):
    """Arm 0 is the best, but is mostly shown last."""
    random = np.random.default_rng(0)
    arms, positions = random.integers(5, size=count), random.integers(3, size=count)
    positions[(arms == 0) & (random.random(count) < 0.9)] = 2
    return arms, random.random(count) < RATES[arms] * np.take(views, positions), positions


def make(policy):
    return ma.Bandit({arm: {"kind": "abcde"[arm]} for arm in range(5)}, policy, 0)


@pytest.mark.parametrize("policy", ["auto", "thompson", "contextual", "lin-ucb"])
@pytest.mark.parametrize("views", [[1, 0.6, 0.3], [1, 1, 1], [0.7, 1, 0.4]])
def test_rates_are_those_of_an_arm_that_is_seen(policy, views):
    bandit, (arms, rewards, positions) = make(policy), history(views)
    bandit.update_many(arms, rewards, positions=positions)
    assert bandit.views == pytest.approx(views, abs=0.08)
    assert list(bandit.values.values()) == pytest.approx(RATES, rel=0.15)


def test_one_position_is_no_position():
    ranked, plain, (arms, rewards, _) = make("auto"), make("auto"), history([1, 1, 1], 500)
    ranked.update_many(arms, rewards, positions=[0] * 500)
    plain.update_many(arms, rewards)
    assert (ranked.counts, ranked.scores(), plain.views) == (plain.counts, plain.scores(), [])


@pytest.mark.parametrize("policy", ["auto", "contextual"])
def test_bulk_calls_and_saves_equal_single_calls(policy):
    single, bulk, observed = make(policy), make(policy), make(policy)
    arms, rewards, positions = history([1, 0.5, 0.2], 2000)
    for row, (arm, reward, position) in enumerate(zip(arms, rewards, positions, strict=True)):
        single.update(arm, reward, position=position)
        single = ma.Bandit.from_json(single.to_json()) if row == 1000 else single
    bulk.update_many(arms, rewards, positions=positions)
    observed.decider.observe(arms, rewards, positions=positions)
    assert single.to_json() == bulk.to_json() == observed.to_json()
    assert sum(single.counts.values()) < 1500


@pytest.mark.parametrize("policy", ["auto", "contextual"])
def test_views_are_right_where_most_arms_that_are_seen_are_clicked(policy):
    random, views = np.random.default_rng(1), np.array([1, 0.5, 0.25])
    arms, positions = random.integers(5, size=30_000), np.arange(30_000) % 3
    bandit, rewards = make(policy), random.random(30_000) < 3 * RATES[arms] * views[positions]
    bandit.update_many(arms, rewards, positions=positions)
    assert bandit.views == pytest.approx(views, rel=0.08)


@pytest.mark.parametrize("totals", [[1001, 1, 1, 1], [2, -1, 1, 1], [2, 1, 1, "inf"], [2]])
def test_damaged_positions_are_refused(totals):
    bandit = ma.Bandit(2)
    bandit.update(0, 1, position=1)
    saved = json.loads(bandit.to_json())
    assert ma.Bandit.from_json(json.dumps(saved)).views == bandit.views
    saved["positions"]["totals"] = totals
    with pytest.raises(ma.InputError, match="not a whole saved bandit"):
        ma.Bandit.from_json(json.dumps(saved))
