"""Rare clicks, wide contexts and hostile ones."""

import numpy as np
import pytest

import multiarm as ma
from benchmarks import shelves
from benchmarks.rankings import play


def test_300_changing_items_get_more_clicks_than_with_no_context():
    problem = shelves.catalogue(np.random.default_rng(0), 4000, items=300, turnover=10, rate=0.03)
    ours, auto, even = (play(problem, each)[1] for each in ("contextual", "auto", "uniform"))
    assert ours > 1.3 * auto > 1.3 * even


def test_segments_are_learned_from_rare_clicks():
    problem = shelves.segments(np.random.default_rng(1), 100, 0.03, 40_000)
    ours, auto, even = (play(problem, each)[1] for each in ("contextual", "auto", "uniform"))
    assert ours > 1.1 * auto
    assert ours > 3 * even


@pytest.mark.parametrize("wrap", [np.asarray, lambda row: {"embedding": row, "tier": "pro"}])
@pytest.mark.parametrize("length", [1536, 3072])
def test_routing_by_an_embedding_keeps_a_small_state(wrap, length):
    random = np.random.default_rng(2)
    subjects, centres = random.integers(5, size=800), random.normal(size=(5, length))
    bandit, right = ma.Bandit(5, "contextual", 0), []
    for subject in subjects:
        context = wrap((centres[subject] + random.normal(size=length)) / 80)
        right.append((arm := bandit.choose(context)) == subject)
        bandit.update(arm, 0.5 * right[-1] + random.random(), context)
    assert np.mean(right[-200:]) > 0.9
    assert max(len(bandit.to_json()), bandit.decider.nbytes) < 5e6


SPOILERS = {
    "nothing": lambda step: {},
    "a wild number": lambda step: {"hour": 1e100} if step == 0 else {},
    "junk keys": lambda step: {f"j{k}": k if k % 2 else "x" for k in range(500 * (step == 0))},
    "ids": lambda step: {f"id{k}": f"u{step}" for k in range(5)},
}


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("spoiler", SPOILERS)
def test_what_spoils_a_context_wears_off(spoiler, noise):
    random, bandit, right = np.random.default_rng(3), ma.Bandit(3, "contextual", 0), []
    for step in range(2500):
        hour, city = random.uniform(0, 24), "ab"[random.integers(2)] if step > 300 else "a"
        spoilt = SPOILERS[spoiler](step)
        context = spoilt | {"hour": hour, "city": city} | spoilt
        right.append((arm := bandit.choose(context)) == (2 if city == "b" else hour > 12))
        bandit.update(arm, right[-1] + noise * random.normal(), context)
    assert np.mean(right[-500:]) > 0.9


def test_many_arms_and_many_categories_take_tens_of_megabytes():
    bandit = ma.Bandit(1000, "contextual", 0)
    for values in np.random.default_rng(4).integers(200, size=(200, 3)).astype(str).tolist():
        context = dict(zip("abc", values, strict=True))
        bandit.update(bandit.choose(context), values[0] < "11", context)
    assert bandit.decider.nbytes < 3e7


@pytest.mark.parametrize("seed", range(12))
def test_an_arm_that_is_best_only_in_the_middle_of_a_range_is_found(seed):
    random, bandit = np.random.default_rng(seed), ma.Bandit(["flat", "peak"], "contextual", 0)
    for x in random.uniform(-2, 2, 2000).tolist():
        arm = bandit.choose([x])
        bandit.update(arm, random.normal(1 - abs(x) if arm == "peak" else 0), [x])
    assert [bandit.choose([x]) for x in (-1.8, 0, 1.8)] == ["flat", "peak", "flat"]  # no line can


@pytest.mark.parametrize("seed", range(8))
def test_an_arm_that_is_worse_on_average_is_found_for_its_kind_of_request(seed):
    good, prices = [[0.9, 0.3, 0.1], [0.6, 0.9, 0.3], [0.95, 0.9, 0.9]], [0.02, 0.1, 0.3]
    random, bandit, right = np.random.default_rng(seed), ma.Bandit(3, "contextual", seed), []
    centres = random.normal(size=(3, 384))
    for kind in random.integers(3, size=3000):
        context = {"embedding": centres[kind] + 2 * random.normal(size=384)}
        right.append((arm := bandit.choose(context)) == kind)
        bandit.update(arm, (random.random() < good[arm][kind]) - prices[arm], context)
    assert np.mean(right[-500:]) > 0.8  # with one arm dropped it is at most two thirds


@pytest.mark.parametrize(("discount", "noise"), [(0.9, 0.1), (0.99, 0.1), (0.99, 0)])
@pytest.mark.parametrize("seed", range(2))
def test_a_discount_keeps_the_shared_weights_sound(discount, noise, seed):
    random = np.random.default_rng(seed)
    arms = {arm: {"size": arm} for arm in range(3)}
    bandit = ma.Bandit(arms, ma.Contextual(discount=discount), seed=0)
    for step, (x, error) in enumerate(random.normal(size=(4000, 2)).tolist()):
        arm = bandit.choose(context := {"x": x, "shop": "ab"[step % 2]})
        bandit.update(arm, step % 2 if step < 20 else 0.1 * arm + 0.05 + noise * error, context)
    assert bandit.scores(context) == pytest.approx({0: 0.05, 1: 0.15, 2: 0.25}, abs=0.5)
