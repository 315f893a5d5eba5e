import numpy as np
import pandas as pd
import pytest

import multiarm as ma
from benchmarks.verdicts import (
    analysed,
    bandit_traffic,
    draw_logs,
    index,
    phases,
)
from tests.logs.samples import assert_figures, assert_same, counts, shifting_log, users, write

RAW = {"probability": False, "period": False}


def test_periods_undo_simpsons_paradox():
    table = {"arm": list("ABAB"), "week": [1, 1, 2, 2], "reward": [100, 110, 2, 57]}
    report = ma.analyze(table | {"n": [1000, 1000, 100, 1900]}, trials="n", period="week")
    a, b = report.arms.values()
    assert a.mean > b.mean
    assert (b.estimate - a.estimate, b.lift) == pytest.approx((0.01, 0.01))


@pytest.mark.parametrize("arms", [2, 3])
@pytest.mark.parametrize("options", [{}, {"period": "day"}, {"probability": False}])
def test_a_file_and_arrays_agree(tmp_path, arms, options):
    log = shifting_log(arms)
    pd.DataFrame(log).to_parquet(tmp_path / "a.parquet")
    for path in (write(tmp_path / "a.csv", log), tmp_path / "a.parquet"):
        assert_same(ma.analyze(log, **options), ma.analyze(path, **options))


@pytest.mark.parametrize("arms", [2, 3])
@pytest.mark.parametrize("key", ["arm", "reward", "probability"])
def test_a_sorted_log_is_not_fooled(arms, key):
    log = shifting_log(arms, 30_000)
    del log["day"]
    order = np.argsort(log[key], kind="stable")
    log = {name: column[order] for name, column in log.items()}
    assert ma.analyze(log, probability=False, period=False).winner == 0
    report = ma.analyze(log)
    assert report.winner is None
    assert all(arm.low < 0.25 < arm.high for arm in report.arms.values())


def test_a_file_that_begins_with_a_fixed_split_still_gets_its_strata(tmp_path):
    log = shifting_log(3, 42_000)
    padded = [" " * (row % 2) + str(arm) for row, arm in enumerate(log["arm"])]
    report = ma.analyze(write(tmp_path / "a.csv", log | {"arm": padded}))
    assert "stretches" in repr(report)
    assert_same(report, ma.analyze(log))


def test_two_arms_of_a_larger_test_are_not_fooled():
    chances = phases(40_000, [0.5, 0.1, 0.4], [0.1, 0.5, 0.4])
    log = draw_logs(np.random.default_rng(0), 1, chances, phases(40_000, [0.1] * 3, [0.4] * 3))
    report = ma.analyze({name: column[log["arm"] < 2] for name, column in log.items()})
    assert report.winner is None
    assert abs(report.arms["0"].lift) < 0.03


@pytest.mark.parametrize(
    "chances",
    [
        ([0.5, 0.5], [0.99, 0.01]),
        ([1 / 3] * 3, [0.98, 0.01, 0.01]),
        ([0, 0.5, 0.5], [0.4, 0.3, 0.3]),
    ],
)
def test_drift_fools_only_the_raw_means_and_a_rare_winner_is_found(chances):
    random, chances = np.random.default_rng(0), phases(8000, *chances)
    rates = phases(8000, [0.1], [0.4]) + 0 * chances
    logs = draw_logs(random, 20, chances, rates)
    for options, fooled in [({}, 0), ({"probability": False}, 0), (RAW, 1)]:
        reports = ma.analyze(logs, by="run", **options).values()
        assert abs(np.mean([each.winner is not None for each in reports]) - fooled) <= 0.05
    rates[:, -1] += 0.09
    assert analysed(random, 20, chances, rates)[1] >= 0.8


def test_a_bandit_under_drift_declares_no_false_winner():
    random = np.random.default_rng(0)
    raw, adjusted = bandit_traffic(random, 40, index, [0.1, 0.1], lambda time: 0.4 * (time > 0.35))
    assert raw > 0.5
    assert adjusted <= 0.05


@pytest.mark.parametrize("arms", ["ab", "abc"])
def test_choices_that_were_all_certain_prove_nothing(arms, tmp_path):
    rates = np.repeat([0.1] * (len(arms) - 1) + [0.3], 1000)
    log = {
        "arm": np.repeat(list(arms), 1000),
        "reward": np.random.default_rng(0).binomial(1, rates),
        "probability": np.ones(len(rates)),
    }
    assert ma.analyze(log, probability=False).winner == arms[-1]
    for table in (log, write(tmp_path / "log.csv", log)):
        report = ma.analyze(table)
        assert report.winner is None
        assert "never ran side by side" in report.verdict


