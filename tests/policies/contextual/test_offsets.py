import numpy as np
import pytest

import multiarm as ma
from benchmarks import shelves
from benchmarks.rankings import play


@pytest.mark.parametrize("sign", [1, -1])
def test_what_a_shared_tag_is_worth_carries_over_to_other_tags(sign):
    random = np.random.default_rng(0)
    bandit = ma.Bandit({tag: {"topics": [tag]} for tag in "abcdefgh"}, seed=0)
    for tag, arm in random.choice([*"abcdef"], (3000, 2)).tolist():
        bandit.update(arm, random.random() < 0.5 + 0.3 * sign * (tag == arm), {"said": tag})
    bandit.update_many(["a", "a"], [0, 1], [{"said": "g"}] * 2)  # it gets a column
    for each in (bandit, ma.Bandit.from_json(bandit.to_json())):
        scores = each.scores({"said": "g"})
        assert sign * (scores["g"] - scores["h"]) > 0.05


def test_embeddings_of_one_length_are_matched_by_their_dot_product():
    random = np.random.default_rng(1)
    items, visitors = random.normal(size=(40, 48)), random.normal(size=(2100, 48))
    bandit = ma.Bandit({arm: {"vector": row} for arm, row in enumerate(items)}, seed=0)
    odds, arms = visitors @ items.T / 7, random.integers(40, size=2000)
    clicks = random.logistic(size=2000) < odds[np.arange(2000), arms]
    bandit.update_many(arms, clicks, [{"taste": row} for row in visitors[:2000]])
    scores = [list(bandit.scores({"taste": row}).values()) for row in visitors[2000:]]
    assert np.corrcoef(np.ravel(scores), odds[2000:].ravel())[0, 1] > 0.8  # 2,304 products cannot


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_items_that_go_stale_give_way_to_new_ones(seed):
    problem = shelves.moving(np.random.default_rng(seed), 6000, ageing=3, signal=0, items=20)
    assert play(problem, "contextual")[0] < 0.15 * play(problem, "uniform")[0]
