import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import multiarm as ma
from multiarm.policies.registry import as_policy
from tests.policies.contexts import CONTEXTUAL, DICTS, LABELS, ROWS, play


@pytest.fixture(params=CONTEXTUAL + [f"{name}:discount=0.99" for name in CONTEXTUAL])
def policy(request):
    return as_policy(request.param)


@pytest.fixture(params=["lists", "dicts"])
def contexts(request):
    return ROWS.tolist() if request.param == "lists" else DICTS


BAD_LISTS = [[1, 2, 3], [0] * 5, [1, 2, 3, np.nan], np.array([1, 2, 3, np.inf]), [1, 2, 3, "4"]]
BAD_DICTS = [
    {"new": "a", "x": np.nan},
    {"x": [1, "a"]},
    {"x": {"y": 1}},
    {None: 1},
    {"x": "a" * 2000},
    [1, 2],
]


NUMBERS = st.floats(-1e100, 1e100) | st.integers(-2, 2)
VALUES = st.dictionaries(st.sampled_from("abc"), NUMBERS | st.sampled_from(["p", "q", None]))


@pytest.mark.parametrize(("batch", "delay", "floor"), [(1, 0, 0), (7, 3, 0.02)])
def test_a_bandit_repeats_run_0(policy, batch, delay, floor):
    problem = ma.Labelled(ROWS, LABELS)
    options = {"seed": 9, "batch": batch, "delay": delay, "floor": floor}
    outcome = ma.simulate(problem, {"it": policy}, runs=2, workers=1, **options)["it"]
    contexts, means = problem.episode(seed=9)
    bandit, labels = ma.Bandit(3, policy, seed=9, floor=floor), means.argmax(axis=1)
    choices = play(bandit, contexts, labels, batch, delay)
    assert outcome.regret[0] == (choices != labels).sum() < 250
    assert outcome.values[0].tolist() == list(bandit.values.values())
    assert outcome.values[1].tolist() != outcome.values[0].tolist()


def test_saving_resumes_exactly(policy, contexts):
    straight = ma.Bandit(3, policy, seed=2)
    for start, end in ((0, 0), (0, 3), (3, 450)):
        play(straight, contexts[start:end], LABELS[start:], delay=1)
        json.loads(text := straight.to_json(), parse_constant=pytest.fail)
        resumed = ma.Bandit.from_json(text)
        assert play(resumed, contexts[-40:], LABELS[-40:]) == play(
            straight, contexts[-40:], LABELS[-40:]
        )
        assert resumed.to_json() == straight.to_json()


def test_reading_changes_nothing_and_tells_the_truth(policy, contexts):
    watched, unwatched, told = ma.Bandit(3, policy, seed=3), ma.Bandit(3, policy, seed=3), []

    def read(context):
        before = watched.to_json()
        assert watched.probabilities(context, among=[0, 2])[1] == 0
        told.append(watched.probabilities(context))
        assert watched.to_json() == before

    choices = play(watched, contexts[:60], before=read)
    assert choices == play(unwatched, contexts[:60])
    chances = np.array([list(each.values()) for each in told])
    assert chances[range(60), choices].min() > 0
    spread = np.sqrt((chances * (1 - chances)).sum(axis=0))
    assert (abs(np.bincount(choices) - chances.sum(axis=0)) <= 4 * spread + 1e-6).all()


def test_bulk_calls_equal_single_ones(policy, contexts):
    bulk, single = ma.Bandit(3, policy, seed=6), ma.Bandit(3, policy, seed=6)
    for rows in (contexts[:30], contexts * 3, contexts[:50]):
        arms = bulk.choose_many(rows)
        assert arms == [single.choose(row) for row in rows]
        rewards = arms == np.resize(LABELS, len(rows))
        bulk.update_many(arms, rewards, rows)
        for lesson in zip(arms, rewards, rows, strict=True):
            single.update(*lesson)
        assert bulk.to_json() == single.to_json()


def test_choices_spread_out_before_any_reward(policy, contexts):
    counts = np.bincount(ma.Bandit(3, policy, seed=5).choose_many(contexts[:300]), minlength=3)
    assert (abs(counts - 100) < 30).all()


def test_arms_come_and_go(policy, contexts):
    bandit = ma.Bandit([0, "spare", 1], policy, seed=7)
    play(bandit, contexts[:200])
    before = np.array([bandit.probabilities(each, among=[0, 1])[1] for each in contexts[:40]])
    bandit.remove_arm("spare")
    after = [bandit.probabilities(each)[1] for each in contexts[:40]]
    assert abs(before - after).mean() < 0.06 < 0.3 < before.std()  # a bonus counts the arms
    bandit.add_arm(2)
    choices = np.array(play(bandit, contexts))
    assert (choices[LABELS == 2] == 2).mean() > 0.5


