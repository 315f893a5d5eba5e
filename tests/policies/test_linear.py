import json
from pathlib import Path

import numpy as np
import pytest

import multiarm as ma
from multiarm.policies.registry import as_policy
from tests.policies.contexts import CONTEXTUAL


def ridge_fit(rows, rewards, ridge=1.0):
    """Weights, and a root of A, by a QR factorisation of all the rows."""
    q, r = np.linalg.qr(np.vstack([rows, ridge**0.5 * np.eye(rows.shape[1])]))
    return np.linalg.solve(r, q[: len(rows)].T @ rewards), r


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("size", [0, 7, 1024, 3000])
def test_linucb_is_the_textbook_formula(size, intercept):
    random = np.random.default_rng(size)
    rows, arms = random.normal(3, 2, (size + 1, 6)), random.integers(2, size=size)
    rewards = random.normal(rows[:-1, 0])
    bandit = ma.Bandit(2, ma.LinUCB(0.7, ridge=2.5, intercept=intercept))
    bandit.update_many(arms, rewards, rows[:-1])
    full = np.c_[np.ones(size + 1), rows] if intercept else rows
    for arm, score in bandit.scores(rows[-1]).items():
        weights, root = ridge_fit(full[:-1][arms == arm], rewards[arms == arm], 2.5)
        width = np.linalg.norm(np.linalg.solve(root.T, full[-1]))
        assert score == pytest.approx(weights @ full[-1] + 0.7 * width, rel=1e-9)


@pytest.mark.parametrize(("size", "scale"), [(20_000, 1), (2_000_000, 1), (20_000, 1e3)])
def test_nearly_collinear_contexts_still_agree_with_a_ridge_fit(size, scale):
    from scipy.stats import norm

    random = np.random.default_rng(1)
    rows = scale * (random.normal(5, 1, (size, 1)) + 1e-6 * random.normal(size=(size, 3)))
    rewards = random.normal(rows[:, 0] / scale)
    bandit = ma.Bandit(2, ma.LinThompson(noise=1))
    bandit.update_many(np.arange(size) % 2, rewards, rows)
    full, x = np.c_[np.ones(size), rows], np.r_[1, rows[0]]
    fits = [ridge_fit(full[arm::2], rewards[arm::2]) for arm in (0, 1)]
    spread = np.linalg.norm([np.linalg.solve(root.T, x) for _, root in fits])
    expected = norm.cdf((fits[0][0] - fits[1][0]) @ x / spread)
    assert bandit.probabilities(rows[0])[0] == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("name", CONTEXTUAL)
def test_a_discount_follows_a_reversal(name):
    bandit = ma.Bandit(3, as_policy(name, discount=0.995), seed=0)
    rows = np.random.default_rng(2).normal(size=(7500, 3))
    labels = np.r_[rows[:6000].argmax(axis=1), rows[6000:].argmin(axis=1)]
    wrong = []
    for row, label in zip(rows, labels, strict=True):
        wrong.append((arm := bandit.choose(row)) != label)
        bandit.update(arm, (arm == label) + row[0] / 100, row)  # an amount, so fits must forget
    assert np.mean(wrong[-700:]) < 0.25


@pytest.mark.parametrize("name", CONTEXTUAL)
def test_a_discount_forgets(name):
    """A second number comes to matter. No arm's mean falls, which Contextual would notice."""

    def late_mistakes(discount):
        bandit = ma.Bandit(2, as_policy(name, discount=discount), seed=0)
        random = np.random.default_rng(2)
        rows, wrong = random.normal(size=(7500, 2)), []
        for row, gain in zip(rows, np.r_[rows[:6000, 0], rows[6000:].sum(axis=1)], strict=True):
            wrong.append((arm := bandit.choose(row)) != (gain > 0))
            bandit.update(arm, arm * gain + random.normal() / 2, row)
        return np.mean(wrong[-700:])

    assert late_mistakes(0.995) < late_mistakes(1) / 2


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("numbers", "size"), [(0, 50), (2, 0), (2, 50), (2, 1500)])
def test_arms_with_features_share_one_ridge_fit(numbers, size, intercept):
    random = np.random.default_rng(size)
    features, contexts = random.normal(size=(5, 3)), random.normal(size=(size + 1, numbers))
    arms, rewards = random.integers(4, size=size), random.normal(size=size)

    def row(arm, context):
        return np.kron(np.r_[1, context], np.r_[1, features[arm]])[1 - intercept :]

    bandit = ma.Bandit(dict(enumerate(features[:4])), ma.LinUCB(0.7, intercept=intercept))
    bandit.update_many(arms, rewards, contexts[:-1] if numbers else None)
    bandit.add_arm(4, features[4])
    rows = np.array([row(*each) for each in zip([*arms, 0], contexts, strict=True)])[:-1]
    weights, root = ridge_fit(rows, rewards)
    for arm, score in bandit.scores(contexts[-1] if numbers else None).items():
        x = row(arm, contexts[-1])
        assert score == pytest.approx(
            weights @ x + 0.7 * np.linalg.norm(np.linalg.solve(root.T, x))
        )


