"""What an experiment must do, on both engines."""

import csv
import json
import math
import random
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet
import pytest

import multiarm as ma
from multiarm.live.decisions import decision_request
from multiarm.live.errors import Conflict, NotFound
from multiarm.live.rewards import reward_request


def exported(test):
    return list(csv.DictReader("".join(test.export_chunks()).splitlines()))


def counts(test):
    return {name: arm.count for name, arm in test.report().arms.items()}


def play(test, clock, rates, rounds, size, seed=0, **asking):
    """Clicks come at once. Each round takes a second."""
    chance = random.Random(seed)
    for _ in range(rounds):
        made = test.decide_many(size, **asking)
        clicked = [each.id for each in made if chance.random() < rates[each.arm]]
        test.reward_many(clicked, [1] * len(clicked))
        test.reward_many([each.id for each in made[::2]], [0] * len(made[::2]))
        clock.now += 1


def test_silence_counts_once_the_window_has_closed(store, clock):
    test = store.create("t", ["a"], window=600)
    made = test.decide_many(100)
    assert test.reward_many([each.id for each in made[:5]], [1] * 5) == ["recorded"] * 5
    clock.now += 599
    assert (counts(test), test.report().left_out["pending"]) == ({"a": 0}, 100)
    assert test.bandit().counts == {"a": 0}
    clock.now += 1
    assert (test.report().arms["a"].mean, test.report().left_out["pending"]) == (0.05, 0)
    assert test.bandit().values["a"] == pytest.approx(0.05)


def test_the_first_reward_stands_and_a_late_one_is_kept_apart(store, clock):
    test = store.create("t", ["a"], window=10, default_reward=-1)
    first, second, _ = test.decide_many(3)
    assert test.reward_many([first.id, first.id], [2, 9]) == ["recorded", "duplicate"]
    clock.now += 10
    test.decide()
    assert [test.reward(first.id, 9), test.reward(second.id, 7)] == ["duplicate", "late"]
    assert test.reward(second.id, 8) == "duplicate"
    assert [(row["status"], row["reward"], row["late_reward"]) for row in exported(test)] == [
        ("rewarded", "2.0", ""),
        ("late", "-1.0", "7.0"),
        ("defaulted", "-1.0", ""),
        ("pending", "", ""),
    ]
    assert test.report().arms["a"].mean == 0
    with pytest.raises(ma.UnknownDecision, match="nope"):
        test.reward("nope", 1)
    with pytest.raises(ma.UnknownDecision):
        store.create("other", ["a"]).reward(first.id, 1)


def test_without_a_default_the_policy_learns_at_once_but_the_report_waits(store, clock):
    test = store.create("t", ["a"], window=10, default_reward=None)
    first, second, _ = test.decide_many(3)
    test.reward(first.id, 4)
    assert (test.bandit().values, counts(test)) == ({"a": 4}, {"a": 0})
    clock.now += 10
    assert test.reward(second.id, 100) == "late"
    assert (test.bandit().values, test.report().arms["a"].mean) == ({"a": 4}, 4)
    assert test.report().left_out == {"pending": 0, "missing": 2}
    assert [row["status"] for row in exported(test)] == ["rewarded", "late", "missing"]


def test_a_closed_window_stays_closed_when_the_clock_runs_back(store, clock):
    test = store.create("t", ["a"], window=10)
    made = test.decide()
    clock.now += 10
    assert counts(test) == {"a": 1}
    clock.now -= 5
    assert test.reward(made.id, 1) == "late"


def test_a_retry_gets_the_same_decision(store, reopen):
    test = store.create("t", list("abcdefgh"))
    made = test.decide_many(ids=[1, "1", "x", uuid.UUID(int=5)])
    assert made[0] == made[1] == reopen()["t"].decide(id=1)
    assert test.decide(id=made[3].id) == made[3]
    assert test.to_dict()["decisions"] == 3
    with pytest.raises(Conflict, match="id of its own"):
        test.decide(id="x", unit="someone")


