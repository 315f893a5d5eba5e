"""The saved form of a bandit: strict JSON with a version."""

import base64
import itertools
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from multiarm.checks import MAX_REWARD, InputError, show, whole
from multiarm.decider import Decider
from multiarm.engine.drivers import derive
from multiarm.engine.frame import ARM_FIELDS, AUTO_FLOOR, checked_floor
from multiarm.engine.hooks import OWN_FIELDS
from multiarm.engine.kernel import kernel_addresses
from multiarm.engine.policy import Learned, Policy
from multiarm.engine.ranking import MAX_SLOTS
from multiarm.engine.standings import NEW, OPEN
from multiarm.engine.state import State
from multiarm.features import checked_features
from multiarm.policies.registry import build, is_built_in

FORMAT, VERSION = "multiarm.bandit", 2
LISTED_ARMS = 100  # the fields of more are packed, since numbers as text are slow to read and write
_FIRST = dict(zip(OWN_FIELDS, ARM_FIELDS, strict=False))  # version 1 had no fields of their own
_UNSIGNED = {"share", "earned", "expected", "modelled", "assumed", "totals"}
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class UnusableState(InputError):
    """A saved bandit that is damaged, or of a version that this release cannot convert."""


def saved_json(decider: Decider) -> str:
    state, roster, contexts = decider.state, decider.roster, decider.contexts
    memory = contexts.tables.packed() if contexts else state.memory
    frame, policy = state.frame, state.policy
    run = zip(policy.run_state, _listed(state.run_state), strict=True)
    saved = {
        "format": FORMAT,
        "version": VERSION,
        "arms": roster.names,
        "policy": {
            "name": policy.name,
            "parameters": policy.parameters(),
            "built_in": is_built_in(policy),
            "state_version": policy.state_version,
        },
        "seed": frame.seed,
        "floor": "auto" if frame.floor == AUTO_FLOOR else frame.floor,
        "goal": "max" if state.sign > 0 else "min",
        "patience": frame.patience,
        "step": frame.step,
        "picks": frame.picks,
        "run_state": {field: value for field, value in run if field not in policy.derived},
        "arm_state": {field: _column(state[field]) for field in _learned_fields(state)},
        "floats": memory.size,
    }
    if state.explores:
        saved["standings"] = {name: _column(each) for name, each in state.standings().items()}
    if contexts:
        saved["contexts"] = contexts.to_dict()
    if roster.removed:
        saved["removed"] = list(roster.removed)
    if roster.described:
        saved["arm_columns"] = decider.arm_features and decider.arm_features.to_dict()
    if decider.is_ranked:
        arrays = decider.positions.arrays()
        saved["positions"] = {name: _column(each) for name, each in arrays.items()}
    # These two are large, and are JSON already.
    features = f', "features": {roster.features_json()}' if roster.described else ""
    return f'{json.dumps(saved, allow_nan=False)[:-1]}, "memory": "{_packed(memory)}"{features}}}'


def _learned_fields(state: State) -> list[str]:
    return [field for field in state.fields if field not in ("closed", *state.policy.derived)]


def _listed(values: np.ndarray) -> list[float | str]:
    """JSON has no infinity, so that is written as text."""
    return [value if math.isfinite(value) else str(value) for value in values.tolist()]


def _column(values: np.ndarray) -> list[float | str] | str:
    return _listed(values) if len(values) <= LISTED_ARMS else _packed(values)


def _packed(memory: np.ndarray) -> str:
    """A bit for each float, then the floats that are not 0, as most of a young model's are."""
    used = memory.view(np.int64) != 0
    packed = np.packbits(used).tobytes() + memory[used].astype("<f8").tobytes()
    return base64.b64encode(packed).decode()


def _count_floats(text: str) -> int:
    """Version 1 did not say. This is the count rounded up to a whole byte of the mask."""
    packed = np.frombuffer(base64.b64decode(text, validate=True), np.uint8)
    return 8 * int(
        np.searchsorted(np.cumsum(np.r_[0, 1 + 8 * np.bitwise_count(packed)]), len(packed))
    )


