"""Settings that hold together, and a start from history."""

import pytest

import multiarm as ma
from tests.stores import run_sql


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"control": "c"}, "control must be one of the arms"),
        ({"holdout": 1}, "from 0 to below 1"),
        ({"holdout": -0.1}, "from 0 to below 1"),
        ({"holdout": "10%"}, "holdout"),
        ({"margin": -1}, "margin"),
        ({"cap": 0, "bounds": (0, 1)}, "cap"),
        ({"goal": "least"}, "goal"),
        ({"metrics": ["refunds"]}, "'refunds': 'min'"),
        ({"metrics": {"refunds": "low"}}, "goal"),
        ({"metrics": {"a,b": "min"}}, "letters, digits"),
        ({"metrics": {"x": "min", "X": "max"}}, "case"),
        ({"retention": 599}, "whole window"),
        ({"history": {"arm": ["z"], "reward": [1]}}, "Unknown arm 'z'"),
        ({"history": {"arm": ["a"], "reward": [5]}, "policy": "thompson"}, "assumes rewards"),
        ({"history": {"arm": ["a"], "reward": [1]}, "policy": "linucb"}, "no contexts"),
    ],
)
def test_bad_settings_are_refused(local, given, said):
    with pytest.raises(ma.InputError, match=said):
        local.create("t", ["a", "b"], **given)
    assert list(local) == []


def test_the_same_settings_open_it_again(store):
    given = {"control": 1, "holdout": 0.1, "cap": 5, "metrics": {"x": "min"}, "retention": 1000}
    store.create("t", 2, **given)
    assert store.create("t", 2, **given, exist_ok=True).to_dict().items() >= given.items()
    with pytest.raises(ma.Conflict, match="holdout"):
        store.create("t", 2, **given | {"holdout": 0.2}, exist_ok=True)


def test_history_guides_traffic_and_never_the_verdict(address, store, reopen):
    counts = {"arm": ["a", "b"], "reward": [100, 300], "trials": [1000, 1000]}
    test = store.create("t", ["a", "b"], "thompson", floor=0.01, history=counts, seed=0)
    assert sum(each.arm == "b" for each in test.decide_many(100)) > 90
    report = test.report()
    assert (report.winner, report.arms["b"].count) == (None, 0)
    test.update(policy="ucb1")
    run_sql(address, "DELETE FROM caches")
    assert reopen()["t"].bandit().values == pytest.approx({"a": 0.1, "b": 0.3})


@pytest.mark.parametrize("name", ["sent", "exposed", "assigned"])
def test_history_takes_totals_within_the_bounds_out_of_a_usual_column(local, name):
    counts = {"arm": ["a", "b"], "reward": [5000, 9000], name: [1000, 1000]}
    test = local.create("t", ["a", "b"], "greedy", bounds=(0, 100), history=counts)
    assert test.bandit().values == pytest.approx({"a": 5, "b": 9})


def test_a_contextual_policy_starts_from_an_export_until_the_retention(local, clock, tmp_path):
    old, best = local.create("old", 2, "linucb", floor=0.5, seed=0), {"desktop": 0, "phone": 1}
    for device, arm in best.items():
        made = old.decide_many(contexts=[{"device": device}] * 100)
        old.reward_many([each.id for each in made], [each.arm == arm for each in made])
    old.decide("ann", context={"device": "watch"})
    old.forget("ann")
    clock.now += 600
    history = old.export(tmp_path / "old.csv")
    local.delete("old")
    test = local.create("t", 2, "linucb", floor=0, history=history, retention=1000)
    assert {each: test.decide(context={"device": each}).arm for each in best} == best
    assert sum(test.bandit().counts.values()) == 200
    clock.now += 1000
    assert [arm.count for arm in test.report().arms.values()] == [1, 1]
    assert not any(b"desktop" in path.read_bytes() for path in tmp_path.glob("local.db*"))


def test_a_contextual_history_is_learned_in_the_order_of_time(local):
    days = [f"2026-01-{day:02}" for day in range(1, 29)]
    log = {"arm": [*"ab"] * 14, "reward": [0] * 14 + [1] * 14, "time": days}
    log["context"] = [f"[{day % 3}]" for day in range(28)]
    states = [
        local.create(name, ["a", "b"], "contextual", history=history).bandit().scores([1])
        for name, history in [("t", log), ("u", {key: it[::-1] for key, it in log.items()})]
    ]
    assert states[0] == states[1]