def test_a_unit_counts_once_even_when_it_asks_twice_at_once(store, reopen):
    store.create("t", list("abcdefgh"))
    tests = [store["t"], store["t"], reopen()["t"], reopen()["t"]]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda test: [test.decide(unit) for unit in range(10)], tests))
    assert all(each == answers[0] for each in answers)
    assert store["t"].decide(unit="3", id="mine") == answers[0][3]
    assert tests[2].reward("mine", 1) == "recorded"
    assert tests[3].reward(answers[0][3].id, 1) == "duplicate"
    assert store["t"].to_dict()["decisions"] == 10


def test_a_unit_moves_only_while_its_arm_is_closed(store):
    test = store.create("t", ["a", "b", "c"])
    first = test.decide("u")
    test.pause_arm(first.arm)
    second = test.decide("u")
    assert second.arm != first.arm
    assert test.decide("u") == second
    test.resume_arm(first.arm)
    assert test.decide("u") == first


def test_pausing_and_concluding_give_everyone_one_arm(store, reopen):
    test, other = store.create("t", ["a", "b"], "uniform", seed=0), reopen()["t"]
    other.decide()
    test.pause()
    held = other.decide_many(units=range(40))
    assert {(each.arm, each.probability) for each in held} == {("a", 1)}
    assert other.decide(0) == held[0]
    with pytest.raises(Conflict, match="Resume the experiment"):
        test.retire_arm("a")
    test.resume()
    assert {each.arm for each in other.decide_many(units=range(40))} == {"a", "b"}
    test.conclude("b")
    assert {each.arm for each in other.decide_many(units=range(50))} == {"b"}
    assert other.decide(among=["a"]).arm == "a"


def test_arms_come_and_go_and_the_results_stand(store, reopen, clock):
    test, other = store.create("t", ["a", "b", "c"], window=1, seed=0), reopen()["t"]
    play(other, clock, dict.fromkeys("abc", 0.3), 3, 50)
    before, learned = counts(test), other.bandit().values
    test.add_arm("d")
    test.pause_arm("a")
    test.retire_arm("b")
    assert counts(other) == {**before, "d": 0}
    assert other.bandit().values.items() >= learned.items()
    assert {each.arm for each in other.decide_many(300)} == {"c", "d"}
    test.pause_arm("c")
    for refused, argument in (test.resume_arm, "b"), (test.pause_arm, "d"), (test.conclude, "a"):
        with pytest.raises(Conflict):
            refused(argument)
    with pytest.raises(Conflict, match="paused or retired"):
        other.decide(among=["a", "b"])
    with pytest.raises(ma.InputError, match="twice"):
        test.add_arm("a")


@pytest.mark.parametrize(("default", "file"), [(0.0, "a.csv"), (None, "a.csv"), (0.0, "a.parquet")])
def test_the_report_is_the_analysis_of_the_export(store, clock, tmp_path, default, file):
    rates = {"=1+1": 0.1, "total": 0.2, 'a,"b"': 0.5, "NA": 0.3, "Total": 0.3, "-1": 0.2}
    test = store.create("t", list(rates)[:4], window=2, default_reward=default, seed=1)
    play(test, clock, rates, 8, 100)
    test.report()
    test.add_arm("Total")
    test.add_arm(-1)
    rates[-1] = 0.2
    play(test, clock, rates, 4, 100, among=["total", -1])
    test.report()  # the next one reads only what has changed
    play(test, clock, rates, 8, 100)
    test.decide(unit="@SUM(A1)", id="+1")
    path = test.export(tmp_path / file)
    live, offline = test.report(), ma.analyze(path)
    assert (live.left_out, str(live.leader)) == (offline.left_out, offline.leader)
    assert live.left_out["pending"] == 101
    for name, arm in live.arms.items():
        for field in "count", "mean", "estimate", "low", "high":
            assert getattr(arm, field) == pytest.approx(getattr(offline.arms[name], field))
    assert not any(
        cell.startswith(tuple("=+-@")) for row in exported(test) for cell in row.values()
    )
    if default is not None:
        assert ma.evaluate(path, {"=1+1": 1})["snips"].value == pytest.approx(0.1, abs=0.1)
        assert ma.replay(path, ma.UCB1()).matched > 0


