import numpy as np
import pytest

import multiarm as ma
from benchmarks.evaluation import draw_log, phases, returning


@pytest.fixture(scope="module")
def log():
    shares, rates = phases(3000, [1 / 3] * 3), phases(3000, [0.2, 0.5, 0.6])
    return draw_log(np.random.default_rng(0), shares, rates)


@pytest.mark.parametrize("policy", [ma.UCB1(), ma.Thompson(), ma.EpsilonGreedy()], ids=str)
def test_it_repeats_a_bandit_choice_for_choice(log, policy):
    bandit, earned = ma.Bandit(3, policy, seed=5), []
    choice = bandit.choose()
    for arm, reward in zip(log["arm"], log["reward"], strict=True):
        if arm == choice:
            bandit.update(choice, reward)
            earned.append(reward)
            choice = bandit.choose()
    result = ma.replay(log, policy, seed=5)
    assert result.rewards.tolist() == earned
    assert (result.matched, result.mean) == (len(earned), np.mean(earned))


def test_a_log_that_favoured_keen_users_does_not_flatter_an_arm():
    random = np.random.default_rng(0)
    keen = random.random((60_000, 1)) < 0.5
    shares, rates = np.where(keen, [0.9, 0.1], [0.1, 0.9]), 0.6 * keen + [0.1, 0.2]
    log = draw_log(random, shares, rates)
    assert ma.replay(log, ma.Thompson(), probability=False).mean > 0.6
    result = ma.replay(log, ma.Thompson())
    assert result.mean == pytest.approx(0.5, abs=0.02)
    assert result.ranked()[0][0] == 1
    assert ma.replay(log, ma.EpsilonGreedy(1.0)).mean == pytest.approx(0.45, abs=0.02)


def test_a_retired_arm_is_named_and_can_be_left_out():
    shares, rates = phases(6000, [1 / 3] * 3, [0.5, 0.5, 0]), phases(6000, [0.2, 0.3, 0.9])
    log = draw_log(np.random.default_rng(0), shares, rates)
    whole, rest = (ma.replay(log, ma.Thompson(), among=among) for among in (None, [0, 1]))
    assert "no more rows for 2" in repr(whole)
    assert "no more rows" not in repr(rest)
    assert (whole.reliable, rest.reliable) == (False, True)


def test_rewards_that_the_policy_cannot_take_are_refused():
    with pytest.raises(ma.InputError, match="rewards from 0 to 1"):
        ma.replay({"arm": ["a", "b"], "reward": [0, 5]}, ma.Thompson())


def clicks(seed, rows, shares, rates):
    return draw_log(np.random.default_rng(seed), phases(rows, *shares), phases(rows, *rates))


def test_a_log_whose_matches_all_come_from_its_good_times_is_not_reliable():
    log = {"arm": [*"ab" * 200, *"b" * 800, *"a" * 800], "reward": [1] * 400 + [0] * 1600}
    for policy in None, "thompson", "uniform", "greedy":
        assert not ma.replay(log, policy).reliable
    assert ma.replay(log, ["thompson", "uniform"], runs=10).winner is None


@pytest.mark.parametrize("keys", [["arm"], ["reward"], ["reward", "arm"], ["arm", "reward"]])
@pytest.mark.parametrize("step", [1, -1])
def test_a_sorted_log_is_not_reliable(log, keys, step):
    order = np.lexsort([log[key] for key in keys])[::step]
    assert not ma.replay({name: column[order] for name, column in log.items()}).reliable


def test_drift_matters_only_where_the_matches_crowd():
    rates = [[0.1, 0.15], [0.3, 0.35]]
    even = ma.replay(clicks(0, 20_000, [[0.5, 0.5]], rates), "uniform")
    assert even.reliable
    assert even.low < 0.225 < even.high
    ramp = clicks(0, 20_000, [[0.95, 0.05], [0.5, 0.5]], rates)
    assert "crowd" in ma.replay(ramp, "uniform", probability=False).doubts[0]
    evened = ma.replay(ramp, "uniform")
    assert evened.reliable
    assert evened.low < 0.225 < evened.high


def test_clean_logs_are_reliable():
    logs = [clicks(seed, 4000, [[0.2, 0.3, 0.5]], [[0.1, 0.12, 0.15]]) for seed in range(100)]
    assert all(ma.replay(log, "thompson").reliable for log in logs)


def test_three_matched_clicks_give_a_wide_interval_and_a_warning_first():
    reward = np.zeros(4000)
    reward[[500, 501, 1500, 1501, 3000, 3001]] = 1
    result = ma.replay({"arm": [0, 1] * 2000, "reward": reward}, "thompson")
    assert result.low < result.mean / 2 < 2 * result.mean < result.high
    assert repr(result).startswith("This estimate is unreliable: its interval is wider")


def test_users_who_keep_their_arm_are_not_replayed_as_strangers(log):
    assert "one row for each user" in ma.replay(returning(log), "thompson").doubts[0]
    drawn_anew = log | {"user_id": np.arange(3000) % 500}
    assert ma.replay(drawn_anew, "thompson").reliable


def test_several_policies_are_ranked_with_intervals(log):
    found = ma.replay(log, [ma.Thompson(), "uniform"], runs=20)
    assert (found.ranking, found.winner) == (["thompson", "uniform"], "thompson")
    assert found["uniform"].low < (0.2 + 0.5 + 0.6) / 3 < found["uniform"].high
    gap = found.behind["uniform"]
    assert gap.value == pytest.approx(found["uniform"].mean - found["thompson"].mean)
    assert gap.low < gap.value < gap.high < 0
    assert found["thompson"].rewards.tolist() == ma.replay(log, "thompson").rewards.tolist()
    assert repr(found).startswith("thompson does best")
    assert ma.replay(log, [ma.Thompson(), "uniform"], runs=9).winner is None


def test_more_runs_do_not_hide_the_luck_of_the_log():
    held, winners = [], []
    for seed in range(60):
        log = clicks(seed, 1500, [[0.5, 0.5]], [[0.3, 0.3]])
        found = ma.replay(log, ["thompson", "greedy"], runs=15)
        held += [each.low < 0.3 < each.high for each in found.values()]
        winners += [found.winner] * bool(found.winner)
    assert np.mean(held) >= 0.95
    assert len(winners) <= 3


def test_lower_can_be_better(log):
    found = ma.replay(log, ["uniform", "thompson"], runs=10, goal="min")
    assert found.winner == "thompson"
    assert found["thompson"].ranked()[0][0] == 0
    assert found["thompson"].mean == pytest.approx(log["reward"][log["arm"] == 0].mean(), abs=0.02)
    assert found.behind["uniform"].low > 0


@pytest.mark.parametrize("function", [ma.replay, ma.evaluate])
def test_counts_are_not_taken_for_decisions(function):
    counts = {"arm": ["a", "b"] * 5, "reward": [45, 10] * 5, "trials": [900, 100] * 5}
    with pytest.raises(ma.InputError, match="a row for each decision"):
        function(counts | {"probability": [0.9, 0.1] * 5})


def test_an_export_says_which_way_is_better(local, clock, tmp_path):
    test = local.create("t", ["slow", "quick"], "uniform", goal="min", seed=0)
    failed = [each.id for each in test.decide_many(600) if each.arm == "slow"]
    test.reward_many(failed, [1] * len(failed))
    clock.now += 600
    path = test.export(tmp_path / "t.csv")
    assert ma.replay(path, "thompson").ranked()[0][0] == "quick"
    assert ma.replay(path, "thompson", goal="max").ranked()[0][0] == "slow"
