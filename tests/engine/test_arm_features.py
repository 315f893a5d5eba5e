import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import multiarm as ma

FORMS = {
    "category": lambda good, random: {"brand": "xy"[good]},
    "number": lambda good, random: {"price": 1e6 + 1e3 * (good + random.random() / 4)},
    "tags": lambda good, random: {"tags": ["new", "red"][: 1 + good]},
    "embedding": lambda good, random: {"text": random.normal(good - 0.5, 0.5, 300)},
    "series": lambda good, random: {"text": pd.Series([good, random.random()])},
    "list": lambda good, random: [good, random.random()],
}


def taught(form, policy=None):
    """Odd arms are good."""
    random = np.random.default_rng(0)
    bandit = ma.Bandit({arm: FORMS[form](arm % 2, random) for arm in range(40)}, policy, 0)
    arms = random.integers(40, size=3000)
    bandit.update_many(arms, random.random(3000) < 0.1 + 0.5 * (arms % 2))
    return bandit, random


@pytest.mark.parametrize("form", FORMS)
def test_a_new_arm_starts_from_what_similar_ones_earned(form):
    bandit, random = taught(form)
    bandit.add_arm("good", FORMS[form](1, random))
    bandit.add_arm("poor", FORMS[form](0, random))
    assert bandit.policy == ma.Contextual()
    assert bandit.scores()["good"] > 0.5 > 0.35 > bandit.scores()["poor"]
    resumed = ma.Bandit.from_json(bandit.to_json())
    assert resumed.scores() == bandit.scores()
    assert resumed.features == bandit.features


@pytest.mark.parametrize("policy", ["contextual", "lin-ucb"])
def test_changed_features_move_the_prediction(policy):
    bandit, _ = taught("category", policy)
    before = bandit.scores()
    bandit.set_features(0, {"brand": "y"})
    after = bandit.scores()
    assert after[0] > 0.45 > 0.3 > before[0]
    assert after[1] == pytest.approx(before[1], abs=0.01)
    assert bandit.features[0] == {"brand": "y"}


def test_features_that_keep_changing_leave_a_sound_model():
    bandit, random = taught("number")
    for step in range(1500):
        arm = bandit.choose()
        bandit.update(arm, random.random() < 0.1 + 0.5 * (arm % 2))
        bandit.set_features(arm, FORMS["number"](arm % 2, random) | {"stock": step % 7})
    assert all(arm % 2 for arm in bandit.rank(5))


BAD = [{"x": np.nan}, {"x": [1, "a"]}, {"x": {"y": 1}}, {None: 1}, "red", 3, [], ["a"], [[1]]]


@pytest.mark.parametrize("bad", [*BAD, {"new": "a", "text": [1, 2]}])
def test_bad_features_change_nothing(bad):
    bandit = ma.Bandit({"a": {"text": [1, 2, 3]}, "b": None})
    before = bandit.to_json()
    for call, *arguments in [
        (bandit.add_arm, "c", bad),
        (bandit.set_features, "b", bad),
        (ma.Bandit, {"a": {"text": [1, 2, 3]}, "c": bad}),
    ]:
        with pytest.raises(ma.InputError, match=r"Arm '[bc]'"):
            call(*arguments)
    assert bandit.to_json() == before


def test_other_values_in_a_dict_of_arms_are_no_features():
    assert ma.Bandit({"a": 0.3, "b": 0.5}).policy == ma.Auto()


def test_a_linear_policy_keeps_the_models_that_it_has_learned():
    bandit = ma.Bandit(2, "lin-ucb")
    bandit.update(0, 1, [1])
    with pytest.raises(ma.InputError, match="a model for each arm"):
        bandit.add_arm(2, {"x": 1})


@pytest.mark.parametrize("policy", ["auto", "contextual"])
def test_a_late_reward_for_a_removed_arm_is_passed_over(policy):
    late, timely = (ma.Bandit(dict.fromkeys("abc", (1.0,)), policy, 0) for _ in range(2))
    late.remove_arm("b"), timely.remove_arm("b")
    late, aware = ma.Bandit.from_json(late.to_json()), policy == "contextual"
    late.update_many([*"abc"], [1, 1, 0], [[1], [2], [3]] if aware else None)
    timely.update_many([*"ac"], [1, 0], [[1], [3]] if aware else None)
    assert late.to_json() == timely.to_json()
    with pytest.raises(ma.InputError, match="Unknown arm 'd'"):
        late.update_many(["d"], [1])


def test_arms_come_and_go_without_a_copy_of_the_rest():
    rows = np.random.default_rng(0).normal(size=(1000, 20)).tolist()
    bandit = ma.Bandit({arm: dict(enumerate(row)) for arm, row in enumerate(rows)})
    bandit.update(0, 1, {"x": 1})
    bandit.add_arm("first", {})
    tracemalloc.start()
    bandit.add_arm("new", dict(enumerate(rows[0])))
    bandit.remove_arm(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < bandit.decider.nbytes / 20 < 1000 * 20_000 / 20


def test_new_columns_and_arms_move_no_block():
    bandit = ma.Bandit({arm: {"kind": "a"} for arm in range(3)}, seed=0)
    bandit.update(0, 1, {"x": 1})
    first = bandit.decider.contexts.tables.blocks[0]
    for arm in range(3, 70):
        bandit.add_arm(arm, {"kind": str(arm)})
        bandit.update(arm, 0, {"city": str(arm), "page": str(arm)})
    assert bandit.decider.contexts.tables.blocks[0] is first


def test_a_scale_follows_the_arms_only_when_it_is_far_off():
    def scale():
        return json.loads(bandit.to_json())["arm_columns"]["scales"]["price"]

    bandit = ma.Bandit({arm: {"price": arm % 5} for arm in range(20)})
    first = scale()
    for arm in range(20, 128):
        assert scale() == first or arm > 64
        bandit.add_arm(arm, {"price": arm % 5 + 100 * (arm >= 64)})
    assert scale()[1] > 10 * first[1]


NUMBERS = st.floats(-1e100, 1e100) | st.integers(-2, 2)
VALUES = NUMBERS | st.sampled_from(["p", None, ["p", "q"]]) | st.tuples(NUMBERS, NUMBERS)
FEATURES = st.dictionaries(st.sampled_from("abc"), VALUES)


@pytest.mark.parametrize("policy", ["contextual", "contextual:discount=0.6"])
@given(st.lists(st.tuples(FEATURES, FEATURES, NUMBERS), min_size=8, max_size=20))
def test_any_accepted_catalogue_leaves_a_sound_bandit(policy, history):
    bandit = ma.Bandit({"a": {}, "b": {}}, policy, 0)
    for step, (features, context, reward) in enumerate(history * 2):
        bandit.add_arm(step, features)
        for position, arm in enumerate(bandit.rank(2, context)):
            bandit.update(arm, reward * position, context, position)
        bandit.set_features(arm, features) if step % 2 else bandit.remove_arm(arm)
    assert ma.Bandit.from_json(bandit.to_json()).rank(2) == bandit.rank(2)
