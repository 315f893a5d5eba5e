"""Live catalogues: rankings, features, and arms that come and go."""

import pickle
import random
from collections import Counter

import pytest

import multiarm as ma
from tests.live.shop import DAY, exported


def items(start, end):
    return {
        f"i{n}": {"brand": "xyz"[n % 3], "price": n % 17, "tags": ["new"] * (n % 2)}
        for n in range(start, end)
    }


def browse(test, clock, visits, seed=0, context=lambda n: None):
    luck = random.Random(seed)
    for visit in range(visits):
        made = test.decide(unit=f"u{seed}-{visit}", context=context(visit))
        for position, arm in enumerate(made.arms):
            if luck.random() < (0.5 if int(arm[1:]) % 3 == 0 else 0.1) / (1 + position):
                assert test.reward(made.id, 1, arm=arm) == "recorded"
        clock.now += 1


def rebuilt(store, name):
    with (ledger := store[name]._ledger).locked():
        ledger.records.drop_caches("")
    return store[name]


def test_a_ranking_is_a_decision_with_more_arms(store):
    test = store.create("w", items(0, 9), slots=3)
    made = test.decide(id="visit", unit="ann")
    assert tuple(made) == ("visit", made.arms[0], made.probabilities[0])
    assert len({*made.arms}) == len(made.probabilities) == 3
    for again in test.decide(id="visit"), test.decide("ann"), pickle.loads(pickle.dumps(made)):
        assert again.to_dict() == made.to_dict()
    assert test.decide("ann", "second").arms == made.arms
    assert [test.reward("second", 1, arm=made.arms[1]) for _ in "ab"] == ["recorded", "duplicate"]
    assert test.reward_many(["visit"], [1], arms=[made.arms[2]]) == ["recorded"]
    assert test.track("ann", 2, arm=made.arms[2]) == "recorded"
    assert [row["reward"] for row in exported(test)] == ["", "1.0", "3.0"]
    about = test.to_dict()
    assert (about["policy"], about["slots"], about["decisions"]) == ("contextual", 3, 1)
    test.retire_arm(made.arms[1])
    assert made.arms[1] not in test.decide("ann").arms
    assert test.decide(id="visit").arms == made.arms
    plain = store.create("plain", ["a"]).decide()
    assert (plain.arms, plain.probabilities) == (["a"], [1.0])


@pytest.mark.parametrize(
    ("policy", "settings"),
    [
        ("contextual", {"window": 5, "holdout": 0.2}),
        ("contextual", {"window": DAY}),
        ("auto", {"window": 5}),
        ("thompson", {"default_reward": None}),
    ],
)
def test_every_process_and_a_rebuild_reach_one_state(reopen, clock, policy, settings):
    test = reopen().create("w", items(0, 8), policy, slots=3, seed=1, **settings)
    follower = reopen()["w"]
    context = lambda n: {"tier": "ab"[n % 2]} if policy == "contextual" and n % 3 else None  # noqa: E731
    for day, start in enumerate([2, 4, 0, 20]):  # the third brings arms back
        browse(test, clock, 25, day, context)
        follower.decide()
        test.set_arms(items(start, start + 8) | {f"i{start + 4}": {"price": day}})
        test.add_arm(f"i{90 + day}", {"brand": "x"})
        test.retire_arm(f"i{start + 7}")
        test.pause() if day == 1 else test.resume()
    browse(test, clock, 25, 9, context)
    state = test.bandit().to_json()
    assert sum(test.bandit().counts.values()) > 0
    assert sorted(test.bandit().arms) == sorted([*items(20, 27), "i93"])
    assert follower.bandit().to_json() == state
    assert rebuilt(reopen(), "w").bandit().to_json() == state


@pytest.mark.parametrize("policy", ["contextual", "thompson"])
def test_probabilities_are_those_of_each_position(local, clock, policy):
    test = local.create("w", items(0, 5), policy, slots=2, window=500, floor=0.06, seed=0)
    browse(test, clock, 60)
    clock.now += 500
    weights = Counter()
    for made in test.decide_many(3000):
        for position, pair in enumerate(zip(made.arms, made.probabilities, strict=True)):
            weights[position, pair[0]] += 1 / pair[1] / 3000
    assert [*weights.values()] == pytest.approx([1] * 10, abs=0.25)