@pytest.mark.parametrize("default", [0.0, None])
def test_taking_turns_and_restarting_change_nothing(store, reopen, clock, monkeypatch, default):
    monkeypatch.setattr("multiarm.live.learner.SNAPSHOT_EVERY", 70)
    start, runs = clock.now, []
    for handles in 1, 3:
        clock.now, chance = start, random.Random(0)
        tests = [store.create("t", 3, window=3, default_reward=default, seed=5)]
        tests += [reopen()["t"] for _ in range(handles - 1)]
        for turn in range(30):
            test = (
                reopen()["t"] if handles > 1 and turn % 11 == 10 else tests[turn**2 % 7 % handles]
            )
            if turn == 15:
                test.add_arm(3)
            play(test, clock, [0.2, 0.4, 0.6, 0.5], 1, chance.randint(1, 30), seed=turn)
        draws = [(row["arm"], row["probability"], row["stratum"]) for row in exported(test)]
        runs.append((draws, tests[0].bandit().to_json()))
        store.delete("t")
    assert runs[0] == runs[1]


def test_parquet_holds_types_and_text_as_they_were_given(local, clock, tmp_path):
    test = local.create("t", ["'=a"], "linucb", window=1)
    test.reward(test.decide(unit=-7, id='=1,"2"', context={"a": 'x,"y"\n'}).id, 0.1)
    clock.now += 1
    (row,) = pyarrow.parquet.read_table(path := test.export(tmp_path / "t.parquet")).to_pylist()
    assert (row["unit"], row["id"], row["reward"]) == ("-7", '=1,"2"', 0.1)
    assert (row["time"].timestamp(), row["late_reward"]) == (clock.now - 1, None)
    assert json.loads(row["context"]) == {"a": 'x,"y"\n'}
    assert list(ma.analyze(path).arms) == ["'=a"]


def test_a_concluded_experiment_can_be_evaluated_and_replayed(local, clock, tmp_path):
    rates = {"a": 0.2, "b": 0.6}
    test = local.create("t", list(rates), "uniform", window=2, seed=1)
    play(test, clock, rates, 10, 100)
    clock.now += 3
    before = test.export(tmp_path / "before.csv")
    test.conclude("b")
    play(test, clock, rates, 50, 100)
    after = test.export(tmp_path / "after.csv")
    value = ma.evaluate(after, {"a": 1})
    assert value.estimates == ma.evaluate(before, {"a": 1}).estimates
    assert value.left_out["held"] == 5000
    assert ma.replay(after, "ucb1").mean == ma.replay(before, "ucb1").mean
    for options, rows in ({}, 1000), ({"probability": False}, 5900):
        assert sum(ma.warm_start(ma.Bandit(list(rates)), after, **options).counts.values()) == rows


def test_an_export_is_never_cut_short_in_silence(local):
    (test := local.create("t", 2)).decide()
    chunks = test.export_chunks()
    local.delete("t")
    with pytest.raises(NotFound, match="incomplete"):
        list(chunks)


def test_closed_windows_are_learned_from_within_a_hundredth_of_a_second(local, clock):
    test = local.create("t", 2, "thompson", window=1, floor=0)
    test.reward(test.decide(among=[1]).id, 1)
    clock.now += 0.999
    assert test.decide().probability == 0.5
    clock.now += 0.011
    made = test.decide()
    assert made.probability == pytest.approx([1 / 3, 2 / 3][made.arm], abs=1e-3)


