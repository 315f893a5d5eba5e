"""What was saved opens whole and chooses as it would have, or is refused at once."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import multiarm as ma
from multiarm.saving import UnusableState
from tests.samples.saved_choices import OWN, Worst, play

HERE = Path(__file__).parent
SAMPLES = [
    pytest.param(sample, id=f"{path.stem}-{sample['policy']}-{sample['form']}")
    for path in sorted(HERE.glob("samples/choices_v*.jsonl"))
    for sample in map(json.loads, path.read_text().splitlines())
    if not (path.stem == "choices_v1" and sample["policy"].startswith("auto"))  # its rule changed
]


def saved_form(policy, form=None):
    bandit = ma.Bandit(3, policy, seed=0)
    play(bandit, 0, 12, form)
    return json.loads(bandit.to_json())


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_kept_bandit_makes_the_choices_that_its_release_made(sample):
    opened = ma.Bandit.from_json(sample["saved"], own := OWN.get(sample["policy"]))
    for bandit in (ma.Bandit.from_json(opened.to_json(), own), opened):
        later = play(bandit, 1, 150, sample["form"])
        if sample["policy"] == "contextual":  # whose model has changed since
            assert sum(map(int.__eq__, later, sample["later"])) > 120
        else:
            assert later == sample["later"]


def test_every_kept_state_still_opens():
    lines = (HERE / "saved_bandits_v1.jsonl").read_text().splitlines()
    assert lines
    for line in lines:
        bandit = ma.Bandit.from_json(line)
        assert list(bandit.values.values()) == json.loads(line)["arm_state"]["mean"]
        assert sum(bandit.counts.values()) == 20


def test_derived_fields_are_not_saved():
    saved = saved_form("ucb1")
    assert list(saved["arm_state"]) == ["mean", "count", "tries", "stale"]
    assert list(saved["run_state"]) == ["squares", "freedom"]


def test_a_policy_upgrades_its_own_state():
    @dataclass(frozen=True)
    class Unready(ma.Greedy):
        name, arm_state = "mine", {"total": 0.0}

    class Ready(Unready):
        name, state_version = "mine", 2

        def upgrade(self, version, learned):
            learned.arms["total"] = learned.arms["mean"] * learned.arms["count"]

    old = saved_form("greedy")
    old["policy"] |= {"name": "mine", "built_in": False}
    with pytest.raises(UnusableState, match="'total' is missing"):
        ma.Bandit.from_json(json.dumps(old), Unready())
    new = ma.Bandit.from_json(json.dumps(old), Ready()).to_json()
    arms = json.loads(new)["arm_state"]
    assert arms["total"] == [q * n for q, n in zip(arms["mean"], arms["count"], strict=True)]
    with pytest.raises(UnusableState, match="later mine"):
        ma.Bandit.from_json(new, Unready())


def test_a_users_policy_never_passes_for_a_built_in_one():
    class Namesake(Worst):
        name = "greedy"

    assert str(Worst()) == "Worst"
    for saved, other in [("greedy", Worst()), ("greedy", Namesake()), (Namesake(), "greedy")]:
        with pytest.raises(ma.InputError, match="Pass that again") as caught:
            ma.Bandit.from_json(json.dumps(saved_form(saved)), other)
        assert not isinstance(caught.value, UnusableState)  # which would start a rebuild


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(UnusableState, match=r"version 99.*Upgrade"):
        ma.Bandit.from_json(json.dumps(saved_form("ucb1") | {"version": 99}))


@given(st.data())
def test_a_damaged_state_is_refused(data):
    text = json.dumps(saved := saved_form("ucb1"))
    holder = data.draw(st.sampled_from([saved, saved["arm_state"], saved["run_state"]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(
        st.sampled_from([None, "?", [], [[1]], [1, 2]])
    )
    for damaged in (json.dumps(saved), text[: data.draw(st.integers(0, len(text) - 1))]):
        with pytest.raises(UnusableState, match="not a whole saved bandit"):
            ma.Bandit.from_json(damaged)


def lists_in(value):
    if isinstance(value, list) and value:
        yield value
    if isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from lists_in(each)


@pytest.mark.parametrize(
    ("policy", "form"), [("thompson", None), ("lin-ucb", "dict"), ("contextual", "dict")]
)
def test_any_emptied_list_is_refused(policy, form):
    saved = saved_form(policy, form)
    for each in list(lists_in(saved)):
        kept, each[:] = each[:], []
        with pytest.raises(UnusableState):
            ma.Bandit.from_json(json.dumps(saved))
        each[:] = kept


def test_features_that_changed_since_the_last_saving_are_saved():
    bandit = ma.Bandit({"a": {"x": 1.0}, "b": {"x": 2.0}}, "greedy")
    for turn in range(5):
        bandit.set_features("a", {"x": 0.0}), bandit.set_features("a", {"x": turn})
        bandit.add_arm(turn, {"tags": [str(turn)]})
        assert ma.Bandit.from_json(bandit.to_json()).features == bandit.features
