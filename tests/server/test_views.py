"""What the service gives the dashboard, and who may ask for it."""

import base64
import json
import random

import httpx
import pytest

from benchmarks.faults import TOKEN
from multiarm.server import views, watching
from tests.stores import served

T = "/v1/experiments/t"


@pytest.fixture
def http(store):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with served(store) as url, httpx.Client(base_url=url, headers=headers, timeout=60) as client:
        yield client


def visit(test, clock, count, rates, chance):
    made = test.decide_many(count)
    clicks = [(it.id, arm) for it in made for arm in it.arms if chance.random() < rates[arm]]
    test.reward_many([id for id, _ in clicks], [1] * len(clicks), arms=[arm for _, arm in clicks])
    clock.now += 600


@pytest.mark.parametrize("slots", [1, 2])
def test_the_timeline_has_the_reports_as_they_stood(store, clock, slots):
    rates, chance, stood = {"a": 0.1, "b": 0.3, "c": 0.2}, random.Random(0), {}
    test = store.create("t", list(rates), slots=slots, holdout=0.1, metrics={"m": "min"}, seed=0)
    assert [*test.timeline()] == []
    for hundreds in range(1, 10):
        visit(test, clock, 100, rates, chance)
        stood[100 * hundreds] = test.report().to_dict()
    found = {decisions: report.to_dict() for decisions, _, report in test.timeline()}
    assert [*found] == [100, 200, 300, 400, 600, 800]
    for decisions, report in found.items():
        assert (report["arms"], report["gain"]) == (
            stood[decisions]["arms"],
            stood[decisions]["gain"],
        )
    assert [point[0] for point in test.timeline(400)] == [600, 800]


def test_past_estimates_are_made_again_only_when_rewards_count_differently(local, clock):
    test, notes = local.create("t", ["a", "b"], "uniform", seed=0), {}
    visit(test, clock, 500, {"a": 0.5, "b": 0.5}, random.Random(0))
    views.history(test, notes)
    [first] = notes.values()
    test.pause_arm("a"), views.history(test, notes)
    assert next(iter(notes.values())) is first
    test.update(cap=0.5)
    assert views.history(test, notes) == views.history(test, {})


def test_the_charts_read_with_no_lock_that_visitors_wait_for(local, clock):
    test, statements = local.create("t", ["a", "b"], "uniform", seed=0), []
    visit(test, clock, 30_000, {"a": 0.5, "b": 0.5}, random.Random(0))
    test.report()
    session = local._repository.connection._idle[-1].connection
    session.set_trace_callback(statements.append)
    stretches, points = test.traffic(), [*test.timeline()]
    assert [it["shares"]["a"] for it in stretches] == pytest.approx([0.5] * 30, abs=0.1)
    assert (len(points) > 10, statements.count("BEGIN IMMEDIATE")) == (True, 2)


def test_the_example_of_a_context_has_its_form_and_none_of_its_values(local):
    contexts = {"named": {"city": "Oslo", "age": 31, "tags": ["x"]}, "listed": [0.5] * 900}
    examples = {"named": {"city": "example", "age": 0}, "listed": [0] * 900}
    for name, context in contexts.items():
        (test := local.create(name, 2, "lin-ucb")).decide(context=context)
        assert test.activity()["example_context"] == examples[name]


def test_arrivals_show_before_any_window_closes(store, clock):
    test = store.create("t", ["a", "b"], metrics={"refunds": "min"})
    assert json.loads(views.view(test))["standing"]["kind"] == "new"
    made = test.decide_many(units=range(50))
    clock.now += 10
    test.reward(made[0].id, 1), test.reward(made[0].id, 1), test.track(1), test.track("eve")
    test.track(2, metric="refunds")
    view = json.loads(views.view(test))
    assert view["standing"]["kind"] == "pending"
    assert view["activity"] == {
        "time": "2023-11-14T22:13:30.000Z",
        "decisions": 50,
        "first_result": "2023-11-14T22:23:20.000Z",
        "last_decision": "2023-11-14T22:13:20.000Z",
        "example_context": None,
        "per_second": 5,
        "recent_decisions": 50,
        "recent_rewards": 2,
        "last_reward": "2023-11-14T22:13:30.000Z",
        "unknown_events": 1,
    }