@pytest.mark.parametrize("arms", [items(0, 300), [*items(0, 300)]], ids=["features", "names"])
def test_retired_arms_do_not_count(local, clock, arms):
    test = local.create("w", arms, window=10)
    first = test.decide(among=["i0"])
    for start in range(350, 2101, 350):
        new = items(start, start + 300)
        test.set_arms(new if isinstance(arms, dict) else [*new])
        assert test.decide().arm in new
    assert len(test.bandit().arms) <= (300 if isinstance(arms, dict) else 1000)
    assert test.reward(first.id, 1) == "recorded"
    clock.now += 10
    assert test.decide().arm in new
    assert test.report().arms["i0"].mean == 1


def test_ten_thousand_arms_and_an_embedding(local, clock, tmp_path):
    test = local.create("w", items(0, 10_000), slots=3, window=1)
    luck = random.Random(0)
    made = test.decide(context={"query": [luck.gauss(0, 1) for _ in range(3072)]})
    test.reward(made.id, 1, arm=made.arms[2])
    clock.now += 1
    assert test.report().arms[made.arms[2]].mean == 1
    assert ma.analyze(test.export(tmp_path / "log.csv")).arms[made.arms[2]].mean == 1


def test_what_is_refused_changes_nothing(store):
    test = store.create("w", items(0, 3) | {"e": {"vector": [1, 2]}}, slots=3)
    made = test.decide("ann", among=["i0", "i1", "i2"])
    test.pause_arm("e")
    before = test.to_dict(), test.bandit().to_json(), exported(test)
    for call, said in [
        (lambda: store.create("x", ["a", "b"], slots=3), "3 slots and 2 arms"),
        (lambda: store.create("x", {"a": {"price": float("nan")}}), "Arm 'a'"),
        (lambda: store.create("x", ["a", "b"], slots=2, control="a"), "holdout=0.1"),
        (lambda: store.create("x", 3, slots=2, control=[0, 0], holdout=0.1), "different arms"),
        (lambda: store.create("x", 3, control=[0, 1]), "one arm"),
        (lambda: test.set_arms(items(5, 7)), "3 slots and 2 active arms"),
        (lambda: test.set_arms(items(5, 9) | {"bad": {"x": {}}}), "Arm 'bad'"),
        (lambda: test.set_arms(items(5, 9) | {"bad": {"vector": [1, 2, 3]}}), "3 numbers"),
        (lambda: test.add_arm("i0", {}), "twice"),
        (lambda: test.retire_arm("i0"), "3 slots"),
        (lambda: test.decide(among=["i0", "i1", "e"]), "3 slots"),
        (lambda: test.decide(context={"x": {}}), "feature 'x'"),
        (lambda: test.reward(made.id, 1, arm="e"), "not 'e'"),
        (lambda: test.reward(made.id, 1), "one item"),
        (lambda: test.track("ann"), "one item"),
        (lambda: test.update(slots=2), "slots is 3"),
    ]:
        with pytest.raises(ma.InputError, match=said):
            call()
    assert (test.to_dict(), test.bandit().to_json(), exported(test)) == before
    assert store.names() == ["w"]


def test_void_and_forget_take_the_whole_ranking(store, clock):
    test = store.create("w", items(0, 6), slots=3, window=1)
    made = test.decide("ann-lee", "visit-1", context={"town": "Secret"})
    test.reward_many([made.id] * 2, [1, 1], arms=made.arms[1:])
    clock.now += 1
    assert sum(test.bandit().values.values()) == 2
    assert test.void("visit-1") == 2
    assert sum(test.bandit().values.values()) == test.report().arms[made.arms[2]].mean == 0
    assert test.forget("ann-lee") == 1
    left = "".join(test.export_chunks()) + test.bandit().to_json()
    assert not any(text in left for text in ("ann-lee", "visit-1", "Secret"))


@pytest.mark.parametrize(("slots", "ending"), [(3, "csv"), (3, "parquet"), (1, "csv")])
def test_an_export_gives_the_live_report(local, clock, tmp_path, slots, ending):
    test = local.create("w", items(0, 12), slots=slots, window=5, seed=0, metrics={"back": "min"})
    assert test.report().winner is None
    browse(test, clock, 300)
    test.report()
    test.set_arms(items(3, 15))
    test.pause()
    browse(test, clock, 10, 1)
    test.resume()
    browse(test, clock, 300, 2)
    live, read = test.report(), ma.analyze(test.export(tmp_path / f"log.{ending}"))
    assert (read.verdict, read.left_out, str(read)) == (live.verdict, live.left_out, str(live))
    assert read.gain.low == pytest.approx(live.gain.low)
    assert live.features["brand"]["x"].estimate > live.features["brand"]["y"].estimate
    assert live.features["tags"]["new"].arms == 7
    assert sum(arm.count for arm in live.arms.values()) == slots * 606


