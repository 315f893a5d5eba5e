import csv
import json

import numpy as np
import pandas as pd
import pytest

import multiarm as ma
from tests.logs.samples import assert_figures, assert_same, counts, users, write


def test_each_group_is_its_own_test(tmp_path, cli):
    table = {"test": list("xxyyy"), "arm": list("ababc"), "reward": [10, 90, 5, 6, 7]}
    path = write(tmp_path / "tests.csv", table | {"n": [200] * 5})
    assert_same(ma.analyze(path, trials="n", by="test")["y"], counts([5, 6, 7], [200] * 3, "abc"))
    assert ma.analyze(path, trials="n", by="test", among=["a", "c"])["y"].leader == "c"
    run = cli("analyze", path, "--trials", "n", "--by", "test", "--report", tmp_path / "all.html")
    assert "1 of 2 tests have a winner" in run.out
    assert "<img" in (tmp_path / "all.html").read_text()


def test_upworthy_means_are_the_files(data):
    with (data / "upworthy.csv").open() as file:
        rows = list(csv.DictReader(file))[:400]
    table = {name: [row[name] for row in rows] for name in rows[0]}
    reports = ma.analyze(table, "headline", "clicks", trials="impressions", by="test")
    for row in rows:
        mean = reports[row["test"]].arms[row["headline"]].mean
        assert mean == int(row["clicks"]) / int(row["impressions"])


@pytest.mark.parametrize("probability", [None, "uniform", {"a": 1, "b": 1}])
def test_lost_rows_withhold_the_winner(probability):
    report = counts([4987, 5074], [49_975, 45_517], probability=probability)
    assert (report.winner, report.problems[0].kind) == (None, "split")
    for meant in (False, {"a": 1.1, "b": 1}):
        assert counts([4987, 5074], [49_975, 45_517], probability=meant).winner == "b"


@pytest.mark.parametrize(("arms", "share"), [(3, 0.33), (6, 0.167)])
def test_rounded_shares_are_an_even_split(arms, share):
    arm = np.random.default_rng(0).integers(0, arms, 60_000)
    log = {"arm": arm, "reward": np.random.default_rng(1).random(60_000) < 0.1 + 0.1 * (arm == 1)}
    assert ma.analyze(log, probability=dict.fromkeys(range(arms), share)).winner == 1
    assert ma.analyze(log | {"probability": np.full(60_000, share)}).winner == 1


def test_users_who_see_several_arms_do_not_fail_the_split(saved):
    random = np.random.default_rng(0)
    arm = 1 * (random.random(6000) < 0.1)
    log = {
        "user_id": random.integers(0, 300, 6000),
        "arm": arm,
        "propensity": np.where(arm, 0.1, 0.9),
    }
    assert ma.analyze(saved(log | {"reward": random.random(6000) < 0.1 + 0.2 * arm})).winner == 1


def test_a_paste_shows_even_without_ids(saved):
    log = users(3, 4000, [0.14, 0.10]).drop(columns="user_id")
    report = ma.analyze(saved(pd.concat([log, log])))
    assert (report.winner, report.problems[0].kind) == (None, "copies")
    assert not ma.analyze({"arm": ["a", "b"] * 600, "reward": [0, 1, 1, 1, 0, 0] * 200}).problems


@pytest.mark.parametrize("copies", [1, 2, 5, 7])
def test_a_paste_is_seen_by_every_use_of_a_log(copies):
    log = pd.concat([users(3, 4000, [0.14, 0.10]).drop(columns="user_id")] * copies)
    value, run = ma.evaluate(log, probability="uniform"), ma.replay(log, "uniform", seed=0)
    said = [[each.detail for each in ma.analyze(log).problems], value.doubts, run.doubts]
    assert ["very same order" in str(each) for each in said] == [copies > 1] * 3


def test_by_may_name_a_key_of_the_context(saved):
    log = users(0, 3000, [0.1, 0.3])
    device = np.array(["phone", "desktop", None])[log.user_id % 3]
    contexts = [json.dumps({"device": each} if each else {}) for each in device]
    reports = ma.analyze(table := saved(log.assign(context=contexts)), by="device")
    assert list(reports) == ["(none)", "desktop", "phone"]
    assert_figures(reports["phone"], ma.analyze(log[::3]))
    with pytest.raises(ma.InputError, match="neither a column nor a key"):
        ma.analyze(table, by="devise")