def test_a_state_too_large_to_store_is_replayed(local, clock, tmp_path, monkeypatch):
    monkeypatch.setattr("multiarm.live.learner.MAX_SAVED", 100)
    monkeypatch.setattr("multiarm.live.learner.SNAPSHOT_EVERY", 2)
    test = local.create("t", 2, "linucb", window=1)
    test.decide_many(contexts=[[1, 2, 3]] * 5)
    clock.now += 1
    test.add_arm(2)
    with ma.connect(tmp_path / "local.db", clock=clock) as again:
        assert again["t"].bandit().to_json() == test.bandit().to_json()
        assert sum(test.bandit().counts.values()) == 5


def test_one_at_a_time_and_in_bulk_draw_alike(local):
    found = []
    for decide in (
        lambda test: test.decide_many(250),
        lambda test: test.decide_each([decision_request()] * 250),
    ):
        made = decide(test := local.create("t", 3, seed=0))
        assert test.reward(made[-1].id, 1) == "recorded"
        with pytest.raises(ma.UnknownDecision):  # the number alone is not enough
            test.reward(made[0].id[:-16] + "0" * 16, 1)
        found.append([(row["arm"], row["probability"], row["stratum"]) for row in exported(test)])
        local.delete("t")
    assert found[0] == found[1]


def test_a_refused_batch_leaves_nothing_behind(store):
    test = store.create("t", ["a", "b"], bounds=(0, 5))
    with pytest.raises(Conflict):
        test.decide_many(ids=["x", "y", "x"], units=[1, 2, 3])
    assert sum(test.bandit().pending.values()) == test.to_dict()["decisions"] == 0
    first, second = test.decide_many(2)
    for id, reward in (second.id, math.nan), (second.id, 6), (second.id, "1"), ("nope", 1):
        with pytest.raises(ma.InputError):
            test.reward_many([first.id, id], [1, reward])
    assert test.reward(first.id, np.True_) == "recorded"


def test_one_bad_request_does_not_fail_its_neighbours(store):
    test = store.create("t", ["a", "b"])
    good, bad, last = test.decide_each(
        [decision_request(), decision_request(among=["z"]), decision_request()], apart=True
    )
    assert isinstance(bad, ma.InputError)
    assert test.to_dict()["decisions"] == 2
    answers = test.reward_each(
        [reward_request(i, 1) for i in (good.id, "nope", last.id)], apart=True
    )
    assert answers[::2] == ["recorded", "recorded"]
    assert isinstance(answers[1], ma.UnknownDecision)


def test_extreme_rewards_keep_the_sums_finite(store, clock):
    test = store.create("t", ["a", "b"], window=1)
    for reward in 1e100, 1e-300, -1e100:
        test.reward(test.decide(among=["a"]).id, reward)
        clock.now += 1
        assert math.isfinite(test.report().arms["a"].estimate)


def test_a_backlog_is_worked_off_in_pieces(store, clock, monkeypatch):
    monkeypatch.setattr("multiarm.live.caches.BACKLOG", 30)
    test = store.create("t", ["a"], window=1)
    test.decide_many(100)
    clock.now += 1
    assert counts(test) == test.bandit().counts == {"a": 100}


def test_experiments_are_found_listed_and_deleted(store, reopen):
    test = store.create("headline", ["a", "b"])
    other = reopen()["headline"]
    other.decide(unit=1)
    with pytest.raises(Conflict, match="already exists"):
        store.create("headline", ["c"])
    assert store.create("headline", ["b"], window=600, exist_ok=True).arms == ["a", "b"]
    for different in {"arms": ["a", "c"]}, {"window": 5}, {"policy": "ucb1"}, {"bounds": (0, 1)}:
        with pytest.raises(Conflict, match=f"exists with {next(iter(different))}="):
            store.create("headline", **{"arms": ["a", "b"], **different}, exist_ok=True)
    with pytest.raises(Conflict, match="runs the policy 'auto'"):
        store.open("headline", ma.Auto(horizon=10))
    with pytest.raises(KeyError, match="Did you mean 'headline'"):
        store["headlines"]
    assert (list(store), "headline" in store) == (["headline"], True)
    store.delete("headline")
    with pytest.raises(NotFound):
        test.decide()
    store.create("headline", ["z"])
    assert other.decide(unit=1).arm == "z"