def bandit_log(random, rows=6000):
    """Thompson sampling on equal arms, in batches of 50, as the rate goes from 10% to 20%."""
    wins, tries, arms = np.ones(2), np.full(2, 2.0), []
    rewards = 1 * (random.random(rows) < np.where(np.arange(rows) < 0.43 * rows, 0.1, 0.2))
    for batch in rewards.reshape(-1, 50):
        arms.append(random.beta(wins, tries - wins, (50, 2)).argmax(1))
        wins, tries = wins + np.bincount(arms[-1], batch, 2), tries + np.bincount(arms[-1], None, 2)
    return {"arm": np.concatenate(arms), "reward": rewards}


@pytest.fixture(scope="module")
def bandit_logs():
    random = np.random.default_rng(0)
    logs = [bandit_log(random) for _ in range(60)]
    whole = {name: np.concatenate([log[name] for log in logs]) for name in logs[0]}
    raw = ma.analyze(whole | {"run": np.arange(60).repeat(6000)}, by="run", period=False)
    assert np.mean([each.winner is not None for each in raw.values()]) > 0.15
    return logs


@pytest.mark.parametrize("day", [{}, {"day": np.arange(6000) // 600}])
def test_a_bandits_log_with_no_probabilities_makes_no_false_winner(bandit_logs, day):
    assert np.mean([ma.analyze(log | day).winner is not None for log in bandit_logs]) <= 0.05


START = pd.Timestamp("2026-03-08")
TIMES = {
    "day": lambda hours: hours // 24,
    "Date": lambda hours: (START + pd.to_timedelta(hours, "h")).strftime("%d/%m/%Y"),
    "timestamp": lambda hours: START + pd.to_timedelta(hours, "h"),
    "created_at": lambda hours: (START + pd.to_timedelta(hours, "h")).strftime("%m/%d/%Y %I:%M %p"),
    "ts": lambda hours: 1.7e12 + 3.6e6 * hours,
    "week": lambda hours: np.where(hours < 120, "first", "second"),
}


@pytest.mark.parametrize("name", TIMES)
def test_a_shuffled_log_is_put_right_by_its_times(saved, name):
    log = pd.DataFrame(shifting_log(2, 6000))[["arm", "reward"]]
    log[name] = TIMES[name](np.arange(6000) / 25)
    table = saved(log.sample(frac=1, random_state=0))
    assert ma.analyze(table, period=False).winner == 0
    report = ma.analyze(table)
    assert report.winner is None
    assert abs(report.arms[0].lift) < 0.04


@pytest.mark.parametrize("keys", [[], ["arm"], ["reward"], ["arm", "reward"], ["reward", "arm"]])
def test_a_steady_test_gives_the_same_however_it_is_sorted(keys):
    log = users(0, 8000, [0.1, 0.15]).drop(columns="user_id")
    totals = log.groupby("arm").reward.agg(["sum", "count"])
    report = ma.analyze(log.sort_values(keys, kind="stable"))
    assert_figures(report, counts(totals["sum"], totals["count"]))
    assert report.winner == "b"


def test_rows_in_sorted_blocks_need_their_days():
    day = {"arm": ["a"] * 900 + ["b"] * 900, "reward": ([1] * 300 + [0] * 600) * 2}
    log = pd.concat([pd.DataFrame(day | {"day": each}) for each in range(4)])
    assert ma.analyze(log).arms["a"].lift == pytest.approx(0)
    report = ma.analyze(log.drop(columns="day"))
    assert (report.winner, report.problems[0].kind) == (None, "order")


def test_arms_that_ran_one_after_the_other_have_no_winner():
    log = users(0, 8000, [0.1, 0.2]).sort_values("arm")
    log["date"] = np.where(log.arm == "a", "2026-01-05", "2026-01-12")
    assert ma.analyze(log).winner is None
    assert ma.analyze(log, period=False).winner == "b"


@pytest.mark.parametrize("name", ["time", "date"])
def test_a_time_that_follows_from_the_reward_is_not_used(name):
    log = users(0, 8000, [0.1, 0.15])
    spent = np.random.default_rng(0).exponential(10, 8000) + 60 * log.reward
    bought = np.where(log.reward, "2026-01-05", "")
    assert_figures(
        ma.analyze(log.assign(**{name: spent if name == "time" else bought})), ma.analyze(log)
    )


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3]])
def test_undated_counts_are_paired_in_their_order(saved, order):
    table = pd.DataFrame(
        {"arm": list("abab"), "reward": [900, 100, 600, 600], "n": [9000, 1000, 3000, 3000]}
    )
    report = ma.analyze(saved(table.iloc[order]))
    assert (report.winner, report.arms["a"].lift) == (None, pytest.approx(0))


@pytest.mark.parametrize("name", ["event_id", "user_id", "Unnamed: 0"])
def test_serial_numbers_give_back_the_order_of_a_shuffled_log(saved, name):
    log = pd.DataFrame(shifting_log(2, 6000))[["arm", "reward"]]
    table = saved(log.assign(**{name: 7000 + 3 * log.index}).sample(frac=1, random_state=0))
    assert ma.analyze(table, period=False).winner == 0
    report = ma.analyze(table)
    assert report.winner is None
    assert abs(report.arms[0].lift) < 0.04