def test_models_that_widen_at_different_times_are_the_fits_of_the_whole_table():
    random = np.random.default_rng(0)
    rows = random.normal(size=(1500, 9)) * (np.arange(9) <= np.arange(1500)[:, None] // 170)
    arms, rewards = random.integers(3, size=1500), random.normal(rows[:, 0])
    arms[400:] %= 2  # so that one model stays narrow
    bandit = ma.Bandit(4, ma.LinUCB(0.7))
    bandit.update_many(arms, rewards, [{k: v for k, v in enumerate(row) if v} for row in rows])
    full = np.c_[np.ones(1500), rows]
    for arm, score in bandit.scores(dict(enumerate(rows[-1]))).items():
        weights, root = ridge_fit(full[arms == arm], rewards[arms == arm])
        width = np.linalg.norm(np.linalg.solve(root.T, full[-1]))
        assert score == pytest.approx(weights @ full[-1] + 0.7 * width, rel=1e-9)


def test_wild_numbers_leave_thompson_with_probabilities():
    bandit, random = ma.Bandit(2, ma.LinThompson(), 0), np.random.default_rng(0)
    for *context, reward in random.choice([1, -1e16, 1e50, 1e100, -1e100], (100, 4)):
        bandit.update(bandit.choose(context), reward, context)
        assert sum(bandit.probabilities(context).values()) == pytest.approx(1)


def test_a_released_state_gets_each_arms_share_of_its_squared_errors():
    lines = (Path(__file__).parents[1] / "samples/choices_v1.jsonl").read_text().splitlines()
    texts = [each["saved"] for each in map(json.loads, lines) if each["policy"] == "lin-thompson"]
    assert texts
    for text in texts:
        shares = json.loads(ma.Bandit.from_json(text).to_json())["arm_state"]["squares"]
        assert sum(shares) == pytest.approx(json.loads(text)["run_state"]["squares"])


@pytest.mark.parametrize("route", ["update", "update_many", "observe", "match"])
def test_models_outgrow_their_room_by_every_route(route):
    random = np.random.default_rng(0)
    rows = random.normal(size=(300, 150)) * (np.arange(150) <= np.arange(300)[:, None] // 2)
    arms, rewards = random.integers(3, size=300), random.normal(rows[:, 0])
    arms[40:] %= 2  # so that one model stays in the first stage
    contexts = [{k: v for k, v in enumerate(row) if v} for row in rows]
    bandit, kept = ma.Bandit(3, ma.LinUCB(0.7), 0), slice(None)
    if route == "update":
        for lesson in zip(arms, rewards, contexts, strict=True):
            bandit.update(*lesson)
    elif route == "update_many":
        bandit.update_many(arms, rewards, contexts)
    elif route == "observe":
        bandit.decider.observe(arms, rewards, contexts)
    else:
        kept = bandit.decider.match(arms, rewards, contexts)
    full, arms, rewards = np.c_[np.ones(300), rows], arms[kept], rewards[kept]
    scores = bandit.scores(contexts[-1])
    for arm, score in scores.items():
        weights, root = ridge_fit(full[kept][arms == arm], rewards[arms == arm])
        width = np.linalg.norm(np.linalg.solve(root.T, full[-1]))
        assert score == pytest.approx(weights @ full[-1] + 0.7 * width, rel=1e-9)
    assert ma.Bandit.from_json(bandit.to_json()).scores(contexts[-1]) == scores


def test_few_columns_reserve_little():
    bandit = ma.Bandit(3, "lin-ucb")
    bandit.update(0, 1, {"hour": 3, "city": "Oslo"})
    bandit.add_arm(3)
    assert sum(block.nbytes for block in bandit.decider.contexts.tables.blocks) < 100_000


def test_a_damaged_size_stays_within_its_block():
    bandit = ma.Bandit(2, "lin-ucb")
    bandit.update(1, 1, {"x": 1})
    saved = json.loads(bandit.to_json())
    saved["arm_state"]["size"] = [-5, 1e9]
    assert json.loads(ma.Bandit.from_json(json.dumps(saved)).to_json())["arm_state"]["size"] == [
        0,
        2,
    ]


@pytest.mark.parametrize("shared", [False, True])
def test_a_long_batch_of_wide_rows_ends_as_single_ones_do(shared):
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 70 if shared else 210))
    arms, rewards = random.integers(2, size=400), random.normal(rows[:, 0])
    given = dict(enumerate(random.normal(size=(3, 2)))) if shared else 3
    bulk, single = ma.Bandit(given, "lin-ucb"), ma.Bandit(given, "lin-ucb")
    for part in (slice(20), slice(20, 390), slice(390, None)):
        bulk.update_many(arms[part], rewards[part], rows[part])
        for lesson in zip(arms[part], rewards[part], rows[part], strict=True):
            single.update(*lesson)
        assert bulk.scores(rows[0] + 1) == pytest.approx(single.scores(rows[0] + 1), rel=1e-9)
    assert bulk.to_json() != single.to_json()  # by rounding, as the batch took one refit