def test_traffic_shows_the_shares_over_time(store):
    test = store.create("t", ["a", "b"])
    assert test.traffic() == []
    test.decide_many(20, among=["a"])
    test.decide_many(20, among=["b"])
    assert [(s["decisions"], s["shares"]) for s in test.traffic()] == [
        (20, {"a": 1}),
        (40, {"b": 1}),
    ]


def test_traffic_is_sampled_from_all_of_a_stretch(local, monkeypatch):
    monkeypatch.setattr("multiarm.live.traffic._STRETCHES", 1)
    test = local.create("t", list("abc"), floor=0)
    test.decide_each([decision_request(among=[arm]) for arm in "ab" * 800 + "c" * 800])
    assert test.traffic()[0]["shares"] == pytest.approx(dict.fromkeys("abc", 1 / 3), abs=0.05)


@pytest.mark.parametrize("policy", [None, "thompson"])
def test_a_late_arm_is_not_favoured_by_its_quick_clicks(local, clock, policy):
    shares, gaps = [], []
    for seed in range(12):
        test = local.create(f"t{seed}", ["old"], policy, window=10, seed=seed)
        play(test, clock, {"old": 0.3}, 12, 100, seed)
        test.add_arm("new")
        play(test, clock, {"old": 0.3, "new": 0.3}, 12, 100, seed + 100)
        values = test.bandit().values
        gaps.append(values["new"] - values["old"])
        shares.append(test.report().arms["new"].mean)
        assert test.report().winner is None
    assert abs(np.mean(gaps)) < 0.04
    assert np.mean(shares) == pytest.approx(0.3, abs=0.04)


def test_it_finds_the_better_arm_and_says_so(local, clock):
    test = local.create("t", ["a", "b"], window=1, seed=0)
    play(test, clock, {"a": 0.1, "b": 0.4}, 100, 100)
    assert test.report().winner == "b"
    assert counts(test)["b"] > 9000


def test_probabilities_are_alike_within_a_stratum(local, clock):
    test = local.create("t", ["a", "b", "c"], window=1, seed=0)
    play(test, clock, {"a": 0.1, "b": 0.3, "c": 0.27}, 60, 100)
    cells = {}
    for row in exported(test):
        cells.setdefault((row["stratum"], row["arm"]), []).append(float(row["probability"]))
    assert len({stratum for stratum, _ in cells}) < 60
    assert sum(len(each) for each in cells.values() if max(each) > 2 * min(each)) < 30


@pytest.mark.parametrize("policy", ["linucb", "lin-thompson"])
def test_contexts_are_stored_and_learned_from(store, reopen, clock, policy):
    tests = [store.create("t", ["tea", "coffee"], policy, window=1, seed=0), reopen()["t"]]
    wanted = {"uk": "tea", "it": "coffee"}
    for turn in range(6):
        test, lands = tests[turn % 2], ["uk", "it"] * 15
        made = test.decide_many(contexts=[{"land": land, "hour": np.int64(1)} for land in lands])
        right = [
            each.id for each, land in zip(made, lands, strict=True) if each.arm == wanted[land]
        ]
        test.reward_many(right, [1] * len(right))
        clock.now += 1
    assert len(right) > 23
    assert exported(test)[0]["context"] == '{"land":"uk","hour":1}'
    assert len({each.bandit().to_json() for each in (*tests, reopen()["t"])}) == 1


def test_a_context_that_could_not_be_learned_from_is_never_stored(store, reopen, clock):
    test = store.create("t", 2, "linucb", window=1)
    test.decide(context=np.array([1.0, 2.0]))
    other = reopen()["t"]
    for context in None, [1.0], {"x": 1}, [1, math.nan], [1, "2"], [[1], [2]], [0.123456] * 9000, 3:
        with pytest.raises(ma.InputError):
            other.decide(context=context)
    answers = test.decide_each(
        [decision_request(context=[1]), decision_request(context=[1, 2])], apart=True
    )
    assert [type(each) is ma.Decision for each in answers] == [False, True]
    clock.now += 1
    assert sum(other.bandit().counts.values()) == 2