def test_a_refused_context_changes_nothing(policy, contexts):
    bandit, twin = (ma.Bandit(3, policy, seed=0) for _ in range(2))
    play(bandit, contexts[:20]), play(twin, contexts[:20])
    for bad in [None, 3, "text", *(BAD_DICTS if contexts is DICTS else BAD_LISTS)]:
        for call, *arguments in [
            (bandit.choose, bad),
            (bandit.probabilities, bad),
            (bandit.update, 0, 1.0, bad),
            (bandit.choose_many, [contexts[99], bad]),
            (bandit.update_many, [0, 1], [1, 0], [contexts[99], bad]),
        ]:
            with pytest.raises(ma.InputError, match=r"ontext|eature"):
                call(*arguments)
    for arguments in [("unknown", 1, {"new": 1}), (0, np.nan, {"new": 1})]:
        with pytest.raises(ma.InputError):
            bandit.update(*arguments)
    assert play(bandit, contexts[:20]) == play(twin, contexts[:20])
    assert bandit.to_json() == twin.to_json()


def test_a_context_is_never_ignored_or_assumed():
    plain, aware = ma.Bandit(2), ma.Bandit(2, ma.LinUCB())
    for call, *arguments in [
        (plain.choose, [1]),
        (plain.probabilities, {}),
        (plain.update, 0, 1, [1]),
        (plain.choose_many, [[1]]),
        (plain.update_many, [0], [1], [[1]]),
    ]:
        with pytest.raises(ma.InputError, match="would ignore it"):
            call(*arguments)
    for call, *arguments in [
        (aware.scores,),
        (aware.choose_many, 3),
        (aware.update_many, [0], [1]),
        (ma.simulate, ma.Bernoulli([0.1, 0.2]), aware.policy),
    ]:
        with pytest.raises(ma.InputError, match="chooses by context"):
            call(*arguments)


def test_sizes_are_refused_before_memory_is_taken():
    bandit = ma.Bandit(1000, ma.LinUCB())
    for call in (bandit.probabilities, bandit.choose):
        with pytest.raises(ma.InputError, match="GiB"):
            call([0] * 2000)
    assert bandit.choose([1, 2]) in range(1000)
    with pytest.raises(ma.InputError, match="GiB"):
        ma.simulate(ma.Linear(1000, 2000), "lin-ucb")
    with pytest.raises(ma.InputError, match="Use fewer"):
        ma.simulate(ma.Linear(), "lin-ucb", steps=10**9)


@pytest.mark.parametrize("name", CONTEXTUAL)
@given(st.lists(st.tuples(VALUES, NUMBERS), min_size=10, max_size=30))
def test_any_accepted_history_leaves_a_sound_bandit(name, history):
    bandit = ma.Bandit(2, as_policy(name, discount=0.9), seed=0)
    for context, reward in history * 2:
        bandit.update(bandit.choose(context), reward, context)
    resumed = ma.Bandit.from_json(bandit.to_json())
    assert sum(resumed.probabilities({}).values()) == pytest.approx(1)


@pytest.mark.parametrize("name", CONTEXTUAL)
def test_a_damaged_save_is_refused_or_harmless(name):
    bandit = ma.Bandit(3, name, seed=0)
    play(bandit, DICTS[:30])
    saved = json.loads(bandit.to_json())
    for damage in ({"form": 4000}, {"columns": [7]}, {"columns": ["x", "x"]}):
        with pytest.raises(ma.InputError, match="not a whole saved bandit"):
            ma.Bandit.from_json(json.dumps(saved | {"contexts": saved["contexts"] | damage}))
    saved["run_state"] |= {"cases": -1e9, "visited": 1e9}
    assert set(play(ma.Bandit.from_json(json.dumps(saved)), DICTS[:30])) <= {0, 1, 2}


def test_shared_columns_follow_the_room_as_arms_come_and_go(monkeypatch):
    monkeypatch.setattr("multiarm.engine.contexts.MAX_FLOATS", 20_000)
    context = {f"n{key}": key / 10 for key in range(50)} | {f"c{key}": "a" for key in range(50)}
    bandit = ma.Bandit(2, ma.LinUCB(0.123))  # whose room no other test has cached
    for change in (bandit.add_arm, bandit.remove_arm) * 2:
        bandit.update(0, 1, context)
        change(2)
        assert bandit.scores(context) == ma.Bandit.from_json(bandit.to_json()).scores(context)
