"""The routes, and the tokens that guard them."""

import asyncio
import dataclasses
import json
import subprocess
import sys
import time

import httpx
import jsonschema_rs
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

import multiarm as ma
from benchmarks.faults import TOKEN
from multiarm.server.app import create_app
from multiarm.server.auth import MAX_BODY
from tests.stores import served

T = "/v1/experiments/t"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def http(url):
    with httpx.Client(base_url=url, headers=bearer(TOKEN), timeout=60, verify=False) as client:
        made = client.post("/v1/experiments", json={"name": "t", "arms": ["a", "b/c"], "window": 5})
        assert (made.status_code, made.json()["arms"]) == (201, ["a", "b/c"])
        yield client


def test_an_experiment_from_start_to_finish(http, local, clock):
    first = http.post(f"{T}/decisions", json={"unit": 7}).json()
    assert first == local["t"].decide("7").to_dict()
    assert http.post(f"{T}/decisions").status_code == 200
    as_curl_sends = {"Content-Type": "application/x-www-form-urlencoded"}
    many = http.post(
        f"{T}/decisions/bulk", content='{"decisions": [{}, {"id": "x"}]}', headers=as_curl_sends
    )
    assert many.json()["decisions"][1]["id"] == "x"
    assert http.post(f"{T}/rewards", json={"id": "x", "reward": True}).json() == {
        "status": "recorded"
    }
    rewards = {"rewards": [{"id": "x", "reward": 1}, {"id": first["id"], "reward": 1}]}
    statuses = http.post(f"{T}/rewards/bulk", json=rewards).json()["rewards"]
    assert statuses == [{"status": "duplicate"}, {"status": "recorded"}]
    clock.now += 5
    report = http.get(T).json()
    assert report.pop("experiment")["decisions"] == 4
    assert report == local["t"].report().to_dict()
    assert http.get(f"{T}/export").text == "".join(local["t"].export_chunks())
    assert http.get(f"{T}/traffic").json()["stretches"][0]["decisions"] == 4
    http.post(f"{T}/arms", json={"arm": 3})
    changed = http.patch(f"{T}/arms", json={"arm": "b/c", "status": "retired"}).json()
    assert changed["arm_status"] == {"a": "active", "b/c": "retired", "3": "active"}
    http.patch(T, json={"status": "concluded", "arm": "3"})
    assert http.post(f"{T}/decisions").json()["arm"] == 3
    metrics = http.get("/metrics").text
    assert 'multiarm_requests_total{route="decide",status="200"} 3.0\n' in metrics
    assert 'multiarm_decisions_total{experiment="t"} 5.0\n' in metrics
    assert http.delete(T).status_code == 204
    assert http.get("/v1/experiments").json() == {"experiments": []}


def test_bad_input_gets_a_4xx_with_its_cause(http):
    for path, body, status, said in [
        (f"{T}/decisions", '{"user": 1}', 422, "user: Extra"),
        (f"{T}/decisions", "{'unit': 1}", 422, "Invalid JSON"),
        (f"{T}/decisions", '{"unit": "\\u0000"}', 422, "control"),
        (f"{T}/decisions", '{"among": ["z"]}', 422, "Unknown arm 'z'"),
        (f"{T}/decisions", '{"context": [1]}', 422, "would ignore it"),
        (f"{T}/decisions", '{"context": ' + "[" * 9999, 422, "Invalid JSON"),
        (f"{T}/decisions", " " * (MAX_BODY + 1), 413, "limit"),
        (f"{T}/decisions/bulk", json.dumps({"decisions": [{}] * 10_001}), 422, "at most 10000"),
        (f"{T}/decisions/bulk", "[" * 99_999, 422, "Invalid JSON"),
        (f"{T}/decisions/bulk", '{"decisions": [{"unit": "\\ud800"}]}', 422, "unit"),
        (f"{T}/rewards/bulk", "", 422, "required"),
        (f"{T}/rewards", '{"id": "x", "reward": NaN}', 422, "finite"),
        (f"{T}/rewards", '{"id": "x", "reward": "1"}', 422, "reward: Input should be a valid"),
        (f"{T}/rewards", '{"id": "x", "reward": 1}', 404, "no decision with the id 'x'"),
        (f"{T}t/decisions", "{}", 404, "no such experiment"),
        (f"{T}/arms", '{"arm": "\\ud800"}', 422, "arm"),
        ("/v1/experiments", '{"name": "t", "arms": [1, 2]}', 409, "already exists"),
        ("/v1/experiments", '{"name": "u", "arms": [1], "policy": "ucb1:c=\'"}', 422, "parameters"),
        ("/v1/experiments", '{"name": "u", "arms": [1], "\\ud800": 1}', 422, ""),
        (f"{T}/track", '{"value": 1}', 422, "unit: Field required"),
        (f"{T}/track", '{"unit": 1, "metric": "refunds"}', 422, "refunds"),
        (f"{T}/void", '{"id": "x"}', 404, "'x'"),
        ("/v1/experiments", '{"name": "u", "arms": 2, "control": "z"}', 422, "'z'"),
        ("/v1/experiments", '{"name": "u", "arms": 2, "holdout": 1}', 422, "holdout"),
        ("/v1/experiments", '{"name": "u", "arms": 2, "history": "old.csv"}', 422, "history"),
        ("/v2", "{}", 404, "Not Found"),
    ]:
        answer = http.post(path, content=body)
        assert (answer.status_code, said in answer.json()["detail"]) == (status, True), answer.text


def test_the_metrics_count_a_ranking_as_one_decision(http, local):
    local.create("widget", 3, slots=2).decide_many(5)
    assert 'multiarm_decisions_total{experiment="widget"} 5.0\n' in http.get("/metrics").text