def test_experiments_assign_independently_even_with_one_seed(local):
    arms = [
        [
            each.arm
            for each in local.create(name, 2, "uniform", seed=0).decide_many(units=range(2000))
        ]
        for name in ("one", "two")
    ]
    assert all(420 < count < 580 for count in Counter(zip(*arms, strict=True)).values())


def test_countless_sets_of_eligible_arms_share_a_stratum(local, monkeypatch):
    monkeypatch.setattr("multiarm.live.strata.MAX_STRATUM_ARMS", 100)
    test = local.create("t", 20)
    test.decide_each(
        [decision_request(among=[0, arm]) for arm in range(1, 20)] + [decision_request()]
    )
    strata = [row["stratum"] for row in exported(test)]
    assert (len(set(strata)), strata.count("s0-mixed")) == (7, 14)


def test_a_policy_of_your_own_is_passed_again(local, tmp_path):
    @ma.index_policy
    def rarest(mean, count, step):
        return -count

    made = local.create("t", ["a", "b"], rarest, floor=0).decide()
    with ma.connect(tmp_path / "local.db") as store:
        assert store["t"].reward(made.id, 1) == "late"
        with pytest.raises(ma.InputError, match=r"store\.open"):
            store["t"].decide()
        assert store.open("t", rarest).decide()[1:] == ({"a": "b", "b": "a"}[made.arm], 1)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"name": "a/b"}, "letters, digits"),
        ({"name": "a\n"}, "letters, digits"),
        ({"arms": ["a", "a "]}, "space"),
        ({"arms": ["a", "\0"]}, "control"),
        ({"arms": [""]}, "1 to 200"),
        ({"arms": range(20_001)}, "20,000"),
        ({"arms": "a,b"}, "number of arms"),
        ({"window": 0}, "window"),
        ({"floor": 0.6}, "floor"),
        ({"policy": "thompson", "default_reward": 2}, "default_reward"),
        ({"policy": "thompson", "bounds": (0, 5)}, "assumes rewards"),
    ],
)
def test_bad_settings_are_refused(local, given, said):
    with pytest.raises(ma.InputError, match=said):
        local.create(**{"name": "t", "arms": ["a", "b"], **given})
    assert list(local) == []


def test_bad_requests_are_refused(local, tmp_path):
    test = local.create("t", ["a", "b"])
    for given in (
        {"unit": ""},
        {"unit": 1.5},
        {"unit": True},
        {"id": "\ud800"},
        {"id": "x" * 201},
        {"among": []},
        {"among": "a"},
        {"context": [1.0]},
    ):
        with pytest.raises(ma.InputError):
            test.decide(**given)
    for given in {}, {"count": 100_001}, {"count": 2, "units": [1]}, {"units": "ab"}:
        with pytest.raises(ma.InputError):
            test.decide_many(**given)
    with pytest.raises(ma.InputError, match=r"\.csv"):
        test.export(tmp_path / "local.db")
    assert test.to_dict()["decisions"] == 0


def test_arms_that_everyone_got_in_turn_are_not_compared(local, clock, tmp_path):
    test = local.create("turns", ["a", "b"], window=1)
    for arm, clicks in (("a", 100), ("b", 300)):
        test.pause(arm)
        test.reward_many([each.id for each in test.decide_many(1000)][:clicks], [1] * clicks)
    clock.now += 2
    for report in (test.report(), ma.analyze(test.export(tmp_path / "log.csv"))):
        assert report.winner is None
        assert "never ran side by side" in report.verdict


def test_decisions_stay_in_order_of_time_when_the_clock_runs_back(store, reopen, clock):
    test = store.create("t", ["a"])
    test.decide()
    clock.now += 5
    test.decide()
    clock.now -= 60
    reopen()["t"].decide()
    first, second, third = (row["time"] for row in exported(test))
    assert first < second == third
