"""An arm that harms a further metric gets no new draws."""

import random
from collections import Counter

import pytest

import multiarm as ma
from benchmarks.faults import wait_for
from multiarm.live.pacing import SERVING
from tests.live.shop import visitors

CLICKS, REFUNDS = {"a": 0.1, "b": 0.3, "c": 0.15}, {"a": 0.01, "b": 0.15, "c": 0.01}


def started(store, policy=None, arms=tuple(CLICKS), **rules):
    metrics = {"refunds": "min"}
    return store.create("t", arms, policy, control="a", metrics=metrics, window=10, seed=0, **rules)


def visit(test, clock, count, chance, refunds=REFUNDS, delay=0):
    seen = visitors(test, count)
    test.track_many([unit for unit, made in seen if chance.random() < CLICKS[made.arm]])
    clock.now += delay
    back = [unit for unit, made in seen if chance.random() < refunds[made.arm]]
    test.track_many(back, metric="refunds")
    clock.now += 10 - delay
    return seen


def shown(test, **asking):
    return {each.arm for each in test.decide_many(300, **asking)}


def test_its_units_keep_it_and_every_process_draws_alike(store, reopen, clock):
    test, chance = started(store, "uniform", holdout=0.1), random.Random(0)
    seen = visit(test, clock, 3000, chance)
    assert (test.report().barred, shown(test)) == (["b"], {"a", "c"})
    assert test.decide_many(units=[unit for unit, _ in seen]) == [made for _, made in seen]
    assert (shown(test, among=["b", "c"]), shown(test, among=["b"])) == ({"c"}, {"b"})
    assert (test.to_dict()["barred"], test.changes()[-1]["barred"]) == (["b"], ["b"])
    learned = test.bandit().to_json()
    with test._ledger.locked():
        test._ledger.change(test._ledger.settings, relearn=True)
    other = reopen()["t"]
    assert (other.bandit().to_json(), shown(other)) == (learned, {"a", "c"})
    test.conclude("b")
    assert shown(test) == {"b"}


@pytest.mark.parametrize("arms", [[*CLICKS], {arm: {"size": 1.0} for arm in CLICKS}])
def test_the_bar_lasts_while_the_others_go_on(local, clock, arms):
    test, chance = started(local, arms=arms), random.Random(1)
    rounds = [visit(test, clock, 500, chance) for _ in range(14)]
    later = Counter(made.arm for seen in rounds[8:] for _, made in seen)
    assert later["b"] == 0 < later["c"]
    assert [each["barred"] for each in test.changes()] == [["b"]]


def test_the_bar_ends_with_the_harm(local, clock):
    test = started(local, "uniform")
    visit(test, clock, 3000, random.Random(0), delay=5)
    assert shown(test) == {"a", "c"}
    test.update(window=4)
    assert (shown(test), test.changes()[-1]["barred"]) == ({"a", "b", "c"}, [])


def test_a_harmless_arm_is_never_barred(local, clock):
    test, chance = started(local), random.Random(2)
    for _ in range(10):
        visit(test, clock, 300, chance, dict.fromkeys(CLICKS, 0.05))
    assert test.changes() == []


def test_the_service_looks_between_requests(local, clock, tmp_path):
    visit(test := started(local, "uniform"), clock, 3000, random.Random(0))
    with local.tended():
        wait_for(lambda: test.to_dict()["barred"] == ["b"], 20)
        assert shown(test) == {"a", "c"}
    assert ma.analyze(test.export(tmp_path / "t.csv")).barred == ["b"]


def test_the_service_looks_though_traffic_outruns_the_sums(local, clock):
    visit(test := started(local, "uniform"), clock, 3000, random.Random(0))
    local._repository.pace = SERVING
    test.bandit()
    test._caches.tend(count=False)
    assert test.to_dict()["barred"] == ["b"]