def test_an_odd_context_in_a_bulk_call_is_taken_or_refused(http, local):
    local.create("c", 2, "lin-ucb")
    for context in '{"\\ud800": "\\udfff"}', '{"a":' * 500 + "1" + "}" * 500, "[NaN]":
        body = f'{{"decisions": [{{"context": {context}}}]}}'
        assert http.post("/v1/experiments/c/decisions/bulk", content=body).status_code in (200, 422)
    assert http.get("/v1/experiments/c/export").is_success


def test_the_report_is_as_described(http, local, clock):
    settings = {"goal": "min", "control": "a", "metrics": {"refunds": "min"}, "window": 5}
    http.post("/v1/experiments", json={"name": "u", "arms": ["a", "b"], **settings})
    schema = http.get("/openapi.json").json() | {"$ref": "#/components/schemas/Report"}
    for units in [], range(300):
        local["u"].decide_many(units=units)
        local["u"].track_many(units[::3])
        clock.now += 5
        report = http.get("/v1/experiments/u").json()
        jsonschema_rs.validate(schema, report)
        for name, found in [("Report", report), ("Experiment", report["experiment"])]:
            assert found.keys() == schema["components"]["schemas"][name]["properties"].keys()


def test_a_refused_change_changes_nothing(http):
    before = http.get(T).json()["experiment"]
    for body in {}, {"window": 9, "status": "paused"}, {"window": 9, "floor": 5}, {"goal": "min"}:
        assert http.patch(T, json=body).status_code == 422
    assert http.get(T).json()["experiment"] == before


def test_every_route_checks_the_token(http, local, monkeypatch, tmp_path):
    monkeypatch.setattr("multiarm.server.auth.TOKEN_SECONDS", 0)
    client, replaced = local.tokens.create("website"), local.tokens.create("old", "admin")
    time.sleep(1)
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            statuses = [
                http.request(
                    method, path.format(name="t"), headers={"Authorization": given}
                ).status_code
                for given in (
                    "",
                    "Bearer",
                    f"Basic {TOKEN}",
                    f"Bearer {replaced}",
                    f"bearer {client}",
                )
            ]
            assert statuses[:4] == [200 if path == "/healthz" else 401] * 4
            words = "decisions", "rewards", "track", "ofrep", "healthz"
            for_clients = any(word in path for word in words)
            assert statuses[4] in ((200, 400, 422) if for_clients else (403,))
    local.tokens.revoke("website")
    assert http.post(f"{T}/decisions", headers=bearer(client)).status_code == 401
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("local.db*"))
    assert b"website" in stored
    assert not any(token.encode() in stored for token in (client, replaced, TOKEN))


@pytest.mark.parametrize(("token", "status"), [("short", 401), (TOKEN, 200)])
def test_a_short_token_cannot_be_found_by_guessing(local, token, status, caplog):
    def tried(token):
        return http.get("/v1/experiments", headers=bearer(token)).status_code

    website = local.tokens.create("website")
    with served(local, token) as url, httpx.Client(base_url=url) as http:
        assert {tried(f"guess{number % 99}") for number in range(120)} == {401}
        assert (tried(token), tried("guess99"), tried(token)) == (200, 401, status)
        assert tried(website) == 403
    assert caplog.text.count("no longer works") == (status == 401)


def test_a_policy_with_a_long_text_can_be_listed(http, local):
    @dataclasses.dataclass(frozen=True)
    class Noted(ma.Greedy):
        note: str = ""

    local.create("u", 2, policy := Noted(note="x" * 600))
    assert http.get("/v1/experiments").json()["experiments"][1]["policy"] == str(policy)


def test_the_application_can_be_mounted(local):
    async def statuses():
        outer = Starlette(routes=[Mount("/inner", create_app(local, TOKEN))])
        transport = httpx.ASGITransport(outer)
        async with httpx.AsyncClient(transport=transport, base_url="http://test/inner") as client:
            answers = [await client.post(f"{T}/decisions", headers=h) for h in ({}, bearer(TOKEN))]
            return [each.status_code for each in (*answers, await client.get("/"))]

    local.create("t", 2)
    assert asyncio.run(statuses()) == [401, 200, 200]


def test_an_outage_is_a_503_and_passes(http, local, tmp_path):
    (tmp_path / "local.db").rename(tmp_path / "away.db")
    for answer in http.post(f"{T}/decisions"), http.get(T), (health := http.get("/healthz")):
        assert (answer.status_code, answer.json()["error"]) == (503, "unavailable")
    assert "local.db" not in health.text
    assert "multiarm_database_up 0" in http.get("/metrics").text
    (tmp_path / "away.db").rename(tmp_path / "local.db")
    assert http.post(f"{T}/decisions").status_code == http.get("/healthz").status_code == 200


def test_schemathesis_finds_no_fault(http, url, tmp_path):
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "t"\n')
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    options = f"--phases fuzzing -n 8 --seed 0 --checks {checks} --exclude-method DELETE"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json"]
    command += ["-H", f"Authorization: Bearer {TOKEN}", *options.split()]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, "passed" in ran.stdout) == (0, True), ran.stdout + ran.stderr


def test_a_client_token_cannot_learn_the_names_of_other_experiments(local, url):
    local.create("secret-launch", ["a", "b"])
    client = ma.Client(url, local.tokens.create("website"))
    with pytest.raises(ValueError, match="no such experiment") as refusal:
        client.decide("secret")
    client.close()
    assert refusal.value.status == 404
    assert "launch" not in str(refusal.value)