def test_the_holdout_gets_the_control(local, clock, tmp_path):
    control = ["i1", "i2", "i4"]
    test = local.create("w", items(0, 9), slots=3, control=control, holdout=0.4, window=5, seed=0)
    browse(test, clock, 900)
    held_out = [row["arm"] for row in exported(test) if "holdout" in row["stratum"]]
    assert held_out == control * (len(held_out) // 3)
    assert len(held_out) == pytest.approx(0.4 * 2700, rel=0.15)
    report = test.report()
    assert "better than the control" in report.verdict
    assert report.gain.versus == "i1, i2, i4"
    assert report.gain.low < 0.37 * (1 + 1 / 2 + 1 / 3) < report.gain.high
    assert str(ma.analyze(test.export(tmp_path / "log.csv"))) == str(report)

    test.pause()
    assert test.decide().arms == control
    test.resume()
    test.retire_arm("i1")
    later = [made for made in test.decide_many(1000) if made.probabilities == [1, 1, 1 / 6]]
    assert {tuple(made.arms[:2]) for made in later} == {("i2", "i4")}
    third = Counter(made.arms[2] for made in later)
    assert [*third.values()] == pytest.approx([400 / 6] * 6, rel=0.4)


def shop(store, clock, sends, **settings):
    """Brand x pays at once for half of its showings. `sends` reports on the other items."""
    test, luck = (
        store.create("w", items(0, 9), slots=2, window=5, seed=0, **settings),
        random.Random(0),
    )
    for _ in range(15):
        shown = [(made.id, arm) for made in test.decide_many(100) for arm in made.arms]
        ids, arms = zip(*(it for it in shown if int(it[1][1:]) % 3 == 0), strict=True)
        test.reward_many(ids, [luck.random() < 0.5 for _ in ids], arms=arms)
        sends(test, *zip(*(it for it in shown if int(it[1][1:]) % 3), strict=True))
        clock.now += 10
        test.report()
    return test


@pytest.mark.parametrize("holdout", [0, 0.3])
@pytest.mark.parametrize("kind", ["late", "duplicates", "missing", "harmless"])
def test_lost_rewards_hold_up_the_verdict(reopen, clock, tmp_path, kind, holdout):
    def sends(test, ids, arms):
        if kind == "duplicates":
            test.reward_many(ids, [0] * len(ids), arms=arms)
        elif kind != "missing":
            clock.now += 6
            test.report()
        if kind in ("missing", "harmless"):
            ids, arms = ids[::10], arms[::10]
        test.reward_many(ids, [kind != "missing"] * len(ids), arms=arms)

    default = None if kind == "missing" else 0
    test = shop(reopen(), clock, sends, holdout=holdout, default_reward=default)
    report = test.report()
    assert [problem.kind for problem in report.problems] == [kind] * (kind != "harmless")
    assert ("does better" in report.verdict) == (kind == "harmless")
    assert str(ma.analyze(test.export(tmp_path / "log.csv"))) == str(report)
    assert str(rebuilt(reopen(), "w").report()) == str(report)
    if kind == "late":
        assert "would be about -0." in report.problems[0].detail
        test.update(window=8)
        assert test.report().problems == []


def test_a_gain_is_announced_with_its_harm(local, clock):
    test = local.create(
        "w", items(0, 9), slots=2, holdout=0.3, metrics={"back": "min"}, window=1, seed=0
    )
    for _ in range(8):
        units = [f"{clock.now}-{n}" for n in range(100)]
        for unit, made in zip(units, test.decide_many(units=units), strict=True):
            for arm in {*made.arms} & {"i0", "i3"}:
                test.track(unit, arm=arm), test.track(unit, arm=arm, metric="back")
        clock.now += 2
    assert "does better" in test.report().verdict
    assert "On 'back' it does worse" in test.report().verdict


def test_items_that_are_gone_before_their_windows_close_still_teach(reopen, clock):
    test = reopen().create("w", items(0, 9), slots=2, window=100, seed=0)
    for day in range(1, 13):
        browse(test, clock, 40, day)
        test.set_arms(items(9 * day, 9 * day + 9))
    clock.now += 100
    assert sorted(test.bandit().arms) == sorted(items(108, 117))
    assert rebuilt(reopen(), "w").bandit().to_json() == test.bandit().to_json()
    assert sum(int(made.arm[1:]) % 3 == 0 for made in test.decide_many(100)) > 80
    test.set_arms(items(200, 209))
    assert len(test._caches._learner.bandit.arms) <= 18  # all rewards of the rest have come


def test_a_history_teaches_contexts_positions_and_the_features_of_old_items(local, clock, tmp_path):
    old = local.create("old", items(0, 9), slots=2, window=1, floor=0.1, seed=0)
    contexts = [{"likes": "xy"[n % 2]} for n in range(600)]
    for n, made in enumerate(old.decide_many(contexts=contexts)):
        for arm in made.arms[: 1 + (n % 8 < 2)]:
            old.reward(made.id, int(arm[1:]) % 3 == n % 2, arm)
    clock.now += 1
    history = old.export(tmp_path / "old.csv")
    bandit = local.create("new", items(6, 15), slots=2, history=history).bandit()
    assert bandit.arms == [*items(6, 15)]
    assert bandit.views[1] < 0.6
    for likes, arm in ("x", "i12"), ("y", "i13"):
        scores = bandit.scores({"likes": likes})
        assert max(["i12", "i13", "i14"], key=scores.get) == arm


@pytest.mark.parametrize("context", [None, {"hour": 9}])
def test_a_test_of_factors_has_a_winner_unless_choices_go_by_context(local, clock, context):
    test = local.create(
        "w", ma.factorial(title=[*"ab"], image=[*"xy"]), window=1, floor=0.1, seed=0
    )
    for _ in range(10):
        made = test.decide_many(contexts=[context] * 100)
        liked = [each.id for each in made[::2] if each.arm == "title=b, image=x"]
        test.reward_many(liked, [1] * len(liked))
        clock.now += 1
    report = test.report()
    assert report.winner == (None if context else "title=b, image=x")
    assert (report.gain_over_best is None) == (context is None)


def test_events_belong_to_the_ranking_that_a_unit_got_last(local, clock):
    test = local.create("t", 3, "uniform", slots=2, window=1)
    first = test.decide(unit="ann", among=[0, 1])
    assert test.decide(unit="ann", among=[0, 2]).id != first.id
    assert test.decide(unit="ann", among=[0, 1]).id == first.id
    test.track("ann", arm=0)
    assert [row["id"] for row in exported(test) if row["reward"]] == [first.id]


def test_with_one_slot_an_item_is_judged_on_all_its_showings(local, clock):
    test, chance = local.create("t", items(0, 60), "auto", window=1, seed=0), random.Random(0)
    for _ in range(16):
        won = [
            it.id for it in test.decide_many(250) if chance.random() < 0.1 + 0.2 * (it.arm == "i7")
        ]
        test.reward_many(won, [1] * len(won))
        clock.now += 1
    best = test.report().arms["i7"]
    assert 0.24 < best.low < 0.3 < best.high < 0.36


def test_a_few_arms_with_features_are_explored_until_one_wins(local, clock, tmp_path):
    pages, chance = ma.factorial(title=["a", "b"], image=["x", "y", "z"]), random.Random(0)
    rates = {
        k: 0.1 + 0.15 * (it["title"] == "b") + 0.15 * (it["image"] == "z")
        for k, it in pages.items()
    }
    test = local.create("t", pages, window=1, seed=0)
    for _ in range(40):
        won = [it.id for it in test.decide_many(200) if chance.random() < rates[it.arm]]
        test.reward_many(won, [1] * len(won))
        clock.now += 1
    report = test.report()
    assert report.winner == max(rates, key=rates.get)
    earned = sum(rates[name] * arm.count for name, arm in report.arms.items()) / 8000
    assert report.gain.low < earned - sum(rates.values()) / 6 < report.gain.high
    assert str(ma.analyze(test.export(tmp_path / "log.csv"))) == str(report)


def test_retiring_an_item_again_changes_nothing(local):
    test = local.create("w", items(0, 3))
    test.decide(among=["i0"])
    test.retire_arm("i0"), test.retire_arm("i0")
    assert test.bandit().arms == ["i1", "i2"]


def test_a_new_margin_reaches_the_policy_of_a_catalogue(local):
    (test := local.create("w", items(0, 3), seed=0)).decide()
    test.update(margin=0.1)
    assert test.bandit().decider.state.standings()["run_margin"] == [0.1]
