"""What the policy has learned is a cache."""

import dataclasses
import json

import pytest

import multiarm as ma
from multiarm.live.bandits import policy_of
from multiarm.policies.registry import catalogue
from tests.live.samples.traffic import START, Worst, visit
from tests.stores import run_sql


def rewrite(change):
    """Damage that keeps the checksum right, as another release's snapshot has it."""

    def damage(test, _):
        with (ledger := test._ledger).locked():
            text = ledger.records.cached("snapshot")[""].decode()
            assert change(text) != text
            ledger.records.cache("snapshot", "", {"": change(text).encode()})

    return damage


def change_a_digit(test, _):
    with (ledger := test._ledger).locked():
        ((data,),) = ledger.connection.rows("SELECT data FROM caches WHERE name = 'snapshot'")
        changed = data.replace(b'"picks": ', b'"picks": 1')
        ledger.connection.run("UPDATE caches SET data = ? WHERE name = 'snapshot'", changed)


DAMAGE = {
    "missing": lambda _, address: run_sql(address, "DELETE FROM caches"),
    "empty": lambda _, address: run_sql(address, "UPDATE caches SET data = ''"),
    "one digit": change_a_digit,
    "lacks a field": rewrite(lambda text: text.replace('"tries"', '"other"')),
    "has another field": rewrite(lambda text: text.replace('"carried"', '"other"')),
    "a later format": rewrite(lambda text: text.replace('"version": ', '"version": 9')),
    "of the future": rewrite(lambda text: text.replace('{"decided": ', '{"decided": 9')),
}


@pytest.mark.parametrize(
    ("name", "settings"),
    [("t", {}), ("t", {"default_reward": None}), ("contexts", {"policy": "linucb"})],
)
def test_a_rebuilt_experiment_goes_on_as_if_nothing_had_happened(
    address, store, reopen, clock, monkeypatch, name, settings
):
    monkeypatch.setattr("multiarm.live.learner.SNAPSHOT_EVERY", 50)
    monkeypatch.setattr("multiarm.live.caches.BACKLOG", 17)
    runs = []
    for damages in [lambda *_: None] * len(DAMAGE), DAMAGE.values():
        clock.now, made = START, []
        test = store.create(name, ["a", "b", "=c"], window=2, seed=0, **settings)
        for turn, damage in enumerate(damages):
            made += visit(test, clock, 3, seed=turn)
            if turn == 1:
                test.add_arm(4)
            damage(test, address)
            test = reopen()[name]
        runs.append((made, test.bandit().to_json()))
        with test._ledger.locked():
            assert test._ledger.records.cached("snapshot")[""]
        store.delete(name)
    assert runs[0] == runs[1]


def test_a_release_may_add_a_field_to_a_policy(local, clock, tmp_path):
    def version(**fields):
        return dataclasses.dataclass(frozen=True)(
            type("Mine", (ma.Greedy,), {"arm_state": fields})
        )()

    test = local.create("t", ["a", "b"], version(), window=1, seed=0)
    visit(test, clock, 5, seed=0)
    before = test.bandit()
    with ma.connect(tmp_path / "local.db", clock=clock) as later:
        after = later.open("t", version(added=1.0)).bandit()
    assert (after.counts, after.values) == (before.counts, before.values)
    assert after.choose_many(20) == before.choose_many(20)


def test_every_built_in_policy_is_stored_with_all_its_parameters(local):
    for name, kind in catalogue().items():
        settings = dataclasses.replace(
            (local.create("t", 2, exist_ok=True))._ledger.settings,
            policy=name,
            parameters=json.loads(json.dumps(kind().parameters())),
        )
        assert policy_of("t", settings, None) == kind()


def test_a_subclass_and_its_built_in_policy_cannot_stand_in_for_each_other(local):
    class Namesake(ma.Greedy):
        name = "greedy"

    local.create("plain", 2, ma.Greedy())
    local.create("own", 2, Namesake())
    for name, policy in ("plain", Worst()), ("plain", Namesake()), ("own", ma.Greedy()):
        with pytest.raises(ma.Conflict):
            local.open(name, policy)
        with pytest.raises(ma.Conflict):
            local.create(name, 2, policy, exist_ok=True)
