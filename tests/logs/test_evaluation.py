import numpy as np
import pytest

import multiarm as ma
from benchmarks.evaluation import draw_log, evaluated, phases, returning
from multiarm.logs.estimators import predict_rewards
from multiarm.logs.log import Log

SMALL = {"arm": list("aabb"), "reward": [1, 0, 1, 1], "probability": [0.8, 0.5, 0.2, 0.5]}
TARGET = {0: 0.2, 1: 0.8}


@pytest.fixture(scope="module")
def log():
    logged, rates = phases(5000, [0.7, 0.3]), phases(5000, [0.1, 0.6])
    return draw_log(np.random.default_rng(0), logged, rates)


def test_a_worked_example():
    value = ma.evaluate(SMALL, {"a": 0.2, "b": 0.8})  # weights 0.25, 0.4, 4 and 1.6
    assert value["ips"].value == pytest.approx(5.85 / 4)
    assert value["snips"].value == pytest.approx(5.85 / 6.25)
    assert value.effective_rows == pytest.approx(6.25**2 / 18.7825)
    assert all(each.low <= each.value <= each.high for each in value.values())
    assert not value.reliable
    assert "unreliable" in repr(value)


def test_open_bandit_figures(data):
    path = data / "obd_men_thompson.csv"
    value = ma.evaluate(path, "uniform", "item_id", "click", probability="propensity_score")
    assert value["ips"].value == pytest.approx(0.003008626, abs=1e-9)
    assert value["snips"].value == pytest.approx(0.003189423, abs=1e-9)
    assert value.effective_rows == pytest.approx(655.7, abs=0.05)
    assert all(each.low < 0.0046 < each.high for each in value.values())


def test_every_form_of_a_target_agrees(log):
    ones = np.ones(len(log["arm"]))
    columns = log | {"new": np.where(log["arm"], 0.8, 0.2), "first": 0.2 * ones}
    bandit = ma.Bandit(2, ma.EpsilonGreedy(0.4))
    bandit.update(1, 1.0)
    shares = ma.evaluate(log, TARGET)
    assert shares.reliable
    assert ma.evaluate(columns, "new")["ips"].value == pytest.approx(shares["ips"].value)
    for target in (bandit, {"0": "first", "1": 0.8}):
        assert vars(ma.evaluate(columns, target)["dr"]) == pytest.approx(vars(shares["dr"]))


def test_the_reward_model_narrows_the_interval(log):
    value = ma.evaluate(log, TARGET)
    assert value["dr"].high - value["dr"].low < 0.75 * (value["ips"].high - value["ips"].low)


def test_no_prediction_sees_its_own_reward(log):
    def first_row(reward):
        changed = log | {"reward": np.r_[reward, log["reward"][1:]]}
        rows = Log(changed, "arm", "reward", None, None, {}).rows()
        return [each[0] for each in predict_rewards(rows, np.array([0.2, 0.8]))]

    assert first_row(0) == pytest.approx(first_row(1000))


@pytest.mark.parametrize(
    ("logged", "rates"),
    [([0.5, 0.5], [0.1, 0.2]), ([0.5, 0.5], [0.002, 0.004]), ([0.98, 0.02], [0.1, 0.2])],
)
def test_intervals_cover(logged, rates):
    given = phases(1000, logged), phases(1000, rates)
    assert evaluated(np.random.default_rng(0), 300, *given)[:4].min() >= 0.93


def test_an_arm_that_was_there_for_part_of_the_log_is_flagged():
    logged, rates = phases(9000, [1, 0], [0.5, 0.5], [0.5, 0.5]), phases(9000, [0.3, 0.3])
    value = ma.evaluate(draw_log(np.random.default_rng(0), logged, rates), {1: 1})
    assert "seldom could" in value.verdict
    assert value["ips"].low < 0.3 < value["ips"].high


@pytest.mark.parametrize(
    ("table", "target", "message"),
    [
        (SMALL | {"arm": list("aaaa")}, {"b": 1}, "No estimate.*'b', which the log never chose"),
        (SMALL | {"new": [0] * 4}, "new", "No estimate"),
        (SMALL, {"a": 0.5, "b": 0.6}, "add up to 1.1"),
        (SMALL, {"a": -1, "b": 2}, "share of 'a'"),
        (SMALL, "bb", "Unknown target 'bb'. Did you mean 'b'"),
        (SMALL, ma.UCB1(), "use replay"),
        (SMALL | {"probability": [0.5, 0, 1, 1]}, "uniform", "Row 2"),
        ({"arm": ["a"], "reward": [1]}, "uniform", "probabilities are needed"),
    ],
)
def test_refusals(table, target, message):
    with pytest.raises(ma.InputError, match=message):
        ma.evaluate(table, target)