def test_the_time_to_a_verdict_is_the_rows_at_the_present_pace(local, clock):
    test = local.create("t", ["a", "b"], "uniform", seed=0)
    visit(test, clock, 3000, {"a": 0.10, "b": 0.125}, random.Random(1))
    more = test.report().more_rows
    assert json.loads(views.view(test))["seconds_to_verdict"] == more / (3000 / 600) + 600
    test.pause()
    assert json.loads(views.view(test))["seconds_to_verdict"] is None


def test_polling_shares_one_report_until_something_is_changed(http, store, monkeypatch):
    monkeypatch.setattr(watching, "LEAST_SECONDS", 600)
    test, made, view = store.create("t", ["a", "b"]), [], views.view
    monkeypatch.setattr(views, "view", lambda test: made.append(1) or view(test))
    tag = {"If-None-Match": http.get(f"{T}/view").headers["ETag"]}
    test.decide_many(5)
    assert (http.get(f"{T}/view", headers=tag).status_code, len(made)) == (304, 1)
    test.pause_arm("a")
    assert http.get(f"{T}/view", headers=tag).json()["arms"][0]["status"] == "paused"
    store.delete("t")
    assert {http.get(f"{T}/{part}").status_code for part in ("view", "history")} == {404}


def test_the_overview_does_a_bounded_part_of_the_reports(http, store, monkeypatch):
    for name, value in ("ROUND_SECONDS", 0), ("PATIENCE", 60), ("LEAST_SECONDS", 600):
        monkeypatch.setattr(watching, name, value)
    for name in "abc":
        store.create(name, 2).decide_many(3)
    for known in 1, 2, 3, 3:
        rows = http.get("/v1/overview").json()["experiments"]
        assert [row["decisions"] for row in rows] == [3, 3, 3]
        assert [row["standing"]["kind"] for row in rows if row["standing"]] == ["pending"] * known
    monkeypatch.setattr(watching, "STALE_SECONDS", 0)
    assert [row["standing"] for row in http.get("/v1/overview").json()["experiments"]] == [None] * 3


def test_only_an_administrator_watches_and_makes_tokens(http, store, caplog, monkeypatch):
    monkeypatch.setattr("multiarm.server.auth.TOKEN_SECONDS", 0)
    store.create("t", 2), store.tokens.create("ops", "admin")
    assert http.post("/v1/tokens", json={"name": "x", "role": "admin"}).status_code == 422
    token = http.post("/v1/tokens", json={"name": "site"}).json()["token"]
    assert (token in caplog.text, '"change": {"name": "site"}' in caplog.text) == (False, True)
    assert http.post(f"{T}/decisions", headers={"Authorization": f"Bearer {token}"}).is_success
    for path in "/v1/overview", f"{T}/view", f"{T}/history", "/v1/tokens":
        for given, status in ("none", 401), (token, 403), (TOKEN, 200):
            answer = http.get(path, headers={"Authorization": f"Bearer {given}"})
            assert answer.status_code == status
    assert [http.delete(f"/v1/tokens/{it}").status_code for it in ("ops", "site")] == [409, 204]
    assert http.get("/v1/tokens").json() == {"tokens": [{"name": "ops", "role": "admin"}]}


def test_a_table_of_features_is_read_as_any_other_file(url):
    def read(content):
        body = {"filename": "items.csv", "content": base64.b64encode(content).decode()}
        return httpx.post(f"{url}/v1/features", json=body, headers={"X-API-Key": TOKEN}, timeout=60)

    found = read("sku;brand;price\r\na;Café;20\r\nb;y;35\r\n".encode("utf-16")).json()["arms"]
    assert found == [["a", {"brand": "Café", "price": 20}], ["b", {"brand": "y", "price": 35}]]
    assert "repeated name" in read(b"sku,price\na,1\na,2\n").json()["detail"]
    said = read(b"").json()["detail"]
    assert ("items.csv" in said, "/" in said) == (True, False)