def _unpacked(text: str, size: int) -> np.ndarray:
    if not (size or text):
        return np.zeros(0)
    packed, head = base64.b64decode(text, validate=True), -(-size // 8)
    used = np.unpackbits(np.frombuffer(packed, np.uint8, head), count=size).view(bool)
    memory = np.zeros(size)
    memory[used] = np.frombuffer(packed[head:], "<f8").reshape(used.sum())
    return memory


def _read_column(saved: Any, size: int) -> np.ndarray:
    packed = isinstance(saved, str)
    return _unpacked(saved, size) if packed else np.array(saved, float).reshape(size)


@contextmanager
def read_saved(text: str | bytes, policy: Policy | None) -> Iterator[tuple[dict[str, Any], Any]]:
    """Gives the arguments of the Bandit and the saved values, and reports any damage."""
    with _reporting_damage():
        saved = json.loads(text)
        if saved["format"] != FORMAT:
            raise ValueError(f"its format is {show(saved['format'])}")
        version = whole("version", saved["version"], 1, 2**63)
        name, built_in = saved["policy"]["name"], saved["policy"]["built_in"]
    if version > VERSION:
        raise UnusableState(
            f"This bandit was saved in version {version} of the format, but this multiarm reads "
            f"up to version {VERSION}. Upgrade multiarm."
        )
    if not (built_in if policy is None else _is_same(policy, name, built_in)):
        raise InputError(
            f"This bandit was saved with the policy {show(name)}. "
            "Pass that again: Bandit.from_json(text, policy)."
        )
    if policy is not None:  # a mistake in its code is no damage
        kernel_addresses(policy, 1, False)
    with _reporting_damage():
        arguments = {key: saved[key] for key in ("arms", "seed", "patience")}
        whole("seed", saved["seed"], 0, 2**63)
        policy = policy or build(name, saved["policy"]["parameters"])
        # Arms added later may have outgrown the floor, which a new Bandit would refuse.
        arguments["floor"] = "auto" if saved["floor"] == "auto" else 0.0
        yield {**arguments, "policy": policy, "goal": saved.get("goal", "max")}, saved


def _is_same(policy: Policy, name: str, built_in: bool) -> bool:
    """Version 1 saved a user's subclass under its parent's name."""
    names = [vars(kind).get("name") for kind in type(policy).__mro__]
    return is_built_in(policy) == built_in and name in names


def restore(decider: Decider, saved: dict[str, Any]) -> None:
    state, roster, contexts = decider.state, decider.roster, decider.contexts
    roster.removed = dict.fromkeys(saved.get("removed", ()))
    if "features" in saved:
        pairs = zip(roster.names, saved["features"], strict=True)
        roster.features[:], roster.described = itertools.starmap(checked_features, pairs), True
        if contexts and decider.arm_features:
            contexts.optional = True
            decider.arm_features.restore(saved["arm_columns"])
    if "positions" in saved:
        _fill(arrays := decider.positions.arrays(), saved, "positions")
        whole("its number of positions", arrays["totals"][0], 0, MAX_SLOTS)
    if contexts:
        contexts.restore(saved["contexts"])
    state.frame.floor = checked_floor(saved["floor"], 1)
    state.frame.step = whole("step", saved["step"], 1, 2**53)
    state.frame.picks = whole("picks", saved["picks"], 0, 2**53)
    policy, learned = state.policy, _upgraded(state, saved)
    for place, field in enumerate(policy.run_state):
        if field not in policy.derived:
            state.run_state[place] = learned.run[field]
    for field in _learned_fields(state):
        state[field][:] = learned.arms[field if field in learned.arms else _FIRST.get(field, field)]
    size = contexts.tables.size if contexts else state.memory.size
    if not 0 <= len(learned.memory) - size < (8 if saved["version"] == 1 else 1):
        raise ValueError("its memory has another size")
    if contexts:
        contexts.tables.unpack(learned.memory[:size])
    else:
        state.memory[:] = learned.memory[:size]
    _check(state, learned.memory)
    if policy.derived:
        derive(state.frame.address)
    if state.explores and saved["version"] == 1:  # which had no standings, so no arm is beaten yet
        fields = state.standings()
        fields["standing"][:], fields["share"][:] = np.where(state["count"] > 0, OPEN, NEW), 1.0
    elif state.explores:
        _fill(state.standings(), saved, "standings")


def _fill(arrays: dict[str, np.ndarray], saved: dict[str, Any], part: str) -> None:
    for name, each in arrays.items():
        each[:] = _read_column(saved[part][name], len(each))
    unsigned = np.concatenate([arrays[name] for name in arrays if name in _UNSIGNED])
    if not np.isfinite(np.concatenate([*arrays.values()])).all() or unsigned.min() < 0:
        raise ValueError(f"its {part} are impossible")


def _check(state: State, memory: np.ndarray) -> None:
    if any(math.isnan(each.max(initial=0)) for each in (state.run_state, state.arm_state, memory)):
        raise ValueError("values are missing")
    counters, (mean, count, tries, _, stale) = state.arm_state[1:5], state.arm_state[:5]
    if (abs(np.rint(counters)) != counters).any() or (count + stale > tries).any():
        raise ValueError("its counts are impossible")
    if tries.sum() >= state.frame.step or abs(mean).max() > MAX_REWARD:
        raise ValueError("its step or its estimates are impossible")


def _upgraded(state: State, saved: dict[str, Any]) -> Learned:
    policy, arms = state.policy, state.frame.arms
    floats = saved["floats"] if saved["version"] > 1 else _count_floats(saved["memory"])
    learned = Learned(
        {field: float(value) for field, value in saved["run_state"].items()},
        {field: _read_column(each, arms) for field, each in saved["arm_state"].items()},
        _unpacked(saved["memory"], whole("floats", floats, 0, 2**40)),
        saved.get("contexts"),
        state.given.features,
    )
    version = whole("state_version", saved["policy"].get("state_version", 1), 1, 2**63)
    if version > policy.state_version:
        raise ValueError(f"its state is of a later {policy.name}, so upgrade that first")
    if version < policy.state_version:
        policy.upgrade(version, learned)
    return learned


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise UnusableState(
            f"This is not a whole saved bandit ({cause}). Pass the text of to_json() unchanged."
        ) from error
