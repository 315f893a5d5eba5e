import json

import numpy as np
import pytest

import multiarm as ma

CLOSE = {"arm": ["a", "b", "c"], "reward": [200, 205, 210], "sent": [10_000] * 3}


def warmed(counts, policy=None, **options):
    arms = list(dict.fromkeys(counts["arm"]))
    return ma.warm_start(ma.Bandit(arms, policy, seed=0, **options), counts, trials="sent")


@pytest.mark.parametrize("policy", ["auto", "thompson"])
def test_close_arms_share_the_batch_and_nothing_changes(policy):
    bandit = warmed(CLOSE, policy)
    saved, split = bandit.to_json(), bandit.allocate(30_000)
    assert sum(split.values()) == 30_000
    assert 2000 < split["a"] < split["b"] < split["c"] < 20_000
    assert (bandit.to_json(), bandit.allocate(30_000)) == (saved, split)


def test_thompson_splits_by_its_probabilities():
    bandit = warmed(CLOSE, "thompson")
    shares = {arm: sent / 10**11 for arm, sent in bandit.allocate(10**11).items()}
    assert shares == pytest.approx(bandit.probabilities(), abs=0.003)
    assert sum(bandit.allocate(10**11 + 1).values()) == 10**11 + 1


def test_among_the_goal_and_the_floor_apply():
    counts = CLOSE | {"reward": [100, 200, 400]}
    assert warmed(counts).allocate(1000) == {"a": 0, "b": 0, "c": 1000}
    assert warmed(counts).allocate(1000, among=["a", "b"]) == {"a": 0, "b": 1000, "c": 0}
    assert warmed(counts, goal="min").allocate(1000)["a"] == 1000
    assert warmed(counts, floor=0.1).allocate(10_000)["a"] == pytest.approx(1000, abs=100)
    assert warmed(counts).allocate(0) == {"a": 0, "b": 0, "c": 0}


def test_an_arm_that_was_sent_most_on_a_good_day_is_not_favoured():
    counts = {
        "day": [1, 1, 2, 2],
        "arm": ["a", "b"] * 2,
        "sent": [10_000, 10_000, 18_000, 2000],
        "reward": [200, 260, 900, 130],
    }
    assert warmed(counts).allocate(10_000)["b"] > 8000


@pytest.mark.parametrize("size", [-1, 2.5, "many", 10**13])
def test_a_bad_size_is_refused(size):
    with pytest.raises(ma.InputError, match="size"):
        ma.Bandit(2).allocate(size)


def test_a_policy_with_contexts_has_no_one_split():
    with pytest.raises(ma.InputError, match="choose_many"):
        ma.Bandit(2, "lin-ucb").allocate(10)


def test_a_campaign_whose_level_differs_by_day_loses_less_than_batched_thompson():
    def regret(seed, ours):
        rng, bandit = np.random.default_rng(seed), ma.Bandit(4, seed=seed)
        rates, levels = 0.1 * rng.lognormal(0, 0.3, 4), rng.lognormal(0, 0.3, 10)
        sent, won, lost = np.zeros(4), np.zeros(4), 0
        for level in levels:
            if ours:
                split = np.array([*bandit.allocate(2000).values()])
            else:
                draws = rng.beta(1 + won, 1 + sent - won, (2000, 4))
                split = np.bincount(draws.argmax(axis=1), minlength=4)
            clicks = rng.binomial(split, rates * level)
            sent, won = sent + split, won + clicks
            lost += level * split @ (rates.max() - rates)
            if ours:  # as people hold such results: arm by arm, and the clicks first
                rewards = [np.arange(n) < good for n, good in zip(split, clicks, strict=True)]
                bandit.update_many(np.repeat(np.arange(4), split), np.concatenate(rewards))
        return lost

    ours, theirs = (np.mean([regret(seed, each) for seed in range(150)]) for each in (True, False))
    assert ours < 0.9 * theirs


def test_the_command(tmp_path, cli):
    rows = "".join(f"{arm},{won},{sent}\n" for arm, won, sent in zip(*CLOSE.values(), strict=True))
    (path := tmp_path / "counts.csv").write_text("arm,reward,sent\n" + rows)
    command = "allocate", path, "--size", 30_000
    assert json.loads(cli(*command, "--json").out) == warmed(CLOSE).allocate(30_000)
    split = json.loads(cli(*command, "--json", "--new", "d").out)
    assert 0 < split["d"] <= 7500
    assert "10,000" in cli(*command).out
    assert cli(*command, "--among", "typo").code == 2


def test_a_challenger_stays_in_while_the_lead_is_unsure():
    counts = {
        "day": [1, 1, 1, 2, 2, 2],
        "arm": list("abc") * 2,
        "sent": [10_000, 10_000, 10_000, 7000, 22_000, 1000],
        "reward": [205, 231, 180, 231, 858, 27],
    }
    split = warmed(counts).allocate(30_000)
    assert split["a"] > 100
    assert split["b"] > 25_000


@pytest.mark.parametrize("policy", ["contextual", "lin-thompson"])
def test_arms_with_features_are_split_while_no_context_has_come(policy):
    page = ma.Bandit(ma.factorial(subject=["a", "b"], image=["x", "y", "z"]), policy, 0)
    assert min(page.allocate(1200).values()) > 100
    arms = page.arms * 300
    page.update_many(arms, [("subject=b" in arm) * (at % 5 == 0) for at, arm in enumerate(arms)])
    split = page.allocate(1000)
    assert sum(split.values()) == 1000
    assert sum(split[arm] for arm in split if "subject=b" in arm) > 900
    page.choose({"hour": 8})
    with pytest.raises(ma.InputError, match="for each context"):
        page.allocate(1000)