def test_an_uneven_log_is_not_taken_for_uniform(log):
    with pytest.raises(ma.InputError, match="even split gives about 2,500"):
        ma.evaluate(log, probability="uniform")


def test_an_estimate_that_one_order_could_overturn_is_flagged(log):
    orders = log | {"reward": log["reward"] * 10.0}
    assert ma.evaluate(orders, TARGET).reliable
    orders["reward"][log["arm"].argmax()] = 9000
    assert "rare large one" in ma.evaluate(orders, TARGET).verdict
    assert "wider than the mean" in ma.evaluate(orders, TARGET, bounds=(0, 9000)).verdict
    orders["reward"][log["arm"].argmax()] = 900
    assert ma.evaluate(orders, TARGET, bounds=(0, 900)).reliable


def test_a_paired_difference(log):
    both = ma.evaluate(log, TARGET, versus={0: 0.25, 1: 0.75})
    assert both.target.to_dict() == ma.evaluate(log, TARGET).to_dict()
    for method, gap in both.items():
        assert gap.value == pytest.approx(both.target[method].value - both.versus[method].value)
        assert 0 < gap.low < 0.05 * 0.5 < gap.high
    assert both.target["dr"].low < both.versus["dr"].high  # unpaired, they would overlap
    assert repr(both).startswith("The target would earn more")
    assert "cannot tell" in ma.evaluate(log, TARGET, versus=TARGET).verdict


def test_a_user_who_repeats_counts_once(log):
    once, often = ma.evaluate(log, TARGET), ma.evaluate(returning(log), TARGET)
    assert vars(often["ips"]) == pytest.approx(vars(once["ips"]))
    assert often.effective_rows == pytest.approx(once.effective_rows)
    apart = ma.evaluate(returning(log), TARGET, unit=False)
    assert apart.effective_rows == pytest.approx(8 * once.effective_rows)


def equal_arms(seed, arms=50, rows=20_000):
    shares, rates = phases(rows, [1 / arms] * arms), phases(rows, [0.05] * arms)
    return draw_log(np.random.default_rng(seed), shares, rates)


@pytest.mark.parametrize("policy", ["greedy", "epsilon-greedy:epsilon=0.3"])
@pytest.mark.parametrize(
    ("learned", "judged"),
    [
        (np.s_[:], np.s_[:]),
        (np.s_[:5000], np.s_[:]),
        (np.s_[:], np.s_[::-1]),
        (np.s_[:], np.s_[9000:]),
    ],
)
def test_a_bandit_is_not_judged_on_the_rows_that_it_learned_from(policy, learned, judged):
    log, bandit = equal_arms(0), ma.Bandit(50, policy)
    bandit.update_many(log["arm"][learned], log["reward"][learned])
    value = ma.evaluate({name: rows[judged] for name, rows in log.items()}, bandit)
    assert "learned from these rows" in value.verdict


@pytest.mark.parametrize("arms", [2, 50])
def test_a_bandit_that_learned_elsewhere_is_not_suspected(arms):
    bandit = ma.warm_start(ma.Bandit(arms, "epsilon-greedy"), equal_arms(0, arms))
    verdicts = [ma.evaluate(equal_arms(seed, arms), bandit).verdict for seed in range(1, 40)]
    assert not any("learned" in verdict for verdict in verdicts)


@pytest.mark.parametrize(("arms", "share"), [(3, 0.33), (6, 0.167), (6, 0.17), (7, 0.14)])
def test_rounded_shares_are_an_even_split(arms, share):
    log = equal_arms(0, arms, 4200)
    rounded = ma.evaluate(log, dict.fromkeys(range(arms), share))
    assert vars(rounded["dr"]) == pytest.approx(vars(ma.evaluate(log)["dr"]))


def test_an_arms_name_is_a_target():
    log = {"arm": ["a", "b"] * 2, "reward": [0, 1, 1, 1], "probability": [0.5] * 4}
    assert [ma.evaluate(log, arm)["ips"].value for arm in "ab"] == [0.5, 1]


@pytest.mark.parametrize("shuffled", [False, True])
def test_arms_that_came_and_went_as_the_rate_rose_are_named_as_a_cause(shuffled):
    random, day = np.random.default_rng(0), np.arange(9000) // 900
    arm = random.integers(0, 3, 9000)
    log = {"arm": arm + (arm == 2) * (day > 4), "day": day, "probability": np.full(9000, 1 / 3)}
    log["reward"] = random.random(9000) < np.where(day > 4, 0.3, 0.1)
    order = random.permutation(9000) if shuffled else np.arange(9000)
    found = ma.evaluate({name: column[order] for name, column in log.items()}, {0: 0.9, 3: 0.1})
    assert "arms came and went" in found.doubts[-1]