def test_ids_that_were_given_out_arm_by_arm_are_no_times():
    log = users(0, 8000, [0.1, 0.15]).sort_values("arm").assign(user_id=range(8000))
    report = ma.analyze(log.sample(frac=1, random_state=0))
    assert (report.winner, report.notes) == ("b", [])


def test_an_uneven_split_that_nothing_dates_is_said_to_be_taken_as_steady():
    log = pd.DataFrame(shifting_log(2, 6000))[["arm", "reward"]].sample(frac=1, random_state=0)
    assert "the same throughout" in ma.analyze(log).notes[0]
    assert not ma.analyze(log, probability={0: 74, 1: 26}).notes


def test_a_reversal_is_found_under_probabilities_that_vary():
    random, day = np.random.default_rng(0), np.arange(20_000) // 1000
    share = random.uniform(0.4, 0.6, 20_000)
    is_b = random.random(20_000) < share
    reward = random.random(20_000) < 0.1 + 0.1 * (is_b == (day < 15))
    log = {"arm": 1 * is_b, "reward": reward, "probability": np.where(is_b, share, 1 - share)}
    assert ma.analyze(log).winner == 1
    assert [problem.kind for problem in ma.analyze(log | {"day": day}).problems] == ["change"]


@pytest.mark.parametrize("name", ["item_id", "amount_paid", "bid", "engagement_index"])
def test_numbers_that_an_arm_changes_are_no_times(name):
    random, arm = np.random.default_rng(0), np.arange(10_000) % 2
    value = (5000 * random.random(10_000) ** (1 + arm)).astype(int)
    log = {"arm": arm, "reward": random.random(10_000) < 0.5 - value / 10_000, name: value}
    report = ma.analyze(log)
    assert (report.winner, report.notes) == (1, [])


def swinging(seed, form, days, lift=0.0, swing=0.25):
    """Each arm's rate has an error of its own on each day."""
    random = np.random.default_rng(seed)
    rates = 0.2 * np.exp(swing * random.normal(size=(8, 2)))[:days] * [1, 1 + lift]
    if form in ("clock", "microseconds", "ramp-up"):
        time = np.arange(days * 2000) / 2000
        share = np.where(time < 1.5, 0.25, 0.5) if form == "ramp-up" else 0.5
        arm = 1 * (random.random(16_000)[: len(time)] < share)
        paid = random.random(len(arm)) < rates[time.astype(int), arm]
        time = ((20_000 + time) * 86_400e6).astype(int)
        time = time if form == "microseconds" else time.astype("M8[us]")
        return {"timestamp": time, "arm": arm, "reward": paid}
    day, device, arm = np.indices((days, 1 + (form == "by device"), 2)).reshape(3, -1)
    trials = np.where(device == arm, 700, 300) if device.any() else 0 * arm + 1000
    counts = {"arm": arm, "reward": random.binomial(trials, rates[day, arm]), "trials": trials}
    labels = {
        "numbered": {"day": day},
        "named": {"day": [f"Day {each}" for each in day]},
        "undated": {"spend": random.random(len(day))},
        "by device": {"day": day, "device": np.array(["phone", "desk"])[device]},
    }
    return counts | labels[form]


@pytest.mark.parametrize(
    "form", ["numbered", "named", "undated", "by device", "clock", "microseconds", "ramp-up"]
)
def test_a_few_days_that_swing_give_far_fewer_winners_and_those_that_agree_win(form):
    def won(days, options=(), **design):
        runs = ([swinging(seed, form, day, **design) for day in days] for seed in range(30))
        return sum(
            any(ma.analyze(log, **dict(options)).winner is not None for log in run) for run in runs
        )

    assert won([2, 4, 6], {"period": False}) >= 15
    assert won([2, 4, 6]) <= 10
    assert won([2], lift=0.6, swing=0) >= 29
    assert won([4], lift=0.4, swing=0) >= 29


@pytest.mark.parametrize("days", [2, 3, 5])
def test_a_clean_log_of_a_few_days_keeps_its_winner(days):
    random, (day, arm) = np.random.default_rng(days), np.divmod(np.arange(2 * days), 2)
    counts = {"day": day, "arm": arm, "trials": 0 * arm + 10_000}
    logs = (counts | {"reward": random.binomial(10_000, 0.1 + 0.02 * arm)} for _ in range(300))
    assert sum(ma.analyze(log).winner == 1 for log in logs) >= 297


def test_a_named_period_is_checked_for_swings_if_it_holds_dates():
    counts = {"arm": list("abab"), "reward": [2500, 2520, 2400, 2900], "trials": [50_000] * 4}
    for labels, winner in (["13/03/2026", "14/03/2026"], None), (["Oslo", "Rome"], "b"):
        assert ma.analyze(counts | {"part": np.repeat(labels, 2)}, period="part").winner == winner
